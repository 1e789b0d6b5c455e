//! A call from Python, beside MCPStore.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use tokio::process::Command;

use crate::report::Table;
use crate::upstream::Upstream;

pub(crate) const LABEL: &str = "A call from Python, µs";
pub(crate) const COLUMNS: [&str; 2] = ["mcpweave", "MCPStore"];

pub(crate) async fn measure(peers: &Path, upstream: &Upstream, table: &mut Table) -> Result<()> {
    let home = TempDir::new()?;
    let output = Command::new(peers.join("venv/bin/python"))
        .arg(peers.join("python_calls.py"))
        .arg(upstream.entry(&upstream.script).to_string())
        .env_clear()
        .env("HOME", home.path())
        .env("MCPWEAVE_BINARY", std::env::var_os("MCPWEAVE").context("run `cargo xtask bench`")?)
        .env("PYTHONPATH", concat!(env!("CARGO_MANIFEST_DIR"), "/../../packages/python/src"))
        .env("PYTHONDONTWRITEBYTECODE", "1")
        .current_dir(home.path())
        .kill_on_drop(true)
        .output()
        .await?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let medians: [f64; 2] = serde_json::from_slice(&output.stdout)?;
    for (column, median) in COLUMNS.into_iter().zip(medians) {
        table.add(column, [(LABEL.to_owned(), median)]);
    }
    Ok(())
}
