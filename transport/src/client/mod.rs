//! Connections to MCP servers.
//!
//! rmcp opens each connection and keeps its session. Lists and calls bypass rmcp, and go over the
//! same [`Wire`] as raw JSON.

mod callers;
mod connection;
mod duplex;
mod early_roots;
mod http;
mod inbound;
mod listing;
pub(crate) mod oauth;
mod opening;
mod relay;
mod remote;
mod session;
mod stale;
mod stdio;
mod tasks;
mod topics;

use ::http::HeaderMap;
use async_trait::async_trait;
use mcpweave_registry_core::{CallContext, CallError, Failure, Json, Object};
use tokio::sync::watch;

pub use self::{http::RemoteConnector, stdio::LocalConnector};

/// The largest message that is accepted from a server, unless a connector sets another limit.
const MAX_MESSAGE_BYTES: usize = 64 * 1024 * 1024;
/// Our ids start here, since rmcp numbers its own few requests from zero. They stay far below 2^31
/// for a long time, which some servers need.
const FIRST_RELAY_ID: u64 = 1_000_000;

/// A request on its way to a server. Its id is also its progress token.
struct Outbound<'a> {
    id: u64,
    method: &'a str,
    /// The name or URI that the request targets.
    target: Option<&'a str>,
    /// The `Mcp-Param-*` headers.
    headers: &'a HeaderMap,
    message: Vec<u8>,
}

/// A transport that exchanges raw messages with a server.
#[async_trait]
trait Wire: Send + Sync {
    /// Sends a request and waits for its answer. Dropping the future cancels it at the server.
    async fn exchange(
        &self,
        request: Outbound<'_>,
        context: &CallContext,
    ) -> Result<Object, CallError>;

    /// Sends a message that has no answer.
    async fn notify(
        &self,
        method: &str,
        message: Vec<u8>,
        context: &CallContext,
    ) -> Result<(), CallError>;

    /// Whether requests have the headers of MCP 2026-07-28.
    fn mirrors_arguments(&self) -> bool {
        false
    }

    fn loss(&self) -> &ConnectionLoss;

    async fn close(&self);
}

/// Holds the first failure that made a wire unusable.
#[derive(Clone, Default)]
struct ConnectionLoss(watch::Sender<Option<Failure>>);

impl ConnectionLoss {
    fn record(&self, failure: Failure) {
        self.0.send_if_modified(|first| first.is_none() && first.replace(failure).is_none());
    }

    fn get(&self) -> Option<Failure> {
        self.0.borrow().clone()
    }

    async fn wait(&self) -> Failure {
        let mut watched = self.0.subscribe();
        loop {
            if let Some(failure) = watched.borrow_and_update().clone() {
                return failure;
            }
            // The sender is `self`, so this cannot fail.
            let _ = watched.changed().await;
        }
    }
}

/// Parses the id of a relayed request. Some servers return it as a string.
fn relay_id(id: &Json) -> Option<u64> {
    id.text().trim_matches('"').parse().ok().filter(|&id| id >= FIRST_RELAY_ID)
}

fn too_large(limit: usize) -> String {
    format!("its reply is larger than the limit of {limit} bytes on a server's message")
}

fn invalid_reply(reason: &str) -> CallError {
    CallError::Unavailable(format!("its reply is not valid JSON-RPC: {reason}"))
}

/// Returns the failure to record for a wire that we closed ourselves.
fn stopped() -> Failure {
    Failure::new("it was stopped")
}
