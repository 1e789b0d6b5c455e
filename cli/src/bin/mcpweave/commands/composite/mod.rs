//! The `composite` command and its subcommands.

mod change;
mod init;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Subcommand};
use mcpweave::{Definition, composite::Manifest};
use serde_json::{Value, json};

use super::tools::tool_table;
use crate::{
    app::App,
    output::first_line,
    source::{ConfigFile, Services},
    spinner,
    styled::{Styled, table},
};

#[derive(Subcommand)]
pub(crate) enum Composite {
    /// Print a starter manifest from services' tools; on a terminal, pick them first
    #[command(
        after_help = "Example:\n  mcpweave composite init analyst weather github > analyst.json"
    )]
    Init(init::Init),
    #[command(flatten)]
    Change(change::Change),
    /// List the composites
    #[command(visible_alias = "ls", after_help = "Example:\n  mcpweave composite list")]
    List(ConfigFile),
    /// Print a composite's manifest
    #[command(after_help = "Example:\n  mcpweave composite show analyst")]
    Show {
        /// The composite
        name: String,
        #[command(flatten)]
        config: ConfigFile,
    },
    /// List all tools of one of a composite's upstreams, selected or not
    #[command(after_help = "Example:\n  mcpweave composite available analyst data --query read")]
    Available {
        #[command(flatten)]
        upstream: Upstream,
        /// Only tools whose names contain this text
        #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
        query: String,
        #[command(flatten)]
        services: Services,
    },
}

#[derive(Args)]
pub(crate) struct Upstream {
    /// The composite
    name: String,
    /// The upstream's key
    key: String,
}

impl Composite {
    pub(crate) async fn run(self, app: &App) -> Result<ExitCode> {
        app.refuse_agent()?;
        match self {
            Self::Init(init) => init.run(app).await?,
            Self::Change(change) => change.run(app).await?,
            Self::List(config) => {
                let weave = app.open(&config.into(), App::transient()).await?;
                let manifests: Vec<_> =
                    weave.composites().list().await?.iter().map(|it| shown(app, it)).collect();
                app.output.print(json!({"composites": manifests}), || overview(&manifests))?;
            }
            Self::Show { name, config } => {
                let weave = app.open(&config.into(), App::transient()).await?;
                let manifest = shown(app, &weave.composites().get(&name).await?);
                app.output.print(&manifest, || format!("{manifest:#}"))?;
            }
            Self::Available { upstream: Upstream { name, key }, query, services } => {
                let weave = app.open(&services, App::transient_waiting()).await?;
                let composites = weave.composites();
                let tools = spinner::during(
                    super::STARTING,
                    composites.available_tools(&name, &key, &query),
                )
                .await?;
                let names: Value = tools.iter().map(Definition::key).collect();
                app.output
                    .print(json!({"total": tools.len(), "tools": names}), || tool_table(&tools))?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn shown(app: &App, manifest: &Manifest) -> Value {
    if app.global.show_secrets { manifest.to_value() } else { manifest.to_masked_value() }
}

fn overview(manifests: &[Value]) -> Styled {
    if manifests.is_empty() {
        return "there are no composites; `mcpweave composite init` begins one".into();
    }
    let head = ["NAME", "UPSTREAMS", "TOOLS", "WORKFLOWS", "DESCRIPTION"];
    let row = |manifest: &Value| {
        let list = |key: &str| manifest[key].as_array().cloned().unwrap_or_default();
        let text = |value: &Value| first_line(value.as_str());
        let keys: Vec<_> =
            list("upstreams").iter().map(|upstream| text(&upstream["key"])).collect();
        let workflows = list("workflows").len() + list("chains").len();
        let (name, description) = (text(&manifest["name"]), text(&manifest["description"]));
        [name, keys.join(", "), list("tools").len().to_string(), workflows.to_string(), description]
    };
    table(head, manifests.iter().map(row))
}
