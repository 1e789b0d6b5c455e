//! The identity behind a request, and what it may access.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use governor::{DefaultDirectRateLimiter, clock::Clock};
use tokio_util::sync::CancellationToken;

/// Expiry is rechecked, since the clock can be set or the machine can sleep while a stream is open.
const EXPIRY_CHECK_INTERVAL: Duration = Duration::from_secs(60);

/// A request's identity and permissions. The default is an anonymous caller with full access.
#[derive(Default)]
#[doc(hidden)]
pub struct Principal {
    /// The identity that owns sessions and other state. `None` if no credentials were needed.
    pub holder: Option<Arc<str>>,
    pub name: Option<Arc<str>>,
    /// Whether the token was issued to one person or program, unlike the shared fixed token.
    pub is_personal: bool,
    /// The targets that the principal may access, or `None` for all.
    pub reach: Option<Vec<Target>>,
    pub expires: Option<SystemTime>,
    pub revoked: CancellationToken,
    pub limiter: Option<DefaultDirectRateLimiter>,
}

/// What a route leads to.
#[derive(Clone, PartialEq)]
#[doc(hidden)]
pub enum Target {
    /// A surface, such as `composites/analyst`.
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

    /// Counts a request against the rate limit. The error is how long to wait before retrying.
    pub fn spend(&self) -> Result<(), Duration> {
        let Some(limiter) = &self.limiter else { return Ok(()) };
        limiter.check().map_err(|until| until.wait_time_from(limiter.clock().now()))
    }

    /// Resolves once the token is revoked or has expired.
    pub async fn ended(&self) {
        let expiry = async {
            let Some(expires) = self.expires else { return std::future::pending().await };
            while let Ok(left) = expires.duration_since(SystemTime::now()) {
                tokio::time::sleep(left.min(EXPIRY_CHECK_INTERVAL)).await;
            }
        };
        self.revoked.run_until_cancelled(expiry).await;
    }
}
