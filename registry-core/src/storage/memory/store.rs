use std::collections::BTreeMap;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::storage::{Batch, Changes, Document, Key, Snapshot, StorageError, Store};

/// An in-memory store, which lasts as long as the process.
#[derive(Default)]
pub struct MemoryStore {
    content: Mutex<Content>,
    signal: watch::Sender<()>,
}

#[derive(Default)]
struct Content {
    revision: u64,
    /// Each key's generation and body. A deleted document keeps its row, for `changes_since`.
    rows: BTreeMap<Key, (u64, Option<String>)>,
}

fn document(key: &Key, (generation, body): &(u64, Option<String>)) -> Option<Document> {
    Some(Document { key: key.clone(), generation: *generation, body: body.clone()? })
}

impl Content {
    fn get(&self, key: &Key) -> Option<Document> {
        document(key, self.rows.get(key)?)
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn revision(&self) -> Result<u64, StorageError> {
        Ok(self.content.lock().revision)
    }

    async fn get(&self, key: &Key) -> Result<Option<Document>, StorageError> {
        Ok(self.content.lock().get(key))
    }

    async fn snapshot(&self, kind: &str, owner: Option<&str>) -> Result<Snapshot, StorageError> {
        let content = self.content.lock();
        let documents = (content.rows.iter())
            .filter(|(key, _)| key.kind == kind && owner.is_none_or(|owner| key.owner == owner))
            .filter_map(|(key, row)| document(key, row))
            .collect();
        Ok(Snapshot { revision: content.revision, documents })
    }

    async fn changes_since(&self, revision: u64) -> Result<Changes, StorageError> {
        let content = self.content.lock();
        let mut changes = Changes::at(content.revision);
        for (key, row) in content.rows.iter().filter(|(_, row)| row.0 > revision) {
            match document(key, row) {
                Some(document) => changes.written.push(document),
                None => changes.deleted.push(key.clone()),
            }
        }
        Ok(changes)
    }

    async fn apply(&self, batch: Batch) -> Result<u64, StorageError> {
        let mut content = self.content.lock();
        let generation = |key| content.get(key).map(|document| document.generation);
        if batch.expected_revision.is_some_and(|expected| expected != content.revision)
            || batch.expected.iter().any(|(key, expected)| generation(key) != *expected)
        {
            return Err(StorageError::Conflict);
        }
        content.revision += 1;
        let revision = content.revision;
        content.rows.extend(batch.writes.into_iter().map(|(key, body)| (key, (revision, body))));
        self.signal.send_replace(());
        Ok(revision)
    }

    fn signal(&self) -> watch::Receiver<()> {
        self.signal.subscribe()
    }
}
