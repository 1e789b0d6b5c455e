//! The OAuth flows with an authorization server: discovery, consent and token exchange.

use std::time::Duration;

use mcpweave_http_client::is_secure;
use mcpweave_registry_core::{
    ServiceInfo,
    config::{Endpoint, Environment, OAuth, Redactor, Remote},
    storage::{Batch, Key},
};
use reqwest::Url;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadataSource, ClientCredentialsConfig,
    CredentialStore, InMemoryCredentialStore, OAuthClientConfig,
};
use tokio::time::timeout;

use super::{
    LoginError, Logins,
    callback::{Callback, parameter},
    stored::{self, Login},
};
use crate::client::http::http_settings;

const USER_WAIT: Duration = Duration::from_secs(600);
/// rmcp requires a redirect URI even when no browser is involved.
const NO_REDIRECT: &str = "http://127.0.0.1/callback";

/// The authorization server of an MCP server.
pub(super) struct AuthorizationServer {
    manager: AuthorizationManager,
    credentials: InMemoryCredentialStore,
    /// The MCP server's URL, without the parts that may hold credentials.
    resource: Url,
    issuer: Option<String>,
    is_guessed: bool,
}

impl AuthorizationServer {
    pub(super) async fn discover(url: &Url, remote: &Remote) -> Result<Self, AuthError> {
        let mut resource = url.clone();
        let _ = (resource.set_username(""), resource.set_password(None));
        resource.set_query(None);
        resource.set_fragment(None);
        let mut manager =
            super::requests::manager(&resource, http_settings(remote), remote.oauth.private_issuer)
                .await?;
        let (found, credentials) =
            (manager.resolve_metadata().await.map_err(with_cause)?, InMemoryCredentialStore::new());
        // If the MCP server itself uses plain HTTP, the tokens travel unencrypted anyway.
        if is_secure(url)
            && !Url::parse(&found.metadata.token_endpoint).is_ok_and(|it| is_secure(&it))
        {
            return Err(AuthError::MetadataError("its token endpoint is not https".into()));
        }
        let issuer = found.metadata.issuer.clone();
        manager.set_metadata(found.metadata);
        manager.set_credential_store(credentials.clone());
        let is_guessed =
            matches!(found.source, AuthorizationMetadataSource::LegacyEndpointFallback);
        Ok(Self { manager, credentials, resource, issuer, is_guessed })
    }

    /// Gets new tokens without involving the user.
    pub(super) async fn renew(mut self, login: &Login, oauth: &OAuth) -> Result<Login, AuthError> {
        let given_secret = oauth.client_secret.as_ref().map(|secret| secret.expose().to_owned());
        if oauth.client_credentials {
            let client = ClientCredentialsConfig::ClientSecret {
                client_id: oauth.client_id.clone().unwrap_or_default(),
                client_secret: given_secret.unwrap_or_default(),
                scopes: oauth.scopes.clone(),
                resource: Some(self.resource.to_string()),
            };
            self.manager.configure_client_credentials(&client)?;
            self.manager.exchange_client_credentials(&client).await?;
        } else {
            let mut client = OAuthClientConfig::new(&login.client_id, NO_REDIRECT);
            let is_given = oauth.client_id.as_ref() == Some(&login.client_id);
            client.client_secret =
                login.client_secret.clone().or(given_secret.filter(|_| is_given));
            self.manager.configure_client(client)?;
            self.credentials.save(login.credentials()).await?;
            self.manager.refresh_token().await?;
        }
        self.login(login.client_secret.clone()).await
    }

    async fn login(&self, client_secret: Option<String>) -> Result<Login, AuthError> {
        let credentials = self.credentials.load().await?.ok_or(AuthError::AuthorizationRequired)?;
        Ok(Login::of(credentials, client_secret))
    }
}

/// A login that has yet to be [finished](Self::finish).
pub struct PendingLogin {
    logins: Logins,
    key: Key,
    oauth: OAuth,
    auth_server: AuthorizationServer,
    secrets: Redactor,
    /// `None` for client credentials.
    consent: Option<Consent>,
}

struct Consent {
    url: Url,
    callback: Callback,
    registered_secret: Option<String>,
}

