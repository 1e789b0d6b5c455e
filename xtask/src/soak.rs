//! Builds the gateway and the soak, and runs one against the other.

use std::process::Command;

use anyhow::Result;

use crate::workspace::{CommandExt, debug_program};

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    let gateway = debug_program("mcpweave")?;
    let soak = debug_program("mcpweave-soak")?;
    Command::new(soak).arg(gateway).args(arguments).run()
}
