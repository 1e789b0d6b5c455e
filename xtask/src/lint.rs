//! Everything that can be checked without running the product.

use anyhow::Result;

use crate::crate_graph;
use crate::workspace::{CommandExt, cargo};

pub(crate) fn run() -> Result<()> {
    cargo("fmt --all --check").run()?;
    crate_graph::check()?;
    cargo("clippy --workspace --all-targets --all-features -- --deny warnings").run()?;
    cargo("doc --workspace --all-features --no-deps").env("RUSTDOCFLAGS", "--deny warnings").run()
}
