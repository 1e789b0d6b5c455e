//! Finds the provider that an HTTP route names.

use std::sync::Arc;

use async_trait::async_trait;

use super::{Error, Registry};
use crate::Provider;

/// Finds providers by kind and name, for a front that serves many at `/KIND/NAME/mcp`.
#[async_trait]
pub trait Directory: Send + Sync {
    /// The provider, started; `None` if this directory has nothing of that kind at all.
    ///
    /// It is asked on every request, so it has to be quick for a provider that it has found before.
    async fn find(&self, kind: &str, name: &str) -> Result<Option<Arc<dyn Provider>>, Error>;
}

/// `agents/ID` is that agent's scope, and `services/NAME` a global service with its own names.
#[async_trait]
impl Directory for Registry {
    async fn find(&self, kind: &str, name: &str) -> Result<Option<Arc<dyn Provider>>, Error> {
        Ok(Some(match kind {
            "services" => self.for_store().serve_service(name).await?,
            "agents" => {
                let scope = self.for_agent(name);
                // Else every id that a client made up would cost memory for good.
                if !self.pool.is_serving(&scope.agent) && scope.documents().await?.is_empty() {
                    return Err(Error::UnknownAgent(name.to_owned()));
                }
                scope.serve().await?
            }
            _ => return Ok(None),
        }))
    }
}
