//! The copies beside a client's file: one for each install that has not been undone.

use std::path::{Path, PathBuf};

use super::machine::inside;

/// The one for the next install.
pub(super) fn next(file: &Path) -> PathBuf {
    named(file, last_number(file).map_or(1, |number| u64::from(number) + 1))
}

pub(super) fn last(file: &Path) -> Option<PathBuf> {
    last_number(file).map(|number| named(file, number))
}

/// Where the last one goes if an undo could not simply restore it.
pub(super) fn undone(file: &Path) -> PathBuf {
    named(file, "undone")
}

fn named(file: &Path, label: impl std::fmt::Display) -> PathBuf {
    file.with_added_extension(format!("mcpweave-{label}.bak"))
}

fn last_number(file: &Path) -> Option<u32> {
    let start = format!("{}.mcpweave-", file.file_name()?.display());
    let number = |path: &PathBuf| {
        path.file_name()?.to_string_lossy().strip_prefix(&start)?.strip_suffix(".bak")?.parse().ok()
    };
    inside(file.parent()?).iter().filter_map(number).max()
}
