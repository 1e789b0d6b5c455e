//! The `workflow` command and its subcommands.

mod runs;

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::{ArgGroup, Args, Subcommand};
use mcpweave::composite::{Revision, Saved, WorkflowRecord};
use serde_json::{Value, json};

use crate::{
    app::App,
    input::document,
    output::first_line,
    source::ConfigFile,
    styled::{Styled, table},
};

#[derive(Subcommand)]
pub(crate) enum Workflow {
    /// Store a new version of a workflow
    #[command(after_help = "Example:\n  mcpweave workflow register triage.yaml")]
    Register {
        /// Its manifest, in YAML, JSON or TOML; `-` is standard input
        file: PathBuf,
        /// Its name, in place of the manifest's
        #[arg(long)]
        name: Option<String>,
        /// A description, in place of the manifest's
        #[arg(long, value_name = "TEXT")]
        description: Option<String>,
    },
    /// Change one version of a workflow in place
    #[command(after_help = "Example:\n  mcpweave workflow update triage --enabled false")]
    #[command(group = ArgGroup::new("what").args(["file", "description", "enabled"]).multiple(true).required(true))]
    Update {
        #[command(flatten)]
        workflow: Versioned,
        /// Its new manifest; `-` is standard input
        file: Option<PathBuf>,
        /// Its new description
        #[arg(long, value_name = "TEXT")]
        description: Option<String>,
        /// Whether it may run
        #[arg(long, value_name = "true|false", hide_possible_values = true)]
        enabled: Option<bool>,
    },
    /// List every version of every workflow
    #[command(visible_alias = "ls", after_help = "Example:\n  mcpweave workflow list")]
    List(ConfigFile),
    /// Print a workflow's manifest
    #[command(after_help = "Example:\n  mcpweave workflow show triage --version 2")]
    Show {
        #[command(flatten)]
        workflow: Versioned,
        #[command(flatten)]
        config: ConfigFile,
    },
    /// Delete a workflow, with its runs
    #[command(visible_alias = "rm", after_help = "Example:\n  mcpweave workflow delete triage")]
    Delete {
        /// The workflow
        name: String,
        /// Only this version [default: all]
        #[arg(long, value_name = "N")]
        version: Option<u32>,
    },
    #[command(flatten)]
    Runs(runs::Runs),
}

#[derive(Args)]
pub(crate) struct Versioned {
    /// The workflow
    name: String,
    /// Its version [default: the highest]
    #[arg(long, value_name = "N")]
    version: Option<u32>,
}

impl Workflow {
    pub(crate) async fn run(self, app: &App) -> Result<ExitCode> {
        app.refuse_agent()?;
        match self {
            Self::Runs(runs) => return runs.run(app).await,
            Self::Register { file, name, description } => {
                let mut new = Revision::from(document(&file).await?);
                (new.name, new.description) = (name, description);
                print_saved(
                    app,
                    "registered",
                    app.weave().await?.workflows().register(new).await?,
                )?;
            }
            Self::Update { workflow: Versioned { name, version }, file, description, enabled } => {
                let mut changes = match file {
                    Some(file) => document(&file).await?.into(),
                    None => Revision::default(),
                };
                (changes.version, changes.description, changes.enabled) =
                    (version, description, enabled);
                print_saved(
                    app,
                    "updated",
                    app.weave().await?.workflows().update(&name, changes).await?,
                )?;
            }
            Self::List(config) => {
                let records =
                    app.open(&config.into(), App::transient()).await?.workflows().list().await?;
                let all: Value = records.iter().map(|record| shown(app, record)).collect();
                app.output.print(json!({"workflows": all}), || overview(&records))?;
            }
            Self::Show { workflow: Versioned { name, version }, config } => {
                let workflows = app.open(&config.into(), App::transient()).await?.workflows();
                let record = shown(app, &workflows.get(&name, version).await?);
                app.output.print(&record, || format!("{:#}", record["manifest"]))?;
            }
            Self::Delete { name, version } => {
                let deleted = app.weave().await?.workflows().delete(&name, version).await?;
                app.output.diagnostics(&deleted.diagnostics);
                let version =
                    version.map_or(String::new(), |version| format!(", version {version}"));
                app.output.print(json!({"deleted": deleted.value}), || {
                    format!("deleted {name}{version}")
                })?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn shown(app: &App, record: &WorkflowRecord) -> Value {
    if app.global.show_secrets { record.to_value() } else { record.to_masked_value() }
}

fn print_saved(app: &App, done: &str, saved: Saved<WorkflowRecord>) -> Result<()> {
    app.output.diagnostics(&saved.diagnostics);
    let WorkflowRecord { name, version, .. } = &saved.value;
    app.output.print(shown(app, &saved.value), || format!("{done} {name}, version {version}"))
}

fn overview(records: &[WorkflowRecord]) -> Styled {
    if records.is_empty() {
        return "there are no workflows; `mcpweave workflow register` adds one".into();
    }
    let head = ["NAME", "VERSION", "NOTES", "DESCRIPTION"];
    let row = |record: &WorkflowRecord| {
        let notes = if record.enabled { "" } else { "disabled" };
        let description = first_line(record.description.as_deref());
        [record.name.clone(), record.version.to_string(), notes.to_owned(), description]
    };
    table(head, records.iter().map(row))
}
