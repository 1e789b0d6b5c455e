//! A change to a client's file, and how it is written.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::backups::{Backups, list_of_removed};
use crate::{Diagnostic, source};

/// A change to a client's file. Nothing is written before [`apply`](Self::apply).
#[non_exhaustive]
pub struct Edit {
    /// The file.
    pub file: PathBuf,
    /// The names of the entries that are written.
    pub written: Vec<String>,
    /// The names of the entries that are removed.
    pub removed: Vec<String>,
    /// The gateway's entry, unless this is an undo.
    pub entry: Option<Value>,
    /// What was left alone, and why.
    pub notes: Vec<Diagnostic>,
    pub(super) before: String,
    pub(super) after: String,
    pub(super) backup: Backup,
    pub(super) backups: Backups,
}

pub(super) enum Backup {
    Make(PathBuf),
    /// The file is restored to exactly this backup, which is then deleted.
    Restore(PathBuf),
    /// The file was edited after the backup was made, so the backup is kept: it may hold content
    /// that the file will not.
    SetAside {
        from: PathBuf,
        to: PathBuf,
    },
}

impl Edit {
    /// Whether the file is already as it should be.
    pub fn is_empty(&self) -> bool {
        self.before == self.after
    }

    /// Returns the path of the backup that exists after the edit is applied, if any.
    pub fn backup(&self) -> Option<PathBuf> {
        match &self.backup {
            Backup::Make(path) => (!self.is_empty()).then(|| path.clone()),
            Backup::Restore(_) => None,
            Backup::SetAside { to, .. } => Some(to.clone()),
        }
    }

    /// Replaces the file atomically. It keeps its permissions, and a symlink stays a symlink.
    pub fn apply(&self) -> Result<(), Diagnostic> {
        if read_or_empty(&self.file)? != self.before {
            let problem = Diagnostic::error("the file has changed just now").in_file(&self.file);
            return Err(problem.with_fix("try again"));
        }
        self.write().map_err(|error| {
            Diagnostic::error(format!("the file cannot be written: {error}")).in_file(&self.file)
        })
    }

    fn write(&self) -> io::Result<()> {
        let real = self.file.canonicalize().unwrap_or_else(|_| self.file.clone());
        if !self.is_empty() && real.metadata().is_ok_and(|it| it.permissions().readonly()) {
            return Err(io::Error::other("it is read-only"));
        }
        if !self.is_empty() || self.backups.has_legacy() {
            let explained = |error| io::Error::other(format!("no backup can be made: {error}"));
            self.backups.prepare().map_err(explained)?;
        }
        let used_backup = match &self.backup {
            Backup::Make(_) if self.is_empty() => return Ok(()),
            Backup::Make(backup) => {
                self.file.parent().map_or(Ok(()), fs::create_dir_all)?;
                save(&list_of_removed(backup), &Value::from(self.removed.clone()).to_string())?;
                save(backup, &self.before)?;
                return save(&real, &self.after).inspect_err(|_| drop(fs::remove_file(backup)));
            }
            // An empty backup means that the file did not exist.
            Backup::Restore(backup) if self.after.is_empty() && !self.file.is_symlink() => {
                self.file.exists().then(|| fs::remove_file(&self.file)).transpose()?;
                fs::remove_file(backup).map(|()| backup)?
            }
            Backup::Restore(backup) => {
                save(&real, &self.after)?;
                fs::remove_file(backup).map(|()| backup)?
            }
            Backup::SetAside { from, to } => {
                save(&real, &self.after)?;
                fs::rename(from, to).map(|()| from)?
            }
        };
        // A backup from an earlier release has no such list.
        let _ = fs::remove_file(list_of_removed(used_backup));
        Ok(())
    }
}

/// Returns the file's text, or an empty string if the file does not exist.
pub(super) fn read_or_empty(file: &Path) -> Result<String, Diagnostic> {
    match source::read_text(file) {
        Err(source::FileError::Io(error)) if error.kind() == io::ErrorKind::NotFound => {
            Ok(String::new())
        }
        text => text.map_err(|error| Diagnostic::error(format!("the file {error}")).in_file(file)),
    }
}

pub(super) fn save(path: &Path, text: &str) -> io::Result<()> {
    let mut options = atomic_write_file::OpenOptions::new();
    // The files hold secrets. The mode applies only to a newly created file.
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options.read(false).open(path)?;
    file.write_all(text.as_bytes())?;
    file.commit()
}
