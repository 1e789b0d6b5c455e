use mcpweave_composite::{Composites, Settings, Workflows};
use mcpweave_registry_core::{Registry, Scope};

/// A registry with its composites and workflows. Clones share them.
///
/// Call [`shutdown`](Self::shutdown) to stop its services and wait for that.
#[derive(Clone)]
pub struct Weave {
    registry: Registry,
    composites: Composites,
}

impl Weave {
    pub(crate) fn new(registry: Registry, settings: Settings) -> Self {
        Self { composites: Composites::new(registry.clone(), settings), registry }
    }

    /// The global services.
    pub fn for_store(&self) -> Scope {
        self.registry.for_store()
    }

    /// One agent's services: the global ones that it has attached, and its private ones.
    pub fn for_agent(&self, id: impl Into<String>) -> Scope {
        self.registry.for_agent(id)
    }

    /// The composites.
    pub fn composites(&self) -> Composites {
        self.composites.clone()
    }

    /// The workflows, and their runs.
    pub fn workflows(&self) -> Workflows {
        self.composites.workflows()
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
