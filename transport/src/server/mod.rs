//! Serving a provider to MCP clients.
//!
//! [`relayed`] picks out the requests that it fully understands, and [`exchange`] answers them as
//! raw JSON. Everything else goes to rmcp and [`handler`]: the handshake, and the refusal of
//! whatever is wrong with a request.

mod auth;
mod backlog;
mod batch;
mod changes;
mod exchange;
mod following;
mod handler;
mod http;
mod interruption;
mod job;
mod outbox;
mod questions;
mod relayed;
mod reply;
mod retries;
mod session;
mod stdio;

use std::{sync::Arc, time::Duration};

use mcpweave_registry_core::{
    RequestObserver, config::Secret, monitor::Monitor, storage::StorageError,
};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

pub use self::{
    http::HttpFront,
    stdio::{serve_stdio, serve_streams},
};
use crate::{IdentityProvider, Tokens};

/// How long the answers to interrupted calls may take to be written.
const LAST_ANSWERS_WAIT: Duration = Duration::from_secs(1);

/// The limits and guards of a front.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct FrontOptions {
    /// The largest request: 16 MiB.
    pub max_request_bytes: usize,
    /// How long calls in flight may go on once the front is stopping: 5 s.
    pub drain: Duration,
    /// How long a client may take to answer a server's question: 300 s.
    pub input_wait: Duration,
    /// How much may wait for clients to read it, before large results are dropped: 256 MiB.
    pub max_unread_bytes: usize,
    /// HTTP: the most sessions at one time: 10,000.
    pub max_sessions: usize,
    /// HTTP: how long a session lasts with no request and no open stream: one hour.
    pub session_idle: Duration,
    /// HTTP: the names, besides those of this machine, that `Host` may have. With one,
    /// every request needs a token, unless [`no_auth`](Self::no_auth) is set.
    pub allowed_hosts: Vec<String>,
    /// HTTP: the origins, such as `https://app.example.com`, that may call besides loopback ones.
    pub allowed_origins: Vec<String>,
    /// HTTP: whether everyone is admitted while there is no token. Otherwise only this user is, on
    /// loopback and not through a proxy.
    pub no_auth: bool,
    /// HTTP: stored tokens. Once one has been created, every request needs a token.
    pub tokens: Option<Tokens>,
    /// HTTP: a token that is good for everything. With it, every request needs a token.
    pub token: Option<Secret>,
    /// HTTP: whose JWTs are taken. With it, every request needs a token.
    pub identity_provider: Option<IdentityProvider>,
    /// What is served, such as `composites/analyst`, unless that is all global services. Tokens that
    /// are limited to it reach it, and call records name it.
    pub surface: Option<String>,
    /// Records the calls, and over HTTP gives `/metrics`.
    pub monitor: Option<Monitor>,
    /// HTTP: is told who makes each request, so that their approved workflow runs can go on.
    pub observer: Option<Arc<dyn RequestObserver>>,
    /// HTTP: the [id](mcpweave_registry_core::Registry::instance) of the registry that is served, by
    /// which that notices if one of its services is this front.
    pub instance: Option<Arc<str>>,
}

impl Default for FrontOptions {
    fn default() -> Self {
        Self {
            max_request_bytes: 16 * 1024 * 1024,
            drain: Duration::from_secs(5),
            input_wait: Duration::from_secs(300),
            max_unread_bytes: 256 * 1024 * 1024,
            max_sessions: 10_000,
            session_idle: Duration::from_secs(60 * 60),
            allowed_hosts: Vec::new(),
            allowed_origins: Vec::new(),
            no_auth: false,
            tokens: None,
            token: None,
            identity_provider: None,
            surface: None,
            monitor: None,
            observer: None,
            instance: None,
        }
    }
}

impl FrontOptions {
    fn too_large(&self) -> String {
        format!("the request is larger than the limit of {} bytes", self.max_request_bytes)
    }
}

/// What all the requests to one front share.
struct Common {
    monitor: Option<Monitor>,
    input_wait: Duration,
    backlog: Arc<backlog::Backlog>,
    retries: retries::Retries,
    stopping: CancellationToken,
    /// Cancelled once calls in flight have had their time to finish.
    out_of_time: CancellationToken,
}

impl Common {
    fn new(options: &FrontOptions) -> Arc<Self> {
        Arc::new(Self {
            monitor: options.monitor.clone(),
            input_wait: options.input_wait,
            backlog: backlog::Backlog::new(options.max_unread_bytes),
            retries: retries::Retries::new(options.input_wait),
            stopping: CancellationToken::new(),
            out_of_time: CancellationToken::new(),
        })
    }

    /// Waits for the calls in flight to be `finished`. Those that outlast `limit` are interrupted.
    async fn drain<T>(&self, limit: Duration, finished: impl Future<Output = T>) -> Option<T> {
        let mut finished = std::pin::pin!(finished);
        if let Ok(outcome) = timeout(limit, &mut finished).await {
            return Some(outcome);
        }
        self.out_of_time.cancel();
        timeout(LAST_ANSWERS_WAIT, finished).await.ok()
    }
}

/// Why a front could not serve.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServeError {
    /// The address could not be listened on.
    #[error("cannot listen on {address}: {source}")]
    #[non_exhaustive]
    Listen {
        /// The address, as it was given.
        address: String,
        /// What the system said.
        source: std::io::Error,
    },
    /// The address is not loopback, no token is needed, and [`FrontOptions::no_auth`] is not set.
    #[error("{0} can be reached from other machines, and anyone there could call every tool")]
    Unprotected(std::net::SocketAddr),
    /// The stored tokens could not be read.
    #[error("cannot read the tokens: {0}")]
    Tokens(#[source] StorageError),
    /// The identity provider's keys could not be fetched safely from its address.
    #[error("the issuer must be an https URL, or an http one on loopback")]
    Issuer,
    /// The client's streams failed.
    #[error("cannot talk to the client: {0}")]
    Streams(#[source] std::io::Error),
}
