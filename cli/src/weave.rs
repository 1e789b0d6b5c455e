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
    /// Has the tokens and logins. For a config file it is not the registry's store.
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

    /// The global services.
    pub fn for_store(&self) -> Scope {
        self.registry.for_store()
    }

    /// One agent's services: the global ones that it has attached, and its private ones.
    pub fn for_agent(&self, id: impl Into<String>) -> Scope {
        self.registry.for_agent(id)
    }

    /// The ids of the agents that have any service.
    pub async fn agents(&self) -> Result<Vec<String>, Error> {
        self.registry.agents().await
    }

    /// The composites.
    pub fn composites(&self) -> Composites {
        self.composites.clone()
    }

    /// The workflows, and their runs.
    pub fn workflows(&self) -> Workflows {
        self.composites.workflows()
    }

    /// The surfaces that clients can be served, with management tools of this level. The default
    /// level is `Read` for a composite, and `Off` for any other surface.
    pub fn surfaces(&self, manage: Option<Manage>) -> Surfaces {
        Surfaces::new(self.registry.clone(), self.composites(), self.search, manage)
    }

    /// The tokens that open its HTTP fronts.
    pub fn tokens(&self) -> Tokens {
        Tokens::new(self.database.clone())
    }

    /// The logins to its services.
    pub fn logins(&self) -> Logins {
        Logins::new(self.database.clone())
    }

    /// The call records and metrics.
    pub fn monitor(&self) -> &Monitor {
        self.registry.monitor()
    }

    /// The default options of a front, with its tokens and its monitor. `MCPWEAVE_TOKEN` is not
    /// read; a fixed token goes in [`FrontOptions::token`].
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
