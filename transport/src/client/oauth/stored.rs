//! Logins in a store. Stored registries depend on this format.
//!
//! Each of a service's credentials is a [`Login`], named by a digest of what it is valid for, so
//! that a token is sent only to the URL that it was issued for. The name of a caller's own login goes
//! on with a space and its owner. The single document of the kind `login` is rewritten at each login
//! of a service itself, so that gateways notice.

use std::time::SystemTime;

use mcpweave_auth::{digest, unix_millis};
use mcpweave_registry_core::{
    ServiceId,
    config::{LoginUser, OAuth},
    storage::{Document, Key},
};
use reqwest::Url;
use rmcp::transport::auth::StoredCredentials;
use serde::{Deserialize, Serialize};
use serde_json::json;

/// Tokens are renewed early, since a request takes time to arrive and clocks differ.
const RENEW_EARLY_MS: u64 = 30_000;

pub(super) fn key(service: &ServiceId, url: &Url, oauth: &OAuth) -> Key {
    let own_grant = oauth.client_credentials.then_some((&oauth.client_id, &oauth.scopes));
    let name = match &oauth.user {
        Some(LoginUser { label, key }) => {
            format!("{} {label}", digest(json!([url.as_str(), key]).to_string()))
        }
        None => digest(json!([url.as_str(), own_grant]).to_string()),
    };
    Key::of_credentials(service, name)
}

/// The document whose `asked_scopes` are those that the server has found missing since the login.
pub(super) fn missing_scopes_key(login: &Key) -> Key {
    let (digest, owner) = login.name.split_at(login.name.find(' ').unwrap_or(login.name.len()));
    Key::new(&*login.kind, &*login.owner, format!("{digest}-missing-scopes{owner}"))
}

pub(super) fn last_login() -> Key {
    Key::new("login", "", "last")
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Login {
    pub(super) client_id: String,
    /// The secret of a client that was registered dynamically for this login.
    pub(super) client_secret: Option<String>,
    pub(super) issuer: Option<String>,
    /// The scopes that were granted, in the issuer's own spelling.
    scopes: Vec<String>,
    pub(super) asked_scopes: Vec<String>,
    pub(super) access_token: Option<String>,
    pub(super) refresh_token: Option<String>,
    renew_at_ms: Option<u64>,
    expires_ms: Option<u64>,
    /// Until this time, only one process may use the refresh token, which may be single-use.
    pub(super) claimed_until_ms: Option<u64>,
}

impl Login {
    pub(super) fn read(document: &Document) -> Self {
        serde_json::from_str(&document.body).unwrap_or_default()
    }

    pub(super) fn body(&self) -> String {
        json!(self).to_string()
    }

    /// Returns the scopes that the next login has to ask for again.
    pub(super) fn earlier_scopes(self) -> Vec<String> {
        if self.asked_scopes.is_empty() { self.scopes } else { self.asked_scopes }
    }

    /// Returns what is kept of a login that the issuer no longer honours.
    pub(super) fn without_tokens(self) -> Self {
        Self { asked_scopes: self.earlier_scopes(), ..Self::default() }
    }

    pub(super) fn secrets(&self) -> impl Iterator<Item = &String> {
        self.access_token.iter().chain(&self.refresh_token).chain(&self.client_secret)
    }

    pub(super) fn is_due(&self) -> bool {
        self.renew_at_ms.is_some_and(|due| due <= unix_millis(SystemTime::now()))
    }

    pub(super) fn is_usable(&self) -> bool {
        self.access_token.is_some()
            && self.expires_ms.is_none_or(|end| end > unix_millis(SystemTime::now()))
    }

    pub(super) fn of(credentials: StoredCredentials) -> Self {
        let tokens = json!(credentials.token_response);
        let text = |field: &str| tokens[field].as_str().map(str::to_owned);
        let life =
            tokens["expires_in"].as_u64().filter(|&it| it > 0).map(|it| it.saturating_mul(1_000));
        let now = unix_millis(SystemTime::now());
        let usable = life.map(|life| life - RENEW_EARLY_MS.min(life / 10));
        Self {
            client_id: credentials.client_id,
            client_secret: None,
            asked_scopes: Vec::new(),
            issuer: credentials.issuer,
            scopes: credentials.granted_scopes,
            access_token: text("access_token"),
            refresh_token: text("refresh_token"),
            renew_at_ms: usable.map(|usable| now.saturating_add(usable)),
            expires_ms: life.map(|life| now.saturating_add(life)),
            claimed_until_ms: None,
        }
    }

    pub(super) fn credentials(&self) -> StoredCredentials {
        let tokens = json!({"token_type": "bearer", "access_token": self.access_token, "refresh_token": self.refresh_token});
        StoredCredentials::new(
            self.client_id.clone(),
            serde_json::from_value(tokens).ok(),
            self.scopes.clone(),
            None,
        )
        .with_issuer(self.issuer.clone())
    }
}
