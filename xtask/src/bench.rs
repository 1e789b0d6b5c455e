//! Builds the benchmark's programs for release, installs its peers, and runs it.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::node_and_python::{install_node_packages, install_python_packages};
use crate::workspace::{CommandExt, build, root, scratch_folder};

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    let is_whole = arguments.iter().all(|argument| !argument.starts_with('-'));
    let has_part = |part: &str| is_whole || arguments.iter().any(|it| it.contains(part));
    let peers = (has_part("openapi") || has_part("python")).then(install_peers).transpose()?;
    // Alone, so that the gateway has the features that it ships with and no others.
    let gateway = build("--release --package mcpweave", "mcpweave")?;
    let bench = build(
        "--profile measure --package mcpweave-bench --package mcpweave-fixture",
        "mcpweave-bench",
    )?;
    let mut command = Command::new(bench);
    command.env("MCPWEAVE", gateway);
    if has_part("sessions") {
        command.arg("--servers").arg(install_servers()?);
    }
    if let Some(peers) = peers {
        command.arg("--peers").arg(peers).arg("--github").arg(crate::specs::github()?);
    }
    if is_whole {
        command.arg("--page").arg(root().join("docs/performance.md"));
    }
    command.args(arguments).run()
}

pub(crate) fn install_servers() -> Result<PathBuf> {
    let folder = scratch_folder("bench-servers")?;
    for file in ["package.json", "package-lock.json"] {
        fs::copy(root().join("xtask/bench/servers").join(file), folder.join(file))?;
    }
    install_node_packages(&folder)?;
    Ok(folder)
}

fn install_peers() -> Result<PathBuf> {
    let folder = scratch_folder("peers")?;
    for file in [
        "package.json",
        "package-lock.json",
        "requirements.txt",
        "openapi_server.py",
        "python_calls.py",
    ] {
        fs::copy(root().join("xtask/bench/peers").join(file), folder.join(file))?;
    }
    install_node_packages(&folder)?;
    install_python_packages(&folder, "requirements.txt")?;
    // Beforehand, or Node would count the stripping of its types towards a peer's start.
    let strip = "require('module').stripTypeScriptTypes(fs.readFileSync(process.argv[1], 'utf8'))";
    let mut node = Command::new("node");
    node.args(["--no-warnings", "--print", strip]);
    let script = node.arg(root().join("xtask/interop/loopback.ts")).read()?;
    fs::write(folder.join("loopback.mjs"), script)?;
    Ok(folder)
}
