#![doc = include_str!("../README.md")]

mod approval;
mod apps;
mod caller;
mod cancellation;
mod catalog;
mod channel;
mod connector;
mod context;
mod delivery;
mod encoder;
mod fairness;
mod identity;
mod mending;
mod rate;
mod request;
mod screen;
mod service_log;
mod sole_client;
mod sources;
mod status;
mod task;
mod trail;
mod withheld;

use std::sync::Arc;

use async_trait::async_trait;
use mcpweave_config as config;
use mcpweave_json::{Json, Object};
use tokio::sync::watch;

pub use approval::ApprovalRule;
pub use apps::{APPS_EXTENSION, VIEW_SCHEME};
pub use caller::{
    Caller, CallerHeaders, ClientSession, LogLevel, RequestObserver, SpanDetails, StateRecord,
};
pub use cancellation::Cancellation;
pub use catalog::{Catalog, Definition, Features, ListKind, Origin};
pub use channel::{CallerChannel, Notice, Question};
pub use connector::{ConnectContext, Connection, Connector, Failure, TokenSource};
pub use context::CallContext;
pub use delivery::Delivery;
pub use encoder::ResultEncoder;
#[doc(hidden)]
pub use fairness::{Fairness, Traffic, Turn};
pub use identity::{Identity, IdentityKind, is_within_share};
pub use mcpweave_config::OutputFormat;
pub use rate::{Rate, SharedRates};
pub use request::{CallError, Denial, Method, Request};
pub use screen::Screen;
pub use service_log::ServiceLog;
pub use sole_client::SoleClient;
pub use sources::{LoginLink, LoginState, SecretSource, UserLogins};
pub use status::{ServiceId, ServiceStatus, Status, UnknownStatus};
pub use task::{TaskPreference, TaskSupport, TaskUpdate};
#[doc(hidden)]
pub use trail::{Reached, Trail};
pub use withheld::Withheld;

/// A source of tools, prompts and resources.
///
/// An upstream connection, a supervised service and a whole scope are all providers, and the
/// gateway can serve any of them.
#[async_trait]
pub trait Provider: Send + Sync {
    /// Returns a receiver of the current catalog and its later changes. This starts nothing.
    fn catalog(&self) -> watch::Receiver<Arc<Catalog>>;

    /// Starts the services that must run, and waits a bounded time for a fresh enough catalog.
    async fn ready(&self, _freshness: Freshness) {}

    /// Returns the definition of one tool. This starts only what a call to the tool would start.
    async fn find_tool(&self, name: &str) -> Option<Definition> {
        self.ready(Freshness::Awake).await;
        self.catalog().borrow().tool(name).cloned()
    }

    /// Returns the error for a `request` with an unknown target, with a hint if there is one.
    fn why_missing(&self, request: &Request) -> CallError {
        CallError::not_found(request, None)
    }

    /// Returns a restricted view for a token limited to this provider, if anything is restricted.
    fn confined(&self) -> Option<Arc<dyn Provider>> {
        None
    }

    /// Returns whether the calls to this provider are counted against their caller's
    /// [rate](Identity::rate) when they reach a service. If not, the front counts each call.
    fn counts_calls(&self) -> bool {
        false
    }

    /// Lists the tools as the caller, if the provider shows them only to someone who has signed in.
    async fn list_as_caller(&self, _context: &CallContext) -> Result<(), CallError> {
        Ok(())
    }

    /// Executes `request`, such as a tool call, and returns the MCP result.
    ///
    /// Dropping the future cancels the request.
    async fn request(&self, request: Request, context: &CallContext) -> Result<Object, CallError>;
}

/// How fresh a catalog must be for [`Provider::ready`] to return.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Freshness {
    /// Accept a catalog that was cached by an earlier run.
    Cached,
    /// Wait until services that are starting have listed their own catalogs.
    Live,
    /// Like `Live`, but also start lazy services, whose catalogs may have changed while idle.
    Awake,
}
