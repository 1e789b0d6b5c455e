//! What a workflow costs: a step beside a relayed call, and `for_each` by its number of items.

use std::fs;
use std::time::Instant;

use anyhow::{Result, ensure};
use mcpweave::composite::RunStatus;
use mcpweave_fixture::{Era, Process, Script, Step};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::case::{IN_FLIGHT, WARM_UP_CALLS, cpu_per_call};
use crate::client::Client;
use crate::report::Figure;
use crate::subject::{SUBJECTS, serve};
use crate::upstream::{SERVICE, Tool, Upstream};
use crate::usage::{peak_resident_megabytes, resident_megabytes};

pub(crate) const STEP_COLUMNS: [&str; 2] = ["a step", "a relayed call"];
pub(crate) const ITEM_COUNTS: [(&str, usize); 3] =
    [("10,000 items", 10_000), ("1,000 items", 1_000), ("100,000 items", 100_000)];
const UPSTREAM_CALLS: u64 = 10_000;
const CONCURRENCY: usize = 32;

/// The figures for each of [`STEP_COLUMNS`].
pub(crate) async fn measure_steps(upstream: &Upstream) -> Result<[Vec<Figure>; 2]> {
    let mut columns = [Vec::new(), Vec::new()];
    for (steps, in_flight) in [(1, IN_FLIGHT), (10, IN_FLIGHT), (1, 1), (10, 1)] {
        let label = format!("CPU µs, {steps} a run, {in_flight} in flight");
        let gateway = Gateway::start(upstream, series(steps), 0)?;
        let run = cpu(&gateway.process, Tool::Workflow, in_flight, UPSTREAM_CALLS / steps).await?;
        gateway.check_records().await?;
        columns[0].push((label.clone(), run / steps as f64));
        let relay = Process::spawn((SUBJECTS[0].for_stdio)(upstream)?);
        columns[1].push((label, cpu(&relay, Tool::Echo, in_flight, UPSTREAM_CALLS).await?));
    }
    Ok(columns)
}

/// The figures for one run over `items` items, in a fresh gateway.
pub(crate) async fn measure_items(upstream: &Upstream, items: usize) -> Result<Vec<Figure>> {
    let each = json!({
        "id": "each", "server": SERVICE, "tool": "echo", "concurrency": CONCURRENCY,
        "for_each": "$steps.list.rows", "args": {"row": "$item", "message": "$params.message"},
    });
    let workflow = json!({
        "steps": [{"id": "list", "server": SERVICE, "tool": "rows"}, each],
        "outputs": {"message": format!("$steps.each.{}.message", items - 1)},
    });
    let gateway = Gateway::start(upstream, workflow, items)?;
    let (pid, url) = (gateway.process.pid(), gateway.process.wait_url().await);
    let mut client = Client::connect(&url, Era::Legacy, 1).await?;
    client.call(Tool::Echo, WARM_UP_CALLS).await?;
    let (before, start) = (resident_megabytes(pid)?, Instant::now());
    let (cpu, _) = cpu_per_call(pid, &mut client, Tool::Workflow, 1).await?;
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
async fn cpu(process: &Process, tool: Tool, in_flight: usize, calls: u64) -> Result<f64> {
    let mut client = Client::connect(&process.wait_url().await, Era::Legacy, in_flight).await?;
    client.call(tool, WARM_UP_CALLS).await?;
    Ok(cpu_per_call(process.pid(), &mut client, tool, calls).await?.0 * 1e6)
}

/// A gateway that serves a composite of one workflow.
struct Gateway {
    process: Process,
    folder: TempDir,
}

impl Gateway {
    fn start(upstream: &Upstream, mut workflow: Value, rows: usize) -> Result<Self> {
        let folder = TempDir::new()?;
        let [script, project] = ["script.json", "project.json"].map(|it| folder.path().join(it));
        let tools = Script::new().tool("echo", [Step::Echo]).tool("rows", [Step::BigRows(rows)]);
        fs::write(&script, serde_json::to_string(&tools)?)?;
        workflow["name"] = format!("{SERVICE}_{}", Tool::Workflow.name()).into();
        let composite = json!({
            "name": SERVICE,
            "upstreams": [{"key": SERVICE, "command": upstream.program, "args": [script]}],
            "tools": [{"upstream": SERVICE, "tool": "echo"}],
            "workflows": [workflow["name"]],
        });
        let all = json!({"mcpServers": {}, "composites": [composite], "workflows": [workflow]});
        fs::write(&project, all.to_string())?;
        let mut command = serve(&folder.path().join("mcpweave.db"))?;
        command.args(["--composite", SERVICE, "--max-items", "100000", "--config"]).arg(project);
        Ok(Self { process: Process::spawn(command), folder })
    }

    /// The cost of records is only in the figures if they were written.
    async fn check_records(self) -> Result<()> {
        let weave = mcpweave::open(self.folder.path().join("mcpweave.db")).await?;
        let runs = weave.workflows().runs(None, usize::MAX).await?;
        let completed = runs.iter().filter(|run| run.status == RunStatus::Completed).count();
        ensure!(completed as u64 >= WARM_UP_CALLS, "only {completed} runs were recorded");
        weave.shutdown().await;
        Ok(())
    }
}
