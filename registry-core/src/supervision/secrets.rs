//! Fetches the secrets that a service names, and renews the service when one of them changes.

use std::{
    collections::{BTreeMap, BTreeSet},
    convert::Infallible,
    sync::{Arc, OnceLock, Weak},
};

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::Service;
use crate::{SecretSource, config::SecretValues, storage};

#[derive(Default)]
pub(super) struct SecretsInUse {
    /// The oldest version of each secret that the service may be running with.
    pub(super) versions: Mutex<BTreeMap<String, Option<u64>>>,
    follower: OnceLock<AbortOnDropHandle<()>>,
}

impl Service {
    /// Returns the values of these secrets. From now on, a change to one renews the service.
    pub(super) async fn secret_values(&self, names: BTreeSet<String>) -> SecretValues {
        let Some(source) = self.host.secrets.as_ref().filter(|_| !names.is_empty()) else {
            return SecretValues::new();
        };
        let signal = self.host.database.signal();
        let fetch = async |name: String| {
            let version = source.version(&name).await;
            self.secrets.versions.lock().entry(name.clone()).or_insert(version);
            let value = source.value(&name).await;
            (name, value)
        };
        let values = join_all(names.into_iter().map(fetch)).await.into_iter().collect();
        let follow = || tokio::spawn(follow(self.this.clone(), source.clone(), signal));
        self.secrets.follower.get_or_init(|| AbortOnDropHandle::new(follow()));
        values
    }
}

async fn follow(
    service: Weak<Service>,
    source: Arc<dyn SecretSource>,
    signal: watch::Receiver<()>,
) {
    let compare = || async {
        let Some(service) = service.upgrade() else { return Ok(()) };
        let in_use = service.secrets.versions.lock().clone();
        for (name, version) in in_use {
            if source.version(&name).await.is_some_and(|now| Some(now) != version) {
                service.renew();
                break;
            }
        }
        Ok::<_, Infallible>(())
    };
    storage::follow(signal, "secrets", compare).await;
}
