//! Sends requests to an API, with its credentials.

use std::{collections::HashMap, sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use mcpweave_forge_common::{RETRIES, wait_before_retry};
use mcpweave_http_client::{Error, HttpClient, RequestKind, Settings, read_body, retry_after};
use mcpweave_registry_core::{
    TokenSource,
    config::{Redactor, Secret},
};
use reqwest::{
    StatusCode, Url,
    header::{AUTHORIZATION, COOKIE, HeaderMap, HeaderName, HeaderValue},
};
use tokio::{sync::Mutex, time::sleep};

use crate::{
    credentials::Placement,
    request::{Outgoing, encoded},
    spec::Slot,
};

/// A longer `Retry-After` is passed on to the caller.
const MAX_RETRY_WAIT: Duration = Duration::from_secs(30);

pub(crate) struct Reply {
    pub(crate) status: StatusCode,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
    /// The keys and tokens that went into a slot of the request.
    pub(crate) keys: Vec<Secret>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ApiError {
    #[error("{0}")]
    Credentials(String),
    #[error(transparent)]
    Http(#[from] Error),
}

impl ApiError {
    pub(crate) fn may_have_arrived(&self) -> bool {
        matches!(self, Self::Http(error) if !error.is_unsent())
    }
}

/// An entry's credentials and connections.
#[derive(Clone)]
pub(crate) struct Api {
    pub(crate) headers: HeaderMap,
    pub(crate) tokens: Option<Arc<dyn TokenSource>>,
    /// Whether a forwarded `Authorization` header takes the place of those tokens.
    pub(crate) prefers_forwarded: bool,
    /// Masks the credentials that the entry holds.
    pub(crate) redactor: Redactor,
    pub(crate) settings: Settings,
    pub(crate) clients: Arc<Mutex<HashMap<String, HttpClient>>>,
}

impl Api {
    /// Sends `request`, and reads a reply of at most `limit` bytes. The caller's `forwarded` headers
    /// override the entry's, and the token overrides both, unless a forwarded one is preferred.
    pub(crate) async fn send(
        &self,
        request: &Outgoing,
        placement: &Placement,
        forwarded: &HeaderMap,
        limit: usize,
    ) -> Result<Reply, ApiError> {
        let client = self.client(&request.url).await?;
        let mut retries = if request.only_reads() { RETRIES } else { 0 };
        let has_own_token = self.prefers_forwarded && forwarded.contains_key(AUTHORIZATION);
        let token = if placement.token.is_some() && !has_own_token {
            self.token(None).await?
        } else {
            None
        };
        let (mut token, mut may_renew) = (token, true);
        loop {
            let (mut signed, mut keys) = (request.clone(), Vec::new());
            signed.headers.extend(self.headers_for(request, forwarded));
            placement.moved.iter().for_each(|(name, _)| _ = signed.headers.remove(name));
            for (name, slot) in
                placement.moved.iter().filter_map(|(name, it)| Some((name, it.as_ref()?)))
            {
                let own = self.headers.get(name).filter(|_| !forwarded.contains_key(slot.name()));
                if let Some(key) = forwarded.get(name).or(own) {
                    keys.extend(fill(&mut signed, slot, &String::from_utf8_lossy(key.as_bytes()))?);
                }
            }
            if let Some((token, slot)) = token.as_ref().zip(placement.token.as_ref()) {
                keys.extend(fill(&mut signed, slot, token.expose())?);
            }
            let mut builder = client.request(signed.method, signed.url).headers(signed.headers);
            if let Some(body) = signed.body {
                builder = builder.body(body);
            }
            // One caller's `GET /login` must not sign in the others by a shared cookie.
            let mut response = client.send(builder, RequestKind::Personal).await?;
            let (status, wait) = (response.status(), retry_after(response.headers()));

            // The API did nothing, so even a write may be sent again.
            if status == StatusCode::UNAUTHORIZED
                && token.is_some()
                && std::mem::take(&mut may_renew)
            {
                let renewed = self.token(token.as_ref()).await?;
                if renewed.is_some() && renewed != token {
                    token = renewed;
                    continue;
                }
            }
            if let Some(wait) =
                wait_before_retry(status, wait, MAX_RETRY_WAIT).filter(|_| retries > 0)
            {
                retries -= 1;
                drop(response);
                sleep(wait).await;
                continue;
            }
            let headers = std::mem::take(response.headers_mut());
            return Ok(Reply { status, headers, body: read_body(response, limit).await?, keys });
        }
    }

    /// Returns the entry's and the caller's headers, with the cookies of `request` added to theirs.
    fn headers_for(&self, request: &Outgoing, forwarded: &HeaderMap) -> HeaderMap {
        let mut headers = self.headers.clone();
        headers.extend(forwarded.clone());
        if let Some(cookies) = request.headers.get(COOKIE) {
            add_cookies(&mut headers, cookies.as_bytes());
        }
        headers
    }

    async fn token(&self, refused: Option<&Secret>) -> Result<Option<Secret>, ApiError> {
        let Some(tokens) = &self.tokens else { return Ok(None) };
        tokens.token(refused).await.map_err(|failure| ApiError::Credentials(failure.reason))
    }

    async fn client(&self, url: &Url) -> Result<HttpClient, Error> {
        let (mut clients, origin) = (self.clients.lock().await, url.origin().ascii_serialization());
        if let Some(client) = clients.get(&origin) {
            return Ok(client.clone());
        }
        let client = Box::pin(HttpClient::new(url, self.settings.clone())).await?;
        Ok(clients.entry(origin).or_insert(client).clone())
    }
}

/// Puts `key` into `slot`, and returns the ways in which the request now spells it.
fn fill(request: &mut Outgoing, slot: &Slot, key: &str) -> Result<Vec<Secret>, ApiError> {
    let invalid =
        || ApiError::Credentials(format!("the key is not valid in `{:.80}`", slot.name()));
    let is_authorization = slot.name().eq_ignore_ascii_case("authorization");
    let value = match slot {
        Slot::Certificate => return Ok(Vec::new()),
        Slot::Query(name) => {
            // The link to a next page may have the key already.
            let (name, old) = (encoded(name), request.url.query().unwrap_or_default());
            let is_other = |pair: &&str| !pair.is_empty() && pair.split('=').next() != Some(&name);
            let pair = format!("{name}={}", encoded(key));
            let query =
                old.split('&').filter(is_other).chain([&*pair]).collect::<Vec<_>>().join("&");
            request.url.set_query(Some(&query));
            return Ok(vec![key.into()]);
        }
        Slot::Cookie(name) => {
            add_cookies(&mut request.headers, format!("{name}={key}").as_bytes())
                .ok_or_else(invalid)?;
            return Ok(vec![key.into()]);
        }
        Slot::Basic if key.contains(':') => format!("Basic {}", BASE64_STANDARD.encode(key)),
        Slot::Basic if !key.contains(' ') => format!("Basic {key}"),
        // Swagger has no bearer scheme, so its specs call the token a key in `Authorization`.
        _ if is_authorization && !key.contains(' ') => format!("Bearer {key}"),
        _ => key.to_owned(),
    };
    let name = HeaderName::try_from(slot.name()).map_err(|_| invalid())?;
    let mut header = HeaderValue::try_from(&value).map_err(|_| invalid())?;
    header.set_sensitive(true);
    request.headers.insert(name, header);
    let password = key.split_once(':').filter(|_| *slot == Slot::Basic).map(|(_, it)| it);
    Ok([key].into_iter().chain(value.rsplit(' ').next()).chain(password).map(Into::into).collect())
}

/// Adds to the `Cookie` header. Returns `None` if `cookies` cannot be in a header.
fn add_cookies(headers: &mut HeaderMap, cookies: &[u8]) -> Option<()> {
    let earlier = headers.get(COOKIE).map(HeaderValue::as_bytes);
    let all = earlier.into_iter().chain([cookies]).collect::<Vec<_>>().join(&b"; "[..]);
    let mut header = HeaderValue::try_from(all).ok()?;
    header.set_sensitive(true);
    headers.insert(COOKIE, header);
    Some(())
}
