//! Backups of a client's config file: one for each install that has not been undone.
//!
//! Backups hold secrets, and a client's file may be in a repository, so they are kept in our data
//! folder, under the file's own path, as `N.bak`. `N.touched` lists the entries that the install
//! wrote or removed.

use std::{
    fs, io,
    path::{Component, Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{Slot, edit::save};
use crate::{Machine, machine::list_folder};

const FOLDER: &str = "mcpweave/backups";
const UNDONE: &str = "undone-";

/// An entry that an install has changed.
#[derive(Serialize, Deserialize)]
pub(crate) struct Touched {
    pub(crate) slot: Slot,
    pub(crate) was_removed: bool,
}

impl Touched {
    /// Returns what the install of `backup` changed, or `None` if an earlier release made it.
    pub(crate) fn read(backup: &Path) -> Option<Vec<Self>> {
        serde_json::from_slice(&fs::read(list_of_touched(backup)).ok()?).ok()
    }
}

pub(crate) struct Backups {
    folder: PathBuf,
    /// Backups that an earlier release left beside the file, each with the path to move it to.
    legacy: Vec<(PathBuf, PathBuf)>,
}

impl Backups {
    pub(crate) fn of(machine: &Machine, file: &Path) -> Self {
        let folder = machine.data_folder().join(FOLDER).join(as_relative(file));
        let mut backups = Self { folder, legacy: Vec::new() };
        let start = format!("{}.mcpweave-", file.file_name().unwrap_or_default().display());
        let neighbours = file.parent().map(list_folder).unwrap_or_default();
        for old_path in numbered(neighbours, &start).into_iter().map(|(_, path)| path) {
            backups.legacy.push((old_path, backups.next()));
        }
        let undone = file.with_added_extension("mcpweave-undone.bak");
        if undone.is_file() {
            backups.legacy.push((undone, backups.next_undone()));
        }
        backups
    }

    /// Returns the folders at and above each file that has backups.
    pub(crate) fn folders_with_installs(machine: &Machine) -> Vec<PathBuf> {
        let root = machine.data_folder().join(FOLDER);
        let (mut found, mut pending) = (Vec::new(), vec![root.clone()]);
        while let Some(folder) = pending.pop() {
            pending.extend(
                list_folder(&folder).into_iter().filter(|it| it.is_dir() && !it.is_symlink()),
            );
            found.extend(folder.strip_prefix(&root).map(|it| Path::new("/").join(it)));
        }
        found
    }

    /// Returns the backup path for the next install.
    pub(crate) fn next(&self) -> PathBuf {
        self.after_last("")
    }

    /// Returns the path to move the last backup to when an undo cannot simply restore it.
    pub(crate) fn next_undone(&self) -> PathBuf {
        self.after_last(UNDONE)
    }

    /// Returns the installs' backups, oldest first: each one's path now, and after `prepare`.
    pub(crate) fn installs(&self) -> Vec<(PathBuf, PathBuf)> {
        let paths = |(_, path): (u32, PathBuf)| {
            self.legacy.iter().find(|(_, to)| *to == path).cloned().unwrap_or((path.clone(), path))
        };
        self.all("").into_iter().map(paths).collect()
    }

    /// Creates the backup folder and moves the legacy backups into it.
    pub(crate) fn prepare(&self) -> io::Result<()> {
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&self.folder)?;
        // Copy rather than rename, because the folder may be on another file system.
        self.legacy.iter().try_for_each(|(from, to)| {
            save(to, &fs::read_to_string(from)?).and_then(|()| fs::remove_file(from))
        })
    }

    pub(crate) fn has_legacy(&self) -> bool {
        !self.legacy.is_empty()
    }

    fn after_last(&self, start: &str) -> PathBuf {
        let number = self.all(start).last().map_or(1, |(number, _)| u64::from(*number) + 1);
        self.folder.join(format!("{start}{number}.bak"))
    }

    fn all(&self, start: &str) -> Vec<(u32, PathBuf)> {
        let moved = self.legacy.iter().map(|(_, to)| to.clone());
        numbered(list_folder(&self.folder).into_iter().chain(moved), start)
    }
}

/// Returns the path of the file that lists the entries changed by the install of `backup`.
pub(crate) fn list_of_touched(backup: &Path) -> PathBuf {
    backup.with_extension("touched")
}

/// Returns the `paths` named `{start}{number}.bak`, sorted by number.
fn numbered(paths: impl IntoIterator<Item = PathBuf>, start: &str) -> Vec<(u32, PathBuf)> {
    let number = |path: &Path| {
        path.file_name()?.to_string_lossy().strip_prefix(start)?.strip_suffix(".bak")?.parse().ok()
    };
    let mut found: Vec<_> = paths.into_iter().filter_map(|it| Some((number(&it)?, it))).collect();
    found.sort();
    found
}

/// Returns `file` as a relative path that is the same however its folder is spelled, and whether or
/// not that folder exists yet.
fn as_relative(file: &Path) -> PathBuf {
    let real = file.ancestors().skip(1).find_map(|folder| {
        Some(dunce::canonicalize(folder).ok()?.join(file.strip_prefix(folder).ok()?))
    });
    let part = |component: Component<'_>| match component {
        Component::Normal(name) => Some(name.to_owned()),
        Component::Prefix(drive) => {
            Some(drive.as_os_str().to_string_lossy().replace(['\\', '?', ':'], "").into())
        }
        _ => None,
    };
    real.as_deref().unwrap_or(file).components().filter_map(part).collect()
}
