//! Goes on with an approved run at its caller's next request, which brings their credentials.

use std::{
    collections::HashSet,
    fmt,
    sync::Arc,
    time::{Duration, SystemTime},
};

use mcpweave_registry_core::{CallContext, Caller, RequestObserver};
use parking_lot::Mutex;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::Workflows;
use crate::Error;

/// The journal is read at most this often, however many requests there are.
const LOOK_EVERY: Duration = Duration::from_millis(100);
/// Of one such while. A caller who is left out is seen at a later request.
const MAX_CALLERS: usize = 10_000;

/// The work of one process on approved runs.
#[derive(Default)]
pub(crate) struct Continuations {
    /// Who has made a request since the last look, and when. `None` while no task is looking.
    callers: Mutex<Option<Vec<(Caller, SystemTime)>>>,
    /// The runs of which it has been logged that they cannot go on.
    reported: Mutex<HashSet<String>>,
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

    fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(self.stopping.clone().run_until_cancelled_owned(work));
    }
}

struct Observer(Workflows);

impl Workflows {
    /// What an HTTP front tells of its requests, so that approved runs go on with their callers'
    /// forwarded headers.
    pub fn observer(&self) -> Arc<dyn RequestObserver> {
        Arc::new(Observer(self.clone()))
    }

    async fn look_until_quiet(self) {
        loop {
            let callers = {
                let mut waiting = self.hub.continuations.callers.lock();
                waiting.take_if(|callers| callers.is_empty());
                let Some(callers) = waiting.as_mut() else { return };
                std::mem::take(callers)
            };
            if let Err(error) = self.continue_runs_of(&callers).await {
                tracing::warn!("cannot look for approved runs: {error}");
            }
            drop(callers);
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    async fn continue_runs_of(&self, callers: &[(Caller, SystemTime)]) -> Result<(), Error> {
        let mut runs = self.hub.runner.approved().await?;
        runs.retain(|run| run.config.as_deref() == self.hub.registry.config_file());
        for id in runs.into_iter().map(|run| run.run_id) {
            let Ok(found) = self.hub.runner.find_paused(&id).await else { continue };
            let (run, _, paused) = &found;
            let is_awaited = |(caller, time): &&(Caller, SystemTime)| {
                run.approved_at.is_some_and(|approved| approved <= *time)
                    && paused.starter.as_ref().is_some_and(|starter| starter.is(caller, &id))
            };
            let Some((caller, _)) = callers.iter().rfind(is_awaited) else { continue };
            let (this, context) = (self.clone(), CallContext::new().with_caller(caller.clone()));
            self.hub.continuations.spawn(async move {
                let going_on = async {
                    let program = this.bind_again(&found.0, &found.2).await?;
                    this.hub.runner.resume(found, Some(&program), &context).await
                };
                match going_on.await {
                    Ok(_) | Err(Error::NotPaused { .. }) => {}
                    Err(error) if this.hub.continuations.reported.lock().insert(id.clone()) => {
                        tracing::warn!("the approved run {id} cannot go on: {error}");
                    }
                    Err(_) => {}
                }
            });
        }
        Ok(())
    }
}

impl RequestObserver for Observer {
    fn is_active(&self) -> bool {
        self.0.hub.registry.forwards_headers()
    }

    fn observe(&self, caller: Caller) {
        let continuations = &self.0.hub.continuations;
        let mut waiting = continuations.callers.lock();
        if waiting.is_none() {
            continuations.spawn(self.0.clone().look_until_quiet());
        }
        let callers = waiting.get_or_insert_default();
        if callers.len() < MAX_CALLERS {
            callers.push((caller, SystemTime::now()));
        }
    }
}

impl fmt::Debug for Observer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Observer")
    }
}
