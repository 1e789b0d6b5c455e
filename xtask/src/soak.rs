//! Builds the gateway and the soak, and runs one against the other.

use std::process::Command;

use anyhow::Result;

use crate::workspace::{CommandExt, build};

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    // Alone, as for `interop`: the soak's features would have the gateway compiled anew.
    let gateway = build("--package mcpweave", "mcpweave")?;
    let soak = build("--package mcpweave-soak", "mcpweave-soak")?;
    Command::new(soak).arg(gateway).args(arguments).run()
}
