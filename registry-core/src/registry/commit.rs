//! Writes to the store with optimistic concurrency, since other processes write to it too.

use std::time::Duration;

use super::{Registry, pool::Pool};
use crate::storage::{Batch, StorageError};

/// Each conflict means that another writer succeeded, so only extreme contention reaches this.
const ATTEMPTS: u32 = 100;

impl Registry {
    /// Applies the batch that `plan` returns, and calls `plan` again after each write conflict.
    pub async fn commit<T, E, F>(&self, plan: impl Fn() -> F) -> Result<T, E>
    where
        E: From<StorageError>,
        F: Future<Output = Result<(Batch, T), E>>,
    {
        self.pool.commit(plan).await
    }
}

impl Pool {
    /// Like [`Registry::commit`]. When this returns, this process has acted on the change.
    pub(super) async fn commit<T, E, F>(&self, plan: impl Fn() -> F) -> Result<T, E>
    where
        E: From<StorageError>,
        F: Future<Output = Result<(Batch, T), E>>,
    {
        for attempt in 0..ATTEMPTS {
            let (batch, outcome) = plan().await?;
            if !batch.writes.is_empty() {
                match self.store.apply(batch).await {
                    Err(StorageError::Conflict) => {
                        let pause = Duration::from_millis(fastrand::u64(..=u64::from(attempt)));
                        tokio::time::sleep(pause).await;
                        continue;
                    }
                    applied => applied?,
                };
            }
            // The change is stored, so it must not be reported as failed. The follower retries.
            let _ = self.converge().await;
            return Ok(outcome);
        }
        Err(StorageError::Conflict.into())
    }
}
