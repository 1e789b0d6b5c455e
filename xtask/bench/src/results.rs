//! What a large result costs when it is shaped or read: in memory, and in other clients' waits.

use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use futures_util::future::join_all;
use mcpweave_fixture::{Era, Script, Step};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::client::{Client, Until};
use crate::report::Table;
use crate::running::{Front, Running};
use crate::subject::serve;
use crate::upstream::{SERVICE, Tool, Upstream, write_script};
use crate::usage::{peak_resident_megabytes, resident_megabytes};

pub(crate) const PAYLOAD_MB: usize = 10;
pub(crate) const COLUMNS: [&str; 3] = [
    "peak RSS growth MB at 10 MB",
    "another's longest wait ms at 50 MB",
    "RSS after 20 s of rest, times the start's",
];
/// Less than the stated memory of all TOON encoding together, and that of six payloads.
pub(crate) const SIX_AT_ONCE_LIMIT_MB: f64 = 150.0 + 6.0 * 4.0 * PAYLOAD_MB as f64;
/// Each case's label, its tool, how many calls it makes at once, and words that the reply must have.
pub(crate) const CASES: [(&str, &str, usize, &str); 8] = [
    ("A plain relay", "plain", 1, "\"rows\""),
    ("`select`", "select", 1, "[0,1,2,"),
    ("`select` from text", "select_text", 1, "[0,1,2,"),
    ("`max_bytes`", "cut", 1, "[truncated"),
    ("A workflow reads one row", "one_row", 1, "\"id\":7"),
    ("A workflow reads one number", "one_number", 1, "\"value\":7"),
    ("TOON", "toon", 1, "rows"),
    ("TOON, six at once", "toon", 6, "rows"),
];
const LARGE_MB: usize = 50;
const REST: Duration = Duration::from_secs(20);

/// `rests` says whether to measure the memory after a rest too.
pub(crate) async fn measure(upstream: &Upstream, rests: bool, table: &mut Table) -> Result<()> {
    let mut resting = Vec::new();
    for (label, tool, calls, words) in CASES {
        let (gateway, _other, folder) = start(upstream, tool, PAYLOAD_MB).await?;
        let before = resident_megabytes(gateway.pid)?;
        finish(call_on_a_thread(&gateway.url, tool, calls, words)).await?;
        table.add(COLUMNS[0], [(label.into(), peak_resident_megabytes(gateway.pid)? - before)]);
        resting.push((label, gateway, before, folder));
    }
    let rested = tokio::time::Instant::now() + REST;
    for (label, tool, calls, words) in CASES.into_iter().filter(|case| case.2 == 1) {
        let (gateway, mut other, _folder) = start(upstream, tool, LARGE_MB).await?;
        let (large, mut longest) =
            (call_on_a_thread(&gateway.url, tool, calls, words), Duration::ZERO);
        while !large.is_finished() {
            longest = other
                .call(Tool::Echo, Until::Calls(20))
                .await?
                .into_iter()
                .fold(longest, Duration::max);
        }
        finish(large).await?;
        table.add(COLUMNS[1], [(label.into(), longest.as_secs_f64() * 1e3)]);
    }
    if rests {
        tokio::time::sleep_until(rested).await;
        for (label, gateway, before, _) in &resting {
            table.add(COLUMNS[2], [(label.to_string(), resident_megabytes(gateway.pid)? / before)]);
        }
    }
    Ok(())
}

/// Starts a gateway whose `tool` gets about this many megabytes, and a client of another upstream.
async fn start(
    upstream: &Upstream,
    tool: &str,
    megabytes: usize,
) -> Result<(Running, Client, TempDir)> {
    let folder = TempDir::new()?;
    let list = |count: usize, item: fn(usize) -> String| {
        format!(r#"{{"rows":[{}]}}"#, (0..count).map(item).collect::<Vec<_>>().join(","))
    };
    let step = match tool {
        "one_number" => {
            let numbers = list(megabytes * 1_000_000 / 4, |index| (index % 1_000).to_string());
            Step::Raw(format!(r#"{{"content":[],"structuredContent":{numbers}}}"#))
        }
        "select_text" => {
            let rows =
                list(megabytes * 10_000, |id| format!(r#"{{"id":{id},"text":"{:.<70}"}}"#, ""));
            Step::Raw(json!({"content": [{"type": "text", "text": rows}]}).to_string())
        }
        _ => Step::BigRows(megabytes * 10_000),
    };
    let script = write_script(folder.path(), &Script::new().tool("big", [step]))?;
    let server =
        |key: &str, script| json!({"key": key, "command": upstream.program, "args": [script]});
    let rule = |alias: &str, mut settings: Value| {
        (settings["upstream"], settings["tool"], settings["alias"]) =
            ("big".into(), "big".into(), alias.into());
        settings
    };
    let reader = |name: &str| {
        let steps = json!([{"id": "big", "server": "big", "tool": "big"}]);
        json!({"name": name, "steps": steps, "outputs": {"value": "$steps.big.rows.7"}})
    };
    let composite = json!({
        "name": SERVICE,
        "upstreams": [server("big", &script), server(SERVICE, &upstream.script)],
        "tools": [
            {"upstream": SERVICE, "tool": "echo"},
            rule("plain", json!({})),
            rule("select", json!({"select": "rows.id"})),
            rule("select_text", json!({"select": "rows.id"})),
            rule("cut", json!({"max_bytes": 20_000})),
            rule("toon", json!({"output": "toon"})),
        ],
        "workflows": ["one_row", "one_number"],
    });
    let all = json!({"mcpServers": {}, "composites": [composite], "workflows": [reader("one_row"), reader("one_number")]});
    let mut launch = serve(folder.path(), Some(&all), Front::Http)?;
    launch.command.args(["--composite", SERVICE, "--start-wait", "60"]);
    let mut gateway = launch.start().await?;
    let mut other = Client::connect(&mut gateway, Era::Legacy, 1).await?;
    other.list().await?;
    other.call(Tool::Echo, Until::Calls(200)).await?;
    Ok((gateway, other, folder))
}

/// On its own thread, so that receiving the reply does not count as the other client's wait.
fn call_on_a_thread(
    url: &str,
    tool: &'static str,
    calls: usize,
    words: &'static str,
) -> thread::JoinHandle<Result<()>> {
    let url = url.to_owned();
    let call = async move || {
        let reply = mcpweave_fixture::Client::http(&url, Era::Modern).await.call(tool, "{}").await;
        ensure!(reply.raw().contains(words), "wrong reply to {tool}: {:.300}", reply.raw());
        Ok(())
    };
    thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(join_all((0..calls).map(|_| call()))).into_iter().collect()
    })
}

async fn finish(calls: thread::JoinHandle<Result<()>>) -> Result<()> {
    tokio::task::spawn_blocking(|| calls.join()).await?.map_err(|_| anyhow!("a call panicked"))?
}
