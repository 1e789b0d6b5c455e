use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    ops::RangeInclusive,
    sync::Arc,
    time::SystemTime,
};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{
    ServiceId, ServiceStatus,
    storage::{
        Cursor, EventBatch, GatewayReport, Journal, Lease, LogLine, LogQuery, Retention, RunQuery,
        RunRecord, SharedRecord, StorageError,
    },
};

const MAX_LOG_LINES: usize = 2_000;
const MAX_CALL_BATCHES: usize = 200;
const MAX_RUNS: usize = 2_000;

/// An in-memory journal. It keeps the last 2,000 log lines, 2,000 runs, 200 batches of calls and as
/// many of the audit.
#[derive(Default)]
pub struct MemoryJournal(Arc<Mutex<Content>>);

#[derive(Default)]
struct Content {
    last_gateway: u64,
    gateways: BTreeMap<u64, Gateway>,
    memos: HashMap<String, String>,
    logs: VecDeque<LogLine>,
    calls: BTreeMap<u64, String>,
    last_event_batch: u64,
    events: VecDeque<(u64, EventBatch)>,
    runs: BTreeMap<String, RunRecord>,
    last_shared_version: u64,
    /// Each record with the time of its writing.
    shared: HashMap<String, (SharedRecord, Instant)>,
}

fn unexpired((record, written): &(SharedRecord, Instant)) -> Option<SharedRecord> {
    let lifetime = record.lifetime.checked_sub(written.elapsed()).filter(|left| !left.is_zero())?;
    Some(SharedRecord { lifetime, ..record.clone() })
}

#[derive(Default)]
struct Gateway {
    source: Option<String>,
    revision: u64,
    services: BTreeMap<ServiceId, ServiceStatus>,
}

#[async_trait]
impl Journal for MemoryJournal {
    async fn enlist(&self, source: Option<&str>) -> Result<Box<dyn Lease>, StorageError> {
        let mut content = self.0.lock();
        content.last_gateway += 1;
        let gateway = content.last_gateway;
        let source = source.map(str::to_owned);
        content.gateways.insert(gateway, Gateway { source, ..Gateway::default() });
        Ok(Box::new(MemoryLease { content: self.0.clone(), gateway }))
    }

    async fn gateways(
        &self,
        service: Option<&ServiceId>,
    ) -> Result<Vec<GatewayReport>, StorageError> {
        let report = |(&id, gateway): (&u64, &Gateway)| GatewayReport {
            gateway: id,
            source: gateway.source.clone(),
            revision: gateway.revision,
            services: (gateway.services.iter())
                .filter(|(id, _)| service.is_none_or(|service| service == *id))
                .map(|(id, status)| (id.clone(), status.clone()))
                .collect(),
        };
        Ok(self.0.lock().gateways.iter().map(report).collect())
    }

    async fn remember(&self, memos: Vec<(String, String)>) -> Result<(), StorageError> {
        self.0.lock().memos.extend(memos);
        Ok(())
    }

    async fn recall(&self, key: &str) -> Result<Option<String>, StorageError> {
        Ok(self.0.lock().memos.get(key).cloned())
    }

    async fn append_logs(&self, lines: Vec<LogLine>) -> Result<(), StorageError> {
        let logs = &mut self.0.lock().logs;
        for line in lines {
            let sequence = logs.back().map_or(1, |last| last.sequence + 1);
            if logs.len() == MAX_LOG_LINES {
                logs.pop_front();
            }
            logs.push_back(LogLine { sequence, ..line });
        }
        Ok(())
    }

    async fn logs(&self, query: &LogQuery) -> Result<Vec<LogLine>, StorageError> {
        let content = self.0.lock();
        let matching: Vec<_> = (content.logs.iter())
            .filter(|line| query.services.as_ref().is_none_or(|only| only.contains(&line.service)))
            .filter(|line| query.after.is_none_or(|after| line.sequence > after))
            .collect();
        let skip = query.after.map_or(matching.len().saturating_sub(query.limit), |_| 0);
        Ok(matching.into_iter().skip(skip).take(query.limit).cloned().collect())
    }

    async fn append_calls(&self, batches: Vec<String>) -> Result<(), StorageError> {
        let calls = &mut self.0.lock().calls;
        for batch in batches {
            calls.insert(calls.last_key_value().map_or(1, |(last, _)| last + 1), batch);
            if calls.len() > MAX_CALL_BATCHES {
                calls.pop_first();
            }
        }
        Ok(())
    }

    async fn calls(
        &self,
        cursor: Cursor,
        limit: usize,
    ) -> Result<Vec<(u64, String)>, StorageError> {
        let (calls, owned) =
            (&self.0.lock().calls, |(&number, batch): (&u64, &String)| (number, batch.clone()));
        Ok(match cursor {
            Cursor::Before(number) => calls.range(..number).rev().take(limit).map(owned).collect(),
            Cursor::After(number) => {
                calls.range(number.saturating_add(1)..).take(limit).map(owned).collect()
            }
        })
    }

    async fn retention(&self) -> Result<Retention, StorageError> {
        Ok(Retention::new(None, self.0.lock().calls.keys().next().is_some_and(|first| *first > 1)))
    }

    async fn append_events(&self, batches: Vec<EventBatch>) -> Result<(), StorageError> {
        let Content { last_event_batch, events, .. } = &mut *self.0.lock();
        for batch in batches {
            *last_event_batch += 1;
            events.push_back((*last_event_batch, batch));
        }
        events.drain(..events.len().saturating_sub(MAX_CALL_BATCHES));
        Ok(())
    }

