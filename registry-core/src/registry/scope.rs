use std::{path::PathBuf, sync::Arc};

use super::{
    Error,
    members::{Enclosing, Member, ScopeId, members},
    pool::Pool,
    record,
};
use crate::{
    CallContext, Caller, Definition, Freshness, Json, ListKind, Object, Provider, Request,
    ServiceId,
    config::{Reader, can_be_project, closest},
    storage::Document,
};

/// A view of the registry: the global services, one agent's, or what is seen in one project.
#[derive(Clone)]
pub struct Scope {
    pub(super) pool: Arc<Pool>,
    pub(super) id: ScopeId,
    base_dir: Option<PathBuf>,
}

impl Scope {
    pub(super) fn new(pool: Arc<Pool>, id: ScopeId) -> Self {
        Self { pool, id, base_dir: None }
    }

    /// Resolves the relative paths of configs that are not files from `folder`, and not from the current one.
    #[must_use]
    pub fn with_base_dir(self, folder: impl Into<PathBuf>) -> Self {
        Self { base_dir: Some(folder.into()), ..self }
    }

    pub(super) fn reader(&self) -> Reader {
        self.base_dir.iter().fold(self.pool.reader(), Reader::base_dir)
    }
    /// Starts all of the scope's services, including those added later, and returns them as one
    /// provider to serve. Tools and prompts are named `<service>_<name>`.
    pub async fn serve(&self) -> Result<Arc<dyn Provider>, Error> {
        Ok(self.pool.surface(&self.id, true).await?)
    }

    /// Like [`serve`](Self::serve), but each service starts only once it is listed or called.
    pub async fn provider(&self) -> Result<Arc<dyn Provider>, Error> {
        Ok(self.pool.surface(&self.id, false).await?)
    }

    /// Starts one service, and returns it as a provider whose names have no prefix.
    pub async fn serve_service(&self, name: &str) -> Result<Arc<dyn Provider>, Error> {
        if let Some(service) =
            self.pool.served(&ServiceId::global(name)).filter(|_| self.id == ScopeId::Global)
        {
            return Ok(service);
        }
        Ok(self.pool.serve_alone(&self.find(name).await?.id).await?)
    }

    /// Like [`serve_service`](Self::serve_service), but a project never falls back to the global
    /// service of that name, or to one of a project above it.
    pub async fn serve_own_service(&self, name: &str) -> Result<Arc<dyn Provider>, Error> {
        let ScopeId::Project(folder) = &self.id else { return self.serve_service(name).await };
        let service = ServiceId::of_project(folder.to_string_lossy(), name);
        match self.find(name).await {
            Ok(found) if found.id == service => Ok(self.pool.serve_alone(&service).await?),
            Ok(_) | Err(Error::UnknownService { .. }) => {
                Err(Error::UnknownService { service, hint: String::new() })
            }
            Err(error) => Err(error),
        }
    }

    /// Starts the services, waits a bounded time, and returns the tools, named `<service>_<tool>`.
    pub async fn list_tools(&self) -> Result<Vec<Definition>, Error> {
        self.pool.converge().await?;
        let surface = self.pool.surface(&self.id, false).await?;
        surface.ready(Freshness::Live).await;
        Ok(surface.catalog().borrow().list(ListKind::Tools).to_vec())
    }

    /// Calls a tool by its listed name, and returns the MCP result, which may have `isError`.
    ///
    /// It starts only the services that could have a tool of that name.
    pub async fn call_tool(&self, tool: &str, arguments: impl Into<Json>) -> Result<Object, Error> {
        let mut caller = Caller::default();
        caller.surface = self.agent().map(|id| format!("agents/{id}").into());
        let context = CallContext::new().with_caller(caller);
        self.request(Request::call_tool(tool, arguments.into()), &context).await
    }

    /// Sends any request. `context` supplies the caller, progress, deadline and cancellation.
    pub async fn request(&self, request: Request, context: &CallContext) -> Result<Object, Error> {
        let surface = self.pool.surface(&self.id, false).await?;
        Ok(self.pool.host.monitor.request(&*surface, request, context).await?)
    }

    /// Returns the folder of the project that this scope is in, if any.
    pub async fn project(&self) -> Result<Option<String>, Error> {
        let ScopeId::Project(folder) = &self.id else { return Ok(None) };
        Ok(Enclosing::read(&*self.pool.store, folder).await?.project().map(str::to_owned))
    }

    pub(super) fn agent(&self) -> Option<&str> {
        if let ScopeId::Agent(agent) = &self.id { Some(agent) } else { None }
    }

    /// Returns the id that a service of this scope's own has. A folder that is in no project becomes
    /// one by getting such a service.
    pub(super) async fn own_id(&self, name: &str) -> Result<ServiceId, Error> {
        let ScopeId::Project(folder) = &self.id else {
            return Ok(ServiceId::new(self.agent().map(str::to_owned), name));
        };
        let new = || folder.to_str().filter(|_| can_be_project(folder)).map(str::to_owned);
        let project = self.project().await?.or_else(new);
        Ok(ServiceId::of_project(project.ok_or_else(|| Error::NoProject(folder.clone()))?, name))
    }

    /// Returns the scope's own document for `name`, which may be an agent's attachment.
    pub(super) async fn document(&self, name: &str) -> Result<Document, Error> {
        let (found, id) = (self.find(name).await?, self.own_id(name).await?);
        let own = self.pool.store.get(&record::key(&id)).await?;
        own.filter(|_| found.id == id || found.attached_at.is_some())
            .ok_or_else(|| Error::Shared(name.to_owned()))
    }

    pub(super) async fn find(&self, name: &str) -> Result<Member, Error> {
        if let Some(found) = members(&*self.pool.store, &self.id, Some(name)).await?.pop() {
            return Ok(found);
        }
        let all = self.members().await?;
        let similar = closest(name, all.iter().map(|it| it.id.name.as_str())).map(str::to_owned);
        let service = ServiceId::new(self.agent().map(str::to_owned), name);
        let stored = self.pool.store.snapshot(record::KIND, None).await?.documents;
        let mut namesakes =
            stored.iter().filter(|it| it.key.name == name && record::overrides(it).is_none());
        let project = namesakes.find_map(|it| record::id(&it.key)?.project);
        let hint = match (project, similar) {
            (Some(folder), _) => format!(" here, but the project {folder} has one"),
            (None, Some(name)) => format!("; did you mean `{name}`?"),
            (None, None) => String::new(),
        };
        Err(Error::UnknownService { service, hint })
    }

    /// Like `find`, but an agent falls back to the global service. Use this only for reading.
    pub(super) async fn find_or_global(&self, name: &str) -> Result<Member, Error> {
        match self.find(name).await {
            Err(unknown @ Error::UnknownService { .. }) if self.agent().is_some() => {
                self.global().find(name).await.map_err(|_| unknown)
            }
            found => found,
        }
    }

    /// Returns every service of the scope, sorted by name.
    pub(super) async fn members(&self) -> Result<Vec<Member>, Error> {
        Ok(members(&*self.pool.store, &self.id, None).await?)
    }

    pub(super) fn global(&self) -> Self {
        Self { pool: self.pool.clone(), id: ScopeId::Global, base_dir: None }
    }
}
