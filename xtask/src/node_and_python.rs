//! Installs pinned npm and PyPI packages into a folder under `target/`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::workspace::CommandExt;

const NPM: &str = if cfg!(windows) { "npm.cmd" } else { "npm" };
const PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };
/// The conformance suite does not start on an older one.
const OLDEST_NODE: u32 = 22;

pub(crate) const NODE_MODULES: &str = "node_modules";
pub(crate) const VENV: &str = "venv";

pub(crate) fn npm(folder: &Path, arguments: &[&str]) -> Result<()> {
    Command::new(NPM).args(arguments).current_dir(folder).run()
}

pub(crate) fn install_node_packages(folder: &Path) -> Result<()> {
    check_node_version()?;
    install_if_changed(&folder.join("package-lock.json"), &folder.join(NODE_MODULES), || {
        npm(folder, &["ci", "--ignore-scripts", "--no-audit", "--no-fund"])
    })
}

fn check_node_version() -> Result<()> {
    let need = format!("this needs Node {OLDEST_NODE} or newer on PATH");
    let version = Command::new("node").arg("--version").read().context(need.clone())?;
    let version = version.trim().trim_start_matches('v');
    let major = version.split('.').next().and_then(|major| major.parse().ok());
    ensure!(major >= Some(OLDEST_NODE), "{need}, and this is Node {version}");
    Ok(())
}

pub(crate) fn install_python_packages(folder: &Path, requirements: &str) -> Result<()> {
    let (requirements, venv) = (folder.join(requirements), folder.join(VENV));
    install_if_changed(&requirements, &venv, || {
        Command::new(PYTHON).args(["-m", "venv", "--clear"]).arg(&venv).run()?;
        Command::new(venv_program(folder, "pip"))
            .args(["install", "--quiet", "--disable-pip-version-check", "--requirement"])
            .arg(&requirements)
            .run()
    })
}

pub(crate) fn venv_program(folder: &Path, name: &str) -> PathBuf {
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
