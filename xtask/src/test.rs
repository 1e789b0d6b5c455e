//! Every test, doctests included.

use anyhow::Result;

use crate::workspace::{CommandExt, cargo};

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    cargo("test --workspace --all-features --no-fail-fast").args(arguments).run()?;
    cargo("test --package mcpweave-registry-core --no-default-features").args(arguments).run()
}
