use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{Error, Scope, status::StatusSnapshot};
use crate::{ServiceStatus, Status};

/// Other processes cannot notify this one, so the journal is polled at this interval.
const POLL_EVERY: Duration = Duration::from_millis(25);
/// A gateway that has not read a change after this long is suspended or stuck.
const MAX_GATEWAY_LAG: Duration = Duration::from_millis(1_500);

/// What [`Scope::wait_service`] waits for. A name converts into one with the defaults.
#[derive(Debug, Clone)]
#[must_use]
pub struct Wait {
    name: String,
    statuses: Vec<Status>,
    timeout: Duration,
}

impl Wait {
    /// Waits up to 30 s for the service to be healthy.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            statuses: vec![Status::Healthy],
            timeout: Duration::from_secs(30),
        }
    }

    /// Accepts any of these statuses.
    pub fn statuses(self, statuses: impl IntoIterator<Item = Status>) -> Self {
        Self { statuses: statuses.into_iter().collect(), ..self }
    }

    /// Sets the maximum time to wait.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }
}

impl<N: Into<String>> From<N> for Wait {
    fn from(name: N) -> Self {
        Self::new(name)
    }
}

impl Scope {
    /// Waits until a service, with its current settings, has a wanted status in every gateway that
    /// runs it. If no gateway runs it, this process starts it.
    ///
    /// An agent that has no service of that name gets the global one.
    pub async fn wait_service(&self, wait: impl Into<Wait>) -> Result<ServiceStatus, Error> {
        let Wait { name, statuses, timeout } = wait.into();
        let start = Instant::now();
        loop {
            let found = self.find_or_global(&name).await?;
            let snapshot = StatusSnapshot::take(&self.pool, Some(&found.id)).await?;
            let mut live = snapshot.of(&found.id, found.document.generation);
            // We cannot wake other gateways, so a lazy service that is idle in all starts here.
            if statuses.contains(&Status::Healthy) && !statuses.contains(&Status::Idle) {
                live.retain(|status| status.status != Status::Idle);
            }
            let written = found.attached_at.unwrap_or(0).max(found.document.generation);
            // A gateway that has not read the change yet may be about to run the service.
            let is_applied =
                snapshot.applied_by_all >= written || start.elapsed() > MAX_GATEWAY_LAG;
            let all_match = live.iter().all(|status| statuses.contains(&status.status));
            let unhosted = live.is_empty();
            let status = self.worst(&found, live).await;

            if is_applied && all_match && statuses.contains(&status.status) {
                return Ok(status);
            }
            if is_applied && unhosted {
                self.pool.host_all([&found.id]).await?;
            }
            if !statuses.contains(&Status::Idle) {
                self.pool.service(&found.id).await?.wake_if_hosted();
            }
            let left = timeout.saturating_sub(start.elapsed());
            if left.is_zero() {
                let (service, last) = (found.id, Box::new(status));
                return Err(Error::WaitTimedOut { service, waited: timeout, last });
            }
            sleep(POLL_EVERY.min(left)).await;
        }
    }
}
