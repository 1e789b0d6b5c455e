//! GitHub's REST API as tools, beside FastMCP.

use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use mcpweave_fixture::Era;
use serde_json::json;
use tempfile::TempDir;

use crate::client::Client;
use crate::load::{IN_FLIGHT, steady};
use crate::report::Table;
use crate::running::Front;
use crate::subject::{Subject, fastmcp_openapi, serve};
use crate::upstream::{SERVICE, Tool, Upstream};
use crate::usage::peak_resident_megabytes;

pub(crate) const LABELS: [&str; 3] =
    ["Start to first list, ms", "Peak RSS MB by then", "CPU µs a call"];
const OPERATIONS: usize = 1_234;

pub(crate) async fn measure(
    spec: &Path,
    peers: &Path,
    upstream: &Upstream,
    table: &mut Table,
) -> Result<()> {
    // A new database has no cached tools.
    let (folder, base_url) = (TempDir::new()?, &upstream.api.origin);
    let entry = json!({"openapi": spec, "base_url": base_url, "writes": true});
    let mut ours =
        serve(folder.path(), Some(&json!({"mcpServers": {SERVICE: entry}})), Front::Http)?;
    ours.prefix += "gitignore_get-";
    let theirs = fastmcp_openapi(peers, spec, upstream)?;

    for (subject, launch) in [(Subject::Gateway, ours), (Subject::FastMcp, theirs)] {
        let started = Instant::now();
        let mut running = launch.start().await?;
        let mut client = Client::connect(&mut running, Era::Legacy, IN_FLIGHT).await?;
        client.wait_for_tools(OPERATIONS).await?;
        let (start, peak) =
            (started.elapsed().as_secs_f64() * 1e3, peak_resident_megabytes(running.pid)?);
        let cpu = steady(running.pid, &mut [client], Tool::Rest).await?.cpu_us;
        table.add(subject.name(), LABELS.map(String::from).into_iter().zip([start, peak, cpu]));
    }
    Ok(())
}
