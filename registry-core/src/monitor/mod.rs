//! Monitors tool calls through records in the journal, the audit, metrics and `tracing` spans.

mod audit_queue;
mod event;
mod history;
mod metrics;
mod record;
mod span;
mod watching;
mod window;
mod writer;

use std::{
    collections::BTreeMap,
    fmt,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
};

use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc};

pub(crate) use self::writer::AuditSettings;
use self::{audit_queue::EventQueue, metrics::Metrics, watching::EndedCall};
pub use self::{
    event::{Actor, ActorKind, Event, EventKind},
    history::{CallPage, CallQuery, ToolSummary},
    record::{CallOutcome, CallRecord},
    window::{CallPosition, CallWindow},
    writer::AuditUpkeep,
};
use crate::{ServiceId, Status, storage::Journal};

const MAX_QUEUED_RECORDS: usize = 32_768;
/// Records the tool calls of one registry. Clones share the same state.
#[derive(Clone)]
pub struct Monitor(Arc<Shared>);

struct Shared {
    journal: Arc<dyn Journal>,
    keeps_arguments: bool,
    queue: mpsc::Sender<EndedCall>,
    events: Mutex<EventQueue>,
    audit: AuditSettings,
    /// Whether the writer knows that something is queued, so that a call need not wake it.
    announced: AtomicBool,
    wake: Notify,
    dropped: AtomicU64,
    writer: Mutex<WriterState>,
    statuses: Mutex<BTreeMap<ServiceId, Status>>,
    /// The project of the registry's session.
    project: Mutex<Option<Arc<str>>>,
}

/// The receiving end of the queue, with the metrics and the records that await writing.
struct WriterState {
    queue: mpsc::Receiver<EndedCall>,
    metrics: Metrics,
    unwritten: Vec<CallRecord>,
}

impl fmt::Debug for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Monitor")
    }
}

impl Monitor {
    pub(crate) fn new(
        journal: Arc<dyn Journal>,
        keeps_arguments: bool,
        audit: AuditSettings,
    ) -> Self {
        let (sender, queue) = mpsc::channel(MAX_QUEUED_RECORDS);
        let writer =
            Mutex::new(WriterState { queue, metrics: Metrics::default(), unwritten: Vec::new() });
        let (announced, wake, dropped, statuses, project) = Default::default();
        Self(Arc::new(Shared {
            journal,
            keeps_arguments,
            queue: sender,
            events: Mutex::default(),
            audit,
            announced,
            wake,
            dropped,
            writer,
            statuses,
            project,
        }))
    }

    /// Returns this process's call and service metrics in the Prometheus text format.
    pub fn metrics(&self) -> String {
        let mut writer = self.0.writer.lock();
        self.take_queued(&mut writer);
        writer.metrics.render(&self.0.statuses.lock(), self.0.dropped.load(SeqCst))
    }

    /// Adds `event` to the audit, without waiting for it to be written.
    pub fn audit(&self, event: Event) {
        self.0.events.lock().push(event);
        self.wake_writer();
    }

    pub(crate) fn note_status(&self, service: &ServiceId, status: Option<Status>) {
        let mut statuses = self.0.statuses.lock();
        match status {
            Some(status) => statuses.insert(service.clone(), status),
            None => statuses.remove(service),
        };
    }

    pub(crate) fn project(&self) -> Option<Arc<str>> {
        self.0.project.lock().clone()
    }

    pub(crate) fn set_project(&self, project: Option<&str>) {
        *self.0.project.lock() = project.map(Arc::from);
    }

    fn enqueue(&self, call: EndedCall) {
        if self.0.queue.try_send(call).is_err() {
            self.0.dropped.fetch_add(1, SeqCst);
        }
        self.wake_writer();
    }

    fn wake_writer(&self) {
        if !self.0.announced.load(SeqCst) {
            self.0.announced.store(true, SeqCst);
            self.0.wake.notify_one();
        }
    }

    fn take_queued(&self, writer: &mut WriterState) {
        let project = self.project();
        for _ in 0..writer.queue.len() {
            let Ok(call) = writer.queue.try_recv() else { break };
            let (mut record, is_known) = call.into_record();
            record.project = record.project.or_else(|| project.clone());
            writer.metrics.count(&record, is_known);
            if writer.unwritten.len() < MAX_QUEUED_RECORDS {
                writer.unwritten.push(record);
            } else {
                self.0.dropped.fetch_add(1, SeqCst);
            }
        }
    }

    fn take_unwritten(&self) -> Vec<CallRecord> {
        let mut writer = self.0.writer.lock();
        self.take_queued(&mut writer);
        std::mem::take(&mut writer.unwritten)
    }
}
