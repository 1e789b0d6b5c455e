//! Resumes an approved run at its caller's next request, which carries their credentials.

use std::{
    fmt,
    sync::Arc,
    time::{Duration, SystemTime},
};

use mcpweave_registry_core::{CallContext, Caller, RequestObserver};

use super::Workflows;
use crate::Error;

/// The journal is read at most this often, however many requests there are.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// The most callers recorded per interval. Any others are noticed at a later request.
const MAX_CALLERS: usize = 10_000;

struct Observer(Workflows);

impl Workflows {
    /// Returns an observer for an HTTP server to report its requests to, so that approved runs
    /// resume with their callers' forwarded headers.
    pub fn observer(&self) -> Arc<dyn RequestObserver> {
        Arc::new(Observer(self.clone()))
    }

    async fn poll_until_idle(self) {
        let mut is_failing = false;
        loop {
            let callers = {
                let mut waiting = self.state.continuations.callers.lock();
                waiting.take_if(|callers| callers.is_empty());
                let Some(callers) = waiting.as_mut() else { return };
                std::mem::take(callers)
            };
            let outcome = self.continue_runs_of(&callers).await;
            if let Err(error) = &outcome
                && !is_failing
            {
                tracing::warn!("cannot look for approved runs: {error}");
            }
            is_failing = outcome.is_err();
            drop(callers);
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    async fn continue_runs_of(&self, callers: &[(Caller, SystemTime)]) -> Result<(), Error> {
        let mut runs = self.state.runner.approved().await?;
        runs.retain(|run| run.config.as_deref() == self.state.registry.config_file());
        for id in runs.into_iter().map(|run| run.run_id) {
            let Ok(found) = self.state.runner.find_paused(&id).await else { continue };
            let (run, _, paused) = &found;
            let is_awaited = |(caller, time): &&(Caller, SystemTime)| {
                run.approved_at.is_some_and(|approved| approved <= *time)
                    && paused.starter.as_ref().is_some_and(|starter| starter.is(caller, &id))
            };
            let Some((caller, _)) = callers.iter().rfind(is_awaited) else { continue };
            let (this, context) = (self.clone(), CallContext::new().with_caller(caller.clone()));
            self.state.continuations.spawn(async move {
                let resumed = async {
                    let bound = this.rebind(&found.0, &found.2).await?;
                    this.state.runner.resume(found, Some(&bound), &context).await
                };
                match resumed.await {
                    Ok(_) | Err(Error::NotPaused { .. }) => {}
                    Err(error) if this.state.continuations.reported.lock().insert(id.clone()) => {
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
        self.0.state.registry.forwards_headers()
    }

    fn observe(&self, caller: Caller) {
        let continuations = &self.0.state.continuations;
        let mut waiting = continuations.callers.lock();
        if waiting.is_none() {
            continuations.spawn(self.0.clone().poll_until_idle());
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
