//! Builds the benchmark's programs for release, and runs it.

use std::process::Command;

use anyhow::Result;

use crate::workspace::{CommandExt, build};

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    // Alone, so that the gateway has the features that it ships with and no others.
    build("--release --package mcpweave", "mcpweave")?;
    let bench =
        build("--release --package mcpweave-bench --package mcpweave-fixture", "mcpweave-bench")?;
    Command::new(bench).args(arguments).run()
}
