//! The gateway's access tokens in a store. Stored registries depend on this format.
//!
//! A document of the kind `token` without an owner is a [`Stored`] token. The one with the owner
//! [`MARKER_OWNER`] records that a token has been created, and stays after the last is revoked.

use std::{
    fmt,
    num::NonZeroU32,
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use mcpweave_registry_core::{
    config::Secret,
    storage::{Batch, Document, Key, StorageError, Store},
};
use serde::{Deserialize, Serialize};

use crate::{Reach, digest, random_text, unix_millis};

pub(crate) const KIND: &str = "token";
const MARKER_OWNER: &str = "door";
/// The prefix lets secret scanners recognize a leaked token.
const PREFIX: &str = "mcpw_";
const MAX_NAME_CHARS: usize = 100;

/// The access tokens for the gateways that use a store. Running gateways pick up each change. With
/// SQLite, a gateway in another process takes about 0.1 s to do so.
#[derive(Clone)]
pub struct Tokens {
    pub(crate) store: Arc<dyn Store>,
}

/// The limits of a new token. By default it has full access and never expires.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct NewToken {
    /// What the token may access, if not everything.
    pub reach: Option<Reach>,
    /// How long the token is valid.
    pub lifetime: Option<Duration>,
    /// How many calls the token may make in a minute, in each gateway.
    pub rate: Option<NonZeroU32>,
}

/// A token, without its secret.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct TokenInfo {
    /// The token's name, which call records show as the caller.
    pub name: String,
    /// What the token may access.
    pub reach: Reach,
    /// When the token was created.
    pub created: SystemTime,
    /// When the token expires.
    pub expires: Option<SystemTime>,
    /// How many calls the token may make in a minute.
    pub rate: Option<NonZeroU32>,
}

/// Why a token was not created or revoked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TokenError {
    /// The name is taken.
    #[error("there is a token `{0}` already; revoke it first, or choose another name")]
    Exists(String),
    /// No token has the name.
    #[error("there is no token `{0}`")]
    Unknown(String),
    /// The name is empty or too long, or has a control character.
    #[error("a token's name must be 1 to {MAX_NAME_CHARS} printable characters")]
    InvalidName,
    /// The lifetime is zero, or more than a hundred years.
    #[error("a token's lifetime must be above zero and at most 100 years")]
    InvalidLifetime,
    /// The surface is not of the form `KIND/NAME`, so no route would accept the token.
    #[error("a token's surface must be KIND/NAME, such as `composites/analyst`")]
    InvalidSurface,
    /// The system could not provide random bytes.
    #[error("cannot get random bytes from the system")]
    NoRandomness,
    /// The store failed.
    #[error(transparent)]
    Storage(#[from] StorageError),
}

#[derive(Serialize, Deserialize)]
struct Stored {
    sha256: String,
    surface: Reach,
    created_ms: u64,
    expires_ms: Option<u64>,
    #[serde(rename = "requests_a_minute")]
    rate: Option<NonZeroU32>,
}

/// A snapshot of the tokens in a store.
pub(crate) struct Issued {
    pub(crate) locked: bool,
    /// The tokens, each with the digest of its secret.
    pub(crate) tokens: Vec<(String, TokenInfo)>,
}

/// Returns a token with the digest of its secret. A document that cannot be parsed grants no access.
pub(crate) fn read(document: &Document) -> Option<(String, TokenInfo)> {
    let Stored { sha256, surface, created_ms, expires_ms, rate } =
        serde_json::from_str(&document.body).ok()?;
    let time = |millis| UNIX_EPOCH + Duration::from_millis(millis);
    let (name, created, expires) =
        (document.key.name.clone(), time(created_ms), expires_ms.map(time));
    Some((sha256, TokenInfo { name, reach: surface, created, expires, rate }))
}

impl fmt::Debug for Tokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Tokens")
    }
}

