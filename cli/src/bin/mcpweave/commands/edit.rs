//! The commands that change one service.

use std::process::ExitCode;

use anyhow::{Result, anyhow};
use clap::{Args, Subcommand};
use mcpweave::Error;
use serde_json::json;

use crate::{app::App, args::Name};

#[derive(Subcommand)]
pub(crate) enum Edit {
    /// Replace a service's entry
    #[command(after_help = r#"Example:
  mcpweave update weather '{"url": "https://weather.example.com/v2/mcp"}'"#)]
    Update(WithJson),
    /// Apply a JSON merge patch (RFC 7396) to a service's entry; null removes a key
    #[command(after_help = r#"Example:
  mcpweave patch weather '{"headers": {"X-Region": "eu"}, "lazy": true}'"#)]
    Patch(WithJson),
    /// Delete a service, or detach it from an agent
    #[command(visible_alias = "rm", after_help = "Example:\n  mcpweave remove weather")]
    Remove {
        #[command(flatten)]
        service: Name,
        /// Delete it even if agents or composites use it
        #[arg(long)]
        force: bool,
    },
    /// Restart a service in every gateway
    #[command(after_help = "Example:\n  mcpweave restart weather")]
    Restart(Name),
    /// Enable a disabled service
    #[command(after_help = "Example:\n  mcpweave enable weather")]
    Enable(Name),
    /// Stop a service, and keep its settings
    #[command(after_help = "Example:\n  mcpweave disable weather")]
    Disable(Name),
}

#[derive(Args)]
pub(crate) struct WithJson {
    #[command(flatten)]
    service: Name,
    /// The entry's settings as a JSON object, as in a config
    #[arg(id = "entry", value_name = "JSON")]
    json: String,
}

impl Edit {
    pub(crate) async fn run(self, app: &App) -> Result<ExitCode> {
        let scope = app.scope().await?;
        let warn = |diagnostics: Vec<_>| app.output.diagnostics(&diagnostics);
        let (done, Name { name }, outcome) = match &self {
            Self::Update(WithJson { service, json }) => {
                ("updated", service, scope.update_service(&service.name, &**json).await.map(warn))
            }
            Self::Patch(WithJson { service, json }) => {
                ("patched", service, scope.patch_service(&service.name, &**json).await.map(warn))
            }
            Self::Remove { service, force: false } => {
                ("removed", service, scope.delete_service(&service.name).await)
            }
            Self::Remove { service, force: true } => {
                let tell = |user| tracing::warn!("{user} no longer has it");
                let users = scope.force_delete_service(&service.name).await;
                ("removed", service, users.map(|users| users.into_iter().for_each(tell)))
            }
            Self::Restart(service) => {
                ("restarted", service, scope.restart_service(&service.name).await)
            }
            Self::Enable(service) => {
                ("enabled", service, scope.enable_service(&service.name).await)
            }
            Self::Disable(service) => {
                ("disabled", service, scope.disable_service(&service.name).await)
            }
        };
        outcome.map_err(|error| match error {
            Error::InUse { .. } => {
                anyhow!("{error}; take it from each first, or add --force")
            }
            Error::Shared(_) => anyhow!("{error}; leave out --agent to change it for all"),
            error => error.into(),
        })?;
        app.output.print(json!({done: name}), || format!("{done} {name}"))?;
        Ok(ExitCode::SUCCESS)
    }
}
