//! Joins the dashboard to a [`Weave`].

use std::{path::PathBuf, process::Stdio, sync::Arc};

use async_trait::async_trait;
pub use mcpweave_admin::Admin;
use mcpweave_admin::{ClientCommand, Host, Parts, Reopened};
use mcpweave_composite::{self as composite, Manage, Safeguards};
use mcpweave_registry_core::{
    Added, Error, Provider, Purpose, ServiceId,
    config::{Client, Diagnostic, Entry},
};
use tokio::process::Command;

use crate::{Options, SurfaceId, Weave};

/// How the dashboard sees composites, and edits clients' configs.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct AdminOptions {
    /// The level of the management tools that composites are served with.
    pub manage: Option<Manage>,
    /// The `mcpweave` program, which `install` and `uninstall` are run with. Without it, they fail.
    pub program: Option<PathBuf>,
    /// What those commands get as `MCPWEAVE_DB`, if the database is not the default one.
    pub database: Option<PathBuf>,
}

struct WeaveHost {
    weave: Weave,
    options: AdminOptions,
}

impl Weave {
    /// Returns the dashboard and the admin API, for [`HttpFront::with_admin`](crate::HttpFront::with_admin).
    pub fn admin(&self, options: AdminOptions) -> Admin {
        Admin::new(Parts {
            registry: self.registry.clone(),
            composites: self.composites(),
            tokens: self.tokens(),
            grants: self.grants(),
            secrets: self.secrets().clone(),
            logins: self.logins(),
            audit: self.audit().clone(),
            pool: self.options.pool.clone(),
            host: Arc::new(WeaveHost { weave: self.clone(), options }),
        })
    }
}

#[async_trait]
impl Host for WeaveHost {
    async fn composite(&self, name: &str) -> Result<Arc<dyn Provider>, composite::Error> {
        self.weave.surfaces(self.options.manage).provider(&SurfaceId::Composite(name.into())).await
    }

    async fn inspect_apis(&self, added: &Added, dry_run: bool) -> Vec<Diagnostic> {
        let apis = self.weave.inspect_apis(added, dry_run).await;
        let summaries = apis
            .summaries
            .iter()
            .map(|it| Diagnostic::note(it.to_string()).for_service(&it.service.name));
        let refusal = apis.refusal.as_ref().map(Diagnostic::error);
        refusal.into_iter().chain(summaries).chain(apis.diagnostics.iter().cloned()).collect()
    }

    async fn entry_for_login(
        &self,
        service: &ServiceId,
        entry: &Entry,
    ) -> Result<Entry, Diagnostic> {
        self.weave
            .entry_for_login(service, entry)
            .await
            .map_err(|error| Diagnostic::error(error.to_string()))
    }

    async fn reopen(&self, safeguards: Option<Safeguards>) -> Result<Reopened, Error> {
        let mut options = Options::clone(&self.weave.options);
        (options.transient, options.limits.start_wait) = (true, std::time::Duration::MAX);
        let folder = std::mem::take(&mut options.session).folder;
        match safeguards {
            Some(safeguards) => {
                (options.locked, options.shared) =
                    (safeguards.locked || options.locked, safeguards.shared);
                options.session.folder = safeguards.folder;
                options.pool.take_if(|_| safeguards.shared);
            }
            // A review judges fresh processes, and has to see the tools that the lock withholds.
            None => {
                (options.locked, options.pool) = (false, None);
                (options.session.purpose, options.session.folder) = (Purpose::Review, folder);
            }
        }
        let storage = self.weave.storage.clone();
        let weave = match self.weave.registry.config_file() {
            Some(file) => options.open_config_in(file.as_ref(), storage).await?,
            None => options.open_registry(storage).await?,
        };
        Ok(Reopened { composites: weave.composites(), registry: weave.into() })
    }

    async fn edit_client(
        &self,
        client: Client,
        edit: ClientCommand,
        dry_run: bool,
    ) -> Result<String, String> {
        let mut command =
            Command::new(self.options.program.as_ref().ok_or("this program cannot edit clients")?);
        match edit {
            ClientCommand::Uninstall => command.arg("uninstall"),
            ClientCommand::Install { replace, composite } => command
                .arg("install")
                .args(replace.then_some("--replace"))
                .args(composite.map(|name| format!("--composite={name}")))
                .args(self.weave.registry.config_file().map(|file| format!("--config={file}")))
                .args(self.weave.options.locked.then_some("--locked")),
        };
        command
            .arg(client.as_str())
            .args(dry_run.then_some("--dry-run"))
            .env_remove("MCPWEAVE_LOG_FORMAT");
        // A URL may have a password, which must not be in a command line.
        command.envs(self.options.database.iter().map(|database| ("MCPWEAVE_DB", database)));
        let output = command.env("NO_COLOR", "1").stdin(Stdio::null()).output().await;
        let output = output.map_err(|error| format!("cannot run mcpweave: {error}"))?;
        let report =
            String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).trim().to_owned();
        if output.status.success() { Ok(report) } else { Err(report) }
    }
}
