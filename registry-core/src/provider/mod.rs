//! The contracts between those who serve tools and those who call them.

mod caller;
mod cancellation;
mod catalog;
mod channel;
mod connector;
mod context;
mod delivery;
mod encoder;
mod mending;
mod request;
mod screen;
mod service_log;
mod status;
mod trail;

use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::watch;

pub use caller::{Caller, CallerHeaders, ClientSession, LogLevel, RequestObserver};
pub use cancellation::Cancellation;
pub use catalog::{Catalog, Definition, Features, ListKind, Origin};
pub use channel::{CallerChannel, Notice, Question};
pub use connector::{ConnectContext, Connection, Connector, Failure, TokenSource};
pub use context::CallContext;
pub use delivery::Delivery;
pub use encoder::{OutputFormat, ResultEncoder};
pub use request::{CallError, Method, Request};
pub use screen::{Screen, Withheld};
pub use service_log::ServiceLog;
pub use status::{ServiceId, ServiceStatus, Status, UnknownStatus};
pub(crate) use trail::{Reached, Trail};

use crate::Object;

/// Whatever lists and serves tools, prompts and resources.
///
/// An upstream connection, a supervised service and a whole scope are all providers, and a front
/// serves any of them.
#[async_trait]
pub trait Provider: Send + Sync {
    /// What is on offer now, and from then on each change to it. This starts nothing.
    fn catalog(&self) -> watch::Receiver<Arc<Catalog>>;

    /// Starts what has to run, and waits a bounded time for the catalog to be worth listing.
    async fn ready(&self, _freshness: Freshness) {}

    /// The definition of one tool. This starts no more than a call to it would.
    async fn find_tool(&self, name: &str) -> Option<Definition> {
        self.ready(Freshness::Awake).await;
        self.catalog().borrow().tool(name).cloned()
    }

    /// The error for a `request` whose target it does not have, with any hint that it can give.
    fn why_missing(&self, request: &Request) -> CallError {
        CallError::not_found(request, None)
    }

    /// This provider as a caller may have it whose token is limited to it, if that is any less.
    fn confined(&self) -> Option<Arc<dyn Provider>> {
        None
    }

    /// Does what `request` asks, such as calling a tool, and returns the MCP result.
    ///
    /// Dropping the future cancels the request.
    async fn request(&self, request: Request, context: &CallContext) -> Result<Object, CallError>;
}

/// How new a catalog has to be for [`Provider::ready`] to return.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Freshness {
    /// One remembered from an earlier run will do.
    Cached,
    /// Wait for services that are starting to answer for themselves.
    Live,
    /// As `Live`, and start a lazy service too, since it may have changed while it slept.
    Awake,
}
