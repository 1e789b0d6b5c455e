use std::time::SystemTime;

use async_trait::async_trait;

use super::StorageError;
use crate::{ServiceId, ServiceStatus};

/// What gateways saw: their services' status, catalogs and output, and their calls and runs.
///
/// Nothing here is needed to restore a registry, so a journal may forget what is oldest, except for
/// a run that is paused or going on.
#[async_trait]
pub trait Journal: Send + Sync {
    /// Enters a gateway. `source` says what it serves, such as a config file, if not the registry.
    async fn enlist(&self, source: Option<&str>) -> Result<Box<dyn Lease>, StorageError>;

    /// The gateways that are alive, each with its status of `service`, or of all that it hosts.
    async fn gateways(
        &self,
        service: Option<&ServiceId>,
    ) -> Result<Vec<GatewayReport>, StorageError>;

    /// Keeps texts under their keys, such as a catalog under a fingerprint of its settings.
    async fn remember(&self, memos: Vec<(String, String)>) -> Result<(), StorageError>;

    /// The text that was last remembered under `key`.
    async fn recall(&self, key: &str) -> Result<Option<String>, StorageError>;

    /// Adds lines to the log, and numbers them.
    async fn append_logs(&self, lines: Vec<LogLine>) -> Result<(), StorageError>;

    /// Lines from the log, oldest first.
    async fn logs(&self, query: &LogQuery) -> Result<Vec<LogLine>, StorageError>;

    /// Adds batches of call records, in a form that the journal does not read, and numbers them.
    async fn append_calls(&self, batches: Vec<String>) -> Result<(), StorageError>;

    /// At most `limit` batches with their numbers, from the nearest to `cursor` on.
    async fn calls(&self, cursor: Cursor, limit: usize)
    -> Result<Vec<(u64, String)>, StorageError>;

    /// How much it keeps.
    async fn retention(&self) -> Result<Retention, StorageError> {
        Ok(Retention::default())
    }

    /// Keeps this much of the logs from now on, and as much of the call records, whichever process
    /// writes them. A journal with fixed limits does nothing.
    async fn set_retention(&self, _max_bytes: u64) -> Result<(), StorageError> {
        Ok(())
    }

    /// Writes runs, each in place of any of its id.
    async fn save_runs(&self, runs: Vec<RunRecord>) -> Result<(), StorageError>;

    /// Runs, last id first. One whose gateway has died comes with no [`RunRecord::gateway`].
    async fn runs(&self, query: &RunQuery) -> Result<Vec<RunRecord>, StorageError>;

    /// The state of a paused run.
    async fn paused_state(&self, id: &str) -> Result<Option<String>, StorageError>;

    /// Writes `run` if the run of its id is still paused in `state`, and says whether it was.
    async fn resume_run(&self, run: RunRecord, state: String) -> Result<bool, StorageError>;

    /// Deletes the runs of these ids.
    async fn forget_runs(&self, ids: Vec<String>) -> Result<(), StorageError>;
}

/// A gateway's place in the journal. Its reports count only until this is dropped or the process
/// dies.
#[async_trait]
pub trait Lease: Send + Sync {
    /// The gateway's id, which no other gateway gets.
    fn gateway(&self) -> u64;

    /// Records, together, how far the gateway has followed the store and the statuses that changed.
    /// `None` is a service that it no longer hosts.
    async fn report(
        &self,
        revision: u64,
        changes: Vec<(ServiceId, Option<ServiceStatus>)>,
    ) -> Result<(), StorageError>;
}

/// How much a journal keeps.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Retention {
    /// The limit on its logs, and the one on its call records, if that can be set.
    pub max_bytes: Option<u64>,
    /// Whether any call records have had to make room.
    pub has_dropped_calls: bool,
}

impl Retention {
    /// As a journal has read it.
    pub fn new(max_bytes: Option<u64>, has_dropped_calls: bool) -> Self {
        Self { max_bytes, has_dropped_calls }
    }
}

/// From which number to read, and in which direction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cursor {
    /// Smaller numbers.
    Before(u64),
    /// Larger numbers.
    After(u64),
}

/// What one live gateway last reported.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct GatewayReport {
    /// Its id.
    pub gateway: u64,
    /// The config file that it serves, if not the registry.
    pub source: Option<String>,
    /// The store revision that it has applied.
    pub revision: u64,
    /// The services that it hosts.
    pub services: Vec<(ServiceId, ServiceStatus)>,
}

impl GatewayReport {
    /// One with no services so far.
    pub fn new(gateway: u64, source: Option<String>, revision: u64) -> Self {
        Self { gateway, source, revision, services: Vec::new() }
    }
}

/// A line that a service printed, or that a gateway noted about it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct LogLine {
    /// Its place in the log; later lines have larger numbers. The journal sets it.
    pub sequence: u64,
    /// When it was seen.
    pub time: SystemTime,
    /// Whose it is.
    pub service: ServiceId,
    /// The line.
    pub text: String,
}

impl LogLine {
    /// A line that has no number yet.
    pub fn new(time: SystemTime, service: ServiceId, text: impl Into<String>) -> Self {
        Self { sequence: 0, time, service, text: text.into() }
    }
}

/// Which log lines to read.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct LogQuery {
    /// Only these services'.
    pub services: Option<Vec<ServiceId>>,
    /// The first lines after this sequence number; without it, the last lines.
    pub after: Option<u64>,
    /// At most this many.
    pub limit: usize,
}

impl LogQuery {
    /// The last `limit` lines of all services.
    pub fn last(limit: usize) -> Self {
        Self { services: None, after: None, limit }
    }
}

/// One run of a workflow. Its state may hold secrets, so it has no `Debug`.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunRecord {
    /// Its id.
    pub id: String,
    /// The workflow's name.
    pub workflow: String,
    /// How it went, in a form that the journal does not read.
    pub summary: String,
    /// The gateway in which it is going on.
    pub gateway: Option<u64>,
    /// What it takes to go on, while it is paused. [`Journal::runs`] leaves this out.
    pub state: Option<String>,
}

impl RunRecord {
    /// A run that has ended.
    pub fn new(id: String, workflow: String, summary: String) -> Self {
        Self { id, workflow, summary, gateway: None, state: None }
    }
}

/// Which runs to read.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunQuery {
    /// Only the run of this id.
    pub id: Option<String>,
    /// Only this workflow's.
    pub workflow: Option<String>,
    /// Only those that are paused.
    pub paused: bool,
    /// At most this many.
    pub limit: usize,
}

impl RunQuery {
    /// The last `limit` runs of all workflows.
    pub fn last(limit: usize) -> Self {
        Self { id: None, workflow: None, paused: false, limit }
    }
}
