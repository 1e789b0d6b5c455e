//! OAuth logins to servers. rmcp implements the protocol, and the tokens are kept in a store.

mod callback;
mod discovery;
mod flow;
mod issuer;
mod links;
mod renewal;
mod requests;
mod stored;

use std::{collections::BTreeSet, fmt, sync::Arc};

use mcpweave_registry_core::{
    SecretSource, ServiceId, TokenSource,
    config::Remote,
    storage::{Batch, Document, Key, StorageError, Store},
};
use reqwest::Url;
use tokio_util::task::TaskTracker;

pub use self::flow::{Logout, PendingLogin};
pub(crate) use self::{
    discovery::check_addresses,
    links::{LOGIN_PATH, Link, Step},
};

/// The logins in a store. Each is for one service at one URL, and all gateways there share it.
#[derive(Clone)]
pub struct Logins {
    store: Arc<dyn Store>,
    /// Renewals in progress. A refresh token is lost if the response to it is not awaited.
    renewals: TaskTracker,
    secrets: Option<Arc<dyn SecretSource>>,
    /// The links that callers have been given. Only clones share them.
    links: Arc<links::Links>,
}

/// Why a login or logout failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoginError {
    /// The service's entry does not support a login.
    #[error("{0}")]
    Unsuitable(String),
    /// The server, its authorization server or the user refused, or could not be reached.
    #[error("the login failed: {0}")]
    Failed(String),
    /// The store failed.
    #[error(transparent)]
    Storage(#[from] StorageError),
}

impl fmt::Debug for Logins {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Logins")
    }
}

impl Logins {
    /// Opens the logins in `store`.
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self { store, renewals: TaskTracker::new(), secrets: None, links: Arc::default() }
    }

    /// Sets what `${secret:NAME}` in an entry refers to.
    #[must_use]
    pub fn secrets(self, secrets: Arc<dyn SecretSource>) -> Self {
        Self { secrets: Some(secrets), ..self }
    }

    /// Returns whether a service has a stored login.
    pub async fn has_login(&self, service: &ServiceId) -> Result<bool, StorageError> {
        Ok(has_tokens(&self.documents_of(service, None).await?))
    }

    /// Returns the callers who have signed in to a service as themselves, each as `user:SUBJECT` or
    /// `token:NAME`.
    pub async fn users_of(&self, service: &ServiceId) -> Result<Vec<String>, StorageError> {
        let documents = self.all_documents_of(service).await?;
        let logins = documents.iter().filter(|it| has_tokens(std::slice::from_ref(it)));
        let users: BTreeSet<_> = logins.filter_map(|it| it.key.login_owner()).collect();
        Ok(users.into_iter().map(str::to_owned).collect())
    }

    /// Deletes a service's own tokens for every URL, and returns whether it had any. Unlike
    /// [`revoke`](Self::revoke), this tells no server.
    pub async fn logout(&self, service: &ServiceId) -> Result<bool, LoginError> {
        self.delete(self.documents_of(service, None).await?).await
    }

    /// Like [`logout`](Self::logout), for the tokens of one of the service's [users](Self::users_of).
    pub async fn logout_user(&self, service: &ServiceId, user: &str) -> Result<bool, LoginError> {
        self.delete(self.documents_of(service, Some(user)).await?).await
    }

    async fn delete(&self, documents: Vec<Document>) -> Result<bool, LoginError> {
        let mut batch = Batch::default();
        if documents.is_empty() {
            return Ok(false);
        }
        documents.iter().for_each(|document| _ = batch.delete(&document.key));
        Ok(self.store.apply(batch).await.map(|_| has_tokens(&documents))?)
    }

    async fn read(&self, key: &Key) -> Result<stored::Login, StorageError> {
        Ok(self.store.get(key).await?.as_ref().map(stored::Login::read).unwrap_or_default())
    }

    async fn documents_of(
        &self,
        service: &ServiceId,
        user: Option<&str>,
    ) -> Result<Vec<Document>, StorageError> {
        let mut documents = self.all_documents_of(service).await?;
        documents.retain(|it| it.key.login_owner() == user);
        Ok(documents)
    }

    async fn all_documents_of(&self, service: &ServiceId) -> Result<Vec<Document>, StorageError> {
        let Key { kind, owner, .. } = Key::of_credentials(service, "");
        Ok(self.store.snapshot(&kind, Some(&owner)).await?.documents)
    }

    /// Returns the tokens of a service's login at the URL of a resolved `remote`.
    pub fn token_source(
        &self,
        service: &ServiceId,
        remote: &Remote,
    ) -> Option<Arc<dyn TokenSource>> {
        Some(self.source(service, &Url::parse(&remote.url).ok()?, remote))
    }

    pub(crate) fn source(
        &self,
        service: &ServiceId,
        url: &Url,
        remote: &Remote,
    ) -> Arc<dyn TokenSource> {
        let key = stored::key(service, url, &remote.oauth);
        Arc::new(renewal::Source::new(self.clone(), key, url, remote))
    }

    pub(crate) async fn finish_renewals(&self) {
        self.renewals.close();
        self.renewals.wait().await;
    }

    pub(crate) async fn next_login(&self) {
        let (mut signal, key) = (self.store.signal(), stored::last_login());
        let last = async || self.store.get(&key).await.ok().flatten().map(|it| it.generation);
        let before = last().await;
        while signal.changed().await.is_ok() {
            if last().await > before {
                return;
            }
        }
        std::future::pending().await
    }
}

fn has_tokens(documents: &[Document]) -> bool {
    documents.iter().any(|it| stored::Login::read(it).access_token.is_some())
}
