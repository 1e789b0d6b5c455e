use std::{process::ExitCode, sync::Arc};

use anyhow::Result;
use clap::Args;
use mcpweave::{Options, Provider, Scope};

use crate::{app::App, args::Services, front::Front, signals::Stop};

#[derive(Args)]
pub(crate) struct Serve {
    /// Serve only this service, with its names unchanged
    #[arg(long, value_name = "NAME", conflicts_with = "agent")]
    service: Option<String>,
    #[command(flatten)]
    pub(crate) front: Front,
    #[command(flatten)]
    services: Services,
}

impl Serve {
    pub(crate) async fn run(self, app: &App, stop: Stop) -> Result<ExitCode> {
        let registry = app.open(&self.services, Options::default()).await?;
        let names_a_surface = app.global.agent.is_some() || self.service.is_some();
        let directory = (!names_a_surface).then(|| Arc::new(registry.clone()) as _);
        self.front.serve(self.surface(&app.scope_of(registry)), directory, stop).await?;
        Ok(ExitCode::SUCCESS)
    }

    async fn surface(&self, scope: &Scope) -> Result<Arc<dyn Provider>> {
        if let Some(name) = &self.service {
            return Ok(scope.serve_service(name).await?);
        }
        if scope.list_services().await?.is_empty() {
            tracing::warn!("there are no services here yet; any that are added will be served");
        }
        Ok(scope.serve().await?)
    }
}
