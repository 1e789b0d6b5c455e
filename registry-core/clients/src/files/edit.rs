//! A change to a client's file, and how it is written.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use mcpweave_config::{Diagnostic, read_bytes};
use serde_json::{Value, json};

use super::{Backups, Change, ClientFile, Touched, backups::list_of_touched, name_of};
use crate::{Machine, machine::real_path};

/// A change to a client's file. Nothing is written before [`apply`](Self::apply).
#[non_exhaustive]
pub struct Edit {
    /// The file.
    pub file: PathBuf,
    /// The names of the entries that are written.
    pub written: Vec<String>,
    /// The names of the entries that are removed.
    pub removed: Vec<String>,
    /// The entries that are left as they are, each with the reason.
    pub kept: Vec<(String, String)>,
    /// The gateway's entry, if this is an install.
    pub entry: Option<Value>,
    /// What else the user should know.
    pub notes: Vec<Diagnostic>,
    before: String,
    pub(crate) after: String,
    touched: Vec<Touched>,
    pub(crate) backup: Backup,
    backups: Backups,
}

pub(crate) enum Backup {
    Make,
    /// The file is restored to exactly the first of these backups, which are then deleted.
    Restore(Vec<PathBuf>),
    /// The file was edited after these backups were made, so they are kept: they may hold content
    /// that the file will not.
    SetAside(Vec<PathBuf>),
}

impl Edit {
    /// Returns the edit that makes `changes` to `file`, after making a backup.
    pub(crate) fn new(
        machine: &Machine,
        file: &ClientFile,
        mut changes: Vec<Change>,
    ) -> Result<Self, Diagnostic> {
        changes.retain(|(slot, new)| file.get(slot) != new.as_ref());
        let names = |is_removed: bool| {
            let of_kind = changes.iter().filter(|(_, new)| new.is_none() == is_removed);
            of_kind.map(|(slot, _)| name_of(slot).to_owned()).collect()
        };
        let touched =
            |(slot, new): &Change| Touched { slot: slot.clone(), was_removed: new.is_none() };
        Ok(Self {
            file: file.path.clone(),
            written: names(false),
            removed: names(true),
            kept: Vec::new(),
            entry: None,
            notes: Vec::new(),
            before: file.text.clone(),
            after: if changes.is_empty() { file.text.clone() } else { file.changed(&changes)? },
            touched: changes.iter().map(touched).collect(),
            backup: Backup::Make,
            backups: Backups::of(machine, &file.path),
        })
    }

    /// Whether the file is already as it should be.
    pub fn is_empty(&self) -> bool {
        self.before == self.after
    }

    /// Returns the path of the backup that applying the edit will leave, if any.
    pub fn backup(&self) -> Option<PathBuf> {
        match &self.backup {
            Backup::Make => (!self.is_empty()).then(|| self.backups.next()),
            Backup::Restore(_) => None,
            Backup::SetAside(backups) => backups.first().map(|_| self.backups.next_undone()),
        }
    }

    /// Replaces the file atomically. It keeps its permissions, and a link stays a link.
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
        let real = link_target(&self.file);
        if !self.is_empty() && real.metadata().is_ok_and(|it| it.permissions().readonly()) {
            return Err(io::Error::other("it is read-only"));
        }
        if !self.is_empty() || self.backups.has_legacy() {
            let explained = |error| io::Error::other(format!("no backup can be made: {error}"));
            self.backups.prepare().map_err(explained)?;
        }
        let (used, is_kept) = match &self.backup {
            Backup::Make if self.is_empty() => return Ok(()),
            Backup::Make => {
                let backup = self.backups.next();
                real.parent().map_or(Ok(()), fs::create_dir_all)?;
                save(&list_of_touched(&backup), &json!(self.touched).to_string())?;
                save(&backup, &self.before)?;
                return save(&real, &self.after).inspect_err(|_| drop(fs::remove_file(&backup)));
            }
            Backup::Restore(used) => (used, false),
            Backup::SetAside(used) => (used, true),
        };
        // An empty backup means that the file did not exist.
        if self.after.is_empty() && !is_kept && !self.file.is_symlink() {
            self.file.exists().then(|| fs::remove_file(&self.file)).transpose()?;
        } else if !self.is_empty() {
            save(&real, &self.after)?;
        }
        for backup in used {
            if is_kept {
                fs::rename(backup, self.backups.next_undone())
            } else {
                fs::remove_file(backup)
            }?;
            // A backup from an earlier release has no such list.
            let _ = fs::remove_file(list_of_touched(backup));
        }
        Ok(())
    }
}

/// Returns the file that `path` leads to, even if a link's target does not exist yet.
fn link_target(path: &Path) -> PathBuf {
    let dangling = || Some(path.parent()?.join(path.read_link().ok()?));
    dunce::canonicalize(path).ok().or_else(dangling).unwrap_or_else(|| path.to_owned())
}

/// Returns the file's text, or an empty string if the file does not exist.
pub(crate) fn read_or_empty(file: &Path) -> Result<String, Diagnostic> {
    let problem = |cause: String| Diagnostic::error(format!("the file {cause}")).in_file(file);
    if !file.try_exists().map_err(|error| problem(format!("cannot be read: {error}")))? {
        return Ok(String::new());
    }
    // Writing it back must not change its encoding.
    String::from_utf8(read_bytes(file).map_err(|error| problem(error.to_string()))?)
        .map_err(|_| problem("is not UTF-8 text".into()).with_fix("save it as UTF-8"))
}

/// Returns whether git tracks the file that `path` leads to.
pub(crate) fn is_under_version_control(path: &Path) -> bool {
    let real = real_path(path);
    let Some((folder, name)) = real.parent().zip(real.file_name()) else { return false };
    let mut git = Command::new("git");
    // A repository's own settings could otherwise name a program to run.
    git.args(["-c", "core.fsmonitor=false", "ls-files", "--error-unmatch", "--"]).arg(name);
    git.current_dir(folder).stdin(Stdio::null()).output().is_ok_and(|it| it.status.success())
}

pub(super) fn save(path: &Path, text: &str) -> io::Result<()> {
    let mut options = atomic_write_file::OpenOptions::new();
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
        // Replacing a file would part it from its other names, such as one in a dotfile folder.
        if path.metadata().is_ok_and(|it| it.nlink() > 1) {
            return fs::write(path, text);
        }
        // The files hold secrets. The mode applies only to a newly created file.
        options.mode(0o600);
    }
    let mut file = options.read(false).open(path)?;
    file.write_all(text.as_bytes())?;
    file.commit()
}
