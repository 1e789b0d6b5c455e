use std::{collections::BTreeMap, process::ExitCode};

use anyhow::Result;
use clap::Args;
use mcpweave::{Error, ServiceStatus};
use serde_json::{Map, Value, json};

use crate::{
    app::App,
    styled::{Styled, table},
};

#[derive(Args)]
pub(crate) struct ShowStatus {
    /// Only this service, with its last output
    name: Option<String>,
    /// Show this composite's upstreams, by their keys
    #[arg(long, value_name = "NAME", conflicts_with_all = ["agent", "name"])]
    composite: Option<String>,
}

/// A status, and the config file if the service is from one.
type Row = (ServiceStatus, Option<String>);

impl ShowStatus {
    pub(crate) async fn run(self, app: &App) -> Result<ExitCode> {
        let rows = match &self.composite {
            Some(name) => {
                let upstreams = app.weave().await?.composites().statuses(name).await?;
                upstreams.into_iter().map(|(key, status)| (key, (status, None))).collect()
            }
            None => self.services(app).await?,
        };
        let no_services = app.no_services().await?;
        app.output.print(json(&rows), || match rows.is_empty() {
            true => no_services.into(),
            false => text(&rows, self.name.is_some()),
        })?;
        Ok(ExitCode::SUCCESS)
    }

    async fn services(&self, app: &App) -> Result<BTreeMap<String, Row>> {
        let scope = app.scope().await?;
        let from_files = scope.file_services().await?.into_iter();
        let mut rows: BTreeMap<String, Row> = from_files
            .filter(|service| self.name.as_ref().is_none_or(|name| *name == service.id.name))
            .map(|service| (service.id.name, (service.status, Some(service.file))))
            .collect();
        let stored = match &self.name {
            None => scope.list_statuses().await?,
            Some(name) => match scope.get_service_status(name).await {
                Err(Error::UnknownService { .. }) if !rows.is_empty() => Vec::new(),
                status => vec![(name.clone(), status?)],
            },
        };
        rows.extend(stored.into_iter().map(|(name, status)| (name, (status, None))));
        Ok(rows)
    }
}

fn json(rows: &BTreeMap<String, Row>) -> Value {
    let service = |(name, (status, file)): (&String, &Row)| {
        let mut fields = json!(status);
        if let Some(file) = file {
            fields["config"] = json!(file);
        }
        (name.clone(), fields)
    };
    json!({"services": rows.iter().map(service).collect::<Map<_, _>>()})
}

fn text(rows: &BTreeMap<String, Row>, with_output: bool) -> Styled {
    let head = ["NAME", "STATUS", "TOOLS", "DETAIL"];
    let row = |(name, (status, file)): (&String, &Row)| {
        let tools = status.tools.map_or("-".to_owned(), |tools| tools.to_string());
        let source = file.as_ref().map(|file| format!("(in {file})"));
        let detail: Vec<_> = status.detail().into_iter().chain(source).collect();
        [name.clone(), status.status.to_string(), tools, detail.join(" ")]
    };
    let outputs = rows.values().filter(|_| with_output).map(|(status, _)| last_output(status));
    table(head, rows.iter().map(row)) + outputs.collect::<String>()
}

pub(super) fn last_output(status: &ServiceStatus) -> String {
    let lines: String = status.stderr.iter().map(|line| format!("  {line}\n")).collect();
    if lines.is_empty() { lines } else { format!("\nLast output:\n{lines}") }
}
