//! The options for opening a [`Weave`](crate::Weave).

use std::{fmt, sync::Arc};

use mcpweave_composite::Settings;
use mcpweave_pool::Pool;
use mcpweave_registry_core::{Connector, Limits, SessionSettings};
use mcpweave_secrets::MasterKey;

/// The options for opening a [`Weave`](crate::Weave).
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// The bounds on starts and calls.
    pub limits: Limits,
    /// How composites and workflows are run. If it has no `encoder`, the forge's is used.
    pub composites: Settings,
    /// Whether tools that differ from the lock are withheld. This requires a lock.
    pub locked: bool,
    /// The largest message to accept from a server. The default is 64 MiB.
    pub max_message_bytes: Option<usize>,
    /// The size limit for logs, and separately for call records. It is stored, and applies to every
    /// process from then on. It is initially 64 MiB.
    pub max_log_bytes: Option<u64>,
    /// Whether call records keep callers' arguments.
    pub record_arguments: bool,
    /// For a short-lived command: adding a service does not start it, and other processes do not
    /// count this one as a gateway.
    pub transient: bool,
    /// Whether the audit names the user who runs this process for the calls of local callers, as it does for a
    /// `transient` one. Set this if that user is the only one.
    pub has_only_operator: bool,
    /// Whether a database that cannot be written to, or a journal that cannot be opened, is only a
    /// warning. Cached catalogs, statuses, logs and runs are then kept in memory.
    pub tolerates_unusable_storage: bool,
    /// For a gateway that other people use, such as over HTTP: a server inherits only the
    /// credentials that its entry names, unless the entry sets `inherit_env: true`.
    pub shared: bool,
    /// Environment variables that every local server gets.
    pub server_variables: Vec<(String, String)>,
    /// The one session that the registry works for, whose folder and client its services follow.
    pub session: SessionSettings,
    /// The pool in which to run the local servers that the user's sessions can share. It is not used
    /// together with `max_message_bytes`, since the pool has the default limit.
    pub pool: Option<Pool>,
    /// The key that encrypts the stored credentials. By default it is `MCPWEAVE_KEY`, or else the key
    /// file that the store remembers. A store that is not encrypted yet becomes so if there is a key.
    pub key: Option<MasterKey>,
    pub(crate) connectors: Vec<CustomConnector>,
}

#[derive(Clone)]
pub(crate) struct CustomConnector(pub(crate) Arc<dyn Connector>);

impl fmt::Debug for CustomConnector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.kind())
    }
}

impl Options {
    /// Adds a kind of service of your own. It replaces a built-in connector of the same kind.
    #[must_use]
    pub fn connector(mut self, connector: impl Connector + 'static) -> Self {
        self.connectors.push(CustomConnector(Arc::new(connector)));
        self
    }
}
