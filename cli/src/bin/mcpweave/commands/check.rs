use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use mcpweave::composite::{CheckOptions, Drift, Report};
use serde_json::json;

use crate::{app::App, args::Services, output::count, surface::Part};

#[derive(Args)]
pub(crate) struct Check {
    #[command(flatten)]
    part: Part,
    /// Start nothing, and take the upstreams' tools from the lock
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    services: Services,
}

impl Check {
    pub(crate) async fn run(mut self, app: &App) -> Result<ExitCode> {
        let mut options = CheckOptions::default();
        (options.focus, options.offline) = (self.part.focus(app), self.offline);
        // To compare the tools, it has to see those that would be withheld.
        options.locked = std::mem::take(&mut self.services.locked);
        let weave = app.open(&self.services, App::patient()).await?;
        let report = weave.composites().check(&options).await?;
        app.output.print(json!(report), || text(&report))?;
        Ok(if report.problems() == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn text(report: &Report) -> String {
    let findings = report.findings.iter().map(|it| format!("{}: {it}\n", it.severity));
    let (upstreams, problems) =
        (count(report.upstreams, "upstream"), count(report.problems(), "problem"));
    format!(
        "{}{}{upstreams} checked, {problems}",
        diffs(&report.changes),
        findings.collect::<String>()
    )
}

pub(super) fn diffs(changes: &[Drift]) -> String {
    changes.iter().map(|change| format!("{change}\n{}\n", change.diff)).collect()
}
