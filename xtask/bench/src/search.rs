//! What a search among 10,000 tools costs, beside a relayed call.

use std::fs;
use std::time::Instant;

use anyhow::Result;
use mcpweave_fixture::{Era, Process, Script, Step};
use serde_json::json;
use tempfile::TempDir;

use crate::case::{IN_FLIGHT, WARM_UP_CALLS, cpu_per_call};
use crate::catalog;
use crate::client::Client;
use crate::report::Figure;
use crate::subject::serve;
use crate::upstream::{SERVICE, Tool, Upstream};
use crate::usage::resident_megabytes;

pub(crate) const COLUMNS: [&str; 2] = ["a search", "a relayed call"];
pub(crate) const TOOLS: u64 = 10_000;
const CALLS: u64 = 4_000;

/// The figures for each of [`COLUMNS`], from one gateway.
pub(crate) async fn measure(upstream: &Upstream) -> Result<[Vec<Figure>; 2]> {
    let folder = TempDir::new()?;
    let [script, config] = ["script.json", "mcp.json"].map(|name| folder.path().join(name));
    let tools = Script::new().tool(Tool::Echo.name(), [Step::Echo]);
    let tools = (0..TOOLS).fold(tools, |all, n| all.raw_tool(&catalog::tool(n).to_string(), []));
    fs::write(&script, serde_json::to_string(&tools)?)?;
    let entry = json!({"command": upstream.program, "args": [script]});
    fs::write(&config, json!({"mcpServers": {SERVICE: entry}}).to_string())?;
    let mut command = serve(&folder.path().join("mcpweave.db"))?;
    command.args(["--search", "--config"]).arg(config);
    let gateway = Process::spawn(command);
    let (pid, url) = (gateway.pid(), gateway.wait_url().await);

    let mut columns = [Vec::new(), Vec::new()];
    let mut client = Client::connect(&url, Era::Legacy, 1).await?;
    for (tool, column) in [(Tool::Echo, 1), (Tool::Search, 0)] {
        let start = Instant::now();
        client.call(tool, 1).await?;
        let first = start.elapsed().as_secs_f64() * 1e3;
        columns[column].push(("The first, ms".to_owned(), first));
        columns[column].push(("RSS MB after it".to_owned(), resident_megabytes(pid)?));
    }
    for in_flight in [IN_FLIGHT, 1] {
        let mut client = Client::connect(&url, Era::Legacy, in_flight).await?;
        for (tool, figures) in [Tool::Search, Tool::Echo].into_iter().zip(&mut columns) {
            client.call(tool, WARM_UP_CALLS).await?;
            let (cpu, _) = cpu_per_call(pid, &mut client, tool, CALLS).await?;
            figures.push((format!("CPU µs, {in_flight} in flight"), cpu * 1e6));
        }
    }
    Ok(columns)
}
