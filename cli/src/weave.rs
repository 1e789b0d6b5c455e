//! The library's main handle, which joins a registry with its composites and workflows.

use std::sync::Arc;

use mcpweave_composite::{Composites, Manage, Settings, Workflows};
use mcpweave_registry_core::{Error, Registry, Scope, monitor::Monitor, storage::Store};
use mcpweave_transport::{FrontOptions, Logins, Tokens};

use crate::Surfaces;

/// A registry with its composites and workflows. Clones share them.
///
/// Call [`shutdown`](Self::shutdown) to stop its services and wait for that.
#[derive(Clone)]
pub struct Weave {
    registry: Registry,
    composites: Composites,
    search: bool,
    /// Stores the tokens and logins. For a config file, this is not the registry's store.
    database: Arc<dyn Store>,
}

impl Weave {
    pub(crate) fn new(registry: Registry, settings: Settings, database: Arc<dyn Store>) -> Self {
        Self {
            search: settings.search,
            composites: Composites::new(registry.clone(), settings),
            registry,
            database,
        }
    }

    /// Returns the scope of the global services.
    pub fn for_store(&self) -> Scope {
        self.registry.for_store()
    }

    /// Returns one agent's scope: the global services that it has attached, and its private ones.
    pub fn for_agent(&self, id: impl Into<String>) -> Scope {
        self.registry.for_agent(id)
    }

    /// Returns the ids of the agents that have any service.
    pub async fn agents(&self) -> Result<Vec<String>, Error> {
        self.registry.agents().await
    }

    /// Returns a handle to the composites.
    pub fn composites(&self) -> Composites {
        self.composites.clone()
    }

    /// Returns a handle to the workflows and their runs.
    pub fn workflows(&self) -> Workflows {
        self.composites.workflows()
    }

    /// Returns the surfaces that clients can be served, with management tools of this level. The
    /// default level is `Read` for a composite, and `Off` for any other surface.
    pub fn surfaces(&self, manage: Option<Manage>) -> Surfaces {
        Surfaces::new(self.registry.clone(), self.composites(), self.search, manage)
    }

    /// Returns a handle to the tokens with which HTTP clients authenticate.
    pub fn tokens(&self) -> Tokens {
        Tokens::new(self.database.clone())
    }

    /// Returns a handle to the OAuth logins of remote services.
    pub fn logins(&self) -> Logins {
        Logins::new(self.database.clone())
    }

    /// Returns the call records and metrics.
    pub fn monitor(&self) -> &Monitor {
        self.registry.monitor()
    }

    /// Returns the default options for serving clients, with this registry's tokens and monitor.
    /// `MCPWEAVE_TOKEN` is not read; a fixed token goes in [`FrontOptions::token`].
    pub fn front_options(&self) -> FrontOptions {
        let mut options = FrontOptions::default();
        (options.tokens, options.monitor) = (Some(self.tokens()), Some(self.monitor().clone()));
        options.observer = Some(self.workflows().observer());
        options.instance = Some(self.registry.instance().clone());
        options
    }

    /// Stops every service that this process runs, and writes out the journal.
    pub async fn shutdown(&self) {
        self.composites.shutdown().await;
        self.registry.shutdown().await;
    }
}

impl From<Weave> for Registry {
    fn from(weave: Weave) -> Self {
        weave.registry
    }
}
