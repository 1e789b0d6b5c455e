//! The gateway under a flood, with many sessions, connections or services, and on several threads.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use mcpweave_fixture::{Era, Script, Step};
use serde_json::{Map, json};
use tempfile::TempDir;
use tokio::time::sleep;

use crate::client::{Client, Until};
use crate::load::{IN_FLIGHT, MEASURED, steady};
use crate::report::{Table, percentile};
use crate::running::Front;
use crate::subject::{Route, gateway, serve};
use crate::upstream::{SERVICE, Tool, Upstream, write_script};
use crate::usage::{cpu_time, resident_megabytes};

pub(crate) const FLOOD_COLUMNS: [&str; 2] = ["quiet", "during the flood"];
/// What floods, the descriptor that it is written to, and its line.
const FLOODS: [(&str, u8, &str); 3] = [
    ("stderr", 2, "a line of the server's log, which has about this many characters"),
    ("stdout", 1, "a line that is not a message, which has about this many characters"),
    (
        "notifications",
        1,
        r#"{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"x"}}"#,
    ),
];
/// Runs the server, and floods one of its streams once the file `$2` exists.
const FLOODER: &str =
    r#"(until [ -e "$2" ]; do sleep 0.05; done; exec yes "$4" >&"$3") & exec "$0" "$1""#;

pub(crate) const RSS: &str = "RSS MB";
const CROWD: usize = 10_000;
pub(crate) const START: &str = "Start to a whole list, ms";
pub(crate) const SERVICE_COUNTS: [(&str, usize); 2] =
    [("100 services", 100), ("1,000 services", 1_000)];

pub(crate) async fn measure_floods(upstream: &Upstream, table: &mut Table) -> Result<()> {
    for (name, descriptor, line) in FLOODS {
        let folder = TempDir::new()?;
        let trigger = folder.path().join("flood");
        let args = json!([
            "-c",
            FLOODER,
            upstream.program,
            upstream.script,
            trigger,
            descriptor.to_string(),
            line
        ]);
        let servers = json!({SERVICE: upstream.entry(&upstream.script), "flooder": {"command": "sh", "args": args}});
        let mut gateway = serve(folder.path(), Some(&json!({"mcpServers": servers})), Front::Http)?
            .start()
            .await?;
        let mut client = [Client::connect(&mut gateway, Era::Legacy, 1).await?];
        client[0].list().await?;
        for column in FLOOD_COLUMNS {
            let waits = steady(gateway.pid, &mut client, Tool::Echo).await?.latencies_us;
            table.add(
                column,
                [(format!("Another's median wait µs, {name}"), percentile(&waits, 0.5))],
            );
            fs::write(&trigger, "")?;
        }
        let before = cpu_time(gateway.pid)?;
        sleep(Duration::from_millis(200)).await;
        ensure!(cpu_time(gateway.pid)? - before > Duration::from_millis(2), "nothing flooded");
    }
    Ok(())
}

pub(crate) async fn measure_crowds(upstream: &Upstream, table: &mut Table) -> Result<()> {
    for (label, era) in [("10,000 sessions", Era::Legacy), ("10,000 idle connections", Era::Modern)]
    {
        let (mut gateway, mut kept) =
            (gateway(Route::HttpToStdio, upstream)?.start().await?, Vec::new());
        for _ in 0..CROWD {
            let mut client = Client::connect(&mut gateway, era, 1).await?;
            client.call(Tool::Echo, Until::Calls(1)).await?;
            // A legacy client's session outlasts its connection, and a modern client has none.
            kept.extend((era == Era::Modern).then_some(client));
        }
        sleep(Duration::from_secs(7)).await;
        table.add(RSS, [(label.to_owned(), resident_megabytes(gateway.pid)?)]);
        for client in kept.iter_mut().step_by(100) {
            client.call(Tool::Echo, Until::Calls(1)).await?;
        }
    }
    Ok(())
}

pub(crate) async fn measure_starts(upstream: &Upstream, table: &mut Table) -> Result<()> {
    for (column, count) in SERVICE_COUNTS {
        let folder = TempDir::new()?;
        let script = write_script(folder.path(), &Script::new().tool("echo", [Step::Echo]))?;
        let entry = |n: usize| json!({"command": upstream.program, "args": [script], "env": {"N": n.to_string()}});
        let services: Map<_, _> = (0..count).map(|n| (format!("s{n}"), entry(n))).collect();
        let mut launch = serve(folder.path(), Some(&json!({"mcpServers": services})), Front::Http)?;
        launch.command.args(["--start-wait", "600"]);
        let start = Instant::now();
        let mut gateway = launch.start().await?;
        Client::connect(&mut gateway, Era::Legacy, 1).await?.wait_for_tools(count).await?;
        let figures = [(START, start.elapsed()), ("The gateway's CPU ms", cpu_time(gateway.pid)?)];
        table
            .add(column, figures.map(|(label, time)| (label.to_owned(), time.as_secs_f64() * 1e3)));
        // What its servers do as they end must not count for the next measurement.
        drop(gateway);
        sleep(Duration::from_millis(3) * count as u32).await;
    }
    Ok(())
}

pub(crate) async fn measure_threads(upstream: &Upstream, table: &mut Table) -> Result<()> {
    for (column, threads) in [("`--threads 1`", "1"), ("`--threads 2`", "2")] {
        let mut launch = gateway(Route::HttpToStdio, upstream)?;
        launch.command.args(["--threads", threads]);
        let mut gateway = launch.start().await?;
        let mut client = [Client::connect(&mut gateway, Era::Legacy, IN_FLIGHT).await?];
        let cost = steady(gateway.pid, &mut client, Tool::Echo).await?;
        let rate = cost.latencies_us.len() as f64 / MEASURED.as_secs_f64();
        table.add(
            column,
            [("CPU µs a call".to_owned(), cost.cpu_us), ("Calls a second".to_owned(), rate)],
        );
    }
    Ok(())
}