impl Logins {
    /// Finds a service's authorization server, and registers there unless the entry names a client.
    /// If `scopes` is not empty, it replaces the scopes of the entry or the server.
    pub async fn begin(
        &self,
        service: &ServiceInfo,
        scopes: &[String],
    ) -> Result<PendingLogin, LoginError> {
        let unsuitable = |reason: &dyn std::fmt::Display| {
            LoginError::Unsuitable(format!("{}: {reason}", service.id()))
        };
        let entry = service.entry().map_err(|it| unsuitable(&it))?;
        let entry = entry.resolve(&Environment::current()).map_err(|it| unsuitable(&it))?;
        let remote = match &entry.endpoint {
            Endpoint::Remote(remote) if remote.token_command.is_none() => remote,
            Endpoint::Remote(_) => {
                return Err(unsuitable(&"it gets its tokens from its `token_command`"));
            }
            _ => return Err(unsuitable(&"only a server at a URL has a login")),
        };
        let (url, oauth) =
            (Url::parse(&remote.url).map_err(|it| unsuitable(&it))?, remote.oauth.clone());
        let secrets = entry.redactor();
        let discovery_failed = |error: AuthError| failed(&error, &secrets);
        let mut auth_server =
            AuthorizationServer::discover(&url, remote).await.map_err(discovery_failed)?;
        let consent = match oauth.client_credentials {
            true => None,
            false => {
                let callback = Callback::bind(oauth.redirect_uri.as_deref())
                    .await
                    .map_err(|it| unsuitable(&it))?;
                let scopes = if scopes.is_empty() { &oauth.scopes } else { scopes };
                Some(
                    auth_server
                        .consent(&oauth, scopes, callback)
                        .await
                        .map_err(|it| failed(&it, &secrets))?,
                )
            }
        };
        let key = stored::key(service.id(), &url, &oauth);
        Ok(PendingLogin { logins: self.clone(), key, oauth, auth_server, secrets, consent })
    }
}

impl AuthorizationServer {
    async fn consent(
        &mut self,
        oauth: &OAuth,
        scopes: &[String],
        callback: Callback,
    ) -> Result<Consent, String> {
        let scopes =
            if scopes.is_empty() { self.manager.select_scopes(None, &[]) } else { scopes.to_vec() };
        let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
        let registered_secret = match &oauth.client_id {
            Some(id) => {
                let mut client = OAuthClientConfig::new(id, &callback.uri);
                client.client_secret = oauth.client_secret.as_ref().map(|it| it.expose().to_owned());
                self.manager.configure_client(client).map(|()| None).map_err(|it| it.to_string())?
            }
            None => match self.manager.register_client("mcpweave", &callback.uri, &scopes).await {
                Ok(client) => client.client_secret,
                Err(_) if self.is_guessed => return Err("the server names no authorization server; it may need no login, or a key in its `headers`".into()),
                Err(error) => return Err(format!("{error}; register a client, and put its `client_id` under `oauth` in the entry")),
            },
        };
        let url = self.manager.get_authorization_url(&scopes).await.map_err(|it| it.to_string())?;
        // A browser is going to open it.
        let url = Url::parse(&url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        Ok(Consent {
            url: url.ok_or("its authorization endpoint is not a web address")?,
            callback,
            registered_secret,
        })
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
    pub async fn finish(self, pasted: impl Future<Output = String>) -> Result<(), LoginError> {
        let Self { logins, key, oauth, auth_server, mut secrets, consent } = self;
        let login = match consent {
            None => auth_server.renew(&Login::default(), &oauth).await,
            Some(Consent { url, callback, registered_secret }) => {
                let state = parameter(&url, "state").unwrap_or_default();
                let redirect = timeout(USER_WAIT, callback.wait(&state, pasted)).await;
                let redirect = redirect
                    .unwrap_or_else(|_| Err(format!("no one signed in within {USER_WAIT:?}")));
                let redirect = redirect.map_err(|reason| failed(&reason, &secrets))?;
                let issuer = parameter(&redirect, "iss");
                let Some(code) = parameter(&redirect, "code") else {
                    let is_genuine = issuer.is_none() || issuer == auth_server.issuer;
                    let details = ["error", "error_description"]
                        .map(|name| parameter(&redirect, name).filter(|_| is_genuine));
                    let details: Vec<_> = details.into_iter().flatten().collect();
                    return Err(failed(
                        &format!("it was not approved ({})", details.join(": ")),
                        &secrets,
                    ));
                };
                registered_secret.iter().chain([&code]).for_each(|secret| secrets.add(secret));
                let exchange = auth_server.manager.exchange_code_for_token_with_issuer(
                    &code,
                    &state,
                    issuer.as_deref(),
                );
                exchange.await.map_err(|it| failed(&it, &secrets))?;
                auth_server.login(registered_secret).await
            }
        };
        let mut batch = Batch::default();
        batch
            .put(&key, login.map_err(|it| failed(&it, &secrets))?.body())
            .put(&stored::last_login(), "{}");
        Ok(logins.store.apply(batch).await.map(drop)?)
    }
}

/// Builds a login error with secrets redacted, since a server may repeat what it was sent.
/// rmcp's message leaves out why a request failed.
fn with_cause(error: AuthError) -> AuthError {
    match &error {
        AuthError::DiscoveryRequestFailed { source, .. } => {
            AuthError::MetadataError(format!("{error}: {source}"))
        }
        _ => error,
    }
}

fn failed(reason: &dyn std::fmt::Display, secrets: &Redactor) -> LoginError {
    let reason = secrets.text(&reason.to_string()).into_owned();
    LoginError::Failed(format!("{:.1000}", reason.replace(char::is_control, " ")))
}
