//! The limits and the state that all services of a registry share.

use std::{
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{Inheritance, Recorder, SessionSettings, recorder::last_status_key};
use crate::{
    Connector, Screen, SecretSource, ServiceId, ServiceStatus, UserLogins,
    approvals::Approvals,
    monitor::Monitor,
    storage::{Journal, Store},
};

/// A registry's limits and timeouts. They apply where a service's entry does not set its own.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// How long a call may go without a result or progress: 120 s.
    pub call_timeout: Duration,
    /// How long a service may take to start: 120 s, since a first `npx` run downloads.
    pub start_timeout: Duration,
    /// How long a list, or a call to an unknown name, waits for a service that is starting: 5 s.
    pub start_wait: Duration,
    /// How long a lazy service, or a per-client process, runs after its last call: 300 s.
    pub idle_timeout: Duration,
    /// How many calls may be in flight or queued for one service: 1,024.
    pub calls_per_service: usize,
    /// The maximum total size of those calls' parameters: 128 MiB.
    pub call_bytes_per_service: usize,
    /// How many clients one [per-client](crate::config::Isolation) service runs for at once: 32.
    pub clients_per_service: usize,
    /// How long a call waits for a person to approve it, or to sign in: 300 s.
    pub approval_wait: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            call_timeout: Duration::from_secs(120),
            start_timeout: Duration::from_secs(120),
            start_wait: Duration::from_secs(5),
            idle_timeout: Duration::from_secs(300),
            calls_per_service: 1_024,
            call_bytes_per_service: 128 * 1024 * 1024,
            clients_per_service: 32,
            approval_wait: Duration::from_secs(300),
        }
    }
}

/// The state that all services of one registry share.
pub(crate) struct Host {
    pub(crate) connectors: Vec<Arc<dyn Connector>>,
    pub(crate) inheritance: Inheritance,
    pub(crate) screen: Option<Arc<dyn Screen>>,
    /// The store of secrets, logins and approvals. For a config file, this is not the registry's store.
    pub(crate) database: Arc<dyn Store>,
    pub(crate) secrets: Option<Arc<dyn SecretSource>>,
    pub(crate) user_logins: Option<Arc<dyn UserLogins>>,
    pub(crate) approvals: Approvals,
    /// Whether this is one command, and no gateway.
    pub(crate) is_transient: bool,
    pub(crate) journal: Arc<dyn Journal>,
    pub(crate) recorder: Arc<Recorder>,
    pub(crate) monitor: Monitor,
    pub(crate) limits: Limits,
    pub(crate) session: SessionSettings,
    /// The config file that the services come from, for messages.
    pub(crate) source: Option<String>,
    pub(crate) instance: Arc<str>,
    /// Set once any service loaded in this process has had `forward_headers`.
    pub(crate) forwards_headers: AtomicBool,
    /// Set once any of them has run for each client.
    pub(crate) keeps_client_state: Arc<AtomicBool>,
    /// Owns the supervisors, and the connections that are closing.
    pub(crate) tasks: TaskTracker,
    pub(crate) stopping: CancellationToken,
}

impl Host {
    /// Returns the status that a stored service had when any process last ran it.
    pub(crate) async fn last_status(&self, service: &ServiceId) -> Option<ServiceStatus> {
        if self.source.is_some() {
            return None;
        }
        let key = last_status_key(service);
        serde_json::from_str(&self.journal.recall(&key).await.ok()??).ok()
    }

    pub(crate) fn connector(&self, kind: &str) -> Option<&Arc<dyn Connector>> {
        self.connectors.iter().find(|connector| connector.kind() == kind)
    }
}
