//! A journal in which paused runs and shared records are encrypted, since they may hold secrets.

use std::{
    ops::RangeInclusive,
    sync::Arc,
    time::{Duration, SystemTime},
};

use async_trait::async_trait;
use mcpweave_registry_core::{
    ServiceId,
    storage::{
        Cursor, EventBatch, GatewayReport, Journal, Lease, LogLine, LogQuery, Retention, RunQuery,
        RunRecord, SharedRecord, StorageError,
    },
};

use crate::{Cipher, EncryptedStore};

/// Wraps a journal, and encrypts its paused runs and shared records if `store` is encrypted.
pub struct EncryptedJournal {
    inner: Arc<dyn Journal>,
    store: Arc<EncryptedStore>,
}

fn place_of(run: &str) -> String {
    format!("run {run}")
}

impl EncryptedJournal {
    /// Wraps `inner`.
    pub fn new(inner: Arc<dyn Journal>, store: Arc<EncryptedStore>) -> Self {
        Self { inner, store }
    }

    async fn encrypted(&self, mut run: RunRecord) -> Result<RunRecord, StorageError> {
        if let Some(state) = run.state.take() {
            run.state = Some(self.store.encrypted(state, &place_of(&run.id)).await?);
        }
        Ok(run)
    }

    async fn decrypted(&self, mut record: SharedRecord) -> Result<SharedRecord, StorageError> {
        record.text =
            self.store.decrypted(record.text, || format!("record {}", record.key)).await?;
        Ok(record)
    }
}

#[async_trait]
impl Journal for EncryptedJournal {
    async fn save_runs(&self, runs: Vec<RunRecord>) -> Result<(), StorageError> {
        let mut encrypted = Vec::with_capacity(runs.len());
        for run in runs {
            encrypted.push(self.encrypted(run).await?);
        }
        self.inner.save_runs(encrypted).await
    }

    async fn paused_state(&self, id: &str) -> Result<Option<String>, StorageError> {
        let Some(stored) = self.inner.paused_state(id).await? else { return Ok(None) };
        Ok(Some(self.store.decrypted(stored, || place_of(id)).await?))
    }

    async fn resume_run(&self, run: RunRecord, state: String) -> Result<bool, StorageError> {
        let Some(stored) = self.inner.paused_state(&run.id).await? else { return Ok(false) };
        if self.store.decrypted(stored.clone(), || place_of(&run.id)).await? != state {
            return Ok(false);
        }
        self.inner.resume_run(self.encrypted(run).await?, stored).await
    }

    async fn shared_record(&self, key: &str) -> Result<Option<SharedRecord>, StorageError> {
        let Some(record) = self.inner.shared_record(key).await? else { return Ok(None) };
        self.decrypted(record).await.map(Some)
    }

    async fn shared_records(
        &self,
        after: u64,
        limit: usize,
    ) -> Result<Vec<SharedRecord>, StorageError> {
        let mut records = Vec::new();
        for record in self.inner.shared_records(after, limit).await? {
            records.push(self.decrypted(record).await?);
        }
        Ok(records)
    }

    async fn write_shared_records(
        &self,
        mut records: Vec<SharedRecord>,
    ) -> Result<Vec<Option<u64>>, StorageError> {
        for SharedRecord { key, text, .. } in &mut records {
            *text = self.store.encrypted(std::mem::take(text), &format!("record {key}")).await?;
        }
        self.inner.write_shared_records(records).await
    }

    /// This first encrypts what was written before the store had a key.
    async fn erase_old_data(&self) -> Result<(), StorageError> {
        let mut query = RunQuery::last(usize::MAX);
        query.paused = true;
        for mut run in self.inner.runs(&query).await? {
            if let Some(state) =
                self.inner.paused_state(&run.id).await?.filter(|it| !Cipher::is_encrypted(it))
            {
                run.state = Some(state.clone());
                self.inner.resume_run(self.encrypted(run).await?, state).await?;
            }
        }
        let mut records = self.inner.shared_records(0, usize::MAX).await?;
        records.retain(|record| !Cipher::is_encrypted(&record.text));
        if !records.is_empty() {
            self.write_shared_records(records).await?;
        }
        self.inner.erase_old_data().await
    }

    async fn enlist(&self, source: Option<&str>) -> Result<Box<dyn Lease>, StorageError> {
        self.inner.enlist(source).await
    }

    async fn gateways(
        &self,
        service: Option<&ServiceId>,
    ) -> Result<Vec<GatewayReport>, StorageError> {
        self.inner.gateways(service).await
    }

    async fn remember(&self, memos: Vec<(String, String)>) -> Result<(), StorageError> {
        self.inner.remember(memos).await
    }

    async fn recall(&self, key: &str) -> Result<Option<String>, StorageError> {
        self.inner.recall(key).await
    }

    async fn claim(&self, key: &str, period: Duration) -> Result<bool, StorageError> {
        self.inner.claim(key, period).await
    }

    async fn append_logs(&self, lines: Vec<LogLine>) -> Result<(), StorageError> {
        self.inner.append_logs(lines).await
    }

    async fn logs(&self, query: &LogQuery) -> Result<Vec<LogLine>, StorageError> {
        self.inner.logs(query).await
    }

    async fn append_calls(&self, batches: Vec<String>) -> Result<(), StorageError> {
        self.inner.append_calls(batches).await
    }

    async fn calls(
        &self,
        cursor: Cursor,
        limit: usize,
    ) -> Result<Vec<(u64, String)>, StorageError> {
        self.inner.calls(cursor, limit).await
    }

    async fn retention(&self) -> Result<Retention, StorageError> {
        self.inner.retention().await
    }

    async fn set_retention(&self, max_bytes: u64) -> Result<(), StorageError> {
        self.inner.set_retention(max_bytes).await
    }

    async fn append_events(&self, batches: Vec<EventBatch>) -> Result<(), StorageError> {
        self.inner.append_events(batches).await
    }

    async fn events(
        &self,
        period: RangeInclusive<SystemTime>,
        after: u64,
        limit: usize,
    ) -> Result<Vec<(u64, EventBatch)>, StorageError> {
        self.inner.events(period, after, limit).await
    }

    async fn latest_events(
        &self,
        period: RangeInclusive<SystemTime>,
        skip: usize,
        limit: usize,
    ) -> Result<Vec<(u64, EventBatch)>, StorageError> {
        self.inner.latest_events(period, skip, limit).await
    }

    async fn tidy_events(&self, time: SystemTime) -> Result<(), StorageError> {
        self.inner.tidy_events(time).await
    }

    async fn runs(&self, query: &RunQuery) -> Result<Vec<RunRecord>, StorageError> {
        self.inner.runs(query).await
    }

    async fn forget_runs(&self, ids: Vec<String>) -> Result<(), StorageError> {
        self.inner.forget_runs(ids).await
    }
}

#[cfg(test)]
mod tests {
    use mcpweave_registry_core::storage::{MemoryJournal, MemoryStore, contract};

    use super::*;

    #[tokio::test]
    async fn without_a_key_it_is_a_journal_like_any_other() {
        let empty = async || {
            let store = EncryptedStore::open(Arc::new(MemoryStore::default()), None).await.unwrap();
            EncryptedJournal::new(Arc::new(MemoryJournal::default()), store)
        };
        contract::check_shared_records(&empty().await).await;
        contract::check_journal(empty).await;
    }
}
