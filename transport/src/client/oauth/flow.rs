//! A user's login and logout, from start to end.

use std::time::Duration;

use mcpweave_registry_core::{
    ServiceId, ServiceInfo,
    config::{Endpoint, Entry, Environment, Redactor, Remote},
    storage::{Batch, Key},
};
use reqwest::Url;
use tokio::time::timeout;

use super::{
    LoginError, Logins,
    callback::{Callback, parameter},
    issuer::Issuer,
    stored::{self, Login},
};

const USER_WAIT: Duration = Duration::from_secs(600);

/// A login that has yet to be [finished](Self::finish).
pub struct PendingLogin {
    logins: Logins,
    key: Key,
    issuer: Issuer,
    secrets: Redactor,
    /// `None` for client credentials.
    consent: Option<Consent>,
    /// Where the browser comes back to, unless that is one of the gateway's pages.
    callback: Option<Callback>,
}

struct Consent {
    url: Url,
    scopes: Vec<String>,
    registered_secret: Option<String>,
}

/// What a logout has done.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Logout {
    /// There were no tokens for the entry's URL.
    NoLogin,
    /// The tokens are deleted, and revoked at the authorization server.
    Revoked,
    /// The tokens are deleted, but stay valid until they expire, for this reason.
    NotRevoked(String),
}

/// A server that can have a login, with its variables resolved.
pub(super) struct Server {
    url: Url,
    remote: Remote,
    pub(super) key: Key,
    secrets: Redactor,
}

impl Server {
    /// `entry` must be resolved.
    pub(super) fn of(service: &ServiceId, entry: &Entry) -> Result<Self, LoginError> {
        let remote = match &entry.endpoint {
            Endpoint::Remote(remote) => remote.clone(),
            Endpoint::OpenApi(api) => api.remote_at(
                api.base_url().ok_or_else(|| unsuitable(service, &"it has no `base_url`"))?,
            ),
            _ => return Err(unsuitable(service, &"only a server at a URL has a login")),
        };
        if remote.token_command.is_some() {
            return Err(unsuitable(service, &"it gets its tokens from its `token_command`"));
        }
        let url = Url::parse(&remote.url).map_err(|it| unsuitable(service, &it))?;
        Ok(Self {
            key: stored::key(service, &url, &remote.oauth),
            url,
            remote,
            secrets: entry.redactor(),
        })
    }
}

impl Logins {
    /// Finds a service's authorization server, and registers there unless the entry names a client.
    ///
    /// If `scopes` is not empty, it replaces the scopes of the entry or the server. Those of the last
    /// login, and any that the server has since found missing, are asked for as well.
    pub async fn begin(
        &self,
        service: &ServiceInfo,
        scopes: &[String],
    ) -> Result<PendingLogin, LoginError> {
        let entry = service.entry().map_err(|it| unsuitable(service.id(), &it))?;
        self.begin_for(service.id(), entry, scopes).await
    }

    /// Like [`begin`](Self::begin), for any entry, such as one that a manifest defines.
    pub async fn begin_for(
        &self,
        service: &ServiceId,
        entry: &Entry,
        scopes: &[String],
    ) -> Result<PendingLogin, LoginError> {
        let server = self.server(service, entry).await?;
        if server.remote.oauth.client_credentials {
            return self.begin_at(server, scopes, None).await;
        }
        let callback = Callback::bind(server.remote.oauth.redirect_uri.as_deref())
            .await
            .map_err(|it| unsuitable(service, &it))?;
        let login = self.begin_at(server, scopes, Some(&callback.uri)).await?;
        Ok(PendingLogin { callback: Some(callback), ..login })
    }

    /// `redirect_uri` is where the browser comes back to, or `None` for client credentials.
    pub(super) async fn begin_at(
        &self,
        server: Server,
        scopes: &[String],
        redirect_uri: Option<&str>,
    ) -> Result<PendingLogin, LoginError> {
        let Server { url, remote, key, secrets } = server;
        let mut issuer =
            Issuer::discover(&url, &remote).await.map_err(|it| failed(&it, &secrets))?;
        let mut consent = None;
        if let Some(redirect_uri) = redirect_uri {
            let mut earlier = self.read(&key).await?.earlier_scopes();
            earlier.extend(self.read(&stored::missing_scopes_key(&key)).await?.asked_scopes);
            let scopes = issuer
                .scopes(if scopes.is_empty() { &remote.oauth.scopes } else { scopes }, earlier)
                .await;
            let (url, registered_secret) =
                issuer.consent(&scopes, redirect_uri).await.map_err(|it| failed(&it, &secrets))?;
            consent = Some(Consent { url, scopes, registered_secret });
        }
        Ok(PendingLogin { logins: self.clone(), key, issuer, secrets, consent, callback: None })
    }

    async fn server(&self, service: &ServiceId, entry: &Entry) -> Result<Server, LoginError> {
        let environment = match &self.secrets {
            Some(secrets) => secrets.environment_for(entry).await,
            None => Environment::current(),
        };
        Server::of(service, &entry.resolve(&environment).map_err(|it| unsuitable(service, &it))?)
    }

