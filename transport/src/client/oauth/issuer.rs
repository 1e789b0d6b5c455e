//! The exchanges with an authorization server: consent, tokens, and their revocation.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use mcpweave_http_client::{RequestKind, is_secure};
use mcpweave_registry_core::config::{OAuth, Remote};
use reqwest::Url;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, ClientCredentialsConfig,
    CredentialStore, InMemoryCredentialStore, OAuthClientConfig,
};

use super::{
    discovery::{self, AUTH_METHODS, REVOCATION_ENDPOINT},
    requests::{FORM, Requests},
    stored::Login,
};

/// rmcp requires a redirect URI even when no browser is involved.
const NO_REDIRECT: &str = "http://127.0.0.1/callback";
const OFFLINE_ACCESS: &str = "offline_access";

/// The authorization server of an MCP server.
pub(super) struct Issuer {
    manager: AuthorizationManager,
    credentials: InMemoryCredentialStore,
    requests: Arc<Requests>,
    metadata: AuthorizationMetadata,
    oauth: OAuth,
    /// The MCP server's URL, without the parts that may hold credentials.
    resource: Url,
    is_guessed: bool,
}

impl Issuer {
    pub(super) async fn discover(url: &Url, remote: &Remote) -> Result<Self, AuthError> {
        let mut resource = url.clone();
        let _ = (resource.set_username(""), resource.set_password(None));
        resource.set_query(None);
        resource.set_fragment(None);
        let (requests, credentials) =
            (Requests::new(&resource, remote), InMemoryCredentialStore::new());
        let mut manager =
            AuthorizationManager::new_with_oauth_http_client(resource.clone(), requests.clone())
                .await?;
        let (metadata, is_guessed) = discovery::discover(&manager, &requests, url, remote)
            .await
            .map_err(AuthError::MetadataError)?;
        manager.set_metadata(metadata.clone());
        manager.set_credential_store(credentials.clone());
        Ok(Self {
            manager,
            credentials,
            requests,
            metadata,
            oauth: remote.oauth.clone(),
            resource,
            is_guessed,
        })
    }

    /// Returns whether a redirect that names `issuer`, or none, can be from this server.
    pub(super) fn may_have_sent(&self, issuer: Option<&str>) -> bool {
        issuer.is_none() || issuer == self.metadata.issuer.as_deref()
    }

    /// Returns the scopes to ask for: `wanted` or else the server's, and the `earlier` ones.
    pub(super) async fn scopes(&self, wanted: &[String], earlier: Vec<String>) -> Vec<String> {
        let wanted = if wanted.is_empty() {
            self.manager.select_initial_scopes(&[]).await
        } else {
            wanted.to_vec()
        };
        let supported = self.metadata.scopes_supported.iter().flatten();
        let offline = supported
            .filter(|it| *it == OFFLINE_ACCESS && !(wanted.is_empty() && earlier.is_empty()));
        let mut scopes = Vec::new();
        for scope in
            wanted.iter().chain(&earlier).chain(offline).flat_map(|it| it.split_whitespace())
        {
            if !scopes.iter().any(|known| known == scope) {
                scopes.push(scope.to_owned());
            }
        }
        // Entra ID refuses an application's `.default` beside its named scopes.
        let all = scopes.clone();
        let is_replaced = |scope: &str| {
            scope.strip_suffix("/.default").is_some_and(|app| {
                all.iter().any(|it| it != scope && it.starts_with(&format!("{app}/")))
            })
        };
        scopes.retain(|scope| !is_replaced(scope));
        scopes
    }

