//! A copy of the store in memory, from which a gateway reads even while the database is out of reach.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use mcpweave_registry_core::storage::{Changes, Document, Key, Snapshot};

/// One row of the documents' table. Its body is `None` if the document has been deleted.
pub(crate) type Row = (Key, u64, Option<String>);

#[derive(Default)]
pub(crate) struct StoreCopy {
    pub(crate) revision: u64,
    rows: BTreeMap<Arc<Key>, (u64, Option<String>)>,
    by_generation: BTreeSet<(u64, Arc<Key>)>,
}

impl StoreCopy {
    /// Adds the rows that were changed up to `revision`, unless a later read has already been added.
    pub(crate) fn update(&mut self, revision: u64, rows: Vec<Row>) {
        if revision <= self.revision {
            return;
        }
        self.revision = revision;
        for (key, generation, body) in rows {
            let key = Arc::new(key);
            if let Some((key, (earlier, _))) = self.rows.remove_entry(&key) {
                self.by_generation.remove(&(earlier, key));
            }
            self.by_generation.insert((generation, key.clone()));
            self.rows.insert(key, (generation, body));
        }
    }

    pub(crate) fn get(&self, key: &Key) -> Option<Document> {
        let (generation, body) = self.rows.get(key)?;
        Some(Document::new(key.clone(), *generation, body.clone()?))
    }

    pub(crate) fn snapshot(&self, kind: &str, owner: Option<&str>) -> Snapshot {
        let keys =
            self.rows.range(Key::new(kind, owner.unwrap_or_default(), "")..).map(|(key, _)| key);
        let wanted =
            keys.take_while(|key| key.kind == kind && owner.is_none_or(|it| key.owner == it));
        Snapshot::new(self.revision, wanted.filter_map(|key| self.get(key)).collect())
    }

    pub(crate) fn changes_since(&self, revision: u64) -> Changes {
        let mut changes = Changes::at(self.revision);
        let first = (revision.saturating_add(1), Arc::new(Key::new("", "", "")));
        for (_, key) in self.by_generation.range(first..) {
            match self.get(key) {
                Some(document) => changes.written.push(document),
                None => changes.deleted.push(Key::clone(key)),
            }
        }
        changes
    }
}
