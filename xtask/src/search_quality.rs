//! Measures how well search mode finds the tools that tasks are labelled with.

use std::process::Command;

use anyhow::Result;

use crate::workspace::{CommandExt, build};

pub(crate) fn run(data: &str) -> Result<()> {
    let gateway = build("--package mcpweave", "mcpweave")?;
    let measure = build("--package mcpweave-bench --package mcpweave-fixture", "search-quality")?;
    Command::new(measure).arg(gateway).arg(data).run()
}
