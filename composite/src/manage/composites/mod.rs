//! The composites of a registry: storing, inspecting and serving them.

mod confine;
mod edit;
mod import;
mod inspect;
mod parts;

use std::sync::Arc;

use mcpweave_registry_core::{Provider, Registry};

use super::shared_state::SharedState;
use crate::{Error, Manifest, Settings, Workflows};

/// The composites of a registry. Clones share them.
///
/// A change reaches every gateway that serves the composite, and through it the clients.
#[derive(Clone)]
pub struct Composites {
    pub(crate) state: Arc<SharedState>,
    /// Whether it acts for a caller who may bring in no command, URL, variable or secret.
    pub(crate) is_confined: bool,
}

impl Composites {
    /// Build `registry` with a [`CompositeExtension`](crate::CompositeExtension). This has to be
    /// called within a tokio runtime.
    pub fn new(registry: Registry, settings: Settings) -> Self {
        Self { state: Arc::new(SharedState::new(registry, settings)), is_confined: false }
    }

    /// The workflows that composites can embed.
    pub fn workflows(&self) -> Workflows {
        Workflows { state: self.state.clone(), is_confined: self.is_confined }
    }

    /// One composite's manifest.
    pub async fn get(&self, name: &str) -> Result<Manifest, Error> {
        self.state.store().composite(name).await
    }

    /// All manifests, by name. One that cannot be read is logged and left out.
    pub async fn list(&self) -> Result<Vec<Manifest>, Error> {
        let (store, mut manifests) = (self.state.store(), Vec::new());
        for document in store.composites().await? {
            match store.manifest(&document) {
                Ok(manifest) => manifests.push(manifest),
                Err(error) => tracing::warn!("composite {}: {error}", document.key.name),
            }
        }
        Ok(manifests)
    }

    /// Starts the upstreams that a composite uses, and returns it for a front to serve.
    pub async fn serve(&self, name: &str) -> Result<Arc<dyn Provider>, Error> {
        Ok(self.state.served.surface(name, true).await?)
    }

    /// As [`serve`](Self::serve), but each upstream starts only once it is listed or called.
    pub async fn provider(&self, name: &str) -> Result<Arc<dyn Provider>, Error> {
        Ok(self.state.served.surface(name, false).await?)
    }

    /// Has the runs that are cut short from now on recorded as interrupted, not as cancelled.
    pub fn begin_shutdown(&self) {
        self.state.runner.begin_stopping();
    }

    /// Writes out the records of runs. The registry's own shutdown stops the upstreams.
    pub async fn shutdown(&self) {
        self.begin_shutdown();
        self.state.continuations.stop().await;
        self.state.runner.flush().await;
    }
}
