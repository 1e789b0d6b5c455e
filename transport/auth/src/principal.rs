//! A credential that has been admitted to one route.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use mcpweave_registry_core::{Identity, Traffic};
use tokio_util::sync::CancellationToken;

/// Expiry is rechecked, since the clock can be set or the machine can sleep while a stream is open.
const EXPIRY_CHECK_INTERVAL: Duration = Duration::from_secs(60);

/// Who is behind a request. The default is an anonymous caller with full access.
#[derive(Default)]
#[doc(hidden)]
pub struct Principal {
    /// What owns sessions and other state. `None` if no credentials were needed.
    pub holder: Option<Arc<str>>,
    pub name: Option<Arc<str>>,
    /// Set if the credential was issued to one person or program, unlike the shared fixed token.
    pub identity: Option<Arc<Identity>>,
    pub traffic: Option<Arc<Traffic>>,
    /// Whether the credential reaches only some surfaces.
    pub is_limited: bool,
    pub expires: Option<SystemTime>,
    /// Cancelled once the credential would no longer be admitted to the route in the same way.
    pub revoked: CancellationToken,
}

impl Principal {
    pub fn has_expired(&self) -> bool {
        self.expires.is_some_and(|expires| expires <= SystemTime::now())
    }

    pub fn has_ended(&self) -> bool {
        self.has_expired() || self.revoked.is_cancelled()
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
