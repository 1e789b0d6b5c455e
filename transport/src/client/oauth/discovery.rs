//! Finds the authorization server of an MCP server.

use http::{HeaderValue, Method, StatusCode, header};
use mcpweave_http_client::{RequestKind, challenge, is_secure};
use mcpweave_registry_core::config::{OAuth, Remote};
use reqwest::Url;
use rmcp::transport::auth::{AuthError, AuthorizationManager, AuthorizationMetadata};
use serde_json::json;
use tokio::time::timeout;

use super::requests::{Requests, TIMEOUT};
use crate::{client::remote::header_map, protocol::headers};

pub(super) const AUTH_METHODS: &str = "token_endpoint_auth_methods_supported";
pub(super) const REVOCATION_ENDPOINT: &str = "revocation_endpoint";
/// What Entra ID's metadata for several tenants has in place of a tenant.
const ANY_TENANT: &str = "{tenantid}";

/// Checks the addresses in an entry's `oauth`.
pub(crate) fn check_addresses(oauth: &OAuth) -> Result<(), String> {
    oauth.addresses().into_iter().try_for_each(|(key, address)| match address.map(Url::parse) {
        Some(Ok(url)) if matches!(url.scheme(), "http" | "https") => Ok(()),
        Some(_) => {
            Err(format!("its `oauth.{key}` is not a web address, such as `https://id.example.com`"))
        }
        None => Ok(()),
    })
}

/// Returns the metadata with the entry's settings applied, and whether its endpoints are a guess.
pub(super) async fn discover(
    manager: &AuthorizationManager,
    requests: &Requests,
    url: &Url,
    remote: &Remote,
) -> Result<(AuthorizationMetadata, bool), String> {
    let oauth = &remote.oauth;
    check_addresses(oauth)?;
    // Even if this fails, it learns the scopes and the resource's own name for itself.
    let challenge = challenge_of(requests, url, remote).await;
    let found = manager.resolve_metadata_from_challenge(challenge.as_deref()).await;
    let is_guessed = found.as_ref().is_ok_and(|it| !it.source.is_discovered());
    let mut found = named_by_server(requests, oauth, found.map(|it| it.metadata)).await;
    let is_issuer = |it: &AuthorizationMetadata, issuer: &str| {
        it.issuer
            .as_deref()
            .is_some_and(|it| it.trim_end_matches('/') == issuer.trim_end_matches('/'))
    };
    if let Some(issuer) = &oauth.issuer
        && !found.as_ref().is_ok_and(|it| is_issuer(it, issuer))
    {
        found = metadata_at(requests, issuer).await;
    }
    let has_endpoints = oauth.token_url.is_some()
        && (oauth.authorization_url.is_some() || oauth.client_credentials);
    let is_guessed = is_guessed && oauth.issuer.is_none();
    let mut metadata = match found {
        // The endpoints may be those of another issuer than the server names.
        Ok(found)
            if has_endpoints
                && oauth.issuer.is_none()
                && Some(&found.token_endpoint) != oauth.token_url.as_ref() =>
        {
            from_entry(oauth)
        }
        Err(_) if has_endpoints => from_entry(oauth),
        found => found?,
    };
    metadata.token_endpoint = oauth.token_url.clone().unwrap_or(metadata.token_endpoint);
    metadata.authorization_endpoint =
        oauth.authorization_url.clone().unwrap_or(metadata.authorization_endpoint);
    metadata
        .additional_fields
        .extend(oauth.revocation_url.clone().map(|it| (REVOCATION_ENDPOINT.into(), it.into())));
    if oauth.token_url.is_some() {
        // Providers that publish no metadata document the secret as a parameter.
        metadata
            .additional_fields
            .entry(AUTH_METHODS.into())
            .or_insert(json!(["client_secret_post"]));
    }
    // If the MCP server itself uses plain HTTP, the tokens travel unencrypted anyway.
    if is_secure(url) && !Url::parse(&metadata.token_endpoint).is_ok_and(|it| is_secure(&it)) {
        return Err("its token endpoint is not https".into());
    }
    Ok((metadata, is_guessed && !has_endpoints))
}

fn from_entry(oauth: &OAuth) -> AuthorizationMetadata {
    let mut metadata = AuthorizationMetadata::default();
    metadata.issuer = oauth.issuer.clone();
    // rmcp needs this even when no browser is involved.
    metadata.authorization_endpoint = oauth.token_url.clone().unwrap_or_default();
    metadata
}

