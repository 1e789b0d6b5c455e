//! The state that all requests to one front share, and the stages in which the front stops.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use mcpweave_registry_core::monitor::Monitor;
use mcpweave_replicas::Replicas;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::{
    FrontOptions, backlog::Backlog, interruption::STOPPING, retries::Retries, tasks::TaskTable,
};

/// How long the answers to interrupted calls may take to be written.
pub(super) const LAST_ANSWERS_WAIT: Duration = Duration::from_secs(1);

pub(super) struct Common {
    pub(super) monitor: Option<Monitor>,
    pub(super) input_wait: Duration,
    pub(super) backlog: Arc<Backlog>,
    pub(super) retries: Retries,
    pub(super) tasks: Arc<TaskTable>,
    pub(super) replicas: Option<Arc<Replicas>>,
    work_in_flight: AtomicUsize,
    /// Set once an HTTP front has been told to stop. It still takes requests until `stopping`.
    pub(super) is_draining: AtomicBool,
    /// Cancelled when the front takes no more requests. Streams of notifications end then.
    pub(super) stopping: CancellationToken,
    /// Cancelled when no client can ask about a task any more.
    pub(super) tasks_abandoned: CancellationToken,
    /// Cancelled when the time for calls in flight to finish has run out.
    pub(super) drain_expired: CancellationToken,
    /// The same for the calls that began during the drain, which get as much time as the others.
    pub(super) late_drain_expired: CancellationToken,
}

/// Counts as work in flight until it is dropped.
pub(super) struct Work(Arc<Common>);

impl Drop for Work {
    fn drop(&mut self) {
        self.0.work_in_flight.fetch_sub(1, SeqCst);
    }
}

impl Common {
    pub(super) fn new(options: &FrontOptions, replicas: Option<Arc<Replicas>>) -> Arc<Self> {
        Arc::new(Self {
            monitor: options.monitor.clone(),
            input_wait: options.input_wait,
            backlog: Backlog::new(options.max_unread_bytes),
            retries: Retries::new(options.input_wait, replicas.clone()),
            tasks: Arc::default(),
            replicas,
            work_in_flight: AtomicUsize::new(0),
            is_draining: AtomicBool::new(false),
            stopping: CancellationToken::new(),
            tasks_abandoned: CancellationToken::new(),
            drain_expired: CancellationToken::new(),
            late_drain_expired: CancellationToken::new(),
        })
    }

    /// Returns what to put before an id, so that another replica can tell who has made it.
    pub(super) fn tag(&self) -> &str {
        self.replicas.as_deref().map_or("", Replicas::tag)
    }

    pub(super) fn begin_work(self: &Arc<Self>) -> Work {
        self.work_in_flight.fetch_add(1, SeqCst);
        Work(self.clone())
    }

    /// Returns whether any call is running, or has a result that its client is about to fetch.
    pub(super) fn has_work(&self) -> bool {
        self.work_in_flight.load(SeqCst) > 0 || self.tasks.has_awaited_result()
    }

    /// Returns the token that interrupts work which begins now.
    pub(super) fn expiry(&self) -> &CancellationToken {
        if self.is_draining.load(SeqCst) { &self.late_drain_expired } else { &self.drain_expired }
    }

    /// Resolves with the reason once a task that begins now must end.
    pub(super) fn end_of_tasks(&self) -> impl Future<Output = &'static str> + use<> {
        let (abandoned, expiry) = (self.tasks_abandoned.clone(), self.expiry().clone());
        async move {
            abandoned.run_until_cancelled(expiry.cancelled()).await;
            STOPPING
        }
    }

    /// Waits for `finished`, and interrupts the calls that are still running after `limit`.
    pub(super) async fn drain<T>(
        &self,
        limit: Duration,
        finished: impl Future<Output = T>,
    ) -> Option<T> {
        let mut finished = std::pin::pin!(finished);
        if let Ok(outcome) = timeout(limit, &mut finished).await {
            return Some(outcome);
        }
        self.drain_expired.cancel();
        self.late_drain_expired.cancel();
        timeout(LAST_ANSWERS_WAIT, finished).await.ok()
    }
}
