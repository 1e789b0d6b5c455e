//! The commands that change one service.

use std::process::ExitCode;

use anyhow::{Result, anyhow};
use clap::{Args, Subcommand};
use mcpweave::{
    Error, Scope, ServiceInfo,
    config::{
        Diagnostic,
        clients::{Machine, ServiceRef},
        glob_matches,
    },
};
use serde_json::json;

use crate::{app::App, input, output::short_path};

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
        service: Target,
        /// Delete it even if agents or composites use it
        #[arg(long)]
        force: bool,
    },
    /// Restart a service in every gateway
    #[command(after_help = "Example:\n  mcpweave restart weather")]
    Restart(Target),
    /// Enable a disabled service, or some of its tools
    #[command(after_help = "Example:\n  mcpweave enable weather")]
    Enable(Switch),
    /// Stop a service and keep its settings, or hide some of its tools
    #[command(
        after_help = "Examples:\n  mcpweave disable weather\n  mcpweave disable github --tool 'delete_*' --project"
    )]
    Disable(Switch),
}

#[derive(Args)]
pub(crate) struct Target {
    /// The service; if the current project has one of this name, that one
    name: String,
    /// Make the change only in the current project
    #[arg(long, conflicts_with = "agent")]
    project: bool,
    /// Change the global service, even if the current project has one of this name
    #[arg(long, conflicts_with_all = ["agent", "project"])]
    global: bool,
}

#[derive(Args)]
pub(crate) struct WithJson {
    #[command(flatten)]
    service: Target,
    /// The entry's settings as a JSON object, as in a config; `-` is standard input
    #[arg(id = "entry", value_name = "JSON")]
    json: String,
}

#[derive(Args)]
pub(crate) struct Switch {
    #[command(flatten)]
    service: Target,
    /// Switch only the tools that match, by the service's own names for them
    #[arg(long, value_name = "GLOB")]
    tool: Vec<String>,
}

impl Target {
    /// Returns the service as the current folder or `--agent` sees it.
    async fn seen(&self, app: &App) -> Result<Option<ServiceInfo>> {
        match app.scope().await?.get_service(&self.name).await {
            Err(Error::UnknownService { .. }) => Ok(None),
            found => Ok(Some(found?)),
        }
    }

    /// Returns the scope to change, and whether that is a project.
    async fn scope(&self, app: &App) -> Result<(Scope, bool)> {
        let (weave, is_agent) = (app.weave().await?, app.global.agent.is_some());
        Ok(match self.seen(app).await?.filter(|_| !self.project && !is_agent) {
            _ if self.global => (weave.for_store(), false),
            Some(seen) => (weave.for_owner(seen.id()), seen.id().project.is_some()),
            None => (app.scope_of(weave), !is_agent),
        })
    }
}

impl Switch {
    async fn apply(&self, scope: &Scope, is_on: bool) -> Result<(), Error> {
        let name = &self.service.name;
        for glob in &self.tool {
            let known = scope.get_service_info(name).await?.tools;
            if !is_on && !known.is_empty() && known.iter().all(|it| !glob_matches(glob, it.key())) {
                tracing::warn!(
                    "`{glob}` matches none of the tools that {name} now serves; `mcpweave info {name}` lists them"
                );
            }
            if is_on {
                scope.enable_tools(name, glob).await
            } else {
                scope.disable_tools(name, glob).await
            }?;
        }
        match (self.tool.is_empty(), is_on) {
            (true, true) => scope.enable_service(name).await,
            (true, false) => scope.disable_service(name).await,
            (false, _) => Ok(()),
        }
    }

    /// Returns a note if the current project's own switch hides the effect of a global change.
    async fn overruled(&self, app: &App, is_on: bool) -> Result<Option<Diagnostic>> {
        let seen = self.service.seen(app).await?.filter(|it| it.id().project.is_none());
        let Some(Ok(entry)) = seen.as_ref().map(ServiceInfo::entry) else { return Ok(None) };
        let is_overruled = match &self.tool[..] {
            [] => entry.enabled != is_on,
            globs => globs.iter().any(|glob| entry.tools.allows(glob) != is_on),
        };
        let note = Diagnostic::note("this project has its own switch for that")
            .for_service(&self.service.name);
        Ok(is_overruled.then(|| note.with_fix("add --project to change it here too")))
    }
}

impl Edit {
    pub(crate) async fn run(self, app: &App) -> Result<ExitCode> {
        let (done, target) = match &self {
            Self::Update(it) => ("updated", &it.service),
            Self::Patch(it) => ("patched", &it.service),
            Self::Remove { service, .. } => ("removed", service),
            Self::Restart(service) => ("restarted", service),
            Self::Enable(it) => ("enabled", &it.service),
            Self::Disable(it) => ("disabled", &it.service),
        };
        let (name, (scope, is_project)) = (&target.name, target.scope(app).await?);
        let project_before = scope.project().await?;
        let warn = |diagnostics: Vec<_>| app.output.diagnostics(&diagnostics);
        let outcome = match &self {
            Self::Update(it) => {
                scope.update_service(name, input::text(&it.json).await?).await.map(warn)
            }
            Self::Patch(it) => {
                scope.patch_service(name, input::text(&it.json).await?).await.map(warn)
            }
            Self::Remove { force: false, .. } => scope.delete_service(name).await,
            Self::Remove { force: true, .. } => {
                let tell = |user| tracing::warn!("{user} no longer has it");
                scope.force_delete_service(name).await.map(|users| users.into_iter().for_each(tell))
            }
            Self::Restart(_) => scope.restart_service(name).await,
            Self::Enable(switch) => switch.apply(&scope, true).await,
            Self::Disable(switch) => switch.apply(&scope, false).await,
        };
        outcome.map_err(|error| match error {
            Error::InUse { .. } => anyhow!("{error}; take it from each first, or add --force"),
            Error::Shared(_) => {
                let flag = if is_project { "--project" } else { "--agent" };
                anyhow!("{error}; leave out {flag} to change it for all")
            }
            error => error.into(),
        })?;

        let (mut json, mut text) = (json!({done: name}), format!("{done} {name}"));
        if let Self::Enable(switch) | Self::Disable(switch) = &self {
            if !switch.tool.is_empty() {
                json["tools"] = json!(switch.tool);
                text = format!("{done} `{}` of {name}", switch.tool.join("`, `"));
            }
            if !is_project {
                warn(Vec::from_iter(switch.overruled(app, matches!(self, Self::Enable(_))).await?));
            }
        }
        if matches!(self, Self::Remove { .. }) && app.global.agent.is_none() {
            let removed = ServiceRef::new(project_before.as_ref().map(Into::into), name);
            warn(Machine::current().map(|it| it.dead_entries(&removed)).unwrap_or_default());
        }
        if let Some(folder) = project_before.or(scope.project().await?) {
            json["project"] = json!(folder);
            text += &format!(" in {}", short_path(folder.as_ref()));
        }
        app.output.print(json, || text)?;
        Ok(ExitCode::SUCCESS)
    }
}
