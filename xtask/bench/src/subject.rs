//! The programs to compare.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use mcpweave_fixture::Process;
use serde_json::json;

use crate::upstream::{SERVICE, Upstream, sibling};

/// A program that serves the upstream's tools as `<service>_<tool>` over streamable HTTP, on
/// loopback, and prints `listening on URL` on stderr.
pub(crate) struct Subject {
    pub(crate) name: &'static str,
    command: fn(&Upstream) -> Result<Command>,
}

/// The first is compared with each of the others.
pub(crate) const SUBJECTS: [Subject; 2] =
    [Subject { name: "mcpweave", command: gateway }, Subject { name: "floor", command: floor }];

impl Subject {
    /// A fresh process, and its URL.
    pub(crate) async fn start(&self, upstream: &Upstream) -> Result<(Process, String)> {
        let process = Process::spawn((self.command)(upstream)?);
        let url = process.wait_url().await;
        Ok((process, url))
    }
}

fn gateway(upstream: &Upstream) -> Result<Command> {
    let config = upstream.folder().join("mcp.json");
    let entry = json!({"command": upstream.program, "args": [upstream.script]});
    fs::write(&config, json!({"mcpServers": {SERVICE: entry}}).to_string())?;

    let mut command = serve(&upstream.folder().join("mcpweave.db"))?;
    command.arg("--config").arg(config);
    Ok(command)
}

pub(crate) fn serve(database: &Path) -> Result<Command> {
    let mut command = Command::new(sibling("mcpweave")?);
    command.args(["serve", "--http", "127.0.0.1:0"]);
    command.env("MCPWEAVE_DB", database).env_remove("MCPWEAVE_TOKEN").env_remove("COMPOSITE");
    Ok(command)
}

fn floor(upstream: &Upstream) -> Result<Command> {
    let mut command = Command::new(sibling("bare-relay")?);
    command.arg(format!("{SERVICE}_")).args([&upstream.program, &upstream.script]);
    Ok(command)
}
