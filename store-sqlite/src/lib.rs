#![doc = include_str!("../README.md")]

mod daas;
mod database;
mod error;
mod events;
mod files;
mod history;
mod journal;
mod lease;
mod retention;
mod runs;
mod schema;
mod shared_records;
mod store;
mod watcher;
mod worker;

use std::path::{Path, PathBuf};

pub use self::{
    daas::{DaasContent, DaasWorkflow, read_daas},
    error::{Error, ErrorKind},
    journal::SqliteJournal,
    store::SqliteStore,
};

/// Opens the registry at `path` and the journal beside it, creating and upgrading them as needed.
pub async fn open(path: impl AsRef<Path>) -> Result<(SqliteStore, SqliteJournal), Error> {
    Ok((open_store(&path).await?, open_journal(&path).await?))
}

/// Opens only the registry at `path`.
pub async fn open_store(path: impl AsRef<Path>) -> Result<SqliteStore, Error> {
    at_absolute(path.as_ref(), |path| SqliteStore::open(&path, false)).await
}

/// Opens an existing registry without writing anything, as on a full or read-only disk.
pub async fn open_store_read_only(path: impl AsRef<Path>) -> Result<SqliteStore, Error> {
    at_absolute(path.as_ref(), |path| {
        SqliteStore::open(&dunce::canonicalize(&path).unwrap_or(path), true)
    })
    .await
}

/// Opens only the journal beside the registry at `path`.
pub async fn open_journal(path: impl AsRef<Path>) -> Result<SqliteJournal, Error> {
    at_absolute(path.as_ref(), |path| {
        // Resolve symlinks, so that all paths to one database share one journal.
        let mut folder = dunce::canonicalize(&path).unwrap_or(path).into_os_string();
        folder.push(".d");
        SqliteJournal::open(folder.into())
    })
    .await
}

/// The path is made absolute, so that `:memory:` and `file:…` are files like any other.
async fn at_absolute<T: Send + 'static>(
    path: &Path,
    open: fn(PathBuf) -> Result<T, Error>,
) -> Result<T, Error> {
    let absolute = std::path::absolute(path).map_err(|cause| Error::create(path, cause))?;
    database::run_blocking(path, move || open(absolute)).await
}
