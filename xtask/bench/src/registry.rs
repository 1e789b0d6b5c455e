//! What the registry costs: a change in a small and a large one, and doing nothing.

use std::time::Instant;

use anyhow::{Result, ensure};
use mcpweave_fixture::{Client, Era, eventually};
use serde_json::{Map, json};
use tempfile::TempDir;

use crate::report::{Figure, Table, percentile};
use crate::running::Front;
use crate::subject::{run, serve, write_config};
use crate::upstream::Upstream;
use crate::usage::idle_cpu_share;

const SIZES: [(&str, usize); 2] = [("10 stored", 10), ("10,000 stored", 10_000)];
const ADDS: usize = 15;

pub(crate) async fn measure(upstream: &Upstream, table: &mut Table) -> Result<()> {
    for (column, stored) in SIZES {
        table.add(column, figures(stored, upstream).await?);
    }
    Ok(())
}

/// The figures for a database of `stored` services: one that runs, and the rest switched off.
async fn figures(stored: usize, upstream: &Upstream) -> Result<Vec<Figure>> {
    let temporary = TempDir::new()?;
    let folder = temporary.path();
    let entry = |on| json!({"command": upstream.program, "args": [upstream.script], "enabled": on});
    let services: Map<_, _> = (0..stored).map(|n| (format!("s{n}"), entry(n == 0))).collect();
    let file = write_config(folder, &json!({"mcpServers": services}))?;
    run(folder, &["add", "--file", &file.to_string_lossy()]).await?;

    let (new, mut adds) = (json!({"new": entry(true)}).to_string(), Vec::new());
    for _ in 0..ADDS {
        let start = Instant::now();
        run(folder, &["add", "--text", &new]).await?;
        adds.push(start.elapsed().as_secs_f64() * 1e3);
        run(folder, &["remove", "new"]).await?;
    }

    let gateway = serve(folder, None, Front::Http)?.start().await?;
    let client = Client::http(&gateway.url, Era::Modern).await;
    ensure!(!client.tool_names().await.is_empty(), "the gateway serves nothing");
    run(folder, &["wait", "s0"]).await?;
    let idle = idle_cpu_share(&[gateway.pid]).await?;

    run(folder, &["disable", "s0"]).await?;
    let start = Instant::now();
    let applied = async || client.tool_names().await.is_empty().then_some(()).ok_or(String::new());
    eventually(applied).await;
    let applying = start.elapsed().as_secs_f64() * 1e3;

    Ok(vec![
        ("`mcpweave add` ms".to_owned(), percentile(&adds, 0.5)),
        ("A change reaches a gateway's list, ms".to_owned(), applying),
        ("Idle CPU, µs a second".to_owned(), idle * 1e6),
    ])
}
