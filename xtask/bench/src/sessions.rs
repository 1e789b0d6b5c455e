//! What several open sessions cost with mcpweave and without, on real servers.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::future::join_all;
use mcpweave_fixture::{Client, Era};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::client::{self, Until};
use crate::report::{Figure, Table, percentile};
use crate::running::{Front, Launch};
use crate::subject::{mcpweave, run};
use crate::upstream::{SERVICE, Tool, Upstream};
use crate::usage::{family_pss_megabytes, idle_cpu_share};

pub(crate) const COLUMNS: [&str; 3] = ["native", "none shared", "all shared"];
pub(crate) const START: &str = "A session's start to its tools, ms";
pub(crate) const AT_REST: &str = "PSS MB at rest";
pub(crate) const IN_USE: &str = "PSS MB with every server in use";
pub(crate) const CPU: &str = "A gateway's CPU at rest, µs a second";
pub(crate) const HOPS: [&str; 2] = ["a direct gateway", "through the pool"];
pub(crate) const ADDED: &str = "Added p50 µs on stdio";
pub(crate) const GATEWAYS: usize = SESSIONS * SERVERS.len();

const SESSIONS: usize = 3;
/// Each server, with a tool and its arguments.
const SERVERS: [(&str, &str, &str); 4] = [
    ("everything", "echo", r#"{"message":"hello"}"#),
    ("filesystem", "list_allowed_directories", "{}"),
    ("memory", "read_graph", "{}"),
    (
        "sequential-thinking",
        "sequentialthinking",
        r#"{"thought":"a","thoughtNumber":1,"totalThoughts":1,"nextThoughtNeeded":false}"#,
    ),
];
/// Node frees its start-up memory after 8 s, or after 16 s if it was busy then. Servers that start at
/// their first call must have done so too, as the native ones have.
const SETTLING: Duration = Duration::from_secs(20);
/// The two routes take turns this often, so that drift in the machine favours neither.
const LATENCY_TURNS: usize = 8;
const CALLS_IN_A_TURN: u64 = 1_000;

pub(crate) async fn measure(packages: &Path, table: &mut Table) -> Result<()> {
    let [native, own, shared] = COLUMNS;
    let temporary = TempDir::new()?;
    let folder = temporary.path();
    let arguments = |name: &str| {
        let script = format!("node_modules/@modelcontextprotocol/server-{name}/dist/index.js");
        let allowed = (name == "filesystem").then(|| folder.to_owned());
        [packages.join(script)].into_iter().chain(allowed).collect::<Vec<_>>()
    };
    let directly = |name: &str| {
        let mut command = Command::new("node");
        command.args(arguments(name)).current_dir(folder);
        Ok(command)
    };
    table.add(native, figures(directly, None).await?);

    for (column, isolation) in [(own, "per-client"), (shared, "shared")] {
        for (name, ..) in SERVERS {
            let entry = json!({"command": "node", "args": arguments(name), "isolation": isolation});
            add(folder, name, entry).await?;
        }
        table.add(column, figures(|name| stand_in(folder, name), Some(folder)).await?);
        run(folder, &["config", "reset", "--yes"]).await?;
    }
    Ok(())
}

/// `registry` is the folder of mcpweave's database, if the sessions go through it.
async fn figures(
    command: impl Fn(&str) -> Result<Command>,
    registry: Option<&Path>,
) -> Result<Vec<Figure>> {
    // This fills the system's file cache, and mcpweave's catalogs.
    close(open_session(&command).await?, registry).await?;

    let (mut clients, mut starts) = (Vec::new(), Vec::new());
    for _ in 0..SESSIONS {
        let start = Instant::now();
        clients.extend(open_session(&command).await?);
        starts.push(start.elapsed().as_secs_f64() * 1e3);
    }
    let pids: Vec<_> = clients.iter().map(|client| client.process().pid()).collect();
    let cpu = idle_cpu_share(&pids).await? * 1e6;
    let at_rest = memory(&pids, registry)?;

    for (client, (name, tool, arguments)) in clients.iter().zip(SERVERS.iter().cycle()) {
        let reply = client.call(tool, arguments).await;
        ensure!(reply.at("/result").is_some() && !reply.is_tool_error(), "{name}: {reply:?}");
    }
    tokio::time::sleep(SETTLING).await;
    let in_use = memory(&pids, registry)?;
    close(clients, registry).await?;

    let figures = [(START, percentile(&starts, 0.5)), (AT_REST, at_rest), (IN_USE, in_use)];
    let figures = figures.into_iter().chain(registry.map(|_| (CPU, cpu)));
    Ok(figures.map(|(label, value)| (label.to_owned(), value)).collect())
}

/// Starts all of a session's entries at once, as a client does, and waits for their tools.
async fn open_session(command: impl Fn(&str) -> Result<Command>) -> Result<Vec<Client>> {
    let open = async |(name, tool, _): (&str, &str, &str)| {
        let client = Client::stdio(command(name)?, Era::Legacy).await;
        ensure!(client.tool_names().await.iter().any(|it| it == tool), "{name} lacks {tool}");
        Ok(client)
    };
    join_all(SERVERS.map(open)).await.into_iter().collect()
}

async fn close(clients: Vec<Client>, registry: Option<&Path>) -> Result<()> {
    for client in clients {
        client.close_input().await;
        client.process().wait_exit().await;
    }
    if let Some(folder) = registry {
        run(folder, &["pool", "stop"]).await?;
    }
    Ok(())
}

fn memory(entries: &[u32], registry: Option<&Path>) -> Result<f64> {
    let mut pids = entries.to_vec();
    if let Some(folder) = registry {
        let output = mcpweave(folder)?.args(["pool", "status", "--json"]).output()?;
        let status: Value = serde_json::from_slice(&output.stdout)?;
        pids.extend(serde_json::from_value::<Option<u32>>(status["pid"].clone())?);
    }
    pids.into_iter().map(family_pss_megabytes).sum()
}

/// Uses the test server, since a Node server's own variation would hide a few microseconds.
pub(crate) async fn measure_latency(upstream: &Upstream, table: &mut Table) -> Result<()> {
    let temporary = TempDir::new()?;
    let folder = temporary.path();
    let mut entry = upstream.entry(&upstream.script);
    entry["isolation"] = json!("shared");
    add(folder, SERVICE, entry).await?;
    let (mut direct, pooled) = (stand_in(folder, SERVICE)?, stand_in(folder, SERVICE)?);
    direct.arg("--no-pool");
    let gateways = [direct, pooled]
        .map(|command| Launch { prefix: String::new(), ..Launch::new(command, Front::Stdio) });

    let mut routes = Vec::new();
    for launch in [upstream.alone()].into_iter().chain(gateways) {
        let mut running = launch.start().await?;
        let mut client = client::Client::connect(&mut running, Era::Legacy, 1).await?;
        client.call(Tool::Echo, Until::Calls(CALLS_IN_A_TURN)).await?;
        routes.push((running, client, Vec::new()));
    }
    for _ in 0..LATENCY_TURNS {
        for (_, client, latencies) in &mut routes {
            let times = client.call(Tool::Echo, Until::Calls(CALLS_IN_A_TURN)).await?;
            latencies.extend(times.iter().map(|time| time.as_secs_f64() * 1e6));
        }
    }
    let medians: Vec<_> = routes.iter().map(|(.., latencies)| percentile(latencies, 0.5)).collect();
    for (column, median) in HOPS.into_iter().zip(&medians[1..]) {
        table.add(column, [(ADDED.to_owned(), median - medians[0])]);
    }
    drop(routes);
    run(folder, &["pool", "stop"]).await.map(drop)
}

async fn add(folder: &Path, name: &str, entry: Value) -> Result<()> {
    run(folder, &["add", "--text", &json!({name: entry}).to_string()]).await.map(drop)
}

/// The entry that `install --replace` writes.
fn stand_in(folder: &Path, name: &str) -> Result<Command> {
    let mut command = mcpweave(folder)?;
    command.args(["serve", "--service", name, "--scope", "global", "--client", "cursor"]);
    command.current_dir(folder);
    Ok(command)
}
