//! Compares the crates' public APIs with those of a commit, by cargo-semver-checks.

use std::process::Command;

use anyhow::{Context, Result};

use crate::workspace::{CommandExt, cargo, published, root, scratch_folder};

/// It reads rustdoc's JSON, whose format goes with the toolchain.
const TOOL: &str = "cargo-semver-checks@0.51.0";

pub(crate) fn run(revision: &str) -> Result<()> {
    let mut git = Command::new("git");
    git.args(["rev-parse", "--verify", "--quiet", "--end-of-options"]).current_dir(root());
    let commit = git.arg(format!("{revision}^{{commit}}")).read();
    let commit = commit.with_context(|| format!("`{revision}` is no commit"))?;

    let tools = scratch_folder("tools")?;
    cargo(&format!("install --locked {TOOL} --root")).arg(&tools).run()?;
    let mut check = Command::new(tools.join("bin/cargo-semver-checks"));
    // Whatever the version numbers say, no release may break a program.
    check.args(["semver-checks", "--all-features", "--release-type", "minor"]);
    check.args(["--baseline-rev", commit.trim()]);
    for package in published()? {
        // A crate that the commit lacks has no API to break.
        let manifest = package.manifest_path.as_std_path().strip_prefix(root())?;
        let mut git = Command::new("git");
        git.args(["ls-tree", commit.trim()]).arg(manifest).current_dir(root());
        if !git.read()?.is_empty() {
            check.args(["--package", &package.name]);
        }
    }
    check.current_dir(root()).run()
}
