//! The registry, which keeps the services that run in this process in sync with the store.

mod access;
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
mod members;
mod new_services;
mod pool;
mod record;
mod scope;
mod status;
mod switch;

mod wait;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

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
use self::{
    members::{ScopeId, real_path},
    pool::Pool,
};
use crate::{
    Limits, ServiceId, SessionSettings,
    approvals::Approvals,
    config::{Reader, Reading},
    monitor::Monitor,
    storage::{Journal, Store},
};

/// A set of supervised services. Clones share them.
///
/// A service starts in this process when it is added here, or listed, called or served. Call
/// [`shutdown`](Self::shutdown) to stop all services and wait for them. Dropping the last clone and
/// all its scopes also stops them, but does not wait.
#[derive(Clone)]
pub struct Registry {
    pool: Arc<Pool>,
}

impl Registry {
    /// Returns a builder. By default, the registry is kept in memory and has no connectors.
    pub fn builder() -> RegistryBuilder {
        RegistryBuilder::default()
    }

    /// Returns the scope of the global services.
    pub fn for_store(&self) -> Scope {
        Scope::new(self.pool.clone(), ScopeId::Global)
    }

    /// Returns an agent's scope: the global services that it has attached, and its private ones.
    pub fn for_agent(&self, id: impl Into<String>) -> Scope {
        Scope::new(self.pool.clone(), ScopeId::Agent(id.into()))
    }

    /// Returns the scope of the nearest project at or above `folder`: its services and the global
    /// ones. Changes apply only in that project. If there is none, a change makes `folder` one.
    pub fn for_project(&self, folder: impl AsRef<Path>) -> Scope {
        Scope::new(self.pool.clone(), ScopeId::Project(real_path(folder.as_ref())))
    }

    /// Returns the scope that the [session](RegistryBuilder::session) sees.
    pub fn for_session(&self) -> Scope {
        self.session().folder.as_ref().map_or_else(|| self.for_store(), |it| self.for_project(it))
    }

    /// Returns the scope that owns `service`.
    pub fn for_owner(&self, service: &ServiceId) -> Scope {
        match (&service.agent, &service.project) {
            (Some(agent), _) => self.for_agent(agent),
            (None, Some(folder)) => self.for_project(folder),
            (None, None) => self.for_store(),
        }
    }

    /// Returns the sorted ids of the agents that have any service.
    pub async fn agents(&self) -> Result<Vec<String>, Error> {
        self.owners(|id| id.agent).await
    }

    /// Returns the sorted folders of the projects.
    pub async fn projects(&self) -> Result<Vec<PathBuf>, Error> {
        self.owners(|id| id.project.map(PathBuf::from)).await
    }

    async fn owners<T: PartialEq>(
        &self,
        owner: fn(ServiceId) -> Option<T>,
    ) -> Result<Vec<T>, Error> {
        let documents = self.pool.store.snapshot(record::KIND, None).await?.documents;
        let mut owners: Vec<_> =
            documents.iter().filter_map(|it| owner(record::id(&it.key)?)).collect();
        owners.dedup();
        Ok(owners)
    }

    /// Returns the settings of the session that the registry works for.
    pub fn session(&self) -> &SessionSettings {
        &self.pool.host.session
    }

    /// Returns the folder of the project that the session works in, if it is in one.
    pub fn project(&self) -> Option<Arc<str>> {
        self.monitor().project()
    }

    /// Returns the store, in which an [`Extension`] keeps its documents.
    pub fn store(&self) -> &Arc<dyn Store> {
        &self.pool.store
    }

    /// Returns the journal.
    pub fn journal(&self) -> &Arc<dyn Journal> {
        &self.pool.host.journal
    }

    /// Returns the monitor, which has the call records and metrics.
    pub fn monitor(&self) -> &Monitor {
        &self.pool.host.monitor
    }

    /// Returns the calls that wait for approval.
    pub fn approvals(&self) -> &Approvals {
        &self.pool.host.approvals
    }

    /// Returns the registry's limits.
    pub fn limits(&self) -> &Limits {
        &self.pool.host.limits
    }

    /// Returns this instance's random id, which is used to detect a server that loops back to it.
    pub fn instance(&self) -> &Arc<str> {
        &self.pool.host.instance
    }

    /// Returns `false` if no service that this process has used forwards its callers' headers.
    pub fn forwards_headers(&self) -> bool {
        self.pool.host.forwards_headers.load(std::sync::atomic::Ordering::Relaxed)
    }

    /// Returns a flag that is set once this process has loaded a service that runs for each client.
    pub fn keeps_client_state(&self) -> Arc<std::sync::atomic::AtomicBool> {
        self.pool.host.keeps_client_state.clone()
    }

    /// Returns whether the registry was opened as [shared](RegistryBuilder::shared).
    pub fn is_shared(&self) -> bool {
        self.pool.host.inheritance.is_shared
    }

    /// Returns the names of this process's credential variables that nothing in the registry names.
    pub async fn unnamed_credentials(&self) -> Result<Vec<String>, crate::Failure> {
        self.pool.host.inheritance.unnamed_credentials().await
    }

    /// Applies other processes' changes now, which otherwise takes about 0.1 s.
    pub async fn catch_up(&self) -> Result<(), Error> {
        Ok(self.pool.converge().await?)
    }

    /// Returns whether the registry was opened with a [screen](RegistryBuilder::screen).
    pub fn is_screened(&self) -> bool {
        self.pool.host.screen.is_some()
    }

    /// Returns the path of the config file, if the registry was opened from one.
    pub fn config_file(&self) -> Option<&str> {
        self.pool.host.source.as_deref()
    }

    /// Returns the config file as it was last loaded, including the [`Extension`]s' diagnostics.
    pub fn config(&self) -> Option<Arc<Reading>> {
        self.pool.config.read().clone()
    }

    /// Returns a config reader that knows this registry's service kinds.
    pub fn reader(&self) -> Reader {
        self.pool.reader()
    }

    /// Stops every service that this process runs, and flushes the journal.
    pub async fn shutdown(&self) {
        self.pool.shutdown().await;
    }
}
