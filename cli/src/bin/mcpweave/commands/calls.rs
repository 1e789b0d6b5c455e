use std::{
    process::ExitCode,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result};
use clap::Args;
use mcpweave::{
    Json, Object,
    monitor::{CallQuery, CallRecord, ToolSummary},
};
use serde_json::{Value, json};

use crate::{
    app::App,
    args::past_moment,
    output::{short_path, truncation_note},
    styled::{columns, table},
};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
const NO_CALLS: &str = "no call is on record";
const HEADS: [&str; 9] = ["TIME", "CALLER", "SURFACE", "TOOL", "OUTCOME", "TOOK", "IN", "OUT", ""];

#[derive(Args)]
pub(crate) struct Calls {
    /// Only calls to this tool, by its served name or its name in its service
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// Only calls that reached this service
    #[arg(long, value_name = "NAME")]
    service: Option<String>,
    /// Only calls from this token or client
    #[arg(long, value_name = "NAME")]
    caller: Option<String>,
    /// Only calls on this composite; use --agent for an agent's calls
    #[arg(long, value_name = "NAME", conflicts_with = "agent")]
    composite: Option<String>,
    /// Only calls that failed
    #[arg(long)]
    failed: bool,
    /// Only calls in the current project
    #[arg(long)]
    project: bool,
    /// Only calls since this time, such as 10m, 2h, today or 2026-03-01
    #[arg(long, value_name = "TIME", value_parser = past_moment)]
    since: Option<SystemTime>,
    /// Keep printing calls as they finish; with --json, one object per line
    #[arg(short, long)]
    pub(crate) follow: bool,
    /// How many of the most recent calls to print
    #[arg(short = 'n', long, value_name = "N", default_value_t = 200)]
    limit: usize,
    /// Print each tool's count, error rate, median and 99th percentile
    #[arg(long, conflicts_with_all = ["follow", "limit"])]
    summary: bool,
}

impl Calls {
    pub(crate) async fn run(self, app: &App) -> Result<ExitCode> {
        let (monitor, mut query) = (app.weave().await?.monitor(), CallQuery::default());
        (query.tool, query.service, query.caller) = (self.tool, self.service, self.caller);
        (query.surface, query.failed) =
            (app.surface_id(self.composite.as_deref()).route(), self.failed);
        query.since = self.since;
        if self.project {
            let project = app.scope().await?.project().await?;
            query.project = Some(project.context("this folder is in no project")?);
        }
        let dropped = monitor.dropped_before(&query).await?.map(|oldest| {
            format!(
                "the list is cut: calls before {} are no longer kept; `mcpweave config retention` \
                 sets how much is",
                humantime::format_rfc3339_seconds(oldest)
            )
        });
        if self.summary {
            return summary(app, &monitor.summary(&query).await?, dropped);
        }
        let mut page = monitor.calls(&query, self.limit).await?;
        if !self.follow {
            let all: Vec<_> = page.records.iter().map(json).collect();
            let cut = page.is_truncated.then(|| truncation_note(self.limit, "call")).or(dropped);
            app.output.print_list(Object::new().with("calls", Json::array(&all)), cut, || {
                match &page.records[..] {
                    [] => NO_CALLS.into(),
                    all => table(HEADS, all.iter().map(row)),
                }
            })?;
            return Ok(ExitCode::SUCCESS);
        }
        loop {
            page.records
                .iter()
                .try_for_each(|it| app.output.print(json(it), || columns([row(it)])))?;
            let position = page.position;
            page = monitor.calls_after(&query, position).await?;
            if page.position == position {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        }
    }
}

fn millis(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1_000.0
}

fn json(call: &CallRecord) -> Object {
    let fields = json!({
        "time": humantime::format_rfc3339_millis(call.time()).to_string(),
        "caller": call.caller,
        "from": call.from,
        "surface": call.surface,
        "project": call.project,
        "tool": call.tool,
        "service": call.service,
        "service_tool": call.service_tool,
        "duration_ms": millis(call.duration()),
        "request_bytes": call.request_bytes,
        "result_bytes": call.result_bytes,
        "outcome": call.outcome,
    });
    let object = Object::try_from(fields).unwrap_or_default();
    call.arguments.iter().fold(object, |object, it| object.with("arguments", it.clone()))
}

fn row(call: &CallRecord) -> [String; 9] {
    let cell = |text: Option<&str>| text.unwrap_or("-").to_owned();
    [
        humantime::format_rfc3339_seconds(call.time()).to_string(),
        cell(call.caller.as_deref()),
        match (call.surface.as_deref(), call.project.as_deref().map(|it| short_path(it.as_ref()))) {
            (Some(surface), Some(project)) => format!("{surface} in {project}"),
            (surface, project) => cell(surface.or(project.as_deref())),
        },
        cell(Some(&call.tool)),
        call.outcome.to_string(),
        format!("{:.1} ms", millis(call.duration())),
        call.request_bytes.to_string(),
        call.result_bytes.to_string(),
        call.arguments.as_ref().map(Json::to_string).unwrap_or_default(),
    ]
}

fn summary(app: &App, tools: &[ToolSummary], cut: Option<String>) -> Result<ExitCode> {
    let rate = |tool: &ToolSummary| tool.errors as f64 / tool.calls as f64;
    let json = |tool: &ToolSummary| {
        json!({
            "service": tool.service, "tool": tool.tool, "calls": tool.calls, "errors": tool.errors,
            "error_rate": rate(tool), "p50_ms": millis(tool.p50), "p99_ms": millis(tool.p99),
        })
    };
    let row = |tool: &ToolSummary| {
        [
            tool.service.clone().unwrap_or("-".into()),
            tool.tool.clone(),
            tool.calls.to_string(),
            format!("{:.1}%", rate(tool) * 100.0),
            format!("{:.1} ms", millis(tool.p50)),
            format!("{:.1} ms", millis(tool.p99)),
        ]
    };
    let heads = ["SERVICE", "TOOL", "CALLS", "ERRORS", "P50", "P99"];
    app.output.print_list(
        json!({"tools": tools.iter().map(json).collect::<Value>()}).try_into()?,
        cut,
        || match tools {
            [] => NO_CALLS.into(),
            _ => table(heads, tools.iter().map(row)),
        },
    )?;
    Ok(ExitCode::SUCCESS)
}
