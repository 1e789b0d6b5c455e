//! The programs to compare.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use serde_json::json;

use crate::api::QUERY;
use crate::upstream::{SERVICE, Upstream, sibling};

/// A program that serves the upstream's tools as `<service>_<tool>` over streamable HTTP, on
/// loopback, and prints `listening on URL` on stderr.
pub(crate) struct Subject {
    pub(crate) name: &'static str,
    pub(crate) for_stdio: Launch,
    pub(crate) for_graphql: Launch,
}

type Launch = fn(&Upstream) -> Result<Command>;

/// The first is compared with each of the others.
pub(crate) const SUBJECTS: [Subject; 2] = [
    Subject { name: "mcpweave", for_stdio: gateway, for_graphql: forge },
    Subject { name: "floor", for_stdio: floor, for_graphql: http_floor },
];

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

fn forge(upstream: &Upstream) -> Result<Command> {
    let mut command = Command::new(sibling("mcpweave")?);
    command.args(["forge", "--http", "127.0.0.1:0", "--forgeConfig"]).arg(&upstream.api.folder);
    command.env_remove("FORGE_DEBUG").env_remove("MCPWEAVE_TOKEN");
    Ok(command)
}

fn http_floor(upstream: &Upstream) -> Result<Command> {
    let mut command = Command::new(sibling("bare-http-relay")?);
    command.args([&upstream.api.url, QUERY]);
    Ok(command)
}
