#![doc = include_str!("../README.md")]

mod changes;
mod latest;
mod operator;
mod reading;
mod store;

use std::{
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use mcpweave_registry_core::{
    monitor::Actor,
    storage::{Batch, Journal, Key, StorageError, Store},
};
use serde::{Deserialize, Serialize};

pub use self::{
    changes::KIND,
    latest::Page,
    reading::{Events, Query},
    store::{AuditedStore, change, record},
};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// The audit of all gateways and commands that share a store and a journal.
#[derive(Clone)]
pub struct Audit {
    store: Arc<dyn Store>,
    journal: Arc<dyn Journal>,
    stored_changes: Arc<tokio::sync::Mutex<latest::StoredChanges>>,
}

/// The body of the document that says how long events are kept. Stored registries depend on it.
#[derive(Serialize, Deserialize)]
struct Retention {
    seconds: u64,
}

/// Returns the key of the document that says how long events are kept.
pub fn retention_key() -> Key {
    Key::new("setting", "", "audit-retention")
}

/// Returns the time that the body of that document gives.
pub fn retention_in(body: &str) -> Duration {
    // A setting that cannot be read must not delete anything.
    serde_json::from_str(body)
        .map_or(Duration::MAX, |Retention { seconds }| Duration::from_secs(seconds))
}

/// Returns the person who has run this process.
pub fn operator() -> Actor {
    operator::current().0
}

impl Audit {
    /// How long events are kept unless that is [set](Self::set_retention).
    pub const DEFAULT_RETENTION: Duration = DAY.saturating_mul(90);

    /// Opens the audit. `store` should be an [`AuditedStore`].
    pub fn new(store: Arc<dyn Store>, journal: Arc<dyn Journal>) -> Self {
        Self { store, journal, stored_changes: Arc::default() }
    }

    /// Returns how long events are kept.
    pub async fn retention(&self) -> Result<Duration, StorageError> {
        let document = self.store.get(&retention_key()).await?;
        Ok(document.map_or(Self::DEFAULT_RETENTION, |it| retention_in(&it.body)))
    }

    /// Sets how long events are kept. Older ones are deleted at the next [`expire`](Self::expire).
    pub async fn set_retention(&self, retention: Duration) -> Result<(), StorageError> {
        let mut batch = Batch::default();
        batch.put(
            &retention_key(),
            serde_json::json!(Retention { seconds: retention.as_secs() }).to_string(),
        );
        self.store.apply(batch).await.map(drop)
    }

    /// Records a change that was made outside the store, such as to a client's file.
    pub async fn record_change(&self, target: &str, outcome: &str) -> Result<(), StorageError> {
        self.store.apply(change(target, outcome)).await.map(drop)
    }

    /// Deletes the events that are older than the retention, and records the gap of each gateway
    /// that has died.
    pub async fn expire(&self) -> Result<(), StorageError> {
        let (oldest, mut batch) = (self.oldest_kept().await?, Batch::default());
        self.journal.tidy_events(oldest).await?;
        for document in self.store.snapshot(KIND, None).await?.documents {
            if store::is_expendable(&document, oldest) {
                batch.delete(&document.key);
            }
        }
        if batch.writes.is_empty() { Ok(()) } else { self.store.apply(batch).await.map(drop) }
    }

    /// Like [`expire`](Self::expire), unless some process has done that within the last hour.
    pub async fn expire_if_due(&self) -> Result<(), StorageError> {
        match self.journal.claim("audit-expiry", DAY / 24).await? {
            true => self.expire().await,
            false => Ok(()),
        }
    }

    async fn oldest_kept(&self) -> Result<SystemTime, StorageError> {
        Ok(SystemTime::now()
            .checked_sub(self.retention().await?)
            .map_or(UNIX_EPOCH, |it| it.max(UNIX_EPOCH)))
    }
}
