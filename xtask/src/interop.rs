//! Checks and runs the TypeScript and Python in `xtask/interop`, in a copy under `target/`.

use std::fs;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::node_and_python::{
    NODE_MODULES, VENV, install_node_packages, install_python_packages, npm, venv_program,
};
use crate::workspace::{CommandExt, debug_program, root, scratch_folder};

pub(crate) fn run() -> Result<()> {
    let gateway = debug_program("mcpweave")?;
    let folder = fresh_copy()?;

    build_typescript(&folder)?;
    install_python_packages(&folder, "python/requirements.txt")?;
    lint_python(&folder)?;
    lint_shell_scripts(&folder)?;

    Command::new("node")
        .arg("dist/main.js")
        .args([&gateway, root(), &venv_program(&folder, "python")])
        .current_dir(&folder)
        .run()
}

/// Runs three replicas on PostgreSQL behind nginx, for this many rounds of the soak.
pub(crate) fn replicas(rounds: &str) -> Result<()> {
    let rounds: NonZeroU32 = rounds.parse().context("ROUNDS must be a number from 1")?;
    let (gateway, folder) = (debug_program("mcpweave")?, fresh_copy()?);
    build_typescript(&folder)?;
    let mut node = Command::new("node");
    node.arg("dist/replicas/main.js")
        .args([&gateway, root()])
        .arg(rounds.to_string())
        .current_dir(&folder)
        .run()
}

/// Copies the sources to their folder under `target/`, and returns that.
pub(crate) fn fresh_copy() -> Result<PathBuf> {
    let folder = scratch_folder("interop")?;
    remove_all_but_packages(&folder)?;
    copy_folder(&root().join("xtask/interop"), &folder)?;
    // The product's scripts and styles, and the benchmark's scripts, are linted and type-checked with the others.
    fs::copy(root().join("packages/npm/mcpweave.js"), folder.join("apps/launcher.js"))?;
    copy_folder(&root().join("admin/src/assets"), &folder.join("dashboard/assets"))?;
    fs::remove_file(folder.join("dashboard/assets/idiomorph.min.js"))?;
    fs::copy(
        root().join("registry-core/src/routing/view_shim.js"),
        folder.join("apps/view_shim.js"),
    )?;
    for script in ["openapi_server.py", "python_calls.py"] {
        fs::copy(
            root().join("xtask/bench/peers").join(script),
            folder.join("python").join(script),
        )?;
    }
    Ok(folder)
}

pub(crate) fn build_typescript(folder: &Path) -> Result<()> {
    install_node_packages(folder)?;
    npm(folder, &["run", "--silent", "lint"])?;
    npm(folder, &["run", "--silent", "build"])
}

fn lint_python(folder: &Path) -> Result<()> {
    let tool = |name, arguments: &[&str]| {
        let sources = folder.join("python");
        Command::new(venv_program(folder, name)).args(arguments).current_dir(sources).run()
    };
    // The copy is in `target/`, which git ignores.
    tool("ruff", &["check", "--no-respect-gitignore"])?;
    tool("ruff", &["format", "--check", "--no-respect-gitignore"])?;
    tool("mypy", &["--cache-dir", &format!("../{VENV}/mypy-cache"), "."])
}

fn lint_shell_scripts(folder: &Path) -> Result<()> {
    let tracked =
        Command::new("git").args(["ls-files", "-z", "*.sh"]).current_dir(root()).read()?;
    Command::new(venv_program(folder, "shellcheck"))
        .arg(".ci/run")
        .args(tracked.split_terminator('\0'))
        .current_dir(root())
        .run()
}

/// A deleted source must not linger in the copy.
fn remove_all_but_packages(folder: &Path) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_file() {
            fs::remove_file(path)?;
        } else if !is_packages(&path) {
            fs::remove_dir_all(path)?;
        }
    }
    Ok(())
}

pub(crate) fn copy_folder(sources: &Path, copy: &Path) -> Result<()> {
    fs::create_dir_all(copy)?;
    for entry in fs::read_dir(sources)? {
        let entry = entry?;
        let (source, target) = (entry.path(), copy.join(entry.file_name()));
        if source.is_file() {
            fs::copy(source, target)?;
        } else if !is_packages(&source) {
            copy_folder(&source, &target)?;
        }
    }
    Ok(())
}

fn is_packages(path: &Path) -> bool {
    path.ends_with(NODE_MODULES) || path.ends_with(VENV)
}
