//! The tasks that resume approved runs in this process.

use std::{collections::HashSet, time::SystemTime};

use mcpweave_registry_core::Caller;
use parking_lot::Mutex;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

/// The work of one process on approved runs.
#[derive(Default)]
pub(crate) struct Continuations {
    /// Who has made a request since the last look, and when. `None` while no task is looking.
    pub(super) callers: Mutex<Option<Vec<(Caller, SystemTime)>>>,
    /// The runs of which it has been logged that they cannot go on.
    pub(super) reported: Mutex<HashSet<String>>,
    tasks: TaskTracker,
    stopping: CancellationToken,
}

impl Continuations {
    /// Interrupts the runs that are going on.
    pub(crate) async fn stop(&self) {
        self.stopping.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }

    pub(super) fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(self.stopping.clone().run_until_cancelled_owned(work));
    }
}
