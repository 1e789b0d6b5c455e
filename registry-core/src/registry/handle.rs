//! Services that are kept by a handle, and not by a scope.

use std::sync::{Arc, Weak};

use async_trait::async_trait;
use tokio::{runtime::Handle, sync::watch};

use super::{Error, Registry, ServiceInfo, pool::Pool, status::Survey};
use crate::{
    CallContext, CallError, Catalog, Freshness, Object, Provider, Request, ServiceId,
    ServiceStatus,
    config::{Diagnostic, Entry},
    digest::hex_digest,
    supervision::Service,
};

const ID_DIGITS: usize = 32;

/// A supervised service, as a provider. It starts when it is needed, and stops once it is neither
/// held nor in a scope that is served.
pub struct ServiceHandle {
    pool: Weak<Pool>,
    service: Arc<Service>,
    runtime: Handle,
}

impl Registry {
    /// The global service `name`, whenever there is one.
    pub async fn hold(&self, name: &str) -> Result<ServiceHandle, Error> {
        self.held(&ServiceId::global(name), None).await
    }

    /// A stored service, which may be an agent's own.
    pub async fn hold_stored(&self, service: &ServiceInfo) -> Result<ServiceHandle, Error> {
        self.held(service.id(), None).await
    }

    /// A service that is not stored. All who give an equal name and entry share it.
    pub async fn hold_inline(&self, name: &str, entry: &Entry) -> Result<ServiceHandle, Error> {
        let digest = hex_digest(&[&entry.to_value().to_string()]);
        let id = ServiceId { inline: Some(digest[..ID_DIGITS].into()), ..ServiceId::global(name) };
        self.held(&id, Some(entry)).await
    }

    async fn held(&self, id: &ServiceId, inline: Option<&Entry>) -> Result<ServiceHandle, Error> {
        let service = self.pool.hold(id, inline).await?;
        Ok(ServiceHandle { pool: Arc::downgrade(&self.pool), service, runtime: Handle::current() })
    }

    /// How a held service is: the worst among the gateways that run it. This starts nothing.
    pub async fn status_of(&self, held: &ServiceHandle) -> Result<ServiceStatus, Error> {
        let id = held.id();
        if id.inline.is_none() {
            return self.for_store().get_service_status(&id.name).await;
        }
        let live = Survey::take(&self.pool, Some(id)).await?.of(id, 0);
        Ok(self.pool.worst(id, 0, live).await)
    }
}

impl ServiceHandle {
    /// Which service it is.
    pub fn id(&self) -> &ServiceId {
        self.service.id()
    }

    /// The headers of a caller that it passes on.
    pub fn forward_headers(&self) -> Vec<String> {
        self.service.setting(|entry| entry.forward_headers.clone())
    }

    /// Whether each client has a connection of its own to it.
    pub fn is_per_client(&self) -> bool {
        self.service.setting(|entry| entry.isolation == crate::config::Isolation::PerClient)
    }

    /// Whether it inherits a credential here that a [shared](crate::RegistryBuilder::shared)
    /// registry would withhold from it.
    pub async fn inherits_unnamed_credentials(&self) -> bool {
        self.service.inherits_unnamed_credentials().await
    }

    /// Has it run in this process from now on, without waiting for that.
    pub fn start(&self) {
        self.service.set_hosted(true);
    }

    /// How it is in this process; `None` unless it has been started here.
    pub fn status(&self) -> Option<ServiceStatus> {
        self.service.status()
    }

    /// What its variables and its [connector](crate::Connector::examine) say is wrong with it. This
    /// does not start it.
    pub async fn examine(&self, offline: bool) -> Vec<Diagnostic> {
        self.service.examine(offline).await
    }

    /// Its catalog here, or else as any gateway last saw it. This starts nothing.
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
