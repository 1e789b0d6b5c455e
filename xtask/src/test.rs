//! Every test, doctests included, or those of some packages.

use anyhow::Result;

use crate::workspace::{CommandExt, EVERYTHING, cargo};

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    let names_package =
        |argument: &String| argument.starts_with("-p") || argument.starts_with("--package");
    if !arguments.iter().any(names_package) {
        // This includes the fixture, which cargo builds before it runs any test.
        return cargo(&format!("test {EVERYTHING} --no-fail-fast")).args(arguments).run();
    }
    cargo("build --package mcpweave-fixture").run()?;
    cargo("test --all-features --no-fail-fast").args(arguments).run()
}

/// Each of these tests fails if it finds no server to start, so none can be skipped unnoticed.
pub(crate) fn postgres() -> Result<()> {
    cargo(&format!("test {EVERYTHING} --test postgres -- --ignored")).run()?;
    cargo(&format!("test {EVERYTHING} --test main -- --ignored replicas::")).run()
}