    /// Deletes the login for the URL of `entry`, and revokes its tokens.
    pub async fn revoke(&self, service: &ServiceId, entry: &Entry) -> Result<Logout, LoginError> {
        let Server { url, remote, key, mut secrets } = self.server(service, entry).await?;
        let (login, mut batch) = (self.read(&key).await?, Batch::default());
        // They are deleted first, so that no gateway renews them meanwhile.
        batch.delete(&key).delete(&stored::missing_scopes_key(&key));
        self.store.apply(batch).await?;
        if login.access_token.is_none() {
            return Ok(Logout::NoLogin);
        }
        login.secrets().for_each(|secret| secrets.add(secret));
        let revoking = async {
            Issuer::discover(&url, &remote).await.map_err(|it| it.to_string())?.revoke(&login).await
        };
        Ok(revoking.await.map_or_else(
            |reason| Logout::NotRevoked(explained(&reason, &secrets)),
            |()| Logout::Revoked,
        ))
    }
}

impl PendingLogin {
    /// Returns the URL that the user must open, or `None` if the client signs in by itself.
    pub fn url(&self) -> Option<&str> {
        self.consent.as_ref().map(|consent| consent.url.as_str())
    }

    /// Waits up to 10 minutes for the browser's redirect, and stores the login.
    ///
    /// A browser on another machine cannot reach us, so `pasted` may supply its final URL.
    pub async fn finish(mut self, pasted: impl Future<Output = String>) -> Result<(), LoginError> {
        let mut redirect = None;
        if let Some((callback, state)) = self.callback.take().zip(self.state()) {
            let waited = timeout(USER_WAIT, callback.wait(&state, pasted)).await;
            let waited =
                waited.unwrap_or_else(|_| Err(format!("no one signed in within {USER_WAIT:?}")));
            redirect = Some(waited.map_err(|it| failed(&it, &self.secrets))?);
        }
        self.finish_at(redirect.as_ref()).await
    }

    /// Returns the `state` that the browser's redirect has to repeat.
    pub(crate) fn state(&self) -> Option<String> {
        parameter(&self.consent.as_ref()?.url, "state")
    }

    /// Stores the login. `redirect` is where the browser has come back to, unless there is no browser.
    pub(crate) async fn finish_at(self, redirect: Option<&Url>) -> Result<(), LoginError> {
        let Self { logins, key, issuer, mut secrets, consent, .. } = self;
        let login = match consent.zip(redirect) {
            None => issuer.renew(&Login::default()).await.map_err(|it| it.to_string()),
            Some((consent, redirect)) => consent.complete(&issuer, redirect, &mut secrets).await,
        };
        let missing = logins.store.get(&stored::missing_scopes_key(&key)).await?;
        let mut batch = Batch::default();
        missing.iter().for_each(|missing| _ = batch.delete(&missing.key));
        if let Err(reason) = &login
            && reason.contains("invalid_scope")
            && missing.is_some()
        {
            // One scope that the issuer does not know would otherwise fail every later login.
            logins.store.apply(batch).await?;
            let advice = "the next login leaves out those that the server found missing, unless you name them with --scope";
            return Err(failed(&format!("{reason}; {advice}"), &secrets));
        }
        batch.put(&key, login.map_err(|it| failed(&it, &secrets))?.body());
        if key.login_owner().is_none() {
            batch.put(&stored::last_login(), "{}");
        }
        Ok(logins.store.apply(batch).await.map(drop)?)
    }
}

impl Consent {
    async fn complete(
        self,
        issuer: &Issuer,
        redirect: &Url,
        secrets: &mut Redactor,
    ) -> Result<Login, String> {
        let state = parameter(&self.url, "state").unwrap_or_default();
        let sender = parameter(redirect, "iss");
        let Some(code) = parameter(redirect, "code") else {
            let details = ["error", "error_description"]
                .into_iter()
                .filter_map(|name| parameter(redirect, name));
            let details: Vec<_> =
                details.filter(|_| issuer.may_have_sent(sender.as_deref())).collect();
            let mut reason = format!("it was not approved ({})", details.join(": "));
            if reason.contains("invalid_scope") {
                reason += &format!("; it asked for `{}`", self.scopes.join(" "));
            }
            return Err(reason);
        };
        self.registered_secret.iter().chain([&code]).for_each(|secret| secrets.add(secret));
        let mut login =
            issuer.redeem(&code, &state, sender.as_deref()).await.map_err(|it| it.to_string())?;
        (login.client_secret, login.asked_scopes) = (self.registered_secret, self.scopes);
        Ok(login)
    }
}

fn unsuitable(service: &ServiceId, reason: &dyn std::fmt::Display) -> LoginError {
    LoginError::Unsuitable(format!("{service}: {reason}"))
}

fn failed(reason: &dyn std::fmt::Display, secrets: &Redactor) -> LoginError {
    LoginError::Failed(explained(&reason.to_string(), secrets))
}

/// Returns `reason` with its remedy, and without the secrets that a server may have repeated.
pub(super) fn explained(reason: &str, secrets: &Redactor) -> String {
    let reason = secrets.text(reason).replace(char::is_control, " ");
    let mut reason = format!("{:.1000}", reason.trim_start_matches("Metadata error: "));
    if reason.contains("private or reserved") {
        reason += "; if its authorization server is on your own network, set `oauth.private_issuer` to true in the entry";
    } else if reason.contains("invalid_target") || reason.contains("AADSTS9010010") {
        reason += "; set `oauth.resource` in the entry to what the issuer expects, or to false";
    }
    reason
}
