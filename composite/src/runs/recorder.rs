//! Writes runs to the journal, in batches.
//!
//! While runs are few, each waits for its record, so that whoever looks next finds it. When they
//! are many, none waits, and a run that ends within one batch is written once.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use mcpweave_registry_core::storage::{Journal, Lease, StorageError};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, OnceCell, oneshot},
    time::{Instant, timeout},
};

use super::Run;

const BATCH_EVERY: Duration = Duration::from_millis(50);
const AWAITED_A_SECOND: u32 = 100;
/// With this many runs unwritten, new ones wait for the journal.
const MAX_PENDING: usize = 20_000;

pub(super) struct Recorder {
    journal: Arc<dyn Journal>,
    lease: OnceCell<Box<dyn Lease>>,
    queue: Mutex<Queue>,
    has_work: Notify,
    is_awaited: Notify,
}

struct Queue {
    /// By id, each with its state if it is paused.
    pending: BTreeMap<String, (Run, Option<String>)>,
    waiters: Vec<oneshot::Sender<Result<(), String>>>,
    second_began: Instant,
    awaited: u32,
}

impl Recorder {
    pub(super) fn new(journal: Arc<dyn Journal>) -> Self {
        let queue = Queue {
            pending: BTreeMap::new(),
            waiters: Vec::new(),
            second_began: Instant::now(),
            awaited: 0,
        };
        let (has_work, is_awaited) = Default::default();
        Self { journal, lease: OnceCell::new(), queue: Mutex::new(queue), has_work, is_awaited }
    }

    /// Queues `run`, and says whether its caller should [`flush`](Self::flush).
    pub(super) fn push(&self, run: Run) -> bool {
        let mut queue = self.queue.lock();
        if queue.pending.is_empty() {
            self.has_work.notify_one();
        }
        queue.pending.insert(run.run_id.clone(), (run, None));
        if queue.second_began.elapsed() >= Duration::from_secs(1) {
            (queue.second_began, queue.awaited) = (Instant::now(), 0);
        }
        queue.awaited = queue.awaited.saturating_add(1);
        queue.awaited <= AWAITED_A_SECOND || queue.pending.len() >= MAX_PENDING
    }

    /// Waits until what was queued is written. `also` is queued first, and shares the outcome.
    pub(super) async fn flush(&self, also: Option<(Run, String)>) -> Result<(), String> {
        let (waiter, written) = oneshot::channel();
        {
            let mut queue = self.queue.lock();
            queue.pending.extend(also.map(|(run, state)| (run.run_id.clone(), (run, Some(state)))));
            queue.waiters.push(waiter);
        }
        self.has_work.notify_one();
        self.is_awaited.notify_one();
        written.await.unwrap_or_else(|_| Err("the gateway is stopping".into()))
    }

    /// The id under which this process's runs count as going on, for as long as it lives.
    pub(super) async fn gateway(&self) -> Result<u64, StorageError> {
        let lease =
            self.lease.get_or_try_init(|| self.journal.enlist(Some("workflow runs"))).await?;
        Ok(lease.gateway())
    }

    pub(super) async fn write_forever(self: Arc<Self>) {
        loop {
            self.has_work.notified().await;
            let _ = timeout(BATCH_EVERY, self.is_awaited.notified()).await;
            let (pending, waiters) = {
                let Queue { pending, waiters, .. } = &mut *self.queue.lock();
                (std::mem::take(pending), std::mem::take(waiters))
            };
            let outcome = self.write(pending).await.map_err(|error| error.to_string());
            if let Err(error) = &outcome {
                tracing::warn!("cannot record workflow runs: {error}");
            }
            for waiter in waiters {
                let _ = waiter.send(outcome.clone());
            }
        }
    }

    async fn write(
        &self,
        runs: BTreeMap<String, (Run, Option<String>)>,
    ) -> Result<(), StorageError> {
        if runs.is_empty() {
            return Ok(());
        }
        let gateway = self.gateway().await?;
        let records = runs.into_values().map(|(run, state)| {
            let mut record = run.to_record(gateway);
            record.state = state;
            record
        });
        self.journal.save_runs(records.collect()).await
    }
}
