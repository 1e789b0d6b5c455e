//! Every check that is not a test.

use anyhow::Result;

use crate::workspace::{CommandExt, cargo};
use crate::{crate_graph, generate};

pub(crate) fn run() -> Result<()> {
    cargo("fmt --all --check").run()?;
    crate_graph::check()?;
    generate::check()?;
    cargo("clippy --workspace --all-targets --all-features -- --deny warnings").run()?;
    cargo("doc --workspace --all-features --no-deps").env("RUSTDOCFLAGS", "--deny warnings").run()
}
