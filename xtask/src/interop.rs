//! Checks and runs the TypeScript and Python in `xtask/interop`, in a copy under `target/`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::workspace::{CommandExt, build, root, scratch_folder};

const NPM: &str = if cfg!(windows) { "npm.cmd" } else { "npm" };
const PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };
/// The conformance suite does not start on an older one.
const OLDEST_NODE: u32 = 22;

const NODE_MODULES: &str = "node_modules";
const VENV: &str = "venv";

pub(crate) fn run() -> Result<()> {
    check_node_version()?;
    let gateway = build("--package mcpweave", "mcpweave")?;
    let folder = scratch_folder("interop")?;
    remove_all_but_packages(&folder)?;
    copy_folder(&root().join("xtask/interop"), &folder)?;

    build_typescript(&folder)?;
    install_python_packages(&folder)?;
    lint_python(&folder)?;
    lint_shell_scripts(&folder)?;

    Command::new("node")
        .arg("dist/main.js")
        .args([&gateway, root(), &venv_program(&folder, "python")])
        .current_dir(&folder)
        .run()
}

fn check_node_version() -> Result<()> {
    let need = format!("interop needs Node {OLDEST_NODE} or newer on PATH");
    let version = Command::new("node").arg("--version").read().context(need.clone())?;
    let version = version.trim().trim_start_matches('v');
    let major = version.split('.').next().and_then(|major| major.parse().ok());
    ensure!(major >= Some(OLDEST_NODE), "{need}, and this is Node {version}");
    Ok(())
}

fn build_typescript(folder: &Path) -> Result<()> {
    let npm = |arguments: &[&str]| Command::new(NPM).args(arguments).current_dir(folder).run();
    install_if_changed(&folder.join("package-lock.json"), &folder.join(NODE_MODULES), || {
        npm(&["ci", "--ignore-scripts", "--no-audit", "--no-fund"])
    })?;
    npm(&["run", "--silent", "lint"])?;
    npm(&["run", "--silent", "build"])
}

fn install_python_packages(folder: &Path) -> Result<()> {
    let (requirements, venv) = (folder.join("python/requirements.txt"), folder.join(VENV));
    install_if_changed(&requirements, &venv, || {
        Command::new(PYTHON).args(["-m", "venv", "--clear"]).arg(&venv).run()?;
        Command::new(venv_program(folder, "pip"))
            .args(["install", "--quiet", "--disable-pip-version-check", "--requirement"])
            .arg(&requirements)
            .run()
    })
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

fn venv_program(folder: &Path, name: &str) -> PathBuf {
    folder.join(VENV).join(if cfg!(windows) { "Scripts" } else { "bin" }).join(name)
}

/// Runs `install`, unless `packages` was already installed from the same `pins`.
fn install_if_changed(
    pins: &Path,
    packages: &Path,
    install: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let wanted = fs::read(pins)?;
    let installed = packages.join(".installed-pins");
    if fs::read(&installed).ok().as_ref() != Some(&wanted) {
        install()?;
        fs::write(installed, wanted)?;
    }
    Ok(())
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

fn copy_folder(sources: &Path, copy: &Path) -> Result<()> {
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
