//! Writing to a store that others write to as well.

use std::time::Duration;

use super::{Registry, pool::Pool};
use crate::storage::{Batch, StorageError};

/// Each conflict means that another writer got through, so this many is very busy indeed.
const ATTEMPTS: u32 = 100;

impl Registry {
    /// Applies the batch that `plan` makes, planning again if someone else was first.
    pub async fn commit<T, E, F>(&self, plan: impl Fn() -> F) -> Result<T, E>
    where
        E: From<StorageError>,
        F: Future<Output = Result<(Batch, T), E>>,
    {
        self.pool.commit(plan).await
    }
}

impl Pool {
    /// When it returns, this process has acted on the change.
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
            // The change is stored, so it must not be reported as failed. The follower tries again.
            let _ = self.converge().await;
            return Ok(outcome);
        }
        Err(StorageError::Conflict.into())
    }
}
