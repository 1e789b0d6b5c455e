//! A store that writes the events for a batch in that same batch.

use std::{
    collections::BTreeMap,
    hash::{BuildHasher, RandomState},
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use async_trait::async_trait;
use mcpweave_registry_core::{
    monitor::{Event, EventKind},
    storage::{Batch, Changes, Document, Key, Snapshot, StorageError, Store},
};
use tokio::sync::watch;

use crate::{KIND, changes, operator};

/// Wraps a store, so that no change is stored without its event.
///
/// The event names the [current actor](mcpweave_registry_core::monitor::Actor::current), or else the user who runs this process.
pub struct AuditedStore {
    inner: Arc<dyn Store>,
}

pub(crate) fn events_in(document: &Document) -> Vec<Event> {
    serde_json::from_str(&document.body).unwrap_or_default()
}

/// Returns whether a document's events are all older than `time`. A change of the retention is
/// always kept, since shortening that must not be a way to leave no trace.
pub(crate) fn is_expendable(document: &Document, time: SystemTime) -> bool {
    let events = events_in(document);
    !events.is_empty()
        && events.iter().all(|event| event.time() < time && !changes::is_of_retention(event))
}

fn add_events(batch: &mut Batch, events: &[Event]) {
    if !events.is_empty() {
        // The name sorts by time, and its random end keeps two writers from sharing one.
        let time = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros();
        let name = format!("{time:018}-{:016x}", RandomState::new().hash_one(time));
        batch.put(&Key::new(KIND, "", name), serde_json::json!(events).to_string());
    }
}

/// Returns the batch that stores an event for a change that no [`AuditedStore`] sees.
pub fn change(target: &str, outcome: &str) -> Batch {
    let ((actor, account), mut batch) = (operator::current(), Batch::default());
    add_events(
        &mut batch,
        &[Event::new(EventKind::Change, actor, target, outcome).with("as", account)],
    );
    batch
}

/// Writes an event that belongs to no batch to `store`, and returns once it is durable.
pub async fn record(store: &dyn Store, event: Event) -> Result<(), StorageError> {
    let mut batch = Batch::default();
    add_events(&mut batch, &[event]);
    store.apply(batch).await.map(drop)
}

impl AuditedStore {
    /// Wraps `inner`.
    pub fn new(inner: Arc<dyn Store>) -> Self {
        Self { inner }
    }

    /// Returns `batch` with its events.
    async fn audited(&self, mut batch: Batch) -> Result<Batch, StorageError> {
        let last_writes: BTreeMap<_, _> =
            batch.writes.iter().map(|(key, body)| (key, body.as_deref())).collect();
        let (mut events, mut actor) = (Vec::new(), None);
        for (key, new) in last_writes.into_iter().filter(|(key, _)| changes::is_audited(key)) {
            let old = self.inner.get(key).await?;
            let (actor, account) = actor.get_or_insert_with(operator::current);
            let event = changes::event(actor.clone(), key, old.as_ref().map(|it| &*it.body), new);
            events.extend(event.map(|event| event.with("as", &account)));
        }
        add_events(&mut batch, &events);
        Ok(batch)
    }
}

#[async_trait]
impl Store for AuditedStore {
    async fn revision(&self) -> Result<u64, StorageError> {
        self.inner.revision().await
    }

    async fn get(&self, key: &Key) -> Result<Option<Document>, StorageError> {
        self.inner.get(key).await
    }

    async fn snapshot(&self, kind: &str, owner: Option<&str>) -> Result<Snapshot, StorageError> {
        self.inner.snapshot(kind, owner).await
    }

    /// The events are no part of the registry, so they are left out.
    async fn changes_since(&self, revision: u64) -> Result<Changes, StorageError> {
        let mut changes = self.inner.changes_since(revision).await?;
        changes.written.retain(|document| document.key.kind != KIND);
        changes.deleted.retain(|key| key.kind != KIND);
        Ok(changes)
    }

    async fn apply(&self, batch: Batch) -> Result<u64, StorageError> {
        self.inner.apply(self.audited(batch).await?).await
    }

    async fn reencode(&self, batch: Batch) -> Result<u64, StorageError> {
        self.inner.reencode(batch).await
    }

    async fn erase_old_data(&self) -> Result<(), StorageError> {
        self.inner.erase_old_data().await
    }

    fn outage(&self) -> Option<Duration> {
        self.inner.outage()
    }

    fn signal(&self) -> watch::Receiver<()> {
        self.inner.signal()
    }
}

#[cfg(test)]
mod tests {
    use mcpweave_registry_core::storage::{MemoryStore, contract};

    use super::*;

    fn empty() -> AuditedStore {
        AuditedStore::new(Arc::new(MemoryStore::default()))
    }

    #[tokio::test]
    async fn it_is_a_store() {
        contract::check_store(async || empty()).await;
    }

    #[tokio::test]
    async fn a_change_and_its_event_are_stored_together_or_not_at_all() {
        let (store, key, mut batch) = (empty(), Key::new("service", "", "db"), Batch::default());
        batch.expect(&key, None).put(&key, "{}");

        let revision = store.apply(batch.clone()).await.unwrap();
        assert!(matches!(store.apply(batch).await, Err(StorageError::Conflict)));

        let documents = store.snapshot(KIND, None).await.unwrap().documents;
        assert_eq!(Vec::from_iter(documents.iter().map(|it| it.generation)), [revision]);
    }
}
