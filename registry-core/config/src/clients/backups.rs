//! The copies of a client's file: one for each install that has not been undone.
//!
//! They hold secrets, and a client's file may be in a repository. So they are in our data folder,
//! under the file's own path, as `N.bak`. `N.removed` names the entries that the install took out.

use std::{
    fs, io,
    path::{Component, Path, PathBuf},
};

use super::{Machine, edit::save, machine::inside};

const UNDONE: &str = "undone-";

pub(super) struct Backups {
    folder: PathBuf,
    /// The copies that an earlier release left beside the file, each with where it belongs.
    strays: Vec<(PathBuf, PathBuf)>,
}

impl Backups {
    pub(super) fn of(machine: &Machine, file: &Path) -> Self {
        let folder = machine.data_folder().join("mcpweave/backups").join(as_relative(file));
        let mut backups = Self { folder, strays: Vec::new() };
        let start = format!("{}.mcpweave-", file.file_name().unwrap_or_default().display());
        let neighbours = file.parent().map(inside).unwrap_or_default();
        for stray in numbered(neighbours, &start).into_iter().map(|(_, path)| path) {
            backups.strays.push((stray, backups.next()));
        }
        let undone = file.with_added_extension("mcpweave-undone.bak");
        if undone.is_file() {
            backups.strays.push((undone, backups.next_undone()));
        }
        backups
    }

    /// The one for the next install.
    pub(super) fn next(&self) -> PathBuf {
        self.after_last("")
    }

    /// Where the last one goes if an undo could not simply restore it.
    pub(super) fn next_undone(&self) -> PathBuf {
        self.after_last(UNDONE)
    }

    /// That of the last install: where it is now, and where it is once the strays are moved.
    pub(super) fn last(&self) -> Option<(PathBuf, PathBuf)> {
        let (_, path) = self.all("").pop()?;
        Some(
            self.strays.iter().find(|(_, to)| *to == path).cloned().unwrap_or((path.clone(), path)),
        )
    }

    /// Makes the folder, and moves the strays there.
    pub(super) fn prepare(&self) -> io::Result<()> {
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&self.folder)?;
        // They may be on another file system.
        self.strays.iter().try_for_each(|(from, to)| {
            save(to, &fs::read_to_string(from)?).and_then(|()| fs::remove_file(from))
        })
    }

    pub(super) fn has_strays(&self) -> bool {
        !self.strays.is_empty()
    }

    fn after_last(&self, start: &str) -> PathBuf {
        let number = self.all(start).last().map_or(1, |(number, _)| u64::from(*number) + 1);
        self.folder.join(format!("{start}{number}.bak"))
    }

    fn all(&self, start: &str) -> Vec<(u32, PathBuf)> {
        let moved = self.strays.iter().map(|(_, to)| to.clone());
        numbered(inside(&self.folder).into_iter().chain(moved), start)
    }
}

/// The file that names the entries which the install of `backup` took out.
pub(super) fn list_of_removed(backup: &Path) -> PathBuf {
    backup.with_extension("removed")
}

/// Those of `paths` that are named `start`, a number and `.bak`, by that number.
fn numbered(paths: impl IntoIterator<Item = PathBuf>, start: &str) -> Vec<(u32, PathBuf)> {
    let number = |path: &Path| {
        path.file_name()?.to_string_lossy().strip_prefix(start)?.strip_suffix(".bak")?.parse().ok()
    };
    let mut found: Vec<_> = paths.into_iter().filter_map(|it| Some((number(&it)?, it))).collect();
    found.sort();
    found
}

/// The same for each way to spell the file's folder, whether or not that exists yet.
fn as_relative(file: &Path) -> PathBuf {
    let real = file
        .ancestors()
        .skip(1)
        .find_map(|folder| Some(folder.canonicalize().ok()?.join(file.strip_prefix(folder).ok()?)));
    let part = |component: Component<'_>| match component {
        Component::Normal(name) => Some(name.to_owned()),
        Component::Prefix(drive) => {
            Some(drive.as_os_str().to_string_lossy().replace(['\\', '?', ':'], "").into())
        }
        _ => None,
    };
    real.as_deref().unwrap_or(file).components().filter_map(part).collect()
}
