//! The background writer between the supervisors and the journal.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::{
    ServiceId, ServiceStatus, Status,
    storage::{Journal, Lease, LogLine, StorageError},
};

const MAX_QUEUED_LINES: usize = 5_000;
/// The delay between writes, which batches a burst of changes into one write.
const WRITE_INTERVAL: Duration = Duration::from_millis(20);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

/// Writes statuses, catalogs and log lines to the journal in the background, so no caller waits.
pub(crate) struct Recorder {
    /// `false` for a short-lived command: others must not wait for it or show its statuses.
    is_gateway: bool,
    source: Option<String>,
    gateway: OnceLock<u64>,
    queue: Mutex<Queue>,
    wake: Notify,
}

#[derive(Default)]
struct Queue {
    revision: u64,
    hosts_services: bool,
    report_due: bool,
    statuses: HashMap<ServiceId, Option<ServiceStatus>>,
    memos: HashMap<String, String>,
    lines: Vec<LogLine>,
    dropped_lines: usize,
}

impl Recorder {
    pub(crate) fn new(is_gateway: bool, source: Option<String>) -> Self {
        Self {
            is_gateway,
            source,
            gateway: OnceLock::new(),
            queue: Mutex::default(),
            wake: Notify::new(),
        }
    }

    /// Returns this process's gateway id in the journal, once it has one.
    pub(crate) fn gateway(&self) -> Option<u64> {
        self.gateway.get().copied()
    }

    /// Makes this process count as a gateway, even while it has no service.
    pub(crate) fn begin_hosting(&self) {
        self.enqueue(|queue| (queue.hosts_services, queue.report_due) = (true, true));
    }

    /// Marks that every status which follows from the store's `revision` has been recorded.
    pub(crate) fn applied(&self, revision: u64) {
        self.enqueue(|queue| (queue.revision, queue.report_due) = (revision, true));
    }

    pub(super) fn status(&self, service: &ServiceId, status: Option<ServiceStatus>) {
        // This outlives the process, so that `status` can say why a service failed on its last run.
        // A client that signals every process as it exits has caused no failure.
        let settled = status.as_ref().filter(|it| {
            !matches!(it.status, Status::Initializing | Status::Idle) && !it.was_terminated
        });
        if self.source.is_none()
            && let Some(settled) = settled
        {
            self.memo(last_status_key(service), serde_json::json!(settled).to_string());
        }
        self.enqueue(|queue| {
            queue.statuses.insert(service.clone(), status);
            (queue.hosts_services, queue.report_due) = (true, true);
        });
    }

    pub(super) fn memo(&self, key: String, text: String) {
        self.enqueue(|queue| _ = queue.memos.insert(key, text));
    }

    pub(super) fn line(&self, service: &ServiceId, text: &str) {
        self.enqueue(|queue| match queue.lines.len() {
            MAX_QUEUED_LINES.. => queue.dropped_lines += 1,
            _ => queue.lines.push(LogLine::new(SystemTime::now(), service.clone(), text)),
        });
    }

    fn enqueue(&self, change: impl FnOnce(&mut Queue)) {
        change(&mut self.queue.lock());
        self.wake.notify_one();
    }

    /// Writes until `finish` is cancelled, then writes once more and releases the lease.
    pub(crate) async fn run(self: Arc<Self>, journal: Arc<dyn Journal>, finish: CancellationToken) {
        let mut lease = None;
        let mut failing = false;
        loop {
            let last = finish.run_until_cancelled(self.wake.notified()).await.is_none();
            let reported = self.write_report(&*journal, &mut lease).await;
            let outcome = reported.and(self.write_rest(&*journal).await);
            if let (Err(error), false) = (&outcome, failing) {
                tracing::warn!(
                    "cannot write to the journal, so status and logs are behind: {error}"
                );
            }
            failing = outcome.is_err();
            if last {
                return;
            }
            let pause = if failing { PAUSE_AFTER_FAILURE } else { WRITE_INTERVAL };
            finish.run_until_cancelled(tokio::time::sleep(pause)).await;
        }
    }

    async fn write_report(
        &self,
        journal: &dyn Journal,
        lease: &mut Option<Box<dyn Lease>>,
    ) -> Result<(), StorageError> {
        let (revision, statuses) = {
            let mut queue = self.queue.lock();
            let statuses = std::mem::take(&mut queue.statuses);
            if !(self.is_gateway && queue.hosts_services && std::mem::take(&mut queue.report_due)) {
                return Ok(());
            }
            (queue.revision, statuses)
        };
        let outcome = async {
            let lease = match lease {
                Some(lease) => lease,
                None => lease.insert(journal.enlist(self.source.as_deref()).await?),
            };
            self.gateway.get_or_init(|| lease.gateway());
            lease.report(revision, statuses.clone().into_iter().collect()).await
        };
        // A lost update would leave a stale `healthy` in the journal, so the write is retried.
        outcome.await.inspect_err(|_| {
            self.enqueue(|queue| {
                let newer = std::mem::replace(&mut queue.statuses, statuses);
                queue.statuses.extend(newer);
                queue.report_due = true;
            });
        })
    }

    async fn write_rest(&self, journal: &dyn Journal) -> Result<(), StorageError> {
        let (memos, lines, dropped) = {
            let Queue { memos, lines, dropped_lines, .. } = &mut *self.queue.lock();
            (std::mem::take(memos), std::mem::take(lines), std::mem::take(dropped_lines))
        };
        if dropped > 0 {
            tracing::warn!("{dropped} log lines came faster than the journal could take them");
        }
        if !memos.is_empty() {
            journal.remember(memos.into_iter().collect()).await?;
        }
        if lines.is_empty() { Ok(()) } else { journal.append_logs(lines).await }
    }
}

pub(super) fn last_status_key(service: &ServiceId) -> String {
    format!("status:{}", serde_json::json!(service))
}
