//! Writes runs to the journal, in batches.
//!
//! Under light load each run waits until its record is written, so that the next query finds it.
//! Under heavy load none waits, and only long runs have their start recorded.

use std::{sync::Arc, time::Duration};

use mcpweave_registry_core::storage::{Journal, Lease, RunRecord, StorageError};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, OnceCell, oneshot},
    time::{Instant, timeout},
};

pub(super) const BATCH_INTERVAL: Duration = Duration::from_millis(50);
const MAX_AWAITED_PER_SECOND: u32 = 100;
/// A run waits this long for its record. After that, none waits until the journal has caught up.
const MAX_WAIT: Duration = Duration::from_secs(1);
const RETRY_INTERVAL: Duration = Duration::from_secs(1);
/// With this many runs unwritten, further records are dropped.
const MAX_PENDING: usize = 20_000;

pub(super) struct Recorder {
    journal: Arc<dyn Journal>,
    lease: OnceCell<Box<dyn Lease>>,
    queue: Mutex<Queue>,
    has_work: Notify,
    is_awaited: Notify,
}

struct Queue {
    pending: Vec<RunRecord>,
    waiters: Vec<oneshot::Sender<Result<(), String>>>,
    second_began: Instant,
    awaited: u32,
    is_behind: bool,
}

impl Recorder {
    pub(super) fn new(journal: Arc<dyn Journal>) -> Self {
        let queue = Queue {
            pending: Vec::new(),
            waiters: Vec::new(),
            second_began: Instant::now(),
            awaited: 0,
            is_behind: false,
        };
        let (has_work, is_awaited) = Default::default();
        Self { journal, lease: OnceCell::new(), queue: Mutex::new(queue), has_work, is_awaited }
    }

    /// Whether the next record should be waited for.
    pub(super) fn should_wait(&self) -> bool {
        let mut queue = self.queue.lock();
        if queue.second_began.elapsed() >= Duration::from_secs(1) {
            (queue.second_began, queue.awaited) = (Instant::now(), 0);
        }
        queue.awaited = queue.awaited.saturating_add(1);
        queue.awaited <= MAX_AWAITED_PER_SECOND && !queue.is_behind
    }

    pub(super) fn push(&self, record: RunRecord) {
        let mut queue = self.queue.lock();
        if queue.pending.is_empty() {
            self.has_work.notify_one();
        }
        if queue.pending.len() < MAX_PENDING {
            queue.pending.push(record);
        }
    }

    /// Like [`flush`](Self::flush), for a record that is not worth holding up a run for.
    pub(super) async fn write_soon(&self, record: RunRecord) {
        if !matches!(timeout(MAX_WAIT, self.flush(Some(record))).await, Ok(Ok(()))) {
            self.queue.lock().is_behind = true;
        }
    }

    /// Waits until `record`, and all that was queued before it, is written.
    pub(super) async fn flush(&self, record: Option<RunRecord>) -> Result<(), String> {
        let (waiter, written) = oneshot::channel();
        {
            let mut queue = self.queue.lock();
            queue.pending.extend(record);
            queue.waiters.push(waiter);
        }
        self.has_work.notify_one();
        self.is_awaited.notify_one();
        written.await.unwrap_or_else(|_| Err("the gateway is stopping".into()))
    }

    /// Returns the gateway id that marks this process's runs as running while the process lives.
    pub(super) async fn gateway(&self) -> Result<u64, StorageError> {
        let lease =
            self.lease.get_or_try_init(|| self.journal.enlist(Some("workflow runs"))).await?;
        Ok(lease.gateway())
    }

    pub(super) async fn write_forever(self: Arc<Self>) {
        let mut is_failing = false;
        loop {
            self.has_work.notified().await;
            let _ = timeout(BATCH_INTERVAL, self.is_awaited.notified()).await;
            let (pending, waiters) = {
                let Queue { pending, waiters, .. } = &mut *self.queue.lock();
                (std::mem::take(pending), std::mem::take(waiters))
            };
            let outcome = self.write(pending.clone()).await.map_err(|error| error.to_string());
            for waiter in waiters {
                let _ = waiter.send(outcome.clone());
            }
            let Err(error) = outcome else {
                (self.queue.lock().is_behind, is_failing) = (false, false);
                continue;
            };
            if !std::mem::replace(&mut is_failing, true) {
                tracing::warn!("cannot record workflow runs: {error}");
            }
            self.keep_for_later(pending);
            let _ = timeout(RETRY_INTERVAL, self.is_awaited.notified()).await;
        }
    }

    /// A run that could not be recorded as paused has been failed instead, so it is left out.
    fn keep_for_later(&self, mut records: Vec<RunRecord>) {
        let mut queue = self.queue.lock();
        records.retain(|record| record.state.is_none());
        records.append(&mut queue.pending);
        records.truncate(MAX_PENDING);
        (queue.pending, queue.is_behind) = (records, true);
        self.has_work.notify_one();
    }

    async fn write(&self, mut records: Vec<RunRecord>) -> Result<(), StorageError> {
        if records.is_empty() {
            return Ok(());
        }
        let gateway = self.gateway().await?;
        records.iter_mut().flat_map(|record| &mut record.gateway).for_each(|it| *it = gateway);
        self.journal.save_runs(records).await
    }
}
