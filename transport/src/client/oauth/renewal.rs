//! Provides a login's current token. One renewal serves all calls and all processes on the store.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use async_trait::async_trait;
use mcpweave_auth::unix_millis;
use mcpweave_registry_core::{
    Failure, TokenSource,
    config::{Redactor, Remote, Secret},
    storage::{Batch, Key, StorageError},
};
use parking_lot::Mutex;
use reqwest::Url;
use rmcp::transport::auth::AuthError;
use tokio::{
    sync::watch,
    task::JoinHandle,
    time::{Instant, sleep, timeout},
};

use super::{
    Logins,
    flow::explained,
    issuer::Issuer,
    stored::{self, Login},
};

const RENEWAL_TIMEOUT: Duration = Duration::from_secs(30);
/// A claim expires after this time, in case its process has died.
const CLAIM_TTL: Duration = Duration::from_secs(35);
const POLL_INTERVAL: Duration = Duration::from_millis(25);
/// The calls that waited for a renewal share its failure.
const FAILURE_TTL: Duration = Duration::from_secs(2);
const STORING_INTERVAL: Duration = Duration::from_millis(100);
const STORING_TIMEOUT: Duration = Duration::from_secs(10 * 60);
const MAX_MISSING_SCOPES: usize = 100;

#[derive(Clone)]
pub(super) struct Source(Arc<Shared>);

struct Shared {
    logins: Logins,
    key: Key,
    url: Url,
    remote: Remote,
    /// The cached login, which is dropped when the store changes.
    known: Mutex<(watch::Receiver<()>, Option<Arc<Login>>)>,
    /// Locked during a renewal. It holds the failure of the last renewal, if any.
    renewing: tokio::sync::Mutex<Option<(Instant, Failure)>>,
}

impl Source {
    pub(super) fn new(logins: Logins, key: Key, url: &Url, remote: &Remote) -> Self {
        let (known, renewing) = (Mutex::new((logins.store.signal(), None)), Default::default());
        let (url, remote) = (url.clone(), remote.clone());
        Self(Arc::new(Shared { logins, key, url, remote, known, renewing }))
    }

    async fn current_token(&self, refused: Option<&Secret>) -> Result<Option<Secret>, Failure> {
        if refused.is_none() {
            let login = self.0.current().await.map_err(storage_failure)?;
            let is_due = self.0.needs_renewal(&login, None);
            // While the token is still valid, no call waits for the renewal.
            if is_due && login.is_usable() && self.0.renewing.try_lock().is_ok() {
                self.start_renewal(None);
            }
            if !is_due || login.is_usable() {
                return Ok(login.access_token.as_deref().map(Secret::from));
            }
        }
        self.start_renewal(refused).await.map_err(|error| Failure::new(error.to_string()))?
    }

    /// Renews in a task, since cancelling the call midway would lose the refresh token.
    fn start_renewal(
        &self,
        refused: Option<&Secret>,
    ) -> JoinHandle<Result<Option<Secret>, Failure>> {
        let (shared, refused) = (self.0.clone(), refused.cloned());
        self.0.logins.renewals.spawn(async move { shared.renewed(refused.as_ref()).await })
    }
}

#[async_trait]
impl TokenSource for Source {
    async fn token(&self, refused: Option<&Secret>) -> Result<Option<Secret>, Failure> {
        match self.current_token(refused).await? {
            // Without the user's token, the request would go out on the entry's own credentials.
            None if self.0.remote.oauth.user.is_some() => {
                Err(Failure::needing_login("you are not signed in to it"))
            }
            token => Ok(token),
        }
    }

    async fn note_missing_scopes(&self, scopes: &str) {
        let (logins, key) = (&self.0.logins, stored::missing_scopes_key(&self.0.key));
        let _one_at_a_time = self.0.renewing.lock().await;
        let Ok(mut missing) = logins.read(&key).await else { return };
        let known = missing.asked_scopes.clone();
        let new = scopes.split_whitespace().filter(|scope| !known.iter().any(|it| it == scope));
        missing
            .asked_scopes
            .extend(new.map(Into::into).take(MAX_MISSING_SCOPES.saturating_sub(known.len())));
        if missing.asked_scopes != known {
            let mut batch = Batch::default();
            batch.put(&key, missing.body());
            if let Err(error) = logins.store.apply(batch).await {
                tracing::warn!("the missing scopes could not be stored: {error}");
            }
        }
    }
}

fn storage_failure(error: StorageError) -> Failure {
    Failure::new(format!("cannot keep its login: {error}"))
}

/// Checks for a live claim. One that ends too far ahead was made before the clock was set back.
fn is_claimed(login: &Login) -> bool {
    let now = unix_millis(SystemTime::now());
    let left = login.claimed_until_ms.unwrap_or(0).saturating_sub(now);
    left > 0 && Duration::from_millis(left) <= CLAIM_TTL
}