    async fn events(
        &self,
        period: RangeInclusive<SystemTime>,
        after: u64,
        limit: usize,
    ) -> Result<Vec<(u64, EventBatch)>, StorageError> {
        let is_wanted = |(number, batch): &&(u64, EventBatch)| {
            *number > after
                && batch.period.start() <= period.end()
                && batch.period.end() >= period.start()
        };
        Ok(self.0.lock().events.iter().filter(is_wanted).take(limit).cloned().collect())
    }

    async fn latest_events(
        &self,
        period: RangeInclusive<SystemTime>,
        skip: usize,
        limit: usize,
    ) -> Result<Vec<(u64, EventBatch)>, StorageError> {
        let mut all = self.events(period, 0, usize::MAX).await?;
        all.sort_by_key(|(_, batch)| std::cmp::Reverse(*batch.period.end()));
        Ok(all.into_iter().skip(skip).take(limit).collect())
    }

    async fn tidy_events(&self, time: SystemTime) -> Result<(), StorageError> {
        self.0.lock().events.retain(|(_, batch)| *batch.period.end() >= time);
        Ok(())
    }

    async fn save_runs(&self, runs: Vec<RunRecord>) -> Result<(), StorageError> {
        let kept = &mut self.0.lock().runs;
        kept.extend(runs.into_iter().map(|run| (run.id.clone(), run)));
        let too_many = kept.len().saturating_sub(MAX_RUNS);
        let ended = kept.extract_if(.., |_, run| run.state.is_none() && run.gateway.is_none());
        ended.take(too_many).for_each(drop);
        Ok(())
    }

    async fn runs(&self, query: &RunQuery) -> Result<Vec<RunRecord>, StorageError> {
        let content = self.0.lock();
        let as_read = |run: &RunRecord| RunRecord {
            gateway: run.gateway.filter(|gateway| content.gateways.contains_key(gateway)),
            state_bytes: run.state.as_ref().map_or(0, String::len),
            ..RunRecord::new(run.id.clone(), run.workflow.clone(), run.summary.clone())
        };
        let matching = (content.runs.values().rev())
            .filter(|run| query.id.as_ref().is_none_or(|id| *id == run.id))
            .filter(|run| query.workflow.as_ref().is_none_or(|name| *name == run.workflow))
            .filter(|run| !query.paused || run.state.is_some());
        Ok(matching.take(query.limit).map(as_read).collect())
    }

    async fn paused_state(&self, id: &str) -> Result<Option<String>, StorageError> {
        Ok(self.0.lock().runs.get(id).and_then(|run| run.state.clone()))
    }

    async fn resume_run(&self, run: RunRecord, state: String) -> Result<bool, StorageError> {
        let runs = &mut self.0.lock().runs;
        let paused = runs.get_mut(&run.id).filter(|it| it.state.as_ref() == Some(&state));
        Ok(paused.map(|paused| *paused = run).is_some())
    }

    async fn forget_runs(&self, ids: Vec<String>) -> Result<(), StorageError> {
        let runs = &mut self.0.lock().runs;
        ids.iter().for_each(|id| _ = runs.remove(id));
        Ok(())
    }

    async fn shared_record(&self, key: &str) -> Result<Option<SharedRecord>, StorageError> {
        Ok(self.0.lock().shared.get(key).and_then(unexpired))
    }

    async fn shared_records(
        &self,
        after: u64,
        limit: usize,
    ) -> Result<Vec<SharedRecord>, StorageError> {
        let mut found: Vec<_> = self
            .0
            .lock()
            .shared
            .values()
            .filter(|it| it.0.version > after)
            .filter_map(unexpired)
            .collect();
        found.sort_by_key(|record| record.version);
        found.truncate(limit);
        Ok(found)
    }

    async fn write_shared_records(
        &self,
        records: Vec<SharedRecord>,
    ) -> Result<Vec<Option<u64>>, StorageError> {
        let Content { last_shared_version, shared, .. } = &mut *self.0.lock();
        // Tidying only when the map would have to grow keeps a write cheap.
        if shared.len() == shared.capacity() {
            shared.retain(|_, kept| unexpired(kept).is_some());
            shared.reserve(shared.len());
        }
        let write = |record: SharedRecord| {
            let stored = shared.get(&record.key).and_then(unexpired).map_or(0, |it| it.version);
            (stored == record.version).then(|| {
                *last_shared_version += 1;
                let record = SharedRecord { version: *last_shared_version, ..record };
                shared.insert(record.key.clone(), (record, Instant::now()));
                *last_shared_version
            })
        };
        Ok(records.into_iter().map(write).collect())
    }
}

struct MemoryLease {
    content: Arc<Mutex<Content>>,
    gateway: u64,
}

#[async_trait]
impl Lease for MemoryLease {
    fn gateway(&self) -> u64 {
        self.gateway
    }

    async fn report(
        &self,
        revision: u64,
        changes: Vec<(ServiceId, Option<ServiceStatus>)>,
    ) -> Result<(), StorageError> {
        let mut content = self.content.lock();
        let gateway = content.gateways.entry(self.gateway).or_default();
        gateway.revision = revision;
        for (id, status) in changes {
            match status {
                Some(status) => gateway.services.insert(id, status),
                None => gateway.services.remove(&id),
            };
        }
        Ok(())
    }
}

impl Drop for MemoryLease {
    fn drop(&mut self) {
        self.content.lock().gateways.remove(&self.gateway);
    }
}
