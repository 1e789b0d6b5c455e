//! What the program that serves the dashboard has to provide.

use std::sync::Arc;

use async_trait::async_trait;
use mcpweave_audit::Audit;
use mcpweave_composite::{self as composite, Composites, Safeguards};
use mcpweave_pool::Pool;
use mcpweave_registry_core::{
    self as core, Added, Provider, Registry, ServiceId,
    config::{Client, Diagnostic, Entry},
};
use mcpweave_secrets::Secrets;
use mcpweave_transport::{Grants, Logins, Tokens};

/// The parts of a gateway that the dashboard shows and changes.
pub struct Parts {
    /// The services.
    pub registry: Registry,
    /// The composites and workflows.
    pub composites: Composites,
    /// The gateway's tokens.
    pub tokens: Tokens,
    /// The grants and blocks.
    pub grants: Grants,
    /// The named secrets.
    pub secrets: Secrets,
    /// The services' logins.
    pub logins: Logins,
    /// The audit.
    pub audit: Audit,
    /// The pool of the user's shared servers, if the gateway uses one.
    pub pool: Option<Pool>,
    /// Does what needs more than these parts.
    pub host: Arc<dyn Host>,
}

/// The operations that only the program which has assembled the gateway can do.
#[async_trait]
pub trait Host: Send + Sync {
    /// Returns a composite as clients are served it.
    async fn composite(&self, name: &str) -> Result<Arc<dyn Provider>, composite::Error>;

    /// Loads the spec of each REST API among `added`, and returns what there is to say about it.
    async fn inspect_apis(&self, added: &Added, dry_run: bool) -> Vec<Diagnostic>;

    /// Returns `entry` as a login needs it.
    async fn entry_for_login(
        &self,
        service: &ServiceId,
        entry: &Entry,
    ) -> Result<Entry, Diagnostic>;

    /// Opens the registry again with processes of its own, to resume a run that has these
    /// `safeguards`, or with `None` to review the lock.
    async fn reopen(&self, safeguards: Option<Safeguards>) -> Result<Reopened, core::Error>;

    /// Runs `mcpweave install` or `uninstall`, and returns what it has printed, or else its error.
    async fn edit_client(
        &self,
        client: Client,
        command: ClientCommand,
        dry_run: bool,
    ) -> Result<String, String>;
}

/// A second registry on the same database.
pub struct Reopened {
    /// Its services.
    pub registry: Registry,
    /// Its composites and workflows.
    pub composites: Composites,
}

impl Reopened {
    pub(crate) async fn shutdown(self) {
        self.composites.shutdown().await;
        self.registry.shutdown().await;
    }
}

/// A change to a client's config.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ClientCommand {
    /// Adds the gateway.
    Install {
        /// Whether the client's own entries are pointed at the gateway too.
        replace: bool,
        /// The only composite to serve, if not all services.
        composite: Option<String>,
    },
    /// Removes the gateway, and gives the client its own entries back.
    Uninstall,
}
