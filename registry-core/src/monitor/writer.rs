//! Writes call records and the audit to the journal in the background.

use std::{
    sync::{Arc, LazyLock, atomic::Ordering::SeqCst},
    time::Duration,
};

use futures_util::future::BoxFuture;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{Actor, CallRecord, Event, Monitor, audit_queue::Unwritten};
use crate::storage::{EventBatch, Lease};

const RECORDS_PER_BATCH: usize = 500;
/// The delay between writes, which batches many calls into one write.
const WRITE_INTERVAL: Duration = Duration::from_millis(100);
/// How soon the writer looks again at events that it could not write, or has held back.
const RETRY_INTERVAL: Duration = Duration::from_secs(1);
/// How much is kept for another try while the journal cannot be written.
const MAX_UNWRITTEN_CALL_BYTES: usize = 16 * 1024 * 1024;
const UPKEEP_INTERVAL: Duration = Duration::from_secs(60 * 60);
/// The source under which the writer is registered in the journal.
const LEASE_SOURCE: &str = "(audit)";

/// Deletes the audit's expired events. It is run after a write, at most once an hour.
pub type AuditUpkeep = Arc<dyn Fn() -> BoxFuture<'static, ()> + Send + Sync>;

#[derive(Default)]
pub(crate) struct AuditSettings {
    pub(crate) upkeep: Option<AuditUpkeep>,
    /// Returns who has run this process, if it is a command.
    pub(crate) operator: Option<fn() -> Actor>,
}

struct Writer {
    monitor: Monitor,
    operator: Option<LazyLock<Actor>>,
    unwritten: Unwritten,
    /// The batches of call records that the journal has yet to take, and how many records they have.
    unwritten_calls: (Vec<String>, u64),
    /// How many dropped calls the audit knows of, and how many the log does.
    audited_drops: u64,
    logged_drops: u64,
    failed_records: u64,
    last_upkeep: Option<Instant>,
}

impl Monitor {
    /// Writes until `finish` is cancelled, and then writes once more. If `reports_death` is set, the
    /// audit gets a gap should the process end before that.
    pub(crate) async fn run(self, reports_death: bool, finish: CancellationToken) {
        let lease = if reports_death { Box::pin(self.prepare_for_death()).await } else { None };
        let mut writer = Writer {
            monitor: self.clone(),
            operator: self.0.audit.operator.map(LazyLock::new),
            unwritten: Unwritten::default(),
            unwritten_calls: Default::default(),
            audited_drops: 0,
            logged_drops: 0,
            failed_records: 0,
            last_upkeep: None,
        };
        loop {
            let has_leftovers = !writer.unwritten.is_empty()
                || writer.unwritten_calls.1 > 0
                || self.0.events.lock().has_waiting();
            let wait = if has_leftovers { RETRY_INTERVAL } else { Duration::MAX };
            let is_last =
                finish.run_until_cancelled(timeout(wait, self.0.wake.notified())).await.is_none();
            self.0.announced.store(false, SeqCst);
            Box::pin(writer.write(is_last)).await;
            if is_last {
                break;
            }
            let has_failed = !writer.unwritten.is_empty() || writer.unwritten_calls.1 > 0;
            finish
                .run_until_cancelled(sleep(if has_failed {
                    RETRY_INTERVAL
                } else {
                    WRITE_INTERVAL
                }))
                .await;
        }
        if let Some(lease) = lease.filter(|_| writer.unwritten.is_empty()) {
            // If this fails, the audit reports a gap where there is none, which does less harm.
            let _ = lease.set_last_batch(None).await;
        }
    }

    async fn prepare_for_death(&self) -> Option<Box<dyn Lease>> {
        let lease = self.0.journal.enlist(Some(LEASE_SOURCE)).await.ok()?;
        let gap = Event::batch_of(vec![Event::undated_gap("gateway_died")], None)?;
        lease.set_last_batch(Some(gap.text)).await.ok().map(|()| lease)
    }
}

impl Writer {
    async fn write(&mut self, is_last: bool) {
        let (monitor, shared) = (self.monitor.clone(), self.monitor.0.clone());
        let records = monitor.take_unwritten();
        let (count, batches) = (records.len() as u64, self.encode(records).await);
        let (events, dropped_events) = shared.events.lock().take(is_last);
        let event_count = events.len();
        Event::batch_of(events, self.operator.as_deref().cloned())
            .into_iter()
            .for_each(|batch| self.unwritten.add(batch, event_count));
        let dropped_calls = shared.dropped.load(SeqCst) - self.failed_records;
        let earlier = std::mem::replace(&mut self.audited_drops, dropped_calls);
        self.unwritten.note_lost(dropped_events + dropped_calls - earlier);

        let has_events = !self.unwritten.is_empty();
        let is_written =
            has_events && shared.journal.append_events(self.unwritten.to_batches()).await.is_ok();
        if is_written {
            self.unwritten = Unwritten::default();
        }
        let (mut calls, earlier_count) = std::mem::take(&mut self.unwritten_calls);
        calls.extend(batches);
        let count = earlier_count + count;
        if count > 0 && shared.journal.append_calls(calls.clone()).await.is_err() {
            if !is_last && calls.iter().map(String::len).sum::<usize>() <= MAX_UNWRITTEN_CALL_BYTES
            {
                self.unwritten_calls = (calls, count);
            } else {
                self.failed_records += count;
                shared.dropped.fetch_add(count, SeqCst);
            }
        }
        let dropped = shared.dropped.load(SeqCst);
        if dropped > self.logged_drops * 2 {
            tracing::warn!("{dropped} calls have no record, since the journal could not take them");
            self.logged_drops = dropped;
        }
        let is_due = self.last_upkeep.is_none_or(|last| last.elapsed() >= UPKEEP_INTERVAL);
        if let Some(upkeep) = shared.audit.upkeep.as_ref().filter(|_| is_written && is_due) {
            self.last_upkeep = Some(Instant::now());
            upkeep().await;
        }
    }

    /// Returns `records` in batches, and queues them for the audit. It yields after each batch.
    async fn encode(&mut self, records: Vec<CallRecord>) -> Vec<String> {
        let (mut records, mut batches) = (records.into_iter(), Vec::new());
        while records.len() > 0 {
            let mut batch: Vec<_> = records.by_ref().take(RECORDS_PER_BATCH).collect();
            let text = serde_json::to_string(&batch).unwrap_or_default();
            let without_arguments = match self.monitor.0.keeps_arguments {
                true => {
                    batch.iter_mut().for_each(|record| record.arguments = None);
                    &serde_json::to_string(&batch).unwrap_or_default()
                }
                false => &text,
            };
            let events = Event::text_of_calls(without_arguments, self.operator.as_deref());
            let times = batch.iter().map(CallRecord::time);
            if let Some((first, last)) = times.clone().min().zip(times.max()) {
                self.unwritten.add(EventBatch::new(first..=last, events), batch.len());
            }
            batches.push(text);
            tokio::task::yield_now().await;
        }
        batches
    }
}
