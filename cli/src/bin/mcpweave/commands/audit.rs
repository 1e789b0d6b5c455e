use std::{
    io::{self, BufWriter, Write},
    process::ExitCode,
    time::{Duration, SystemTime},
};

use anyhow::Result;
use clap::{Args, Subcommand, ValueEnum};
use mcpweave::{
    audit::{Events, Query},
    monitor::{Event, EventKind},
};
use serde_json::{Value, json};

use crate::{
    app::App,
    args::{duration, end_of_period, past_moment},
    output::{count, escaped, truncation_note},
    styled::table,
};

/// How many events a table shows unless `-n` is given.
const ROWS: usize = 200;

#[derive(Args)]
pub(crate) struct Audit {
    #[command(subcommand)]
    command: Option<Command>,
    /// Only events since this time, such as 10m, 2h, today or 2026-03-01
    #[arg(long, value_name = "TIME", value_parser = past_moment)]
    since: Option<SystemTime>,
    /// Only events until this time; a day counts whole
    #[arg(long, value_name = "TIME", value_parser = end_of_period)]
    until: Option<SystemTime>,
    /// Only the events of this user, token or operator
    #[arg(long, value_name = "NAME")]
    caller: Option<String>,
    /// Only events of this kind
    #[arg(long, value_name = "KIND")]
    kind: Option<Kind>,
    /// Print only the last N events [default: 200 in a table, and all as JSON]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    /// Export the events as JSON lines, one object on each
    #[arg(long, visible_alias = "lines", conflicts_with = "json")]
    jsonl: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Show or set how long events are kept [initially: 90d]
    #[command(after_help = "Example:\n  mcpweave audit retention 365d")]
    Retention {
        /// A time with its unit, such as 30d or 1y
        #[arg(value_parser = retention)]
        time: Option<Duration>,
    },
}

#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    Call,
    Refusal,
    Change,
    Approval,
    Gap,
}

/// A bare number would be seconds, and whoever meant days would lose the whole audit.
fn retention(text: &str) -> Result<Duration, &'static str> {
    let time = duration(text)
        .ok()
        .filter(|time| time.as_secs() > 0 && text.trim().parse::<f64>().is_err());
    time.ok_or("give a time with its unit, such as 30d or 1y")
}

impl Audit {
    pub(crate) async fn run(self, app: &App) -> Result<ExitCode> {
        let audit = app.weave().await?.audit();
        if let Some(Command::Retention { time }) = self.command {
            if let Some(time) = time {
                audit.set_retention(time).await?;
            }
            let seconds = audit.retention().await?.as_secs();
            app.output.print(json!({"retention_sec": seconds}), || match seconds % 86_400 {
                0 => format!("events are kept for {}", count((seconds / 86_400) as usize, "day")),
                _ => format!(
                    "events are kept for {}",
                    humantime::format_duration(Duration::from_secs(seconds))
                ),
            })?;
            return Ok(ExitCode::SUCCESS);
        }
        if let Err(error) = audit.expire().await {
            tracing::warn!("the audit may lack the gap of a gateway that has died: {error}");
        }
        let mut query = Query::default();
        (query.since, query.until, query.caller) = (self.since, self.until, self.caller);
        query.kind = self.kind.map(|kind| match kind {
            Kind::Call => EventKind::Call,
            Kind::Refusal => EventKind::Refusal,
            Kind::Change => EventKind::Change,
            Kind::Approval => EventKind::Approval,
            Kind::Gap => EventKind::Gap,
        });
        let mut events = audit.events(&query).await?;
        match self.limit {
            None if self.jsonl || app.global.json => export(&mut events, self.jsonl).await?,
            limit => print_last(app, &mut events, limit.unwrap_or(ROWS), self.jsonl).await?,
        }
        if events.gaps() > 0 && query.kind != Some(EventKind::Gap) {
            tracing::warn!(
                "this period has {}; `mcpweave audit --kind gap` lists them",
                count(events.gaps(), "gap")
            );
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Prints every event without holding them all, as lines or as one document.
async fn export(events: &mut Events, as_lines: bool) -> Result<()> {
    let (mut output, mut separator) = (BufWriter::new(io::stdout()), "");
    let [start, between, after_each, end] =
        if as_lines { ["", "", "\n", ""] } else { [r#"{"events":["#, ",", "", "]}\n"] };
    write!(output, "{start}")?;
    while let Some(page) = events.next_page().await? {
        for event in page {
            write!(output, "{separator}{}{after_each}", escaped(&as_json(event).to_string()))?;
            separator = between;
        }
    }
    write!(output, "{end}")?;
    Ok(output.flush()?)
}

async fn print_last(app: &App, events: &mut Events, limit: usize, as_lines: bool) -> Result<()> {
    let (mut last, mut is_cut) = (Vec::new(), false);
    while let Some(page) = events.next_page().await? {
        last.extend(page);
        is_cut |= last.drain(..last.len().saturating_sub(limit)).count() > 0;
    }
    let all: Vec<_> = last.iter().cloned().map(as_json).collect();
    if as_lines {
        return Ok(all
            .iter()
            .try_for_each(|event| writeln!(io::stdout(), "{}", escaped(&event.to_string())))?);
    }
    let cut = is_cut.then(|| truncation_note(limit, "event"));
    app.output.print_list(json!({"events": all}).try_into()?, cut, || match &last[..] {
        [] => "no event is on record".into(),
        events => table(
            ["TIME", "KIND", "ACTOR", "FROM", "TARGET", "OUTCOME", ""],
            events.iter().map(row),
        ),
    })
}

fn origin(event: &Event) -> String {
    event.actor.from.map_or("local".into(), |address| address.to_string())
}

fn as_json(event: Event) -> Value {
    let mut object = json!({
        "time": humantime::format_rfc3339_millis(event.time()).to_string(),
        "kind": event.kind,
        "actor": event.actor.name.as_deref().unwrap_or("(unknown)"),
        "actor_kind": event.actor.kind,
        "from": origin(&event),
        "target": event.target,
        "outcome": event.outcome,
    });
    event.details.into_iter().for_each(|(name, value)| object[name] = value);
    object
}

fn row(event: &Event) -> [String; 7] {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    // A call's line would otherwise repeat its tool's name.
    let details = event
        .details
        .iter()
        .filter(|(name, _)| !matches!(name.as_str(), "service_tool" | "duration_ms" | "status"));
    [
        humantime::format_rfc3339_seconds(event.time()).to_string(),
        text(&json!(event.kind)),
        event.actor.name.as_deref().unwrap_or("-").to_owned(),
        origin(event),
        event.target.clone(),
        event.outcome.clone(),
        details
            .map(|(name, value)| format!("{name}={}", text(value)))
            .collect::<Vec<_>>()
            .join(" "),
    ]
}
