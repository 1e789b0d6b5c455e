//! The tasks that resume approved runs in this process.

use std::{collections::HashSet, time::SystemTime};

use mcpweave_registry_core::Caller;
use parking_lot::Mutex;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

/// Tracks this process's work on approved runs.
#[derive(Default)]
pub(crate) struct Continuations {
    /// The callers seen since the last poll, with their times. `None` while no task is polling.
    pub(super) callers: Mutex<Option<Vec<(Caller, SystemTime)>>>,
    /// The runs whose failure to resume has already been logged.
    pub(super) reported: Mutex<HashSet<String>>,
    tasks: TaskTracker,
    stopping: CancellationToken,
}

impl Continuations {
    /// Interrupts the resumed runs, and waits for their tasks to end.
    pub(crate) async fn stop(&self) {
        self.stopping.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }

    pub(super) fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(self.stopping.clone().run_until_cancelled_owned(work));
    }
}
