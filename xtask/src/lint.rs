//! Every check that is not a test.

use anyhow::Result;

use crate::workspace::{CommandExt, EVERYTHING, cargo};
use crate::{crate_graph, generate, module_graph};

pub(crate) fn run() -> Result<()> {
    cargo("fmt --all --check").run()?;
    crate_graph::check()?;
    module_graph::check()?;
    generate::check()?;
    cargo(&format!("clippy {EVERYTHING} --all-targets -- --deny warnings")).run()?;
    cargo(&format!("doc {EVERYTHING} --no-deps")).env("RUSTDOCFLAGS", "--deny warnings").run()
}
