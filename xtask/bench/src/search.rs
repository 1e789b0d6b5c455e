//! What a search among 10,000 tools costs, beside a relayed call.

use anyhow::Result;
use mcpweave_fixture::Era;
use serde_json::json;
use tempfile::TempDir;

use crate::catalog;
use crate::client::{Client, Until};
use crate::load::{IN_FLIGHT, steady};
use crate::report::Table;
use crate::running::Front;
use crate::subject::serve;
use crate::upstream::{SERVICE, Tool, Upstream, write_script};
use crate::usage::resident_megabytes;

pub(crate) const TOOLS: u64 = 10_000;
pub(crate) const COLUMNS: [(&str, Tool); 2] =
    [("a relayed call", Tool::Echo), ("a search", Tool::Search)];

pub(crate) fn cpu_label(in_flight: usize) -> String {
    format!("CPU µs, {in_flight} in flight")
}

pub(crate) async fn measure(upstream: &Upstream, table: &mut Table) -> Result<()> {
    let folder = TempDir::new()?;
    let entry = upstream.entry(&write_script(folder.path(), &catalog::script(TOOLS))?);
    let mut launch =
        serve(folder.path(), Some(&json!({"mcpServers": {SERVICE: entry}})), Front::Http)?;
    launch.command.arg("--search");
    let mut gateway = launch.start().await?;

    let mut client = Client::connect(&mut gateway, Era::Legacy, 1).await?;
    for (column, tool) in COLUMNS {
        let first = client.call(tool, Until::Calls(1)).await?[0].as_secs_f64() * 1e3;
        table.add(
            column,
            [
                ("The first, ms".into(), first),
                ("RSS MB after it".into(), resident_megabytes(gateway.pid)?),
            ],
        );
    }
    for in_flight in [IN_FLIGHT, 1] {
        let mut client = [Client::connect(&mut gateway, Era::Legacy, in_flight).await?];
        for (column, tool) in COLUMNS {
            table.add(
                column,
                [(cpu_label(in_flight), steady(gateway.pid, &mut client, tool).await?.cpu_us)],
            );
        }
    }
    Ok(())
}