impl Tokens {
    /// Opens the tokens in `store`.
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self { store }
    }

    /// Creates a token and returns its secret, which is stored only as a hash. From now on, every
    /// request needs a token.
    pub async fn create(&self, name: &str, new: NewToken) -> Result<Secret, TokenError> {
        const LONGEST: Duration = Duration::from_secs(100 * 366 * 24 * 60 * 60);
        if name.trim().is_empty()
            || name.chars().count() > MAX_NAME_CHARS
            || name.contains(char::is_control)
        {
            return Err(TokenError::InvalidName);
        }
        if new.lifetime.is_some_and(|it| it.is_zero() || it > LONGEST) {
            return Err(TokenError::InvalidLifetime);
        }
        let reach = Some(new.reach.unwrap_or_else(Reach::all))
            .filter(Reach::is_valid)
            .ok_or(TokenError::InvalidSurface)?;
        let (secret, now) = (
            format!("{PREFIX}{}", random_text().ok_or(TokenError::NoRandomness)?),
            SystemTime::now(),
        );
        let stored = Stored {
            sha256: digest(&secret),
            surface: reach,
            created_ms: unix_millis(now),
            expires_ms: new.lifetime.map(|lifetime| unix_millis(now + lifetime)),
            rate: new.rate,
        };
        let (key, mut batch) = (Key::new(KIND, "", name), Batch::default());
        batch.expect(&key, None).put(&key, serde_json::json!(stored).to_string());
        batch.put(&Key::new(KIND, MARKER_OWNER, "locked"), "{}");
        match self.store.apply(batch).await {
            Err(StorageError::Conflict) => Err(TokenError::Exists(name.to_owned())),
            applied => Ok(applied.map(|_| secret.into())?),
        }
    }

    /// Returns the tokens in order of name, including expired ones.
    pub async fn list(&self) -> Result<Vec<TokenInfo>, TokenError> {
        Ok(self.issued().await?.tokens.into_iter().map(|(_, info)| info).collect())
    }

    /// Revokes a token, ends its sessions and streams, and returns its name. `name` may also be the
    /// token's secret. Authentication stays on after you revoke the last token.
    pub async fn revoke(&self, name: &str) -> Result<String, TokenError> {
        let given = digest(name.trim());
        let by_secret = self.issued().await?.tokens.into_iter().find(|(known, _)| *known == given);
        let name = by_secret.map_or_else(|| name.to_owned(), |(_, info)| info.name);
        let (key, mut batch) = (Key::new(KIND, "", &name), Batch::default());
        if self.store.get(&key).await?.is_none() {
            return Err(TokenError::Unknown(if name.contains(PREFIX) {
                Secret::MASK.into()
            } else {
                name
            }));
        }
        batch.delete(&key);
        self.delete_logins(&mut batch, |owner| owner == name).await;
        Ok(self.store.apply(batch).await.map(|_| name)?)
    }

    /// Revokes all tokens, and lets gateways on loopback admit their own user without one again.
    pub async fn reset(&self) -> Result<(), TokenError> {
        let (snapshot, mut batch) = (self.store.snapshot(KIND, None).await?, Batch::default());
        batch.expected_revision = Some(snapshot.revision);
        snapshot.documents.iter().for_each(|document| _ = batch.delete(&document.key));
        self.delete_logins(&mut batch, |_| true).await;
        Ok(self.store.apply(batch).await.map(drop)?)
    }

    /// Adds to `batch` the deletion of the logins that the tokens of the names that `is_revoked` have made.
    async fn delete_logins(&self, batch: &mut Batch, is_revoked: impl Fn(&str) -> bool) {
        // A leaked token must be revocable even where the logins cannot be decrypted.
        let logins = self
            .store
            .snapshot(Key::CREDENTIALS, None)
            .await
            .map(|it| it.documents)
            .unwrap_or_default();
        for login in logins {
            if login
                .key
                .login_owner()
                .and_then(|it| it.strip_prefix("token:"))
                .is_some_and(&is_revoked)
            {
                batch.delete(&login.key);
            }
        }
    }

    pub(crate) async fn issued(&self) -> Result<Issued, StorageError> {
        let snapshot = self.store.snapshot(KIND, None).await?;
        let tokens = snapshot.documents.iter().filter_map(read);
        Ok(Issued { locked: !snapshot.documents.is_empty(), tokens: tokens.collect() })
    }
}
