//! Installs the packages in `target/dist` as a user would, and also builds from a git URL.

use std::fs;
use std::process::Command;

use anyhow::Result;

use crate::interop::{build_typescript, fresh_copy};
use crate::node_and_python::{install_python_packages, venv_program};
use crate::workspace::{CommandExt, cargo, root, scratch_folder};

pub(crate) fn run() -> Result<()> {
    let (folder, checks) = (scratch_folder("installs")?, fresh_copy()?);
    fs::write(folder.join("requirements.txt"), "uv==0.13.15\n")?;
    install_python_packages(&folder, "requirements.txt")?;
    build_typescript(&checks)?;
    // Outside the checkout, so that its cargo settings do not apply.
    let mut install = cargo("install --locked --force mcpweave --git");
    install.arg(format!("file://{}", root().display())).current_dir(std::env::temp_dir());
    install.arg("--root").arg(&folder).arg("--target-dir").arg(folder.join("build")).run()?;

    let mut node = Command::new("node");
    node.arg("dist/installs.js").arg(scratch_folder("dist")?).arg(venv_program(&folder, "uvx"));
    node.arg(folder.join("bin/mcpweave")).current_dir(checks).run()
}
