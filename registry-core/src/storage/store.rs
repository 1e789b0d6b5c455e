use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::watch;

use super::StorageError;

/// A store of versioned, opaque documents that are changed in atomic batches.
///
/// A store has a revision, which starts at 0 and grows with each batch. A document's generation is
/// the revision that last wrote it, so no two versions of a key ever share one.
#[async_trait]
pub trait Store: Send + Sync {
    /// Returns the current revision.
    async fn revision(&self) -> Result<u64, StorageError>;

    /// Returns the document at `key`, if there is one.
    async fn get(&self, key: &Key) -> Result<Option<Document>, StorageError>;

    /// Returns all documents of a kind, or only one owner's, at one revision and in key order.
    async fn snapshot(&self, kind: &str, owner: Option<&str>) -> Result<Snapshot, StorageError>;

    /// Returns what was written or deleted after `revision`.
    async fn changes_since(&self, revision: u64) -> Result<Changes, StorageError>;

    /// Applies all of `batch` or none of it, and returns the new revision once that is durable.
    async fn apply(&self, batch: Batch) -> Result<u64, StorageError>;

    /// Like [`apply`](Self::apply), for bodies that mean the same as the stored ones, as when they are
    /// encrypted. A store should keep those documents' generations, so that no service restarts.
    async fn reencode(&self, batch: Batch) -> Result<u64, StorageError> {
        self.apply(batch).await
    }

    /// Removes whatever the storage still holds of bodies that have been replaced or deleted.
    async fn erase_old_data(&self) -> Result<(), StorageError> {
        Ok(())
    }

    /// Returns for how long the storage has been out of reach, if it is. Reads may then give what was
    /// last known. Every request calls this, so it must be fast.
    fn outage(&self) -> Option<Duration> {
        None
    }

    /// Returns a receiver that fires when the revision may have grown, even in another process.
    fn signal(&self) -> watch::Receiver<()>;
}

/// A document's address.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    /// What the document is, such as `service`.
    pub kind: String,
    /// The document's owner; empty if it has none.
    pub owner: String,
    /// The document's name, unique for its owner and kind.
    pub name: String,
}

impl Key {
    /// The kind of the documents that hold connectors' credentials.
    #[doc(hidden)]
    pub const CREDENTIALS: &str = "credentials";

    /// The kind of the document with the secret that gateways seal sessions with. It is no setting, so
    /// it is left out of the audit and of backups.
    #[doc(hidden)]
    pub const GATEWAY_SECRET: &str = "gateway-secret";

    /// Returns `user:SUBJECT` or `token:NAME`, if this is the key of a caller's own login. That is what
    /// follows the first space in the name of such credentials.
    #[doc(hidden)]
    pub fn login_owner(&self) -> Option<&str> {
        self.name.split_once(' ').filter(|_| self.kind == Self::CREDENTIALS).map(|(_, owner)| owner)
    }
    /// Creates a key from its parts.
    pub fn new(kind: impl Into<String>, owner: impl Into<String>, name: impl Into<String>) -> Self {
        Self { kind: kind.into(), owner: owner.into(), name: name.into() }
    }

    /// Returns the key of a connector's credentials for `service`. They are deleted with it.
    pub fn of_credentials(service: &crate::ServiceId, name: impl Into<String>) -> Self {
        let owner = match &service.project {
            Some(project) => serde_json::json!([null, service.name, project]),
            None => serde_json::json!([service.agent, service.name]),
        };
        Self::new(Self::CREDENTIALS, owner.to_string(), name)
    }

    /// Returns the key of a host that a connector trusts for `service`. It is deleted with the
    /// service, but outlasts a logout.
    pub fn of_known_host(service: &crate::ServiceId, name: impl Into<String>) -> Self {
        Self { kind: "known-host".into(), ..Self::of_credentials(service, name) }
    }

    /// Returns the key of the document that blocks `who`, such as `user:alice`.
    #[doc(hidden)]
    pub fn of_block(who: impl Into<String>) -> Self {
        Self::new("block", "", who)
    }

    /// Returns a key of each kind that is deleted with `service`.
    #[doc(hidden)]
    pub fn kinds_owned_by(service: &crate::ServiceId) -> [Self; 2] {
        [Self::of_credentials(service, ""), Self::of_known_host(service, "")]
    }
}

/// A stored text. It may hold secrets, so it has no `Debug`.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Document {
    /// The document's address.
    pub key: Key,
    /// The revision that wrote it.
    pub generation: u64,
    /// The document's content.
    pub body: String,
}

impl Document {
    /// Creates a document from what a store implementation has read.
    pub fn new(key: Key, generation: u64, body: String) -> Self {
        Self { key, generation, body }
    }
}

/// The result of [`Store::snapshot`].
#[non_exhaustive]
pub struct Snapshot {
    /// The revision at which the documents were read.
    pub revision: u64,
    /// The documents.
    pub documents: Vec<Document>,
}

impl Snapshot {
    /// Creates a snapshot of `documents`, read at `revision`.
    pub fn new(revision: u64, documents: Vec<Document>) -> Self {
        Self { revision, documents }
    }
}

/// The result of [`Store::changes_since`].
#[non_exhaustive]
pub struct Changes {
    /// The revision at which the changes were read.
    pub revision: u64,
    /// The documents that were written and still exist.
    pub written: Vec<Document>,
    /// The keys that were deleted and not written again.
    pub deleted: Vec<Key>,
}

impl Changes {
    /// Creates an empty set of changes, read at `revision`.
    pub fn at(revision: u64) -> Self {
        Self { revision, written: Vec::new(), deleted: Vec::new() }
    }
}

/// Writes that are applied atomically, provided that what they were based on has not changed.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Batch {
    /// The revision that the whole store must still be at.
    pub expected_revision: Option<u64>,
    /// The generation that each of these keys must still have; `None` for no document.
    pub expected: Vec<(Key, Option<u64>)>,
    /// The new bodies, in order; `None` deletes.
    pub writes: Vec<(Key, Option<String>)>,
}

impl Batch {
    /// Makes the batch depend on `key` still being as it was `found`.
    pub fn expect(&mut self, key: &Key, found: Option<&Document>) -> &mut Self {
        self.expected.push((key.clone(), found.map(|document| document.generation)));
        self
    }

    /// Writes a document.
    pub fn put(&mut self, key: &Key, body: impl Into<String>) -> &mut Self {
        self.writes.push((key.clone(), Some(body.into())));
        self
    }

    /// Deletes a document, if there is one.
    pub fn delete(&mut self, key: &Key) -> &mut Self {
        self.writes.push((key.clone(), None));
        self
    }
}
