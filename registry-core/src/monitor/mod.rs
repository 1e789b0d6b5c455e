//! Monitors tool calls through records in the journal, metrics and `tracing` spans.

mod history;
mod metrics;
mod record;
mod watching;

use std::{
    collections::BTreeMap,
    fmt,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc};
use tokio_util::sync::CancellationToken;

pub use self::{
    history::{CallPage, CallQuery, ToolSummary},
    record::{CallOutcome, CallRecord},
};
use self::{metrics::Metrics, watching::Ended};
use crate::{ServiceId, Status, storage::Journal};

const MAX_QUEUED_RECORDS: usize = 32_768;
const RECORDS_A_BATCH: usize = 500;
/// The delay between writes, which batches many calls into one write.
const PAUSE: Duration = Duration::from_millis(100);

/// Records the tool calls of one registry. Clones share the same state.
#[derive(Clone)]
pub struct Monitor(Arc<Shared>);

struct Shared {
    journal: Arc<dyn Journal>,
    keeps_arguments: bool,
    queue: mpsc::Sender<Ended>,
    /// Whether the writer knows that something is queued, so that a call need not wake it.
    announced: AtomicBool,
    wake: Notify,
    dropped: AtomicU64,
    taken: Mutex<Taken>,
    statuses: Mutex<BTreeMap<ServiceId, Status>>,
}

/// The receiving end of the queue, with the metrics and the records that await writing.
struct Taken {
    queue: mpsc::Receiver<Ended>,
    metrics: Metrics,
    unwritten: Vec<CallRecord>,
}

impl fmt::Debug for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Monitor")
    }
}

impl Monitor {
    pub(crate) fn new(journal: Arc<dyn Journal>, keeps_arguments: bool) -> Self {
        let (sender, queue) = mpsc::channel(MAX_QUEUED_RECORDS);
        let taken = Mutex::new(Taken { queue, metrics: Metrics::default(), unwritten: Vec::new() });
        let (announced, wake, dropped, statuses) = Default::default();
        Self(Arc::new(Shared {
            journal,
            keeps_arguments,
            queue: sender,
            announced,
            wake,
            dropped,
            taken,
            statuses,
        }))
    }

    /// Returns this process's call and service metrics in the Prometheus text format.
    pub fn metrics(&self) -> String {
        let mut taken = self.0.taken.lock();
        self.take_queued(&mut taken);
        taken.metrics.render(&self.0.statuses.lock(), self.0.dropped.load(SeqCst))
    }

    pub(crate) fn note_status(&self, service: &ServiceId, status: Option<Status>) {
        let mut statuses = self.0.statuses.lock();
        match status {
            Some(status) => statuses.insert(service.clone(), status),
            None => statuses.remove(service),
        };
    }

    fn enqueue(&self, call: Ended) {
        if self.0.queue.try_send(call).is_err() {
            self.0.dropped.fetch_add(1, SeqCst);
        }
        if !self.0.announced.load(SeqCst) {
            self.0.announced.store(true, SeqCst);
            self.0.wake.notify_one();
        }
    }

    fn take_queued(&self, taken: &mut Taken) {
        for _ in 0..taken.queue.len() {
            let Ok(call) = taken.queue.try_recv() else { break };
            let (record, is_known) = call.into_record();
            taken.metrics.count(&record, is_known);
            if taken.unwritten.len() < MAX_QUEUED_RECORDS {
                taken.unwritten.push(record);
            } else {
                self.0.dropped.fetch_add(1, SeqCst);
            }
        }
    }

    /// Returns the number of unwritten records, and their batches. It yields after each batch.
    async fn take_batches(&self) -> (usize, Vec<String>) {
        let records = {
            let mut taken = self.0.taken.lock();
            self.take_queued(&mut taken);
            std::mem::take(&mut taken.unwritten)
        };
        let (count, mut records, mut batches) = (records.len(), records.into_iter(), Vec::new());
        while records.len() > 0 {
            let batch: Vec<_> = records.by_ref().take(RECORDS_A_BATCH).collect();
            batches.extend(serde_json::to_string(&batch));
            tokio::task::yield_now().await;
        }
        (count, batches)
    }

    /// Writes records until `finish` is cancelled, and then writes once more.
    pub(crate) async fn run(self, finish: CancellationToken) {
        let mut reported = 0;
        loop {
            let last = finish.run_until_cancelled(self.0.wake.notified()).await.is_none();
            self.0.announced.store(false, SeqCst);
            let (count, batches) = self.take_batches().await;
            if count > 0 && self.0.journal.append_calls(batches).await.is_err() {
                self.0.dropped.fetch_add(count as u64, SeqCst);
            }
            let dropped = self.0.dropped.load(SeqCst);
            if dropped > reported * 2 {
                tracing::warn!(
                    "{dropped} calls have no record, since the journal could not take them"
                );
                reported = dropped;
            }
            if last {
                return;
            }
            finish.run_until_cancelled(tokio::time::sleep(PAUSE)).await;
        }
    }
}
