//! An identity provider's public keys.

use std::{sync::Arc, time::Duration};

use jsonwebtoken::{
    DecodingKey,
    jwk::{Jwk, PublicKeyUse},
};
use mcpweave_http_client::Url;
use mcpweave_http_client::{HttpClient, is_secure};
use parking_lot::RwLock;
use serde_json::Value;
use tokio::{
    sync::Mutex,
    time::{Instant, timeout},
};

/// A key that the provider has withdrawn stops working after this.
const KEYS_TTL: Duration = Duration::from_secs(10 * 60);
/// Limits how often keys are fetched, since anyone can send a token that names an unknown key.
const FETCH_AT_MOST_EVERY: Duration = Duration::from_secs(5);
const FETCH_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_DOCUMENT_BYTES: usize = 1024 * 1024;

/// The provider's keys, each with its key id if it has one.
pub(crate) type KeySet = Arc<[(Option<String>, DecodingKey)]>;

pub(crate) struct Keys {
    issuer: Url,
    /// The issuer as configured, which its metadata and tokens must match exactly.
    pub(crate) name: String,
    known: RwLock<Option<(KeySet, Instant)>>,
    last_try: Mutex<Option<Instant>>,
}

impl Keys {
    pub(crate) fn new(issuer: Url, name: String) -> Self {
        let (known, last_try) = Default::default();
        Self { issuer, name, known, last_try }
    }

    /// Returns the keys, and fetches them again if they are stale or lack `id`. While the provider
    /// is down, the cached keys stay in use.
    pub(crate) async fn key_set_for(&self, id: Option<&str>) -> Option<KeySet> {
        let known = || self.known.read().clone();
        let has_it =
            |keys: &KeySet| id.is_none() || keys.iter().any(|(own, _)| own.as_deref() == id);
        let mut last_try = match known().filter(|(keys, _)| has_it(keys)) {
            Some((keys, fetched)) if fetched.elapsed() < KEYS_TTL => return Some(keys),
            // One request waits for the new keys, and the others use the cached ones.
            Some((keys, _)) => match self.last_try.try_lock() {
                Ok(last_try) => last_try,
                Err(_) => return Some(keys),
            },
            None => self.last_try.lock().await,
        };
        if last_try.is_none_or(|last| last.elapsed() >= FETCH_AT_MOST_EVERY) {
            *last_try = Some(Instant::now());
            match timeout(FETCH_TIMEOUT, self.fetch())
                .await
                .unwrap_or(Err("it did not answer".into()))
            {
                Ok(keys) => *self.known.write() = Some((keys, Instant::now())),
                Err(reason) => tracing::warn!("cannot get the keys of {}: {reason}", self.name),
            }
            *last_try = Some(Instant::now());
        }
        known().map(|(keys, _)| keys)
    }

    pub(crate) async fn metadata(&self) -> Result<Value, String> {
        let (origin, path) =
            (self.issuer.origin().ascii_serialization(), self.issuer.path().trim_end_matches('/'));
        let metadata =
            match self.get(&format!("{origin}{path}/.well-known/openid-configuration")).await {
                Ok(metadata) => metadata,
                Err(_) => {
                    self.get(&format!("{origin}/.well-known/oauth-authorization-server{path}"))
                        .await?
                }
            };
        if metadata["issuer"] != *self.name {
            return Err(format!("it calls itself {}; give that as the issuer", metadata["issuer"]));
        }
        Ok(metadata)
    }

    async fn fetch(&self) -> Result<KeySet, String> {
        let metadata = self.metadata().await?;
        let set = self.get(metadata["jwks_uri"].as_str().ok_or("it names no `jwks_uri`")?).await?;
        // A key of an unknown type is skipped, and the other keys still work.
        let keys = set["keys"].as_array().into_iter().flatten().filter_map(|key| {
            let key: Jwk = serde_json::from_value(key.clone()).ok()?;
            let signs = key
                .common
                .public_key_use
                .as_ref()
                .is_none_or(|usage| *usage == PublicKeyUse::Signature);
            Some((key.common.key_id.clone(), DecodingKey::from_jwk(&key).ok().filter(|_| signs)?))
        });
        Ok(keys.collect())
    }

    async fn get(&self, url: &str) -> Result<Value, String> {
        let url = Url::parse(url)
            .ok()
            .filter(is_secure)
            .ok_or("it names an address that is not https")?;
        let body =
            HttpClient::get(&url, MAX_DOCUMENT_BYTES).await.map_err(|error| error.to_string())?;
        serde_json::from_slice(&body).map_err(|_| "what it answered is not JSON".into())
    }
}
