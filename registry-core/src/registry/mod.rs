//! The registry: what the store says is wanted, made true in this process.

mod add;
mod builder;
mod commit;
mod config_file;
mod directory;
mod edit;
mod error;
mod extension;
mod handle;
#[cfg(feature = "clients")]
mod import;
mod inspect;
mod new_services;
mod pool;
mod record;
mod scope;
mod status;
mod tokens;
mod wait;

use std::sync::Arc;

use self::pool::Pool;
pub use self::{
    add::{Added, Change},
    builder::RegistryBuilder,
    directory::Directory,
    error::{Difference, Error},
    extension::Extension,
    handle::ServiceHandle,
    inspect::{ServiceDetails, ServiceInfo},
    new_services::NewServices,
    scope::Scope,
    status::FileService,
    wait::Wait,
};
use crate::{
    Limits,
    config::{Reader, Reading},
    monitor::Monitor,
    storage::{Journal, Store},
};

/// A set of supervised services. Clones share them.
///
/// A service starts in this process when it is added here, or listed, called or served. Call
/// [`shutdown`](Self::shutdown) to stop them all and wait for it; dropping the last clone, with all
/// its scopes, only begins that.
#[derive(Clone)]
pub struct Registry {
    pool: Arc<Pool>,
}

impl Registry {
    /// A registry that is kept in memory and has no connectors, until told otherwise.
    pub fn builder() -> RegistryBuilder {
        RegistryBuilder::default()
    }

    /// The global services.
    pub fn for_store(&self) -> Scope {
        Scope { pool: self.pool.clone(), agent: None }
    }

    /// One agent's services: the global ones that it has attached, and its private ones.
    pub fn for_agent(&self, id: impl Into<String>) -> Scope {
        Scope { pool: self.pool.clone(), agent: Some(id.into()) }
    }

    /// The ids of the agents that have any service, in order.
    pub async fn agents(&self) -> Result<Vec<String>, Error> {
        let documents = self.pool.store.snapshot(record::KIND, None).await?.documents;
        let mut agents: Vec<_> =
            documents.iter().filter_map(|document| record::id(&document.key)?.agent).collect();
        agents.dedup();
        Ok(agents)
    }

    /// Its store, for an [`Extension`]'s documents.
    pub fn store(&self) -> &Arc<dyn Store> {
        &self.pool.store
    }

    /// Its journal.
    pub fn journal(&self) -> &Arc<dyn Journal> {
        &self.pool.host.journal
    }

    /// Its call records and metrics.
    pub fn monitor(&self) -> &Monitor {
        &self.pool.host.monitor
    }

    /// The bounds that it keeps.
    pub fn limits(&self) -> &Limits {
        &self.pool.host.limits
    }

    /// A random id of this running registry, by which it knows a server that leads back to it.
    pub fn instance(&self) -> &Arc<str> {
        &self.pool.host.instance
    }

    /// `false` if no service that this process has used passes on its callers' headers.
    pub fn forwards_headers(&self) -> bool {
        self.pool.host.forwards_headers.load(std::sync::atomic::Ordering::Relaxed)
    }

    /// Whether it was opened as [shared](RegistryBuilder::shared).
    pub fn is_shared(&self) -> bool {
        self.pool.host.inheritance.is_shared
    }

    /// Whether it was opened with a [screen](RegistryBuilder::screen).
    pub fn is_screened(&self) -> bool {
        self.pool.host.screen.is_some()
    }

    /// The config file that it follows, if it is of one.
    pub fn config_file(&self) -> Option<&str> {
        self.pool.host.source.as_deref()
    }

    /// That file as it was last loaded, with what the [`Extension`]s found among its diagnostics.
    pub fn config(&self) -> Option<Arc<Reading>> {
        self.pool.config.read().clone()
    }

    /// A reader that knows its kinds of service.
    pub fn reader(&self) -> Reader {
        self.pool.reader()
    }

    /// Stops every service that this process runs, and writes out the journal.
    pub async fn shutdown(&self) {
        self.pool.shutdown().await;
    }
}