impl Shared {
    async fn current(&self) -> Result<Arc<Login>, StorageError> {
        {
            let (signal, known) = &mut *self.known.lock();
            if signal.has_changed().unwrap_or(false) {
                signal.mark_unchanged();
                *known = None;
            } else if let Some(login) = known {
                return Ok(login.clone());
            }
        }
        let document = self.logins.store.get(&self.key).await?;
        let login = Arc::new(document.as_ref().map(Login::read).unwrap_or_default());
        Ok(self.known.lock().1.insert(login).clone())
    }

    fn needs_renewal(&self, login: &Login, refused: Option<&Secret>) -> bool {
        let is_good =
            login.access_token.as_deref().is_some_and(|it| Some(it) != refused.map(Secret::expose));
        (self.remote.oauth.client_credentials || login.refresh_token.is_some())
            && (!is_good || login.is_due())
    }

    /// Returns a renewed token, whether this call, another call or another process renews it.
    async fn renewed(&self, refused: Option<&Secret>) -> Result<Option<Secret>, Failure> {
        let mut last_failure = self.renewing.lock().await;
        let login = loop {
            let document = self.logins.store.get(&self.key).await.map_err(storage_failure)?;
            let login = document.as_ref().map(Login::read).unwrap_or_default();
            let failure = last_failure.as_ref().filter(|it| it.0.elapsed() < FAILURE_TTL);
            if !self.needs_renewal(&login, refused) || self.logins.renewals.is_closed() {
                break login;
            } else if let Some((_, failure)) = failure {
                return Err(failure.clone());
            } else if is_claimed(&login) {
                sleep(POLL_INTERVAL).await;
                continue;
            }
            let mut claimed = login.clone();
            claimed.claimed_until_ms = Some(unix_millis(SystemTime::now() + CLAIM_TTL));
            let claim = self.replace(document.map(|it| it.generation), &claimed).await;
            let Some(claim) = claim.map_err(storage_failure)? else { continue };
            let (next, failure) = self.renew(login).await;
            let stored = self.store_renewed(claim, &next).await.map_err(storage_failure)?;
            *last_failure = failure.clone().map(|failure| (Instant::now(), failure));
            match (stored, failure) {
                (Some(_), None) => break next,
                (Some(_), Some(failure)) => return Err(failure),
                // Someone has logged in or out meanwhile.
                (None, _) => {}
            }
        };
        let token = login.access_token.as_deref().map(Secret::from);
        self.known.lock().1 = Some(Arc::new(login));
        Ok(token)
    }

    /// The old refresh token may be used up, so the new one is kept until the database is back.
    async fn store_renewed(&self, claim: u64, login: &Login) -> Result<Option<u64>, StorageError> {
        let deadline = Instant::now() + STORING_TIMEOUT;
        loop {
            match self.replace(Some(claim), login).await {
                Err(_) if Instant::now() < deadline && !self.logins.renewals.is_closed() => {
                    self.known.lock().1 = Some(Arc::new(login.clone()));
                    sleep(STORING_INTERVAL).await;
                }
                outcome => return outcome,
            }
        }
    }

    /// Stores `login` and returns its generation, or `None` if it has changed since `generation`.
    async fn replace(
        &self,
        generation: Option<u64>,
        login: &Login,
    ) -> Result<Option<u64>, StorageError> {
        let mut batch = Batch::default();
        batch.expected.push((self.key.clone(), generation));
        batch.put(&self.key, login.body());
        match self.logins.store.apply(batch).await {
            Err(StorageError::Conflict) => Ok(None),
            applied => applied.map(Some),
        }
    }

    /// Renews `login`. Returns the login to store in its place, and the failure if there was one.
    async fn renew(&self, mut login: Login) -> (Login, Option<Failure>) {
        let renewing =
            async { Issuer::discover(&self.url, &self.remote).await?.renew(&login).await };
        let late =
            || Err(AuthError::TokenRefreshFailed(format!("no answer within {RENEWAL_TIMEOUT:?}")));
        let error = match timeout(RENEWAL_TIMEOUT, renewing).await.unwrap_or_else(|_| late()) {
            Ok(renewed) => return (renewed, None),
            Err(error) => error,
        };
        let mut redactor = Redactor::default();
        login.secrets().for_each(|secret| redactor.add(secret));
        let mut reason =
            format!("its token could not be renewed: {}", explained(&error.to_string(), &redactor));
        login.claimed_until_ms = None;
        // rmcp reports most refusals only as text. A dynamic registration can expire too, whereas a
        // configured client can be corrected, so its login is kept.
        let is_registered = self.remote.oauth.client_id.is_none();
        let is_final = matches!(error, AuthError::TokenRefreshRejected(_))
            || reason.contains("bad_refresh_token")
            || (is_registered && reason.contains("invalid_client"));
        let is_passing =
            ["temporarily_unavailable", "server_error"].iter().any(|it| reason.contains(it));
        let is_refusal = matches!(error, AuthError::AuthorizationRequired)
            || reason.contains("error response") && !is_passing;
        if (is_final || is_refusal)
            && !self.remote.oauth.client_credentials
            && self.remote.oauth.user.is_none()
        {
            reason += "; run `mcpweave login` for it";
        }
        (
            if is_final { login.without_tokens() } else { login },
            Some(Failure::needing_login(reason)),
        )
    }
}