    /// Returns the page at which the user signs in, and the secret of a client that was registered.
    pub(super) async fn consent(
        &mut self,
        scopes: &[String],
        redirect: &str,
    ) -> Result<(Url, Option<String>), String> {
        let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
        let takes_documents =
            self.metadata.additional_fields.get("client_id_metadata_document_supported");
        let document = self
            .oauth
            .client_metadata_url
            .as_ref()
            .filter(|_| takes_documents.is_some_and(|it| it == true));
        let registered_secret = match self.oauth.client_id.as_ref().or(document) {
            Some(id) => {
                let mut client = OAuthClientConfig::new(id, redirect);
                client.client_secret = self.given_secret(id);
                self.manager.configure_client(client).map(|()| None).map_err(|it| it.to_string())?
            }
            None => match Self::register(&mut self.manager, redirect, &scopes).await {
                Ok(client) => client.client_secret,
                Err(_) if self.is_guessed => return Err("the server names no authorization server; it may need no login, or a key in its `headers`".into()),
                Err(error) => {
                    let or_document = takes_documents.filter(|it| *it == true).map(|_| ", or the address of its metadata document in `client_metadata_url`");
                    return Err(format!("{error}; register a client, and put its `client_id` under `oauth` in the entry{}", or_document.unwrap_or_default()));
                }
            },
        };
        let url = self.manager.get_authorization_url(&scopes).await.map_err(|it| it.to_string())?;
        // A browser is going to open it.
        let url = Url::parse(&url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or("its authorization endpoint is not a web address")?;
        let query = self.requests.with_resource(url.query().unwrap_or_default().as_bytes());
        url.set_query(Some(&query));
        url.query_pairs_mut().extend_pairs(&self.oauth.authorization_params);
        Ok((url, registered_secret))
    }

    async fn register(
        manager: &mut AuthorizationManager,
        redirect: &str,
        scopes: &[&str],
    ) -> Result<OAuthClientConfig, AuthError> {
        // Only a gateway's own page is on HTTPS, and providers refuse that for a native client.
        if redirect.starts_with("https:") {
            // rmcp takes the type only with a client, which the registration then replaces.
            manager.configure_client(
                OAuthClientConfig::new("", redirect).with_application_type("web"),
            )?;
        }
        manager.register_client("mcpweave", redirect, scopes).await
    }

    fn given_secret(&self, client_id: &str) -> Option<String> {
        let secret = self
            .oauth
            .client_secret
            .as_ref()
            .filter(|_| self.oauth.client_id.as_deref() == Some(client_id));
        secret.map(|secret| secret.expose().to_owned())
    }

    /// Exchanges the `code` of a redirect that names `issuer` for tokens.
    pub(super) async fn redeem(
        &self,
        code: &str,
        state: &str,
        issuer: Option<&str>,
    ) -> Result<Login, AuthError> {
        // An entry that gives its endpoints and no issuer has nothing to compare with.
        let issuer =
            issuer.filter(|_| self.metadata.issuer.is_some() || self.oauth.token_url.is_none());
        self.manager.exchange_code_for_token_with_issuer(code, state, issuer).await?;
        self.login().await
    }

    /// Gets new tokens without involving the user.
    pub(super) async fn renew(mut self, login: &Login) -> Result<Login, AuthError> {
        if self.oauth.client_credentials {
            let client_id = self.oauth.client_id.clone().unwrap_or_default();
            let client = ClientCredentialsConfig::ClientSecret {
                client_secret: self.given_secret(&client_id).unwrap_or_default(),
                client_id,
                scopes: self.oauth.scopes.clone(),
                resource: Some(self.resource.to_string()),
            };
            self.manager.configure_client_credentials(&client)?;
            self.manager.exchange_client_credentials(&client).await?;
        } else {
            let mut client = OAuthClientConfig::new(&login.client_id, NO_REDIRECT);
            client.client_secret =
                login.client_secret.clone().or(self.given_secret(&login.client_id));
            self.manager.configure_client(client)?;
            self.credentials.save(login.credentials()).await?;
            self.manager.refresh_token().await?;
        }
        let mut renewed = self.login().await?;
        (renewed.client_secret, renewed.asked_scopes) =
            (login.client_secret.clone(), login.asked_scopes.clone());
        Ok(renewed)
    }

    async fn login(&self) -> Result<Login, AuthError> {
        Ok(Login::of(self.credentials.load().await?.ok_or(AuthError::AuthorizationRequired)?))
    }

    /// Revokes the login's tokens, as in RFC 7009.
    pub(super) async fn revoke(&self, login: &Login) -> Result<(), String> {
        let field = |name| self.metadata.additional_fields.get(name);
        let endpoint = field(REVOCATION_ENDPOINT).and_then(|it| it.as_str());
        let endpoint = endpoint.ok_or("its authorization server offers no revocation")?;
        if login.issuer.as_ref().is_some_and(|it| {
            Some(it) != self.metadata.issuer.as_ref() && *it != self.metadata.token_endpoint
        }) {
            return Err("they are from another authorization server than it names now".into());
        }
        if is_secure(&self.resource) && !Url::parse(endpoint).is_ok_and(|it| is_secure(&it)) {
            return Err("its revocation endpoint is not https".into());
        }
        let methods = field("revocation_endpoint_auth_methods_supported")
            .or(field(AUTH_METHODS))
            .and_then(|it| it.as_array());
        let takes_basic =
            methods.is_none_or(|all| all.iter().any(|it| it == "client_secret_basic"));
        let secret = login.client_secret.clone().or(self.given_secret(&login.client_id));
        let tokens =
            [("refresh_token", &login.refresh_token), ("access_token", &login.access_token)];
        let mut outcomes = Vec::new();
        for (kind, token) in
            tokens.into_iter().filter_map(|(kind, token)| Some((kind, token.as_deref()?)))
        {
            let mut request = http::Request::post(endpoint).header(CONTENT_TYPE, FORM);
            let mut form = vec![("token", token), ("token_type_hint", kind)];
            match secret.as_deref() {
                Some(secret) if takes_basic => {
                    let [id, secret] = [&*login.client_id, secret].map(|it| {
                        form_urlencoded::byte_serialize(it.as_bytes()).collect::<String>()
                    });
                    request = request.header(
                        AUTHORIZATION,
                        format!("Basic {}", BASE64_STANDARD.encode(format!("{id}:{secret}"))),
                    );
                }
                secret => form.extend(
                    [("client_id", &*login.client_id)]
                        .into_iter()
                        .chain(secret.map(|it| ("client_secret", it))),
                ),
            }
            let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
            let request = request.body(body.into()).map_err(|it| it.to_string())?;
            outcomes.push(
                self.requests
                    .send(request, RequestKind::Unredirected)
                    .await
                    .map_err(|it| it.to_string())?
                    .status(),
            );
        }
        // Only the first counts: some issuers refuse an access token whose grant is already gone.
        match outcomes.first().filter(|status| !status.is_success()) {
            Some(status) => Err(format!("its authorization server answered HTTP {status}")),
            None => Ok(()),
        }
    }
}
