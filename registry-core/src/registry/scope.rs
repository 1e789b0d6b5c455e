use std::sync::Arc;

use super::{Error, pool::Pool, record};
use crate::{
    CallContext, Caller, Definition, Freshness, Json, ListKind, Object, Provider, Request,
    ServiceId, config::closest, storage::Document,
};

/// A view of the registry: either the global services, or one agent's services.
#[derive(Clone)]
pub struct Scope {
    pub(super) pool: Arc<Pool>,
    pub(super) agent: Option<String>,
}

/// The service that a name in a scope resolves to.
pub(super) struct ResolvedService {
    /// The service's id. For an attached service, this is the global id.
    pub(super) id: ServiceId,
    pub(super) document: Document,
    /// The generation of the agent's attachment, if it was found through one.
    pub(super) attached_at: Option<u64>,
}

impl Scope {
    /// Starts all of the scope's services, including those added later, and returns them as one
    /// provider to serve. Tools and prompts are named `<service>_<name>`.
    pub async fn serve(&self) -> Result<Arc<dyn Provider>, Error> {
        Ok(self.pool.surface(&self.agent, true).await?)
    }

    /// Like [`serve`](Self::serve), but each service starts only once it is listed or called.
    pub async fn provider(&self) -> Result<Arc<dyn Provider>, Error> {
        Ok(self.pool.surface(&self.agent, false).await?)
    }

    /// Starts one service, and returns it as a provider whose names have no prefix.
    pub async fn serve_service(&self, name: &str) -> Result<Arc<dyn Provider>, Error> {
        if let Some(service) = self.pool.served(&self.id(name)) {
            return Ok(service);
        }
        Ok(self.pool.serve_alone(&self.find(name).await?.id).await?)
    }

    /// Starts the services, waits a bounded time, and returns the tools, named `<service>_<tool>`.
    pub async fn list_tools(&self) -> Result<Vec<Definition>, Error> {
        self.pool.converge().await?;
        let surface = self.pool.surface(&self.agent, false).await?;
        surface.ready(Freshness::Live).await;
        Ok(surface.catalog().borrow().list(ListKind::Tools).to_vec())
    }

    /// Calls a tool by its listed name, and returns the MCP result, which may have `isError`.
    ///
    /// It starts only the services that could have a tool of that name.
    pub async fn call_tool(&self, tool: &str, arguments: impl Into<Json>) -> Result<Object, Error> {
        let surface = self.agent.as_ref().map(|id| format!("agents/{id}").into());
        let context = CallContext::new().with_caller(Caller { surface, ..Caller::default() });
        self.request(Request::call_tool(tool, arguments.into()), &context).await
    }

    /// Sends any request. `context` supplies the caller, progress, deadline and cancellation.
    pub async fn request(&self, request: Request, context: &CallContext) -> Result<Object, Error> {
        let surface = self.pool.surface(&self.agent, false).await?;
        Ok(self.pool.host.monitor.request(&*surface, request, context).await?)
    }

    pub(super) fn id(&self, name: &str) -> ServiceId {
        ServiceId::new(self.agent.clone(), name)
    }

    pub(super) async fn documents(&self) -> Result<Vec<Document>, Error> {
        let owner = record::owner(self.agent.as_deref());
        Ok(self.pool.store.snapshot(record::KIND, Some(&owner)).await?.documents)
    }

    /// Returns the document under `name` in this scope, which may be an attachment.
    pub(super) async fn document(&self, name: &str) -> Result<Document, Error> {
        if let Some(document) = self.pool.store.get(&record::key(&self.id(name))).await? {
            return Ok(document);
        }
        let documents = self.documents().await?;
        let similar = closest(name, documents.iter().map(|document| document.key.name.as_str()));
        Err(Error::UnknownService { service: self.id(name), similar: similar.map(str::to_owned) })
    }

    pub(super) async fn find(&self, name: &str) -> Result<ResolvedService, Error> {
        self.follow(self.document(name).await?).await
    }

    /// Like `find`, but an agent falls back to the global service. Use this only for reading.
    pub(super) async fn find_or_global(&self, name: &str) -> Result<ResolvedService, Error> {
        match self.find(name).await {
            Err(unknown @ Error::UnknownService { .. }) if self.agent.is_some() => {
                self.global().find(name).await.map_err(|_| unknown)
            }
            found => found,
        }
    }

    pub(super) async fn follow(&self, document: Document) -> Result<ResolvedService, Error> {
        let name = &document.key.name;
        if !record::is_attachment(&document) {
            return Ok(ResolvedService { id: self.id(name), document, attached_at: None });
        }
        Ok(ResolvedService {
            id: ServiceId::global(name),
            document: self.global().document(name).await?,
            attached_at: Some(document.generation),
        })
    }

    /// Returns every service of the scope, sorted by name.
    pub(super) async fn members(&self) -> Result<Vec<ResolvedService>, Error> {
        let mut members = Vec::new();
        for document in self.documents().await? {
            match self.follow(document).await {
                // The attached global service was deleted concurrently.
                Err(Error::UnknownService { .. }) => {}
                found => members.push(found?),
            }
        }
        Ok(members)
    }

    pub(super) fn global(&self) -> Self {
        Self { pool: self.pool.clone(), agent: None }
    }
}
