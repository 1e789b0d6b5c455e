use std::{
    ops::RangeInclusive,
    time::{Duration, SystemTime},
};

use async_trait::async_trait;

use super::StorageError;
use crate::{ServiceId, ServiceStatus};

/// Records what gateways observe: their services' statuses, catalogs and logs, and calls and runs.
///
/// Nothing here is needed to restore a registry, so a journal may drop its oldest records, except
/// for the audit, shared records, and runs that are paused or in progress.
#[async_trait]
pub trait Journal: Send + Sync {
    /// Registers a gateway. `source` is what it serves, such as a config file, if not the registry.
    async fn enlist(&self, source: Option<&str>) -> Result<Box<dyn Lease>, StorageError>;

    /// Returns the live gateways, each with its status of `service`, or of all services it hosts.
    async fn gateways(
        &self,
        service: Option<&ServiceId>,
    ) -> Result<Vec<GatewayReport>, StorageError>;

    /// Caches texts under their keys, such as a catalog under a fingerprint of its settings.
    async fn remember(&self, memos: Vec<(String, String)>) -> Result<(), StorageError>;

    /// Returns the text that was last cached under `key`.
    async fn recall(&self, key: &str) -> Result<Option<String>, StorageError>;

    /// Claims the task `key` for `period`. Of all processes that ask within it, one gets `true`.
    ///
    /// By default every claim is granted, so a task may be done more often than needed.
    async fn claim(&self, _key: &str, _period: Duration) -> Result<bool, StorageError> {
        Ok(true)
    }

    /// Adds lines to the log, and numbers them.
    async fn append_logs(&self, lines: Vec<LogLine>) -> Result<(), StorageError>;

    /// Returns lines from the log, oldest first.
    async fn logs(&self, query: &LogQuery) -> Result<Vec<LogLine>, StorageError>;

    /// Appends and numbers batches of call records, which are opaque to the journal.
    async fn append_calls(&self, batches: Vec<String>) -> Result<(), StorageError>;

    /// Returns at most `limit` batches with their numbers, starting with the nearest to `cursor`.
    async fn calls(&self, cursor: Cursor, limit: usize)
    -> Result<Vec<(u64, String)>, StorageError>;

    /// Returns the journal's retention limit, and whether it has dropped call records.
    async fn retention(&self) -> Result<Retention, StorageError> {
        Ok(Retention::default())
    }

    /// Limits the logs and the call records to `max_bytes` each, for every process that writes
    /// them. A journal with fixed limits ignores this.
    async fn set_retention(&self, _max_bytes: u64) -> Result<(), StorageError> {
        Ok(())
    }

    /// Adds to the audit. No limit on size applies to it. By default a journal keeps no audit.
    async fn append_events(&self, _batches: Vec<EventBatch>) -> Result<(), StorageError> {
        Ok(())
    }

    /// Returns at most `limit` of the audit's batches that overlap `period`, in the order of their
    /// numbers, and starting after the number `after`.
    async fn events(
        &self,
        _period: RangeInclusive<SystemTime>,
        _after: u64,
        _limit: usize,
    ) -> Result<Vec<(u64, EventBatch)>, StorageError> {
        Ok(Vec::new())
    }

    /// Like [`events`](Self::events), but the batch that ends last comes first, and `skip` are left out.
    async fn latest_events(
        &self,
        _period: RangeInclusive<SystemTime>,
        _skip: usize,
        _limit: usize,
    ) -> Result<Vec<(u64, EventBatch)>, StorageError> {
        Ok(Vec::new())
    }

    /// Deletes the audit's batches that ended before `time`, and adds the
    /// [last batch](Lease::set_last_batch) of each gateway that has died.
    async fn tidy_events(&self, _time: SystemTime) -> Result<(), StorageError> {
        Ok(())
    }

    /// Removes whatever the storage still holds of records that have been replaced or deleted.
    async fn erase_old_data(&self) -> Result<(), StorageError> {
        Ok(())
    }

    /// Writes runs, replacing any existing runs with the same ids.
    async fn save_runs(&self, runs: Vec<RunRecord>) -> Result<(), StorageError>;

    /// Returns runs, highest id first. A run whose gateway has died has no [`RunRecord::gateway`].
    async fn runs(&self, query: &RunQuery) -> Result<Vec<RunRecord>, StorageError>;

    /// Returns the state of a paused run.
    async fn paused_state(&self, id: &str) -> Result<Option<String>, StorageError>;

    /// Writes `run` if the stored run of its id is still paused in `state`. Returns whether it did.
    async fn resume_run(&self, run: RunRecord, state: String) -> Result<bool, StorageError>;

    /// Deletes the runs of these ids.
    async fn forget_runs(&self, ids: Vec<String>) -> Result<(), StorageError>;

    /// Returns the shared record of this key, unless it has expired.
    async fn shared_record(&self, _key: &str) -> Result<Option<SharedRecord>, StorageError> {
        Ok(None)
    }

    /// Returns at most `limit` unexpired shared records whose versions are above `after`, lowest first.
    async fn shared_records(
        &self,
        _after: u64,
        _limit: usize,
    ) -> Result<Vec<SharedRecord>, StorageError> {
        Ok(Vec::new())
    }

    /// Writes each record whose key still has the record's version, and returns its new version, or
    /// else `None`. By default a journal keeps none, so a session ends with its gateway.
    async fn write_shared_records(
        &self,
        _records: Vec<SharedRecord>,
    ) -> Result<Vec<Option<u64>>, StorageError> {
        Err(StorageError::Backend("this journal keeps no shared records".into()))
    }
}

