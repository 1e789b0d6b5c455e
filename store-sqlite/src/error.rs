use std::{
    fmt, io,
    path::{Path, PathBuf},
};

use mcpweave_registry_core::storage::StorageError;
use rusqlite::{ErrorCode, ffi::SQLITE_IOERR_SHMSIZE};

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Why a database could not be used.
#[derive(Debug, thiserror::Error)]
pub struct Error {
    path: PathBuf,
    kind: ErrorKind,
    #[source]
    cause: Option<Cause>,
}

/// What is wrong with a database.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The file does not exist, and could not be created.
    Create,
    /// The file is not a SQLite database, or is corrupt.
    Damaged,
    /// The database belongs to another program.
    Foreign,
    /// A later release has changed the database's format.
    Newer,
    /// The disk or the user's quota is full.
    Full,
    /// The file or its folder cannot be written to.
    ReadOnly,
    /// Another program has held the database's lock for too long.
    Locked,
    /// Reading or writing failed for another reason.
    Access,
    /// The file to import is not an fd-daas database.
    NotDaas,
}

impl Error {
    /// Returns the kind of error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn new(path: &Path, kind: ErrorKind, cause: Option<Cause>) -> Self {
        Self { path: path.to_owned(), kind, cause }
    }

    pub(crate) fn create(path: &Path, cause: io::Error) -> Self {
        let is_full =
            matches!(cause.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded);
        Self::new(
            path,
            if is_full { ErrorKind::Full } else { ErrorKind::Create },
            Some(cause.into()),
        )
    }

    pub(crate) fn sqlite(path: &Path, cause: rusqlite::Error) -> Self {
        let kind = match cause.sqlite_error_code() {
            Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => ErrorKind::Damaged,
            Some(ErrorCode::DiskFull) => ErrorKind::Full,
            // This is how SQLite reports a lack of room for its `-shm` file.
            _ if cause
                .sqlite_error()
                .is_some_and(|it| it.extended_code.get() == SQLITE_IOERR_SHMSIZE) =>
            {
                ErrorKind::Full
            }
            Some(ErrorCode::ReadOnly) => ErrorKind::ReadOnly,
            Some(ErrorCode::DatabaseBusy) => ErrorKind::Locked,
            _ => ErrorKind::Access,
        };
        Self::new(path, kind, Some(cause.into()))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (problem, fix) = match self.kind {
            ErrorKind::Create => ("cannot be created", "; choose a folder that you can write to"),
            ErrorKind::Damaged => (
                "is damaged, or is not a database",
                "; it was left as it is: restore a backup, or move it away to start afresh",
            ),
            ErrorKind::Foreign => {
                ("is another program's database", "; it was left as it is: choose another path")
            }
            ErrorKind::Newer => (
                "was written by a newer release of mcpweave",
                "; it was left as it is: upgrade mcpweave",
            ),
            ErrorKind::Full => ("cannot be written, since the disk is full", "; free some space"),
            ErrorKind::ReadOnly => {
                ("is read-only", "; make it and its folder writable, or choose another path")
            }
            ErrorKind::Locked => {
                ("is locked by another program", "; close that program, or end its transaction")
            }
            ErrorKind::Access => (
                "cannot be used",
                "; check that you can write there, and that the disk is not full",
            ),
            ErrorKind::NotDaas => ("is not a database of fd-daas-mcp", "; look for a `daas.db`"),
        };
        write!(f, "{} {problem}", self.path.display())?;
        self.cause.iter().try_for_each(|cause| write!(f, " ({cause})"))?;
        f.write_str(fix)
    }
}

impl From<Error> for StorageError {
    fn from(error: Error) -> Self {
        Self::Backend(error.into())
    }
}
