//! What a workflow costs: a step beside a relayed call, and `for_each` by its number of items.

use std::time::Instant;

use anyhow::{Result, ensure};
use mcpweave_fixture::{Era, Script, Step};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::client::{Client, Until};
use crate::load::{IN_FLIGHT, cost, steady};
use crate::report::{Figure, Table};
use crate::running::{Front, Running};
use crate::subject::{Route, gateway, run, serve};
use crate::upstream::{SERVICE, Tool, Upstream, write_script};
use crate::usage::{peak_resident_megabytes, resident_megabytes};

const ITEM_COUNTS: [(&str, usize); 3] =
    [("1,000 items", 1_000), ("10,000 items", 10_000), ("100,000 items", 100_000)];
const CONCURRENCY: usize = 32;
const SOME_CALLS: u64 = 500;

pub(crate) async fn measure_steps(upstream: &Upstream, table: &mut Table) -> Result<()> {
    for in_flight in [IN_FLIGHT, 1] {
        let label = format!("CPU µs, {in_flight} in flight");
        let mut relay = gateway(Route::HttpToStdio, upstream)?.start().await?;
        table.add(
            "a relayed call",
            [(label.clone(), cpu(&mut relay, Tool::Echo, in_flight).await?)],
        );
        for (column, steps) in [("the step of a run of 1", 1), ("a step of a run of 10", 10)] {
            let mut gateway = Gateway::start(upstream, series(steps), 0).await?;
            let run = cpu(&mut gateway.running, Tool::Workflow, in_flight).await?;
            gateway.check_records().await?;
            table.add(column, [(label.clone(), run / steps as f64)]);
        }
    }
    Ok(())
}

pub(crate) async fn measure_items(upstream: &Upstream, table: &mut Table) -> Result<()> {
    for (column, items) in ITEM_COUNTS {
        table.add(column, for_each(upstream, items).await?);
    }
    Ok(())
}

/// The figures for one run over `items` items, in a fresh gateway.
async fn for_each(upstream: &Upstream, items: usize) -> Result<Vec<Figure>> {
    let each = json!({
        "id": "each", "server": SERVICE, "tool": "echo", "concurrency": CONCURRENCY,
        "for_each": "$steps.list.rows", "args": {"row": "$item", "message": "$params.message"},
    });
    let workflow = json!({
        "steps": [{"id": "list", "server": SERVICE, "tool": "rows"}, each],
        "outputs": {"message": format!("$steps.each.{}.message", items - 1)},
    });
    let mut gateway = Gateway::start(upstream, workflow, items).await?;
    let mut client = [Client::connect(&mut gateway.running, Era::Legacy, 1).await?];
    client[0].call(Tool::Echo, Until::Calls(SOME_CALLS)).await?;
    let pid = gateway.running.pid;
    let (before, start) = (resident_megabytes(pid)?, Instant::now());
    let cpu = cost(pid, &mut client, Tool::Workflow, Until::Calls(1)).await?.cpu_us / 1e6;
    let (time, grown) = (start.elapsed().as_secs_f64(), peak_resident_megabytes(pid)? - before);
    let figures = [("CPU µs", cpu), ("Elapsed µs", time), ("Peak RSS growth, bytes", grown)];
    Ok(figures.map(|(what, total)| (format!("{what} an item"), total * 1e6 / items as f64)).into())
}

/// Each step passes on the message that the one before it got back.
fn series(steps: u64) -> Value {
    let message = |step: u64| match step {
        0 => "$params.message".to_owned(),
        _ => format!("$steps.s{}.result.message", step - 1),
    };
    let step = |n| json!({"id": format!("s{n}"), "server": SERVICE, "tool": "echo", "args": {"message": message(n)}});
    json!({"steps": (0..steps).map(step).collect::<Value>(), "outputs": {"message": message(steps)}})
}

/// Microseconds of CPU a call.
async fn cpu(subject: &mut Running, tool: Tool, in_flight: usize) -> Result<f64> {
    let mut client = [Client::connect(subject, Era::Legacy, in_flight).await?];
    Ok(steady(subject.pid, &mut client, tool).await?.cpu_us)
}

/// A gateway that serves a composite of one workflow.
struct Gateway {
    running: Running,
    folder: TempDir,
}

impl Gateway {
    async fn start(upstream: &Upstream, mut workflow: Value, rows: usize) -> Result<Self> {
        let folder = TempDir::new()?;
        let tools = Script::new().tool("echo", [Step::Echo]).tool("rows", [Step::BigRows(rows)]);
        let script = write_script(folder.path(), &tools)?;
        workflow["name"] = format!("{SERVICE}_{}", Tool::Workflow.name()).into();
        let composite = json!({
            "name": SERVICE,
            "upstreams": [{"key": SERVICE, "command": upstream.program, "args": [script]}],
            "tools": [{"upstream": SERVICE, "tool": "echo"}],
            "workflows": [workflow["name"]],
        });
        let all = json!({"mcpServers": {}, "composites": [composite], "workflows": [workflow]});
        let mut launch = serve(folder.path(), Some(&all), Front::Http)?;
        launch.command.args(["--composite", SERVICE, "--max-items", "100000"]);
        Ok(Self { running: launch.start().await?, folder })
    }

    /// The cost of records is only in the figures if they were written.
    async fn check_records(self) -> Result<()> {
        let listed =
            run(self.folder.path(), &["workflow", "runs", "-n", &SOME_CALLS.to_string()]).await?;
        let runs = listed["runs"].as_array().into_iter().flatten();
        let completed = runs.filter(|run| run["status"] == "completed").count();
        ensure!(completed as u64 > SOME_CALLS / 2, "only {completed} runs were recorded");
        Ok(())
    }
}
