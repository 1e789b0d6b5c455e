//! Opens the registry as an installed gateway will, to learn what it serves.

use std::path::Path;

use anyhow::{Result, ensure};
use mcpweave::{
    Purpose, SurfaceId, Weave,
    composite::{CheckOptions, Focus},
    config::clients::{ServeOptions, Served},
};

use crate::{
    app::App,
    source::{ConfigFile, Services},
};

/// Why the services are wanted.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Need {
    /// To write their settings back.
    Uninstall,
    /// To install the gateway, so that a missing composite or lock is reported now.
    Install,
    /// Like `Install`, and to replace entries, so that those which get no trial are started.
    Replace,
}

/// Returns the services that the gateway with these `options` can reach.
pub(super) async fn services(app: &App, options: &ServeOptions, need: Need) -> Result<Vec<Served>> {
    let paths = ["--config", "--db"].into_iter().filter_map(|name| options.value(name));
    let is_relative = |path: &Path| !path.is_absolute() && mcpweave::database_url(path).is_none();
    if let Some(path) = paths.into_iter().find(|path| is_relative(Path::new(path))) {
        tracing::warn!("only the client knows where {path} is, so its services are not read");
        return Ok(Vec::new());
    }
    let mut global = app.global.clone();
    (global.db, global.agent) = (options.value("--db").map(Into::into), options.value("--agent"));
    let as_gateway = App::new(global, app.output);
    let services = read(&as_gateway, options, need).await;
    as_gateway.close().await;
    services
}

async fn read(app: &App, options: &ServeOptions, need: Need) -> Result<Vec<Served>> {
    let mut source =
        Services::from(ConfigFile { config: options.value("--config").map(Into::into) });
    source.locked = options.has("--locked") && need != Need::Uninstall;
    let mut defaults = App::transient_waiting();
    defaults.session.purpose = Purpose::OneService;
    let weave = app.open(&source, defaults).await?;
    let surface = match (need, options.value("--service")) {
        (Need::Uninstall, _) => SurfaceId::Global,
        (_, Some(name)) => SurfaceId::Service { agent: None, name },
        (_, None) => app.surface_id(options.value("--composite").as_deref()),
    };
    let services = weave.services_to_install(&surface, need == Need::Replace).await?;
    let is_composite = matches!(surface, SurfaceId::Composite(_));
    if need != Need::Uninstall && !is_composite && !services.iter().any(|it| it.is_in_gateway) {
        let message = app.no_services().await?;
        ensure!(app.global.agent.is_none(), message);
        tracing::warn!("{message}");
    }
    if source.locked {
        let focus = match surface {
            SurfaceId::Composite(name) => Focus::Composite(name),
            SurfaceId::Agent(agent) => Focus::Agent(agent),
            SurfaceId::Service { name, .. } => Focus::Services(vec![name]),
            _ => Focus::Services(
                weave
                    .for_session()
                    .list_services()
                    .await?
                    .iter()
                    .map(|it| it.name().into())
                    .collect(),
            ),
        };
        require_lock(weave, focus).await?;
    }
    Ok(services)
}

/// Fails if an upstream does not match the lock, since the gateway would withhold all its tools.
async fn require_lock(weave: &Weave, focus: Focus) -> Result<()> {
    let flag = if let Focus::Composite(name) = &focus {
        format!(" --composite {name}")
    } else {
        String::new()
    };
    let mut options = CheckOptions::default();
    (options.focus, options.offline) = (focus, true);
    let changes = weave.composites().check(&options).await?.changes;
    let unlocked: Vec<_> = changes.into_iter().map(|it| it.upstream).collect();
    ensure!(
        unlocked.is_empty(),
        "the lock does not cover `{}`; run `mcpweave lock{flag}` first",
        unlocked.join("`, `")
    );
    Ok(())
}
