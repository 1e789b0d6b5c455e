//! The logins to services that are waiting for an administrator's browser.
//!
//! Only the gateway that has begun a login can finish it. Its progress is a shared record in the
//! journal, so that any replica can show it and take the pasted address.

use std::{collections::HashMap, sync::Arc, time::Duration};

use mcpweave_registry_core::{
    Scope, ServiceId,
    monitor::Actor,
    storage::{Journal, SharedRecord},
};
use mcpweave_transport::PendingLogin;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::failure::{Failure, Result};

/// A login waits this long for its user.
const RECORD_LIFETIME: Duration = Duration::from_secs(600);
const POLL_INTERVAL: Duration = Duration::from_millis(200);
const COMPLETION_WAIT: Duration = Duration::from_secs(30);

pub(crate) struct SignIns {
    journal: Arc<dyn Journal>,
    tasks: Mutex<HashMap<ServiceId, AbortOnDropHandle<()>>>,
}

/// The `url` that the user has to open also tells one login from the next.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Progress {
    Waiting { url: String, pasted: Option<String> },
    Failed(String),
    Done,
}

/// The shared record of one service's last login.
#[derive(Clone)]
struct Record {
    journal: Arc<dyn Journal>,
    key: String,
}

impl Record {
    async fn read(&self) -> Result<(u64, Progress)> {
        let record = self.journal.shared_record(&self.key).await?;
        Ok(record.map_or((0, Progress::Done), |it| {
            (it.version, serde_json::from_str(&it.text).unwrap_or(Progress::Done))
        }))
    }

    /// Writes what `change` makes of the progress, and returns whether it made anything of it.
    async fn update(&self, change: impl Fn(Progress) -> Option<Progress>) -> Result<bool> {
        loop {
            let (version, progress) = self.read().await?;
            let Some(next) = change(progress) else { return Ok(false) };
            let record = SharedRecord::new(
                self.key.clone(),
                version,
                json!(next).to_string(),
                RECORD_LIFETIME,
            );
            if self.journal.write_shared_records(vec![record]).await?.iter().all(Option::is_some) {
                return Ok(true);
            }
        }
    }

    async fn wait_for<T>(&self, find: impl Fn(Progress) -> Option<T>) -> T {
        loop {
            if let Some(found) = self.read().await.ok().and_then(|(_, progress)| find(progress)) {
                return found;
            }
            sleep(POLL_INTERVAL).await;
        }
    }
}

impl SignIns {
    pub(crate) fn new(journal: Arc<dyn Journal>) -> Self {
        Self { journal, tasks: Mutex::default() }
    }

    fn record(&self, service: &ServiceId) -> Record {
        Record { journal: self.journal.clone(), key: format!("sign-in {}", json!(service)) }
    }

    /// Finishes `login` in the background, and then restarts the service in its `scope`.
    pub(crate) async fn begin(
        &self,
        service: &ServiceId,
        scope: Scope,
        login: PendingLogin,
    ) -> Result<()> {
        let (record, own_url) = (self.record(service), login.url().unwrap_or_default().to_owned());
        record.update(|_| Some(Progress::Waiting { url: own_url.clone(), pasted: None })).await?;
        let name = service.name.clone();
        let finish = async move {
            let if_own = |progress| match progress {
                Progress::Waiting { url, pasted } if url == own_url => Some(pasted),
                _ => None,
            };
            let signed_in = async {
                login.finish(record.wait_for(|it| if_own(it).flatten())).await?;
                Ok::<_, Failure>(scope.restart_service(&name).await?)
            };
            let outcome =
                signed_in.await.map_or_else(|it| Progress::Failed(it.error), |()| Progress::Done);
            // If this fails, the record expires by itself.
            let _ = record.update(|it| if_own(it).map(|_| outcome.clone())).await;
        };
        let task = tokio::spawn(Actor::current().unwrap_or_default().acting(finish));
        self.tasks.lock().insert(service.clone(), AbortOnDropHandle::new(task));
        Ok(())
    }

    /// Ends the service's login, if one is waiting, and so frees its port for the next.
    pub(crate) async fn cancel(&self, service: &ServiceId) -> Result<()> {
        let task = self.tasks.lock().remove(service);
        if let Some(task) = task {
            task.abort();
            let _ = task.await;
        }
        self.record(service)
            .update(|it| (!matches!(it, Progress::Done)).then_some(Progress::Done))
            .await
            .map(drop)
    }

    pub(crate) async fn progress(&self, service: &ServiceId) -> Result<Progress> {
        Ok(self.record(service).read().await?.1)
    }

    /// Gives the login the address at which the browser has ended up, and waits for its outcome.
    pub(crate) async fn complete(&self, service: &ServiceId, address: String) -> Result<()> {
        let record = self.record(service);
        let paste = |progress| match progress {
            Progress::Waiting { url, .. } => {
                Some(Progress::Waiting { url, pasted: Some(address.clone()) })
            }
            _ => None,
        };
        if !record.update(paste).await? {
            return Err(Failure::conflict("no sign-in is waiting; begin another"));
        }
        let outcome = record.wait_for(|progress| match progress {
            Progress::Waiting { .. } => None,
            Progress::Failed(reason) => Some(Err(Failure::invalid("address", reason))),
            Progress::Done => Some(Ok(())),
        });
        let unanswered = |_| {
            Failure::conflict(
                "the gateway that began this sign-in has not finished it; begin another",
            )
        };
        timeout(COMPLETION_WAIT, outcome).await.map_err(unanswered)?
    }
}
