//! Lints, type-checks and tests the Python package, against the program that the other tests use.

use std::process::Command;

use anyhow::Result;

use crate::interop::fresh_copy;
use crate::node_and_python::{VENV, install_python_packages, venv_program};
use crate::workspace::{CommandExt, debug_program, root};

pub(crate) fn run() -> Result<()> {
    let (program, folder) = (debug_program("mcpweave")?, fresh_copy()?);
    install_python_packages(&folder, "python/requirements.txt")?;
    let cache = folder.join(VENV).join("package-mypy-cache");
    for arguments in [
        &["ruff", "check", "--no-cache"][..],
        &["ruff", "format", "--check", "--no-cache"],
        &["mypy", "--cache-dir", &cache.to_string_lossy()],
        &["pytest", "--quiet", "-p", "no:cacheprovider"],
    ] {
        Command::new(venv_program(&folder, arguments[0]))
            .args(&arguments[1..])
            .env("MCPWEAVE_BINARY", &program)
            .env("PYTHONDONTWRITEBYTECODE", "1")
            .current_dir(root().join("packages/python"))
            .run()?;
    }
    Ok(())
}
