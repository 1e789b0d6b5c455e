//! Builds the gateway and the soak, and runs one against the other.

use std::process::Command;

use anyhow::Result;

use crate::workspace::{CommandExt, debug_program};

/// Enough calls for a leak of 100 bytes in each to exceed the allowance for fragmentation.
const LONG_SECONDS: &str = "2100";

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    let gateway = debug_program("mcpweave")?;
    let soak = debug_program("mcpweave-soak")?;
    let arguments = arguments.iter().map(|it| if it == "long" { LONG_SECONDS } else { it });
    Command::new(soak).arg(gateway).args(arguments).run()
}
