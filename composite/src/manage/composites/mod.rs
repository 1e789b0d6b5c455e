//! The composites of a registry: storing, inspecting and serving them.

mod confine;
mod edit;
mod import;
mod inspect;
mod interactive;
mod parts;

use std::{path::PathBuf, sync::Arc};

use mcpweave_registry_core::{
    CallContext, Caller, Definition, Freshness, Json, ListKind, Object, Provider, Registry, Request,
};

use super::shared_state::SharedState;
use crate::{Error, Manifest, Settings, Workflows};

/// The composites of a registry. Clones share them.
///
/// A change reaches every gateway that serves the composite, and through it the clients.
#[derive(Clone)]
pub struct Composites {
    pub(crate) state: Arc<SharedState>,
    /// Whether the caller is forbidden to add commands, URLs, variables or secrets.
    pub(crate) is_confined: bool,
    pub(crate) base_dir: Option<PathBuf>,
}

impl Composites {
    /// Creates the handle. `registry` must have a
    /// [`CompositeExtension`](crate::CompositeExtension), and this must be called within a tokio
    /// runtime.
    pub fn new(registry: Registry, settings: Settings) -> Self {
        Self {
            state: Arc::new(SharedState::new(registry, settings)),
            is_confined: false,
            base_dir: None,
        }
    }

    /// Resolves the relative paths of manifests that are not files from `folder`, and not from the current one.
    #[must_use]
    pub fn with_base_dir(self, folder: impl Into<PathBuf>) -> Self {
        Self { base_dir: Some(folder.into()), ..self }
    }

    /// Returns the workflows that composites can embed.
    pub fn workflows(&self) -> Workflows {
        Workflows { state: self.state.clone(), is_confined: self.is_confined }
    }

    /// Returns one composite's manifest.
    pub async fn get(&self, name: &str) -> Result<Manifest, Error> {
        self.state.store().composite(name).await
    }

    /// Returns all manifests, sorted by name. Unreadable ones are logged and skipped.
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

    /// Starts the upstreams that a composite uses, and returns the composite as a provider.
    pub async fn serve(&self, name: &str) -> Result<Arc<dyn Provider>, Error> {
        Ok(self.state.served.surface(name, true).await?)
    }

    /// Like [`serve`](Self::serve), but each upstream starts only when it is listed or called.
    pub async fn provider(&self, name: &str) -> Result<Arc<dyn Provider>, Error> {
        Ok(self.state.served.surface(name, false).await?)
    }

    /// Starts a composite's upstreams, waits a bounded time, and returns its tools and workflows.
    pub async fn list_tools(&self, composite: &str) -> Result<Vec<Definition>, Error> {
        let provider = self.provider(composite).await?;
        provider.ready(Freshness::Live).await;
        Ok(provider.catalog().borrow().list(ListKind::Tools).to_vec())
    }

    /// Calls one of those by its listed name, and returns the MCP result, which may have `isError`.
    pub async fn call_tool(
        &self,
        composite: &str,
        tool: &str,
        arguments: impl Into<Json>,
    ) -> Result<Object, Error> {
        let (provider, mut caller) = (self.provider(composite).await?, Caller::default());
        caller.surface = Some(format!("composites/{composite}").into());
        let (request, context) =
            (Request::call_tool(tool, arguments.into()), CallContext::new().with_caller(caller));
        let result = self.state.registry.monitor().request(&*provider, request, &context).await;
        result.map_err(|error| Error::Registry(error.into()))
    }

    /// From now on, records aborted runs as interrupted instead of cancelled.
    pub fn begin_shutdown(&self) {
        self.state.runner.begin_stopping();
    }

    /// Flushes the records of runs. The registry's own shutdown stops the upstreams.
    pub async fn shutdown(&self) {
        self.begin_shutdown();
        self.state.continuations.stop().await;
        self.state.runner.flush().await;
    }
}
