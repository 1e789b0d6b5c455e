//! A login's current token. It is renewed once, for all calls and all processes on the store.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use async_trait::async_trait;
use mcpweave_registry_core::{
    Failure, TokenSource,
    config::{OAuth, Secret},
    storage::{Batch, Key, StorageError, Store},
};
use parking_lot::Mutex;
use reqwest::Url;
use rmcp::transport::auth::AuthError;
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};

use super::{flow::Authority, stored::Login};
use crate::access::unix_millis;

const RENEWAL_TIMEOUT: Duration = Duration::from_secs(30);
/// After this, the claim of a process that has died lapses.
const CLAIM_LASTS: Duration = Duration::from_secs(35);
const LOOK_EVERY: Duration = Duration::from_millis(25);
/// The calls that waited for a renewal share its failure.
const FAILURE_LASTS: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(super) struct Source(Arc<Shared>);

struct Shared {
    store: Arc<dyn Store>,
    key: Key,
    url: Url,
    oauth: OAuth,
    /// The login as it was last read, until the store changes.
    known: Mutex<(watch::Receiver<()>, Option<Arc<Login>>)>,
    /// Held through a renewal. It has the last one's failure.
    renewing: tokio::sync::Mutex<Option<(Instant, Failure)>>,
}

impl Source {
    pub(super) fn new(store: Arc<dyn Store>, key: Key, url: &Url, oauth: &OAuth) -> Self {
        let (known, renewing) = (Mutex::new((store.signal(), None)), Default::default());
        Self(Arc::new(Shared {
            store,
            key,
            url: url.clone(),
            oauth: oauth.clone(),
            known,
            renewing,
        }))
    }
}

#[async_trait]
impl TokenSource for Source {
    async fn token(&self, refused: Option<&Secret>) -> Result<Option<Secret>, Failure> {
        let known = {
            let (signal, known) = &mut *self.0.known.lock();
            if signal.has_changed().unwrap_or(false) {
                signal.mark_unchanged();
                *known = None;
            }
            known.clone()
        };
        if let Some(login) = known.filter(|it| refused.is_none() && !self.0.needs_renewal(it, None))
        {
            return Ok(login.access_token.as_deref().map(Secret::from));
        }
        // In a task, since a refresh token would be lost with a call that is cancelled meanwhile.
        let (shared, refused) = (self.0.clone(), refused.cloned());
        let looking = tokio::spawn(async move { shared.look_up(refused.as_ref()).await });
        looking.await.map_err(|error| Failure::new(error.to_string()))?
    }
}

impl Shared {
    fn needs_renewal(&self, login: &Login, refused: Option<&Secret>) -> bool {
        let is_good =
            login.access_token.as_deref().is_some_and(|it| Some(it) != refused.map(Secret::expose));
        (self.oauth.client_credentials || login.refresh_token.is_some())
            && (!is_good || login.is_due())
    }

    async fn look_up(&self, refused: Option<&Secret>) -> Result<Option<Secret>, Failure> {
        let mut last_failure = self.renewing.lock().await;
        let unreadable =
            |error: StorageError| Failure::new(format!("cannot keep its login: {error}"));
        let login = loop {
            let document = self.store.get(&self.key).await.map_err(unreadable)?;
            let login = document.as_ref().map(Login::read).unwrap_or_default();
            let now = unix_millis(SystemTime::now());
            if !self.needs_renewal(&login, refused) {
                break login;
            } else if let Some((_, failure)) =
                last_failure.as_ref().filter(|it| it.0.elapsed() < FAILURE_LASTS)
            {
                // A token that is only about to expire may well work still.
                let usable = login.access_token.filter(|_| refused.is_none());
                return usable.map(|token| Some(token.into())).ok_or_else(|| failure.clone());
            } else if login.claimed_until_ms.is_some_and(|until| {
                (1..=CLAIM_LASTS.as_millis() as u64).contains(&until.saturating_sub(now))
            }) {
                sleep(LOOK_EVERY).await;
                continue;
            }
            let mut claimed = login.clone();
            claimed.claimed_until_ms = Some(unix_millis(SystemTime::now() + CLAIM_LASTS));
            let Some(claim) = self
                .replace(document.map(|it| it.generation), &claimed)
                .await
                .map_err(unreadable)?
            else {
                continue;
            };
            let (next, failure) = self.renew(login).await;
            let stored = self.replace(Some(claim), &next).await.map_err(unreadable)?;
            *last_failure = failure.map(|failure| (Instant::now(), failure));
            if stored.is_some() && last_failure.is_none() {
                break next;
            }
        };
        let token = login.access_token.as_deref().map(Secret::from);
        self.known.lock().1 = Some(Arc::new(login));
        Ok(token)
    }

    /// The new generation, or `None` if someone else has written since `generation`.
    async fn replace(
        &self,
        generation: Option<u64>,
        login: &Login,
    ) -> Result<Option<u64>, StorageError> {
        let mut batch = Batch::default();
        batch.expected.push((self.key.clone(), generation));
        batch.put(&self.key, login.body());
        match self.store.apply(batch).await {
            Err(StorageError::Conflict) => Ok(None),
            applied => applied.map(Some),
        }
    }

    /// What is to be stored in place of `login`, and why that is no new token, if it is none.
    async fn renew(&self, mut login: Login) -> (Login, Option<Failure>) {
        let renewing = async {
            Authority::discover(&self.url, &self.oauth).await?.renew(&login, &self.oauth).await
        };
        let late =
            || Err(AuthError::TokenRefreshFailed(format!("no answer within {RENEWAL_TIMEOUT:?}")));
        let error = match timeout(RENEWAL_TIMEOUT, renewing).await.unwrap_or_else(|_| late()) {
            Ok(renewed) => return (renewed, None),
            Err(error) => error,
        };
        let mut reason = format!("its token could not be renewed: {error}");
        for secret in [&login.refresh_token, &login.client_secret]
            .into_iter()
            .flatten()
            .filter(|it| !it.is_empty())
        {
            reason = reason.replace(secret, Secret::MASK);
        }
        login.claimed_until_ms = None;
        let is_final = matches!(error, AuthError::TokenRefreshRejected(_));
        (if is_final { Login::default() } else { login }, Some(Failure::needing_login(reason)))
    }
}
