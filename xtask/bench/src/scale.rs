//! The gateway with many upstreams, tools and clients, and over a million calls.

use anyhow::{Result, ensure};
use mcpweave_fixture::Era;
use serde_json::{Map, json};
use tempfile::TempDir;

use crate::catalog;
use crate::client::{Client, Until};
use crate::load::{IN_FLIGHT, steady};
use crate::report::{Table, percentile};
use crate::running::Front;
use crate::subject::{Route, gateway, serve};
use crate::upstream::{Tool, Upstream, write_script};
use crate::usage::resident_megabytes;

/// A name, the upstreams, the clients, and each client's calls in flight.
pub(crate) const SIZES: [(&str, usize, usize, usize); 4] = [
    ("1 upstream, 1 client", 1, 1, IN_FLIGHT),
    ("100, 1 client", 100, 1, IN_FLIGHT),
    ("10, 100 clients", 10, 100, 1),
    ("100, 1,000 clients", 100, 1_000, 1),
];
pub(crate) const LABELS: [&str; 3] = ["CPU µs a call", "RSS MB", "`tools/list` ms"];
const TOOLS_OF_EACH: u64 = 100;

/// A name, and how many calls have been made by then.
pub(crate) const MARKS: [(&str, u64); 3] =
    [("100,000 calls", 100_000), ("500,000 calls", 500_000), ("1,000,000 calls", 1_000_000)];
pub(crate) const RSS: &str = LABELS[1];

pub(crate) async fn measure(upstream: &Upstream, table: &mut Table) -> Result<()> {
    for (column, upstreams, client_count, in_flight) in SIZES {
        let folder = TempDir::new()?;
        let entry = upstream.entry(&write_script(folder.path(), &catalog::script(TOOLS_OF_EACH))?);
        let services: Map<_, _> =
            (0..upstreams).map(|n| (format!("s{n}"), entry.clone())).collect();
        let config = json!({"mcpServers": services});
        let mut gateway = serve(folder.path(), Some(&config), Front::Http)?.start().await?;
        let (mut clients, tools) = (Vec::new(), upstreams * TOOLS_OF_EACH as usize);
        for number in 0..client_count {
            let mut client = Client::connect(&mut gateway, Era::Legacy, in_flight).await?;
            client.prefix = format!("s{}_", number % upstreams);
            clients.push(client);
        }
        clients[0].wait_for_tools(tools).await?;
        let cpu = steady(gateway.pid, &mut clients, Tool::Echo).await?.cpu_us;
        let mut lists = Vec::new();
        for _ in 0..9 {
            let (listed, time) = clients[0].list().await?;
            ensure!(listed == tools, "{listed} tools were listed, not {tools}");
            lists.push(time.as_secs_f64() * 1e3);
        }
        let figures = [cpu, resident_megabytes(gateway.pid)?, percentile(&lists, 0.5)];
        table.add(column, LABELS.map(String::from).into_iter().zip(figures));
    }
    Ok(())
}

pub(crate) async fn endure(upstream: &Upstream, table: &mut Table) -> Result<()> {
    // One reading depends on where the allocator is in its cycle of giving memory back.
    const READINGS: u64 = 9;
    const CALLS_BETWEEN_READINGS: u64 = 5_000;
    let mut gateway = gateway(Route::HttpToStdio, upstream)?.start().await?;
    let (mut client, mut made) = (Client::connect(&mut gateway, Era::Legacy, IN_FLIGHT).await?, 0);
    for (column, calls) in MARKS {
        let before_readings =
            calls - READINGS * CALLS_BETWEEN_READINGS - std::mem::replace(&mut made, calls);
        client.call(Tool::Echo, Until::Calls(before_readings)).await?;
        let mut readings = Vec::new();
        for _ in 0..READINGS {
            client.call(Tool::Echo, Until::Calls(CALLS_BETWEEN_READINGS)).await?;
            readings.push(resident_megabytes(gateway.pid)?);
        }
        table.add(column, [(RSS.into(), crate::report::percentile(&readings, 0.5))]);
    }
    Ok(())
}
