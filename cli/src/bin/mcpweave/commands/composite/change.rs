//! The commands that change a composite.

use std::path::PathBuf;

use anyhow::Result;
use clap::Subcommand;
use mcpweave::config::Parsed;
use serde_json::json;

use super::{Upstream, shown};
use crate::{app::App, args::Usage, input::document, source::Services};

#[derive(Subcommand)]
pub(crate) enum Change {
    /// Store a new composite
    #[command(after_help = "Example:\n  mcpweave composite create analyst.yaml")]
    Create {
        /// Its manifest, in JSON, YAML or TOML; `-` is standard input
        file: PathBuf,
    },
    /// Replace the fields that the given manifest sets; a list is replaced as a whole
    #[command(after_help = "Example:\n  mcpweave composite update analyst analyst.yaml")]
    Update {
        /// The composite
        name: String,
        /// A manifest, or a part of one; `-` is standard input
        file: PathBuf,
    },
    /// Delete a composite with its upstreams, tools and chains
    #[command(visible_alias = "rm", after_help = "Example:\n  mcpweave composite delete analyst")]
    Delete {
        /// The composite
        name: String,
    },
    /// Select one of an upstream's tools
    #[command(after_help = "Example:\n  mcpweave composite add-tool analyst data read")]
    AddTool {
        #[command(flatten)]
        upstream: Upstream,
        /// The tool's name in the upstream, or a glob
        tool: String,
        /// Serve it under this name, in place of KEY_TOOL
        #[arg(long, value_name = "NAME")]
        alias: Option<String>,
    },
    /// Stop serving one of an upstream's tools
    #[command(after_help = "Example:\n  mcpweave composite remove-tool analyst data read")]
    RemoveTool {
        #[command(flatten)]
        upstream: Upstream,
        /// The tool's name in the upstream
        tool: String,
    },
    /// Add an upstream: a registered service, or a server of the composite's own
    #[command(after_help = r#"Examples:
  mcpweave composite add-upstream analyst sky --service weather
  mcpweave composite add-upstream analyst data '{"url": "http://127.0.0.1:8300"}'"#)]
    AddUpstream {
        #[command(flatten)]
        upstream: Upstream,
        /// The server's entry as a JSON object, as in a config
        #[arg(value_name = "JSON", conflicts_with = "service")]
        entry: Option<String>,
        /// The registered service [default: the one named like the key]
        #[arg(long, value_name = "NAME")]
        service: Option<String>,
    },
    /// Remove an upstream, with all that was selected from it
    #[command(after_help = "Example:\n  mcpweave composite remove-upstream analyst data")]
    RemoveUpstream(Upstream),
    /// Add a chain: a fixed series of calls, served as one tool
    #[command(after_help = "Example:\n  mcpweave composite add-chain analyst daily.yaml")]
    AddChain {
        /// The composite
        name: String,
        /// The chain's `name` and `steps`; `-` is standard input
        file: PathBuf,
    },
    /// Remove a chain
    #[command(after_help = "Example:\n  mcpweave composite remove-chain analyst daily")]
    RemoveChain {
        /// The composite
        name: String,
        /// The chain
        chain: String,
    },
}

impl Change {
    pub(super) async fn run(self, app: &App) -> Result<()> {
        let all = app.open(&Services::default(), App::transient_waiting()).await?.composites();
        let done = if matches!(self, Self::Create { .. }) { "created" } else { "updated" };
        let saved = match self {
            Self::Create { file } => all.create(document(&file).await?).await,
            Self::Update { name, file } => all.update(&name, document(&file).await?).await,
            Self::Delete { name } => {
                all.delete(&name).await?;
                return app.output.print(json!({"deleted": name}), || format!("deleted {name}"));
            }
            Self::AddTool { upstream: Upstream { name, key }, tool, alias } => {
                all.add_tool(&name, &key, &tool, alias.as_deref()).await
            }
            Self::RemoveTool { upstream: Upstream { name, key }, tool } => {
                all.remove_tool(&name, &key, &tool).await
            }
            Self::AddUpstream { upstream: Upstream { name, key }, entry, service } => {
                let mut upstream = match entry {
                    Some(entry) => Parsed::read(&entry.into())?.to_value(),
                    None => json!({"service": service.as_ref().unwrap_or(&key)}),
                };
                let not_an_entry =
                    Usage::new("give the server as a JSON object, or name one with --service");
                upstream.as_object_mut().ok_or(not_an_entry)?.insert("key".into(), key.into());
                all.add_upstream(&name, upstream).await
            }
            Self::RemoveUpstream(Upstream { name, key }) => all.remove_upstream(&name, &key).await,
            Self::AddChain { name, file } => all.add_chain(&name, document(&file).await?).await,
            Self::RemoveChain { name, chain } => all.remove_chain(&name, &chain).await,
        }?;
        app.output.diagnostics(&saved.diagnostics);
        app.output.print(shown(app, &saved.value), || format!("{done} {}", saved.value.name()))
    }
}
