//! Serves a provider to MCP clients.
//!
//! [`relayed`] selects the requests that it fully understands, and [`exchange`] answers them as raw
//! JSON. rmcp and [`handler`] do the rest: the handshake, and refusing invalid requests.

mod auth;
mod backlog;
mod batch;
mod changes;
mod common;
mod exchange;
mod extensions;
mod following;
mod handler;
mod holding;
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
mod tasks;

use std::{net::IpAddr, sync::Arc, time::Duration};

use self::common::Common;
pub use self::{
    http::{AdminSite, HttpFront, Replication, Visitor},
    stdio::{serve_stdio, serve_streams},
};
use crate::{IdentityProvider, Logins, Tokens};
use mcpweave_registry_core::{
    RequestObserver, SessionSettings, config::Secret, monitor::Monitor, storage::StorageError,
};

/// The limits and access rules of a front.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct FrontOptions {
    /// The size of the largest request. The default is 16 MiB.
    pub max_request_bytes: usize,
    /// How long calls in flight may continue once the front is stopping. The default is 5 s.
    pub drain: Duration,
    /// How long a client may take to answer a server's question. The default is 300 s.
    pub input_wait: Duration,
    /// How much output may be unread before large results are dropped. The default is 256 MiB.
    /// Over HTTP, one client may have half of it.
    pub max_unread_bytes: usize,
    /// HTTP: the maximum number of connections. At the limit, the one that has been idle the longest
    /// is closed for a new one. The default is 30,000.
    pub max_connections: usize,
    /// HTTP: the maximum number of open sessions. The default is 10,000.
    pub max_sessions: usize,
    /// HTTP: how long a session lasts with no request or open stream. The default is one hour.
    pub session_idle: Duration,
    /// HTTP: the names that `Host` may have, besides this machine's own. If there are any, every
    /// request needs a token, unless [`no_auth`](Self::no_auth) is set.
    pub allowed_hosts: Vec<String>,
    /// HTTP: the allowed origins besides loopback ones, such as `https://app.example.com`. Only
    /// these get CORS answers.
    pub allowed_origins: Vec<String>,
    /// HTTP: whether everyone is admitted while no token exists. Otherwise only the gateway's own
    /// user is admitted, on loopback and not through a proxy.
    pub no_auth: bool,
    /// HTTP: the proxies, besides those on loopback, whose `X-Forwarded-For` says where a request is from.
    pub trusted_proxies: Vec<IpAddr>,
    /// HTTP: the logins whose [links](mcpweave_registry_core::UserLogins::link) are served under `/login`.
    pub logins: Option<Logins>,
    /// HTTP: stored tokens, in whose store the grants are too. Once one has been created, every request needs a token.
    pub tokens: Option<Tokens>,
    /// HTTP: a fixed token with full access. If it is set, every request needs a token.
    pub token: Option<Secret>,
    /// HTTP: the provider whose JWTs are accepted. If it is set, every request needs a token.
    pub identity_provider: Option<IdentityProvider>,
    /// The surface that is served, such as `composites/analyst`, or `None` for all global services.
    /// Tokens that are limited to this surface are accepted, and call records name it.
    pub surface: Option<String>,
    /// Records the calls, and provides `/metrics` over HTTP.
    pub monitor: Option<Monitor>,
    /// HTTP: is told the caller of each request, so that their approved workflow runs can resume.
    pub observer: Option<Arc<dyn RequestObserver>>,
    /// HTTP: the [id](mcpweave_registry_core::Registry::instance) of the served registry. The
    /// registry uses it to detect a service that points back at this front.
    pub instance: Option<Arc<str>>,
    /// HTTP: whether MCP and the metrics are served, and not only an [`AdminSite`]. The default is `true`.
    pub serves_mcp: bool,
    /// HTTP: the database through which sessions outlive the front, and are shared with other fronts.
    pub replication: Option<Replication>,
    /// HTTP: the `HOST` or `HOST:PORT` at which other fronts reach this one. The default is its own address.
    pub advertise: Option<String>,
    /// HTTP: how long requests are still served while that database is out of reach, and so no
    /// revocation is learned of. The default is 10 minutes.
    pub max_outage: Duration,
    /// stdio: the [session](mcpweave_registry_core::Registry::session) of the served registry. The
    /// front introduces its client there.
    pub session: SessionSettings,
}

impl Default for FrontOptions {
    fn default() -> Self {
        Self {
            max_request_bytes: 16 * 1024 * 1024,
            drain: Duration::from_secs(5),
            input_wait: Duration::from_secs(300),
            max_unread_bytes: 256 * 1024 * 1024,
            max_connections: 30_000,
            max_sessions: 10_000,
            session_idle: Duration::from_secs(60 * 60),
            allowed_hosts: Vec::new(),
            allowed_origins: Vec::new(),
            no_auth: false,
            trusted_proxies: Vec::new(),
            logins: None,
            tokens: None,
            token: None,
            identity_provider: None,
            surface: None,
            monitor: None,
            observer: None,
            instance: None,
            serves_mcp: true,
            replication: None,
            advertise: None,
            max_outage: Duration::from_secs(10 * 60),
            session: SessionSettings::default(),
        }
    }
}

impl FrontOptions {
    fn too_large(&self) -> String {
        format!("the request is larger than the limit of {} bytes", self.max_request_bytes)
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
        /// The operating system's error.
        source: std::io::Error,
    },
    /// The address is not loopback, no token is needed, and [`FrontOptions::no_auth`] is not set.
    #[error("{0} can be reached from other machines, and anyone there could call every tool")]
    Unprotected(std::net::SocketAddr),
    /// The stored tokens could not be read.
    #[error("cannot read the tokens: {0}")]
    Tokens(#[source] StorageError),
    /// The front is one of several, and could not join the others.
    #[error("cannot join the other replicas: {0}")]
    Replicas(String),
    /// The identity provider's keys could not be fetched safely from its address.
    #[error("the issuer must be an https URL, or an http one on loopback")]
    Issuer,
    /// The client's streams failed.
    #[error("cannot talk to the client: {0}")]
    Streams(#[source] std::io::Error),
}
