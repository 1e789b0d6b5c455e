//! A gateway with an identity provider.

use std::time::{SystemTime, UNIX_EPOCH};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use mcpweave_fixture::{AuthServer, Client, Era, OpenReply, Process, SigningKey};
use serde_json::{Value, json};

use super::Home;

pub(crate) const AUDIENCE: &str = "https://gateway.example/mcp";

pub(crate) fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs()
}

pub(crate) struct Team {
    pub(crate) home: Home,
    pub(crate) provider: AuthServer,
    pub(crate) key: SigningKey,
    pub(crate) origin: String,
    pub(crate) gateway: Process,
}

impl Team {
    /// Starts a gateway at which scopes alone decide, with the composite `c`.
    pub(crate) async fn trusting_scopes(more: &[&str]) -> Team {
        let home = Home::new();
        home.create(json!({"name": "c"})).await;
        Team::serve(home, &[&["--trust-scopes"], more].concat()).await
    }

    pub(crate) async fn serve(home: Home, more: &[&str]) -> Team {
        let (provider, key) = (AuthServer::start().await, SigningKey::new("first"));
        let shared_secret = json!({"kty": "oct", "kid": "shared", "k": BASE64.encode("published")});
        provider.publish_keys(&[json!({"kty": "unheard-of"}), shared_secret, key.public()]);
        let flags = ["--oidc-issuer", provider.issuer(), "--audience", AUDIENCE];
        let (gateway, origin) = home.serve_http(&[&flags, more].concat()).await;
        Team { home, provider, key, origin, gateway }
    }

    /// Good claims, with `changes` over them. A null takes one out.
    pub(crate) fn claims(&self, changes: Value) -> Value {
        let issuer = self.provider.issuer();
        let mut claims = json!({"iss": issuer, "aud": AUDIENCE, "sub": "user-1", "exp": now() + 600, "scope": "openid mcpweave"});
        let members = claims.as_object_mut().unwrap();
        members.extend(changes.as_object().unwrap().clone());
        members.retain(|_, value| !value.is_null());
        claims
    }

    pub(crate) fn token(&self, changes: Value) -> String {
        self.key.sign(&self.claims(changes))
    }

    /// A JWT with none of the gateway's scopes, as most providers issue by default.
    pub(crate) fn token_of(&self, user: &str, groups: &[&str]) -> String {
        self.token(json!({"sub": user, "groups": groups, "scope": "openid"}))
    }

    pub(crate) async fn client(&self, route: &str, era: Era, token: &str) -> Client {
        Client::http_with_token(&(self.origin.clone() + route), era, token).await
    }

    pub(crate) async fn ask(&self, route: &str, token: &str) -> OpenReply {
        let url = self.origin.clone() + route;
        let client = Client::http_without_handshake(&url, Era::Modern);
        let list = client.envelope("1", "tools/list", "{}");
        client.open("POST", &url, &list, &[("authorization", &format!("Bearer {token}"))]).await
    }
}
