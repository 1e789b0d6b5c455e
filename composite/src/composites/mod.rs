//! The composites of a registry: storing, inspecting and serving them.

mod confine;
mod edit;
mod import;
mod inspect;
mod parts;
mod vet;

use std::sync::Arc;

use mcpweave_registry_core::{Provider, Registry, config::Diagnostic};

pub(crate) use self::vet::vet;
use crate::{Error, Manifest, Settings, Workflows, hub::Hub};

/// The composites of a registry. Clones share them.
///
/// A change reaches every gateway that serves the composite, and through it the clients.
#[derive(Clone)]
pub struct Composites {
    pub(crate) hub: Arc<Hub>,
    /// Whether it acts for a caller who may bring in no command, URL, variable or secret.
    pub(crate) is_confined: bool,
}

/// What a change stored, and what may be wrong with it all the same.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Saved<T> {
    /// What is stored now.
    pub value: T,
    /// Warnings and notes; after an import, also an error for each part that was left out.
    pub diagnostics: Vec<Diagnostic>,
}

impl Composites {
    /// Build `registry` with a [`CompositeExtension`](crate::CompositeExtension). This has to be
    /// called within a tokio runtime.
    pub fn new(registry: Registry, settings: Settings) -> Self {
        Self { hub: Arc::new(Hub::new(registry, settings)), is_confined: false }
    }

    /// The workflows that composites can embed.
    pub fn workflows(&self) -> Workflows {
        Workflows { hub: self.hub.clone(), is_confined: self.is_confined }
    }

    /// One composite's manifest.
    pub async fn get(&self, name: &str) -> Result<Manifest, Error> {
        self.hub.shelf().composite(name).await
    }

    /// All manifests, by name. One that cannot be read is logged and left out.
    pub async fn list(&self) -> Result<Vec<Manifest>, Error> {
        let (shelf, mut manifests) = (self.hub.shelf(), Vec::new());
        for document in shelf.composites().await? {
            match shelf.manifest(&document) {
                Ok(manifest) => manifests.push(manifest),
                Err(error) => tracing::warn!("composite {}: {error}", document.key.name),
            }
        }
        Ok(manifests)
    }

    /// Starts the upstreams that a composite uses, and returns it for a front to serve.
    pub async fn serve(&self, name: &str) -> Result<Arc<dyn Provider>, Error> {
        Ok(self.hub.served.surface(name, true).await?)
    }

    /// As [`serve`](Self::serve), but each upstream starts only once it is listed or called.
    pub async fn provider(&self, name: &str) -> Result<Arc<dyn Provider>, Error> {
        Ok(self.hub.served.surface(name, false).await?)
    }

    /// Has the runs that are cut short from now on recorded as interrupted, not as cancelled.
    pub fn begin_shutdown(&self) {
        self.hub.runner.begin_stopping();
    }

    /// Writes out the records of runs. The registry's own shutdown stops the upstreams.
    pub async fn shutdown(&self) {
        self.begin_shutdown();
        self.hub.continuations.stop().await;
        self.hub.runner.flush().await;
    }
}
