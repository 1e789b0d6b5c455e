//! Finds out which user of the identity provider is at a browser, by OpenID Connect.

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{
    Method,
    header::{AUTHORIZATION, CONTENT_TYPE},
};
use mcpweave_http_client::{HttpClient, RequestKind, Settings, Url, is_secure, read_body};
use mcpweave_registry_core::Identity;
use serde_json::Value;

use crate::{Verifier, digest, random_text};

const MAX_REPLY_BYTES: usize = 1024 * 1024;

/// A browser that has been sent to the identity provider.
#[doc(hidden)]
pub struct BrowserCheck {
    /// The page to send it to.
    pub url: Url,
    /// What the provider's redirect has to repeat.
    pub state: String,
    code_verifier: String,
    nonce: String,
    redirect_uri: String,
    token_endpoint: Url,
}

impl Verifier {
    /// Returns `None` unless the gateway is a client of the provider.
    pub async fn begin_browser_check(
        &self,
        redirect_uri: &str,
    ) -> Option<Result<BrowserCheck, String>> {
        let client_id = self.provider.client_id.as_ref()?;
        let beginning = async {
            let metadata = self.keys.metadata().await?;
            let endpoint = |name: &str| {
                let url = metadata[name].as_str().and_then(|it| Url::parse(it).ok());
                url.filter(is_secure)
                    .ok_or_else(|| format!("the identity provider has no secure `{name}`"))
            };
            let random = || random_text().ok_or("the system gave no random bytes");
            let (mut url, state, code_verifier, nonce) =
                (endpoint("authorization_endpoint")?, random()?, random()?, random()?);
            url.query_pairs_mut().extend_pairs([
                ("response_type", "code"),
                ("client_id", client_id),
                ("redirect_uri", redirect_uri),
                ("scope", "openid"),
                ("state", &state),
                ("nonce", &nonce),
                ("code_challenge", &digest(&code_verifier)),
                ("code_challenge_method", "S256"),
            ]);
            let (redirect_uri, token_endpoint) =
                (redirect_uri.to_owned(), endpoint("token_endpoint")?);
            Ok(BrowserCheck { url, state, code_verifier, nonce, redirect_uri, token_endpoint })
        };
        Some(beginning.await)
    }

    /// Redeems the `code` of the provider's redirect, and returns who has signed in.
    pub async fn finish_browser_check(
        &self,
        check: &BrowserCheck,
        code: &str,
    ) -> Result<Identity, String> {
        let client_id = self.provider.client_id.as_deref().unwrap_or_default();
        let client = HttpClient::new(&check.token_endpoint, Settings::default())
            .await
            .map_err(|it| it.to_string())?;
        let form = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &check.redirect_uri),
            ("code_verifier", &check.code_verifier),
            ("client_id", client_id),
        ];
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        let mut request = client.request(Method::POST, check.token_endpoint.clone());
        request = request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form);
        if let Some(secret) = &self.provider.client_secret {
            let [id, secret] = [client_id, secret.expose()]
                .map(|it| form_urlencoded::byte_serialize(it.as_bytes()).collect::<String>());
            request = request.header(
                AUTHORIZATION,
                format!("Basic {}", BASE64_STANDARD.encode(format!("{id}:{secret}"))),
            );
        }
        let response =
            client.send(request, RequestKind::Unredirected).await.map_err(|it| it.to_string())?;
        let reply = read_body(response, MAX_REPLY_BYTES).await.map_err(|it| it.to_string())?;
        let reply: Value = serde_json::from_slice(&reply).unwrap_or_default();
        let refusal = || {
            format!(
                "the identity provider gave no ID token ({:.100})",
                reply["error"].as_str().unwrap_or("no reason")
            )
        };
        let claims =
            self.decode(reply["id_token"].as_str().ok_or_else(refusal)?, &[client_id]).await;
        let claims = claims.ok().filter(|claims| claims["nonce"] == *check.nonce);
        let subject = claims.as_ref().and_then(|claims| claims["sub"].as_str());
        Ok(self.identity_of(subject.ok_or("the identity provider's ID token is not valid")?))
    }
}
