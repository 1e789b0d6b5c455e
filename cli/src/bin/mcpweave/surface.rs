//! The flags that say which tools a command works with.

use std::sync::Arc;

use anyhow::Result;
use clap::Args;
use mcpweave::{
    Options, Provider, SurfaceId, Weave,
    composite::{Focus, Manage},
};

use crate::{app::App, source::Services};

#[derive(Args)]
pub(crate) struct Surface {
    /// Only this composite's tools, workflows and prompt
    #[arg(long, value_name = "NAME", conflicts_with = "agent")]
    pub(crate) composite: Option<String>,
    /// The management tools: off, read, edit, or full, which lets a model run programs
    /// [default: read for a composite, else off]
    #[arg(long, value_name = "LEVEL")]
    pub(crate) manage: Option<Manage>,
    /// Search mode: list search_tools and the call tools instead of every tool
    #[arg(long)]
    search: bool,
}

impl Surface {
    pub(crate) fn apply_to(&self, mut options: Options) -> Options {
        options.composites.search = self.search;
        options
    }

    /// Opens the registry for a command that lists or calls this surface's tools as a client would.
    pub(crate) async fn open<'a>(
        &self,
        app: &'a App,
        services: &Services,
        defaults: Options,
    ) -> Result<&'a Weave> {
        let (mut options, name) =
            (self.apply_to(defaults), app.surface_id(self.composite.as_deref()).route());
        options.tolerates_unusable_storage = true;
        options.server_variables.push(app.mark(services, name.as_deref()).publish());
        app.open(services, options).await
    }

    pub(crate) fn id(&self, app: &App) -> SurfaceId {
        app.surface_id(self.composite.as_deref())
    }

    /// Returns the surface's provider, whose services start only once they are listed or called.
    pub(crate) async fn provider(&self, app: &App, weave: &Weave) -> Result<Arc<dyn Provider>> {
        Ok(weave.surfaces(self.manage).provider(&self.id(app)).await?)
    }
}

// The flags that say which part of the registry a command is about. A doc comment would replace the
// description of each command that has them.
#[derive(Args)]
pub(crate) struct Part {
    /// Only these services
    #[arg(value_name = "SERVICE", conflicts_with_all = ["agent", "composite"])]
    services: Vec<String>,
    /// Only this composite, with its upstreams
    #[arg(long, value_name = "NAME", conflicts_with = "agent")]
    composite: Option<String>,
}

impl Part {
    pub(crate) fn focus(self, app: &App) -> Focus {
        match (self.composite, app.global.agent.clone()) {
            (Some(name), _) => Focus::Composite(name),
            (_, Some(agent)) => Focus::Agent(agent),
            _ if self.services.is_empty() => Focus::All,
            _ => Focus::Services(self.services),
        }
    }
}
