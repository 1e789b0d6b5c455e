use std::{cell::OnceCell, env, process::ExitCode, sync::Arc};

use anyhow::{Result, anyhow};
use clap::Args;
use mcpweave::{
    AdminOptions, AdminSite, Directory, Error, Options, SurfaceId, Weave,
    composite::{self, Manage},
};

use crate::{
    app::App, front::Front, session::Session, signals::Stop, source::Services, surface::Surface,
};

#[derive(Args)]
pub(crate) struct Serve {
    #[command(flatten)]
    surface: Surface,
    /// Serve only this service, with its names unchanged
    #[arg(long, value_name = "NAME", conflicts_with_all = ["agent", "composite", "manage"])]
    service: Option<String>,
    #[command(flatten)]
    pub(crate) front: Front,
    /// Also serve the dashboard at /ui and the admin API at /api/v1, to those with an admin token or grant
    #[arg(long, requires = "http")]
    admin: bool,
    #[command(flatten)]
    services: Services,
    #[command(flatten)]
    session: Session,
}

impl Serve {
    pub(crate) async fn run(mut self, app: &App, stop: Stop) -> Result<ExitCode> {
        let names_another =
            app.global.agent.is_some() || self.service.is_some() || self.session.names_client();
        // Read the variable here, because clap would treat it as conflicting with the other flags.
        if self.surface.composite.is_none() && !names_another {
            let name = env::var_os("COMPOSITE").filter(|name| !name.is_empty());
            self.surface.composite = name.map(|name| name.to_string_lossy().into_owned());
        }
        let id = match self.service.clone() {
            Some(name) if app.global.agent.is_none() => self.session.surface_of(name),
            Some(name) => SurfaceId::Service { agent: app.global.agent.clone(), name },
            None => self.surface.id(app),
        };
        let mark = app.mark(&self.services, id.route().as_deref());
        let mut options = self.surface.apply_to(Options::default());
        options.tolerates_unusable_storage = true;
        options.shared = self.front.http.is_some();
        options.limits.approval_wait =
            self.front.input_wait.unwrap_or(options.limits.approval_wait);
        if !options.shared {
            mark.refuse_if_in_ancestor()?;
        }
        self.session.apply_to(&mut options, self.service.is_some())?;
        options.session.starts_on_demand = !options.shared && self.services.file.config.is_none();
        options.server_variables.push(mark.publish());
        let weave = app.open(&self.services, options).await?;
        if self.front.needs_grants() && weave.grants().list().await?.is_empty() {
            tracing::warn!(
                "every JWT is refused, since nobody is granted anything; run `mcpweave grant`, or add --trust-scopes"
            );
        }
        let surfaces = Arc::new(weave.surfaces(self.surface.manage));
        let directory = (id == SurfaceId::Global).then(|| surfaces.clone() as Arc<dyn Directory>);
        let composites = weave.composites();
        let locked_out = OnceCell::new();
        let stop = async {
            tokio::select! {
                () = stop.requested() => {}
                error = weave.locked_out() => drop(locked_out.set(error)),
            }
            composites.begin_shutdown();
        };
        let mut options = weave.front_options();
        options.surface = id.route();
        options
            .replication
            .iter_mut()
            .for_each(|it| it.variant += &format!("{:?}", self.surface.manage));
        let provider = async {
            let is_scope = matches!(id, SurfaceId::Global | SurfaceId::Agent(_));
            if is_scope && app.scope_of(weave).list_services().await?.is_empty() {
                tracing::warn!("there are no services here yet; any that are added will be served");
            }
            surfaces.serve(&id).await.map_err(|error| match error {
                composite::Error::Registry(Error::UnknownService { .. }) if self.session.names_client() => {
                    anyhow!("{error}; `mcpweave restore` or `add` brings it back, and `uninstall` takes this entry out")
                }
                error => error.into(),
            })
        };
        let admin = match self.admin {
            true => Some(Box::pin(admin_site(weave, self.surface.manage)).await?),
            false => None,
        };
        self.front.serve(options, provider, directory, admin, stop).await?;
        locked_out.into_inner().map_or(Ok(ExitCode::SUCCESS), |error| Err(error.into()))
    }
}

async fn admin_site(weave: &Weave, manage: Option<Manage>) -> Result<Arc<dyn AdminSite>> {
    let (tokens, grants) = (weave.tokens().list().await?, weave.grants().list().await?);
    let mut reaches = tokens.iter().map(|it| &it.reach).chain(grants.iter().map(|it| &it.reach));
    if !reaches.any(|reach| reach.names().any(|name| name == "admin")) {
        tracing::warn!(
            "nobody can open the dashboard yet; run `mcpweave token create NAME --admin`"
        );
    }
    let mut options = AdminOptions::default();
    options.manage = manage;
    Ok(Arc::new(weave.admin(options)))
}
