//! Services that are kept alive by a handle instead of by a scope.

use std::sync::{Arc, Weak};

use async_trait::async_trait;
use tokio::{runtime::Handle, sync::watch};

use super::{Error, Registry, ServiceInfo, pool::Pool, status::StatusSnapshot};
use crate::{
    CallContext, CallError, Catalog, Freshness, Object, Provider, Request, ServiceId,
    ServiceStatus,
    config::{Diagnostic, Entry},
    digest::hex_digest,
    supervision::Service,
};

const ID_DIGITS: usize = 32;

/// A handle to a supervised service, usable as a provider. The service starts on demand, and stops
/// once it has no handle and is not in a served scope.
pub struct ServiceHandle {
    pool: Weak<Pool>,
    service: Arc<Service>,
    runtime: Handle,
}

impl Registry {
    /// Returns a handle to the global service `name`, which need not exist yet.
    pub async fn hold(&self, name: &str) -> Result<ServiceHandle, Error> {
        self.held(&ServiceId::global(name), None).await
    }

    /// Returns a handle to a stored service, which may be an agent's private service.
    pub async fn hold_stored(&self, service: &ServiceInfo) -> Result<ServiceHandle, Error> {
        self.held(service.id(), None).await
    }

    /// Returns a handle to a service that is not stored. Equal names and entries share one service.
    pub async fn hold_inline(&self, name: &str, entry: &Entry) -> Result<ServiceHandle, Error> {
        let digest = hex_digest(&[&entry.to_value().to_string()]);
        let mut id = ServiceId::global(name);
        id.inline = Some(digest[..ID_DIGITS].into());
        self.held(&id, Some(entry)).await
    }

    async fn held(&self, id: &ServiceId, inline: Option<&Entry>) -> Result<ServiceHandle, Error> {
        let service = self.pool.hold(id, inline).await?;
        Ok(ServiceHandle { pool: Arc::downgrade(&self.pool), service, runtime: Handle::current() })
    }

    /// Returns the service's worst status among the gateways that run it. This starts nothing.
    pub async fn status_of(&self, held: &ServiceHandle) -> Result<ServiceStatus, Error> {
        let id = held.id();
        if id.inline.is_none() {
            return self.for_owner(id).get_service_status(&id.name).await;
        }
        let live = StatusSnapshot::take(&self.pool, Some(id)).await?.of(id, 0);
        Ok(self.pool.worst(id, 0, live).await)
    }
}

impl ServiceHandle {
    /// Returns the service's id.
    pub fn id(&self) -> &ServiceId {
        self.service.id()
    }

    /// Returns the names of the caller's headers that are forwarded to the service.
    pub fn forward_headers(&self) -> Vec<String> {
        self.service.setting(|entry| entry.forward_headers.clone())
    }

    /// Returns whether each client has its own connection to the service.
    pub fn is_per_client(&self) -> bool {
        self.service.setting(|entry| entry.isolation == crate::config::Isolation::PerClient)
    }

    /// Returns whether the service runs in the folder of the session.
    pub fn follows_session(&self) -> bool {
        self.service.setting(|entry| entry.follows_session && entry.depends_on_base_dir())
    }

    /// Returns whether the service inherits a credential here that a
    /// [shared](crate::RegistryBuilder::shared) registry would withhold from it.
    pub async fn inherits_unnamed_credentials(&self) -> bool {
        self.service.inherits_unnamed_credentials().await
    }

    /// Starts running the service in this process, without waiting for it to connect.
    pub fn start(&self) {
        self.service.set_hosted(true);
    }

    /// Returns the status in this process, or `None` if the service has not been started here.
    pub fn status(&self) -> Option<ServiceStatus> {
        self.service.status()
    }

    /// Returns the problems with the service's variables and those that its
    /// [connector](crate::Connector::examine) finds. This does not start the service.
    pub async fn examine(&self, offline: bool) -> Vec<Diagnostic> {
        self.service.examine(offline).await
    }

    /// Returns the current catalog, or else the last that any gateway cached. This starts nothing.
    pub async fn last_catalog(&self) -> Arc<Catalog> {
        self.service.last_catalog().await
    }
}

#[async_trait]
impl Provider for ServiceHandle {
    fn catalog(&self) -> watch::Receiver<Arc<Catalog>> {
        self.service.catalog()
    }

    async fn ready(&self, freshness: Freshness) {
        self.service.ready(freshness).await;
    }

    fn counts_calls(&self) -> bool {
        true
    }

    async fn list_as_caller(&self, context: &CallContext) -> Result<(), CallError> {
        self.service.list_as_caller(context).await
    }

    async fn request(&self, request: Request, context: &CallContext) -> Result<Object, CallError> {
        self.service.request(request, context).await
    }
}

impl Drop for ServiceHandle {
    fn drop(&mut self) {
        let Some(pool) = self.pool.upgrade() else { return };
        let (tasks, service) = (pool.host.tasks.clone(), self.service.clone());
        tasks.spawn_on(async move { pool.release(&service).await }, &self.runtime);
    }
}
