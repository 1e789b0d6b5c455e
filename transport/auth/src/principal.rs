use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use governor::{DefaultDirectRateLimiter, clock::Clock};
use tokio_util::sync::CancellationToken;

/// The system's clock can be set, and a machine can sleep, while a stream is open.
const LOOK_AT_THE_CLOCK_EVERY: Duration = Duration::from_secs(60);

/// What a request's credentials are good for. The default is that of an open door.
#[derive(Default)]
#[doc(hidden)]
pub struct Principal {
    /// Whose it is, for sessions and the like to belong to. `None` if no credentials were needed.
    pub holder: Option<Arc<str>>,
    pub name: Option<Arc<str>>,
    /// Whether it was issued to one person or program, which the fixed token is not.
    pub is_personal: bool,
    /// `None` for everything.
    pub reach: Option<Vec<Target>>,
    pub expires: Option<SystemTime>,
    pub revoked: CancellationToken,
    pub limiter: Option<DefaultDirectRateLimiter>,
}

/// What a route leads to.
#[derive(Clone, PartialEq)]
#[doc(hidden)]
pub enum Target {
    /// Such as `composites/analyst`.
    Surface(Arc<str>),
    Metrics,
    /// All global services, or a route that does not exist.
    Everything,
}

impl Principal {
    pub fn is_limited(&self) -> bool {
        self.reach.is_some()
    }

    pub fn reaches(&self, target: &Target) -> bool {
        self.reach.as_ref().is_none_or(|reach| reach.contains(target))
    }

    pub fn has_expired(&self) -> bool {
        self.expires.is_some_and(|expires| expires <= SystemTime::now())
    }

    pub fn has_ended(&self) -> bool {
        self.has_expired() || self.revoked.is_cancelled()
    }

    /// Counts a request. An error is how long it is until there is room for one.
    pub fn spend(&self) -> Result<(), Duration> {
        let Some(limiter) = &self.limiter else { return Ok(()) };
        limiter.check().map_err(|until| until.wait_time_from(limiter.clock().now()))
    }

    /// Resolves once it is revoked or has expired.
    pub async fn ended(&self) {
        let expiry = async {
            let Some(expires) = self.expires else { return std::future::pending().await };
            while let Ok(left) = expires.duration_since(SystemTime::now()) {
                tokio::time::sleep(left.min(LOOK_AT_THE_CLOCK_EVERY)).await;
            }
        };
        self.revoked.run_until_cancelled(expiry).await;
    }
}
