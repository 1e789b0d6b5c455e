//! Serving a provider to MCP clients.
//!
//! [`relayed`] picks out the requests that it fully understands, and [`exchange`] answers them as
//! raw JSON. Everything else goes to rmcp and [`handler`]: the handshake, and the refusal of
//! whatever is wrong with a request.

mod backlog;
mod batch;
mod changes;
mod exchange;
mod following;
mod handler;
mod http;
mod job;
mod outbox;
mod questions;
mod relayed;
mod reply;
mod retries;
mod session;
mod stdio;

use std::{sync::Arc, time::Duration};

use tokio_util::sync::CancellationToken;

pub use self::{
    http::HttpFront,
    stdio::{serve_stdio, serve_streams},
};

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
    /// HTTP: the names, besides those of this machine, that `Host` may have.
    pub allowed_hosts: Vec<String>,
    /// HTTP: the origins, such as `https://app.example.com`, that may call besides loopback ones.
    pub allowed_origins: Vec<String>,
    /// HTTP: whether an address other than loopback may be served to anyone who can reach it.
    pub no_auth: bool,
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
    input_wait: Duration,
    backlog: Arc<backlog::Backlog>,
    retries: retries::Retries,
    stopping: CancellationToken,
}

impl Common {
    fn new(options: &FrontOptions) -> Arc<Self> {
        Arc::new(Self {
            input_wait: options.input_wait,
            backlog: backlog::Backlog::new(options.max_unread_bytes),
            retries: retries::Retries::new(options.input_wait),
            stopping: CancellationToken::new(),
        })
    }
}

/// Why a front could not serve.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServeError {
    /// The address could not be listened on.
    #[error("cannot listen on {address}: {source}")]
    Listen {
        /// The address, as it was given.
        address: String,
        /// What the system said.
        source: std::io::Error,
    },
    /// The address is not loopback, and [`FrontOptions::no_auth`] is not set.
    #[error("{0} can be reached from other machines, and anyone there could call every tool")]
    Unprotected(std::net::SocketAddr),
    /// The client's streams failed.
    #[error("cannot talk to the client: {0}")]
    Streams(#[source] std::io::Error),
}