/// A gateway's registration in the journal. Its reports count only until this is dropped or the
/// process dies.
#[async_trait]
pub trait Lease: Send + Sync {
    /// Returns the gateway's id, which is never reused.
    fn gateway(&self) -> u64;

    /// Atomically records the store revision that the gateway has applied and the changed statuses.
    /// A status of `None` means that the gateway no longer hosts the service.
    async fn report(
        &self,
        revision: u64,
        changes: Vec<(ServiceId, Option<ServiceStatus>)>,
    ) -> Result<(), StorageError>;

    /// Sets the text to add to the audit if the lease ends before this is called with `None`.
    async fn set_last_batch(&self, _text: Option<String>) -> Result<(), StorageError> {
        Ok(())
    }
}

/// A text that gateways leave for each other, such as which of them holds a session.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SharedRecord {
    /// The record's name.
    pub key: String,
    /// A later write of any record has a higher version. A key without a record has version 0.
    pub version: u64,
    /// The content, which is opaque to the journal.
    pub text: String,
    /// How long from now the record is kept.
    pub lifetime: Duration,
}

impl SharedRecord {
    /// Creates a record from its parts.
    pub fn new(key: String, version: u64, text: String, lifetime: Duration) -> Self {
        Self { key, version, text, lifetime }
    }
}

/// Events of the audit, which are opaque to the journal.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct EventBatch {
    /// The times of the earliest and of the latest event.
    pub period: RangeInclusive<SystemTime>,
    /// The events.
    pub text: String,
}

impl EventBatch {
    /// Creates a batch from its parts.
    pub fn new(period: RangeInclusive<SystemTime>, text: String) -> Self {
        Self { period, text }
    }
}

/// How much data a journal keeps.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Retention {
    /// The size limit for the logs, and separately for the call records, if it is configurable.
    pub max_bytes: Option<u64>,
    /// Whether any call records have been dropped to make room.
    pub has_dropped_calls: bool,
}

impl Retention {
    /// Creates a value from what a journal implementation has read.
    pub fn new(max_bytes: Option<u64>, has_dropped_calls: bool) -> Self {
        Self { max_bytes, has_dropped_calls }
    }
}

/// The sequence number to read from, and the direction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cursor {
    /// Reads the smaller numbers, in descending order.
    Before(u64),
    /// Reads the larger numbers, in ascending order.
    After(u64),
}

/// What one live gateway last reported.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct GatewayReport {
    /// The gateway's id.
    pub gateway: u64,
    /// The config file that it serves, if not the registry.
    pub source: Option<String>,
    /// The store revision that it has applied.
    pub revision: u64,
    /// The services that it hosts.
    pub services: Vec<(ServiceId, ServiceStatus)>,
}

impl GatewayReport {
    /// Creates a report with no services.
    pub fn new(gateway: u64, source: Option<String>, revision: u64) -> Self {
        Self { gateway, source, revision, services: Vec::new() }
    }
}

/// A line that a service printed, or that a gateway noted about it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct LogLine {
    /// The line's position in the log, set by the journal. Later lines have larger numbers.
    pub sequence: u64,
    /// When the line was received.
    pub time: SystemTime,
    /// The service that the line belongs to.
    pub service: ServiceId,
    /// The line.
    pub text: String,
}

impl LogLine {
    /// Creates a line that has no sequence number yet.
    pub fn new(time: SystemTime, service: ServiceId, text: impl Into<String>) -> Self {
        Self { sequence: 0, time, service, text: text.into() }
    }
}

/// Which log lines to read.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct LogQuery {
    /// Selects only the lines of these services.
    pub services: Option<Vec<ServiceId>>,
    /// Selects the first lines after this sequence number; `None` selects the last lines.
    pub after: Option<u64>,
    /// The maximum number of lines.
    pub limit: usize,
}

impl LogQuery {
    /// Selects the last `limit` lines of all services.
    pub fn last(limit: usize) -> Self {
        Self { services: None, after: None, limit }
    }
}

/// One run of a workflow. Its state may hold secrets, so it has no `Debug`.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunRecord {
    /// The run's id.
    pub id: String,
    /// The workflow's name.
    pub workflow: String,
    /// A summary of the run, which is opaque to the journal.
    pub summary: String,
    /// The gateway in which the run is in progress.
    pub gateway: Option<u64>,
    /// The state needed to resume a paused run. [`Journal::runs`] omits this.
    pub state: Option<String>,
    /// The size of that state, which [`Journal::runs`] gives in its place.
    pub state_bytes: usize,
}

impl RunRecord {
    /// Creates the record of a run that has ended.
    pub fn new(id: String, workflow: String, summary: String) -> Self {
        Self { id, workflow, summary, gateway: None, state: None, state_bytes: 0 }
    }
}

/// Which runs to read.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunQuery {
    /// Selects only the run with this id.
    pub id: Option<String>,
    /// Selects only the runs of this workflow.
    pub workflow: Option<String>,
    /// Selects only paused runs.
    pub paused: bool,
    /// The maximum number of runs.
    pub limit: usize,
}

impl RunQuery {
    /// Selects the last `limit` runs of all workflows.
    pub fn last(limit: usize) -> Self {
        Self { id: None, workflow: None, paused: false, limit }
    }
}
