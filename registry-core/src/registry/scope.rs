use std::sync::Arc;

use super::{Error, pool::Pool};
use crate::{CallContext, Definition, Freshness, Json, ListKind, Object, Provider, Request};

/// The services that one party sees: the global ones, or an agent's.
#[derive(Clone)]
pub struct Scope {
    pub(super) pool: Arc<Pool>,
    pub(super) agent: Option<String>,
}

impl Scope {
    pub(super) fn new(pool: Arc<Pool>, agent: Option<String>) -> Self {
        Self { pool, agent }
    }

    /// Starts all of the scope's services, and any that join it later, and returns them as one
    /// provider for a front to serve. Tools and prompts are named `<service>_<name>`.
    pub async fn serve(&self) -> Result<Arc<dyn Provider>, Error> {
        Ok(self.pool.surface(&self.agent, true).await?)
    }

    /// The tools, named `<service>_<tool>`. It starts the services, and waits a bounded time.
    pub async fn list_tools(&self) -> Result<Vec<Definition>, Error> {
        self.pool.converge().await?;
        let surface = self.pool.surface(&self.agent, false).await?;
        surface.ready(Freshness::Live).await;
        Ok(surface.catalog().borrow().list(ListKind::Tools).to_vec())
    }

    /// Calls a tool by its listed name, and returns the MCP result, which may have `isError`.
    pub async fn call_tool(&self, tool: &str, arguments: impl Into<Json>) -> Result<Object, Error> {
        self.request(Request::call_tool(tool, arguments.into()), &CallContext::new()).await
    }

    /// Makes any request, with progress, a deadline or cancellation as `context` has them.
    pub async fn request(&self, request: Request, context: &CallContext) -> Result<Object, Error> {
        let surface = self.pool.surface(&self.agent, false).await?;
        Ok(surface.request(request, context).await?)
    }
}
