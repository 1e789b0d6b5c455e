//! Checks and runs the TypeScript in `xtask/interop`, in a copy under `target/`.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::workspace::{CommandExt, build, root, scratch_folder};

const NPM: &str = if cfg!(windows) { "npm.cmd" } else { "npm" };

pub(crate) fn run() -> Result<()> {
    let gateway = build("--package mcpweave", "mcpweave")?;
    let folder = scratch_folder("interop")?;
    copy_sources(&root().join("xtask/interop"), &folder)?;
    let npm = |arguments: &[&str]| Command::new(NPM).args(arguments).current_dir(&folder).run();

    let lock = fs::read(folder.join("package-lock.json"))?;
    let installed_lock = folder.join("node_modules/.installed-lock");
    if fs::read(&installed_lock).ok().as_ref() != Some(&lock) {
        npm(&["ci", "--ignore-scripts", "--no-audit", "--no-fund"])?;
        fs::write(installed_lock, lock)?;
    }
    npm(&["run", "--silent", "lint"])?;
    npm(&["run", "--silent", "build"])?;
    Command::new("node").arg("dist/main.js").arg(gateway).arg(root()).current_dir(&folder).run()
}

/// Replaces the files at the top of `copy`, so that a deleted source does not linger there.
fn copy_sources(sources: &Path, copy: &Path) -> Result<()> {
    for entry in fs::read_dir(copy)? {
        let path = entry?.path();
        if path.is_file() {
            fs::remove_file(path)?;
        }
    }
    for entry in fs::read_dir(sources)? {
        let entry = entry?;
        if entry.path().is_file() {
            fs::copy(entry.path(), copy.join(entry.file_name()))?;
        }
    }
    Ok(())
}
