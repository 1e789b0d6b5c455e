//! Persistent state: the [`Store`] holds the desired state, and the [`Journal`] what happened.

#[cfg(any(test, feature = "test-util"))]
pub mod contract;
mod follow;
mod journal;
mod memory;
mod store;

#[doc(hidden)]
pub use follow::follow;
pub use journal::{
    Cursor, EventBatch, GatewayReport, Journal, Lease, LogLine, LogQuery, Retention, RunQuery,
    RunRecord, SharedRecord,
};
pub use memory::{MemoryJournal, MemoryStore};
pub use store::{Batch, Changes, Document, Key, Snapshot, Store};

/// Why a store or journal operation failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StorageError {
    /// A precondition of the batch no longer held, so nothing was written.
    #[error("the registry was changed by someone else at the same time")]
    Conflict,
    /// The storage itself failed.
    #[error(transparent)]
    Backend(Box<dyn std::error::Error + Send + Sync>),
}
