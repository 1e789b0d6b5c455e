//! The logins to services that are waiting for an administrator's browser.

use std::{collections::HashMap, future::pending};

use mcpweave_registry_core::{Scope, ServiceId, monitor::Actor};
use mcpweave_transport::PendingLogin;
use parking_lot::Mutex;
use tokio::sync::{oneshot, watch};
use tokio_util::task::AbortOnDropHandle;

use crate::failure::{Failure, Result};

/// The last login that was begun for each service.
#[derive(Default)]
pub(crate) struct SignIns(Mutex<HashMap<ServiceId, SignIn>>);

struct SignIn {
    pasted: Option<oneshot::Sender<String>>,
    progress: watch::Receiver<Progress>,
    task: AbortOnDropHandle<()>,
}

#[derive(Clone)]
pub(crate) enum Progress {
    /// With the URL to open.
    Waiting(String),
    Failed(String),
    Done,
}

impl SignIns {
    /// Finishes `login` in the background, and then restarts the service in its `scope`.
    pub(crate) fn begin(
        &self,
        service: ServiceId,
        scope: Scope,
        login: PendingLogin,
        actor: Actor,
    ) {
        let (report, progress) =
            watch::channel(Progress::Waiting(login.url().unwrap_or_default().into()));
        let ((pasted, address), name) = (oneshot::channel(), service.name.clone());
        let address = async {
            match address.await {
                Ok(address) => address,
                Err(_) => pending().await,
            }
        };
        let finish = async move {
            login.finish(address).await?;
            Ok(scope.restart_service(&name).await?)
        };
        let task = tokio::spawn(actor.acting(async move {
            let outcome: Result<()> = finish.await;
            report.send_replace(
                outcome.map_or_else(|it| Progress::Failed(it.error), |()| Progress::Done),
            );
        }));
        let task = AbortOnDropHandle::new(task);
        self.0.lock().insert(service, SignIn { pasted: Some(pasted), progress, task });
    }

    /// Ends the service's login, if one is waiting, and so frees its port for the next.
    pub(crate) async fn cancel(&self, service: &ServiceId) {
        let Some(SignIn { task, .. }) = self.0.lock().remove(service) else { return };
        task.abort();
        let _ = task.await;
    }

    pub(crate) fn progress(&self, service: &ServiceId) -> Option<Progress> {
        Some(self.0.lock().get(service)?.progress.borrow().clone())
    }

    /// Gives the login the address at which the browser has ended up, and waits for its outcome.
    pub(crate) async fn complete(&self, service: &ServiceId, address: String) -> Result<()> {
        let waiting = self
            .0
            .lock()
            .get_mut(service)
            .and_then(|it| Some((it.pasted.take()?, it.progress.clone())));
        let (pasted, mut progress) =
            waiting.ok_or_else(|| Failure::conflict("no sign-in is waiting; begin another"))?;
        // The browser may have finished it meanwhile.
        let _ = pasted.send(address);
        match progress.wait_for(|it| !matches!(it, Progress::Waiting(_))).await.as_deref() {
            Ok(Progress::Failed(reason)) => Err(Failure::invalid("address", reason)),
            Ok(_) => Ok(()),
            Err(_) => Err(Failure::conflict("another sign-in has been begun meanwhile")),
        }
    }
}
