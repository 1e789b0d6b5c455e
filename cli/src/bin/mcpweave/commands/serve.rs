use std::{env, process::ExitCode, sync::Arc};

use anyhow::Result;
use clap::Args;
use mcpweave::{Options, Provider, Weave};

use crate::{app::App, front::Front, signals::Stop, source::Services, surface::Surface};

#[derive(Args)]
pub(crate) struct Serve {
    #[command(flatten)]
    surface: Surface,
    /// Serve only this service, with its names unchanged
    #[arg(long, value_name = "NAME", conflicts_with_all = ["agent", "composite", "manage"])]
    service: Option<String>,
    #[command(flatten)]
    pub(crate) front: Front,
    #[command(flatten)]
    services: Services,
}

impl Serve {
    pub(crate) async fn run(mut self, app: &App, stop: Stop) -> Result<ExitCode> {
        let names_another = app.global.agent.is_some() || self.service.is_some();
        // Not through clap, for which the variable would conflict with the other flags.
        if self.surface.composite.is_none() && !names_another {
            let name = env::var_os("COMPOSITE").filter(|name| !name.is_empty());
            self.surface.composite = name.map(|name| name.to_string_lossy().into_owned());
        }
        let service = self.service.as_ref().map(|name| format!("services/{name}"));
        let surface = service.or(app.surface_name(self.surface.composite.as_deref()));
        let mark = app.mark(&self.services, surface.as_deref());
        let mut options = self.surface.apply_to(Options::default());
        options.shared = self.front.http.is_some();
        if !options.shared {
            mark.refuse_if_above()?;
        }
        options.server_variables.push(mark.show());
        let weave = app.open(&self.services, options).await?;
        let serves_all = !names_another && self.surface.composite.is_none();
        let directory = serves_all.then(|| weave.composites().directory(self.surface.manage));
        let composites = weave.composites();
        let stop = async move {
            stop.requested().await;
            composites.begin_shutdown();
        };
        let mut options = weave.front_options();
        options.surface = surface;
        self.front.serve(options, self.provider(app, weave), directory, stop).await?;
        Ok(ExitCode::SUCCESS)
    }

    async fn provider(&self, app: &App, weave: &Weave) -> Result<Arc<dyn Provider>> {
        let scope = app.scope_of(weave);
        let surface = match (&self.service, &self.surface.composite) {
            (Some(name), _) => return Ok(self.surface.searched(scope.serve_service(name).await?)),
            (None, Some(name)) => weave.composites().serve(name).await?,
            (None, None) => {
                if scope.list_services().await?.is_empty() {
                    tracing::warn!(
                        "there are no services here yet; any that are added will be served"
                    );
                }
                scope.serve().await?
            }
        };
        Ok(self.surface.managed(weave, surface))
    }
}
