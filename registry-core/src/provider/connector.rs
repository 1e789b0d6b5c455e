use std::sync::Arc;

use async_trait::async_trait;

use super::{CallContext, Provider, ServiceLog};
use crate::{
    ServiceId,
    config::{Diagnostic, Entry, Secret},
};

/// Reaches one kind of service. A new kind needs only one of these, given to the registry.
#[async_trait]
pub trait Connector: Send + Sync {
    /// The [`Endpoint::kind`](crate::config::Endpoint::kind) that it serves.
    fn kind(&self) -> &str;

    /// The name of the transport that it would try first for `entry`.
    fn transport(&self, _entry: &Entry) -> &str {
        self.kind()
    }

    /// What is wrong with an entry whose variables are resolved, found without connecting.
    fn check(&self, entry: &Entry) -> Vec<Diagnostic>;

    /// As [`check`](Self::check), and as thorough as it can be without running the service. Unless
    /// it is `offline`, it may ask others.
    async fn examine(&self, entry: &Entry, _offline: bool) -> Vec<Diagnostic> {
        self.check(entry)
    }

    /// The settings that it reads for a resolved `entry` from elsewhere, as they are written there.
    /// Other services do not inherit the credentials that these name. This may block.
    fn settings(&self, _entry: &Entry) -> Option<serde_json::Value> {
        None
    }

    /// Connects to an entry whose variables are resolved, and learns its catalog.
    ///
    /// Dropping the future must leave nothing running.
    async fn connect(
        &self,
        entry: &Entry,
        context: &ConnectContext,
    ) -> Result<Arc<dyn Connection>, Failure>;

    /// Resolves when someone has logged in, so that a service that needed that is tried at once.
    async fn next_login(&self) {
        std::future::pending().await
    }

    /// Awaited last at shutdown, for work that must not be cut short, such as renewing a login.
    async fn finish(&self) {}
}

/// Gives the bearer token for a server's requests.
#[async_trait]
pub trait TokenSource: Send + Sync {
    /// The token to use now, if there is any. `refused` is one that the server has just turned down;
    /// however many calls say so, it is replaced once.
    async fn token(&self, refused: Option<&Secret>) -> Result<Option<Secret>, Failure>;
}

/// A provider whose far end can go away.
#[async_trait]
pub trait Connection: Provider {
    /// Asks for a sign of life. The supervisor bounds the wait.
    async fn probe(&self) -> Result<(), Failure>;

    /// Waits until its catalog has the changes to tools that the far end has announced so far.
    async fn confirm_tools(&self) -> Result<(), Failure> {
        Ok(())
    }

    /// Resolves as soon as the far end is known to be gone.
    async fn lost(&self) -> Failure;

    /// Ends the connection, and whatever was started for it, within a few seconds.
    async fn close(&self);
}

/// What a connector is given besides the entry.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ConnectContext {
    /// Which service it is.
    pub service: ServiceId,
    /// Where the service's own output goes.
    pub log: ServiceLog,
    /// The [`memo`](crate::Catalog::memo) of the last connection with these settings.
    pub memo: Option<String>,
    /// If the connection is for one client alone, the call that it is opened for.
    pub owner: Option<CallContext>,
    /// Whether a [`Screen`](crate::Screen) has to pass its tools before any is called. A call that
    /// finds the server to be another than was listed must then be
    /// [turned away](crate::CallError::NotExecuted).
    pub screened: bool,
    /// The [id](crate::Registry::instance) of the registry. A server that gives it is that registry.
    pub instance: Option<Arc<str>>,
    /// The variables of this process that a program which is started for it must not inherit.
    pub withheld_variables: Vec<String>,
}

impl ConnectContext {
    /// A context for the global service that `log` is of.
    pub fn new(log: ServiceLog) -> Self {
        let service = ServiceId::global(log.service());
        Self {
            service,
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
    /// Whether the server wants credentials that we do not have.
    pub needs_login: bool,
}

impl Failure {
    /// A failure with no exit code.
    pub fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), exit_code: None, needs_login: false }
    }

    /// A failure that credentials would mend.
    pub fn needing_login(reason: impl Into<String>) -> Self {
        Self { needs_login: true, ..Self::new(reason) }
    }
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::new(diagnostic.to_string())
    }
}
