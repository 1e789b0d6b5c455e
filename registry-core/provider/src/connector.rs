use std::{sync::Arc, time::Duration};

use async_trait::async_trait;

use super::{CallContext, Provider, ServiceLog};
use crate::{
    ServiceId,
    config::{Diagnostic, Entry, Secret},
};

/// Connects to one kind of service. To support a new kind, implement this and register it.
#[async_trait]
pub trait Connector: Send + Sync {
    /// Returns the [`Endpoint::kind`](mcpweave_config::Endpoint::kind) that this connector handles.
    fn kind(&self) -> &str;

    /// Returns the name of the transport that the connector would try first for `entry`.
    fn transport(&self, _entry: &Entry) -> &str {
        self.kind()
    }

    /// Checks an entry whose variables are resolved, without connecting.
    fn check(&self, entry: &Entry) -> Vec<Diagnostic>;

    /// Like [`check`](Self::check), but as thorough as is possible without running the service. It
    /// may use the network unless `offline` is set.
    async fn examine(
        &self,
        _service: &ServiceId,
        entry: &Entry,
        _offline: bool,
    ) -> Vec<Diagnostic> {
        self.check(entry)
    }

    /// Returns the settings that the connector reads from elsewhere for a resolved `entry`, as
    /// written there. Other services do not inherit the credentials that they name. This may block.
    fn settings(&self, _entry: &Entry) -> Option<serde_json::Value> {
        None
    }

    /// Returns a text that changes when the server of a resolved `entry` is edited or upgraded, so
    /// that its cached catalog is no longer trusted. This may block.
    fn code_version(&self, _entry: &Entry) -> Option<String> {
        None
    }

    /// Returns the entry as it would run in a process that other sessions share, or `None` if the
    /// server of this resolved `entry` is not shared. This may block.
    fn as_pooled(&self, _entry: &Entry) -> Option<Entry> {
        None
    }

    /// Connects to an entry whose variables are resolved, and fetches its catalog.
    ///
    /// Dropping the future must leave nothing running.
    async fn connect(
        &self,
        entry: &Entry,
        context: &ConnectContext,
    ) -> Result<Arc<dyn Connection>, Failure>;

    /// Resolves when a user has logged in, so that a service that needs a login is retried at once.
    async fn next_login(&self) {
        std::future::pending().await
    }

    /// Awaited last at shutdown, for work that must not be cut short, such as renewing a login.
    async fn finish(&self) {}
}

/// Supplies the bearer token for requests to a server.
#[async_trait]
pub trait TokenSource: Send + Sync {
    /// Returns the token to use now, if any. `refused` is a token that the server has just
    /// rejected. It is replaced only once, however many calls report it.
    async fn token(&self, refused: Option<&Secret>) -> Result<Option<Secret>, Failure>;

    /// Records that the server has refused a request for lack of these space-separated `scopes`.
    async fn note_missing_scopes(&self, _scopes: &str) {}
}

/// A provider whose connection to its server can be lost.
#[async_trait]
pub trait Connection: Provider {
    /// Checks that the server is alive. The supervisor applies the timeout.
    async fn probe(&self) -> Result<(), Failure>;

    /// Waits until the catalog includes all tool changes that the server has announced so far.
    async fn confirm_tools(&self) -> Result<(), Failure> {
        Ok(())
    }

    /// Returns the id of the server's process, if it is a local one.
    fn process_id(&self) -> Option<u32> {
        None
    }

    /// Returns whether the server runs in the pool, where other sessions may use it too.
    fn is_pooled(&self) -> bool {
        false
    }

    /// Returns whether the server was already running when its
    /// [code version](Connector::code_version) last changed.
    fn runs_old_code(&self) -> bool {
        false
    }

    /// Resolves as soon as the connection is known to be lost.
    async fn lost(&self) -> Failure;

    /// Resolves once no call is in flight.
    async fn drained(&self) {}

    /// Ends the connection, and whatever was started for it, within a few seconds.
    async fn close(&self);
}

/// What a connector is given besides the entry.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ConnectContext {
    /// The id of the service.
    pub service: ServiceId,
    /// The generation of the service's stored settings. It grows with each change or restart.
    pub generation: u64,
    /// Where the service's own output goes.
    pub log: ServiceLog,
    /// The [`memo`](crate::Catalog::memo) of the last connection with these settings.
    pub memo: Option<String>,
    /// For a per-client connection, the call that it is opened for.
    pub owner: Option<CallContext>,
    /// Whether a [`Screen`](crate::Screen) must approve tools before they are called. If so, a call
    /// that finds a different server from the one that was listed must fail with
    /// [`NotExecuted`](crate::CallError::NotExecuted).
    pub screened: bool,
    /// The registry's id. A server that reports it is this registry.
    pub instance: Option<Arc<str>>,
    /// The environment variables of this process that the service's process must not inherit.
    pub withheld_variables: Vec<String>,
}

impl ConnectContext {
    /// Creates a context for the global service that `log` belongs to.
    pub fn new(log: ServiceLog) -> Self {
        let service = ServiceId::global(log.service());
        Self {
            service,
            generation: 0,
            log,
            memo: None,
            owner: None,
            screened: false,
            instance: None,
            withheld_variables: Vec::new(),
        }
    }
}

/// Why a service did not start, or stopped.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
#[non_exhaustive]
pub struct Failure {
    /// What happened and, where it is known, the fix.
    pub reason: String,
    /// The exit code, if a process ended with one.
    pub exit_code: Option<i32>,
    /// Whether the server requires credentials that the gateway does not have.
    pub needs_login: bool,
    /// Whether another program asked the process to end, as some clients do when they exit.
    pub was_terminated: bool,
    /// How long the server has asked us to wait before we try again.
    pub retry_after: Option<Duration>,
}

impl Failure {
    /// Creates a failure with no exit code.
    pub fn new(reason: impl Into<String>) -> Self {
        Self {
            reason: reason.into(),
            exit_code: None,
            needs_login: false,
            was_terminated: false,
            retry_after: None,
        }
    }

    /// Creates a failure that logging in would fix.
    pub fn needing_login(reason: impl Into<String>) -> Self {
        Self { needs_login: true, ..Self::new(reason) }
    }
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::new(diagnostic.to_string())
    }
}
