//! Waits for the next attempt to start a service that has failed.

use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::driver::Driver;

/// If a start has failed within this time, a call may cause another after this time.
const RETRY_FOR_CALL_AFTER: Duration = Duration::from_secs(1);

impl Driver<'_> {
    pub(super) async fn wait_for_retry(&mut self) {
        let (service, due, endpoint) = (self.service, self.timer, &self.run.entry.endpoint);
        let failure = self.failure.as_ref().map(|(failure, _)| failure);
        if failure.is_some_and(|it| it.needs_login)
            && let Some(connector) = service.host.connector(endpoint.kind())
        {
            let _ = self.screening_until(timeout_at(due, connector.next_login())).await;
            return;
        }
        // A client on its own would reach a remote server as soon as it is back, so a call tries too.
        let is_cheap = endpoint.http().is_some()
            && failure.is_some_and(|it| it.retry_after.is_none())
            && self.last_attempt.elapsed() < RETRY_FOR_CALL_AFTER;
        if is_cheap && due > Instant::now() + RETRY_FOR_CALL_AFTER {
            self.screening_until(sleep(RETRY_FOR_CALL_AFTER)).await;
            self.retries_for_call = true;
            self.publish();
            let _ = self.screening_until(timeout_at(due, service.demanded())).await;
            self.retries_for_call = false;
        } else {
            self.screening_until(sleep_until(due)).await;
        }
    }
}
