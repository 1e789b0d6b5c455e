//! What the registry costs: a change in a small and a large one, and doing nothing.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use mcpweave::{NewServices, Options};
use mcpweave_fixture::{Client, Era, Process, eventually};
use serde_json::{Map, json};
use tempfile::TempDir;

use crate::report::{Figure, percentile};
use crate::subject::serve;
use crate::upstream::Upstream;
use crate::usage::cpu_time;

pub(crate) const SIZES: [(&str, usize); 2] = [("10,000 stored", 10_000), ("10 stored", 10)];
const ADDS: usize = 30;
const IDLE_FOR: Duration = Duration::from_secs(5);

/// The figures for a database of `stored` services: one that runs, and the rest switched off.
pub(crate) async fn measure(stored: usize, upstream: &Upstream) -> Result<Vec<Figure>> {
    let folder = TempDir::new()?;
    let database = folder.path().join("mcpweave.db");
    let entry = |on| json!({"command": upstream.program, "args": [upstream.script], "enabled": on});
    let services: Map<_, _> = (0..stored).map(|n| (format!("s{n}"), entry(n == 0))).collect();
    let mut options = Options::default();
    options.transient = true;
    let writer = options.open(&database).await?;
    writer.for_store().add_service(json!(services)).await?;

    let registry = mcpweave::open(&database).await?;
    let mut adds = Vec::new();
    for _ in 0..ADDS {
        let start = Instant::now();
        registry.for_store().add_service(NewServices::named("new", entry(true))).await?;
        adds.push(start.elapsed().as_secs_f64() * 1e3);
        registry.for_store().wait_service("new").await?;
        registry.for_store().delete_service("new").await?;
    }
    registry.shutdown().await;

    let gateway = Process::spawn(serve(&database)?);
    let client = Client::http(&gateway.wait_url().await, Era::Modern).await;
    ensure!(!client.tool_names().await.is_empty(), "the gateway serves nothing");
    writer.for_store().wait_service("s0").await?;
    let before = cpu_time(gateway.pid())?;
    tokio::time::sleep(IDLE_FOR).await;
    let idle = (cpu_time(gateway.pid())? - before).div_duration_f64(IDLE_FOR);

    writer.for_store().disable_service("s0").await?;
    let start = Instant::now();
    let applied = async || client.tool_names().await.is_empty().then_some(()).ok_or(String::new());
    eventually(applied).await;
    let applying = start.elapsed().as_secs_f64() * 1e3;
    writer.shutdown().await;

    Ok(vec![
        ("`add_service` ms".to_owned(), percentile(&adds, 0.5)),
        ("A change reaches a gateway's list, ms".to_owned(), applying),
        ("Idle CPU, ms a second".to_owned(), idle * 1e3),
    ])
}