/// Returns the server's challenge to a request without a token. Many challenge only a POST.
async fn challenge_of(requests: &Requests, url: &Url, remote: &Remote) -> Option<String> {
    let mut all = header_map(remote).ok()?;
    all.remove(header::AUTHORIZATION);
    all.insert(header::ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    all.insert(header::CONTENT_TYPE, HeaderValue::from_static(headers::JSON));
    let client = requests.client(url).await.ok()?;
    let request = match remote.is_rest_api {
        true => client.request(Method::GET, url.clone()),
        false => client
            .request(Method::POST, url.clone())
            .headers(all)
            .body(r#"{"jsonrpc":"2.0","id":0,"method":"tools/list","params":{}}"#),
    };
    let response =
        timeout(TIMEOUT, client.send(request, RequestKind::Ordinary)).await.ok()?.ok()?;
    challenge(&response).filter(|_| response.status() == StatusCode::UNAUTHORIZED)
}

/// Accepts the issuers that rmcp refuses and the user has allowed, and explains the other refusals.
async fn named_by_server(
    requests: &Requests,
    oauth: &OAuth,
    found: Result<AuthorizationMetadata, AuthError>,
) -> Result<AuthorizationMetadata, String> {
    match found {
        Ok(metadata) => Ok(metadata),
        Err(AuthError::AuthorizationServerMismatch {
            expected_issuer: named,
            received_issuer: stated,
        }) => {
            let is_of_tenants = stated.split_once(ANY_TENANT).is_some_and(|(start, end)| {
                Url::parse(start).is_ok_and(|_| start.ends_with('/'))
                    && named
                        .strip_prefix(start)
                        .and_then(|it| it.strip_suffix(end))
                        .is_some_and(|it| !it.contains('/'))
            });
            if oauth.issuer.as_ref() == Some(&stated) {
                // Anyone can claim to be that issuer, so a configured client's secret goes only there.
                let metadata = metadata_at(requests, &named).await?;
                let origin = |address: &str| Url::parse(address).ok().map(|url| url.origin());
                let revocation =
                    metadata.additional_fields.get(REVOCATION_ENDPOINT).and_then(|it| it.as_str());
                let is_issuers = |address: &str| origin(address) == origin(&stated);
                if oauth.client_id.is_none()
                    || is_issuers(&metadata.token_endpoint) && revocation.is_none_or(is_issuers)
                {
                    return Ok(metadata);
                }
            } else if is_of_tenants && oauth.issuer.is_none() {
                return metadata_at(requests, &named).await;
            }
            Err(format!(
                "its authorization server is {named}, but the metadata there names {stated} as the \
                 issuer; if you trust that, set `oauth.issuer` to it in the entry"
            ))
        }
        Err(error) => {
            if let AuthError::AuthorizationServersUnavailable { authorization_servers, .. } = &error
            {
                // rmcp skips an issuer that is written as a private IP address.
                let is_private =
                    |it: &&String| Url::parse(it).is_ok_and(|it| it.domain().is_none());
                if let Some(issuer) = authorization_servers.iter().find(is_private) {
                    let metadata = metadata_at(requests, issuer).await?;
                    if metadata.issuer.as_deref().map(|it| it.trim_end_matches('/'))
                        == Some(issuer.trim_end_matches('/'))
                    {
                        return Ok(metadata);
                    }
                }
            }
            Err(match &error {
                // rmcp's message leaves out why a request failed.
                AuthError::DiscoveryRequestFailed { source, .. } => format!("{error}: {source}"),
                AuthError::AuthorizationServersUnavailable { .. } => {
                    format!(
                        "{error}; set `oauth.authorization_url` and `oauth.token_url` in the entry"
                    )
                }
                _ => error.to_string(),
            })
        }
    }
}

/// Fetches the metadata that `issuer` publishes, whichever issuer that names.
async fn metadata_at(requests: &Requests, issuer: &str) -> Result<AuthorizationMetadata, String> {
    let mut url = Url::parse(issuer).map_err(|error| format!("{issuer}: {error}"))?;
    let path = url.path().trim_end_matches('/').to_owned();
    for candidate in [
        format!("/.well-known/oauth-authorization-server{path}"),
        format!("/.well-known/openid-configuration{path}"),
        format!("{path}/.well-known/openid-configuration"),
    ] {
        url.set_path(&candidate);
        let request =
            http::Request::get(url.as_str()).body(Vec::new()).map_err(|it| it.to_string())?;
        let reply = requests
            .send(request, RequestKind::Ordinary)
            .await
            .map_err(|it| format!("{issuer}: {it}"))?;
        if let Ok(metadata) = serde_json::from_slice(reply.body())
            && reply.status().is_success()
        {
            return Ok(metadata);
        }
    }
    Err(format!(
        "{issuer} publishes no metadata; set `oauth.authorization_url` and `oauth.token_url` in the entry"
    ))
}
