//! Requests to the GraphQL endpoint.

pub(crate) mod access;
mod debug;

use std::time::Duration;

use bytes::Bytes;
use mcpweave_forge_common::{Tokens, masked, wait_before_retry};
use mcpweave_http_client::{
    Error as HttpError, HttpClient, RequestKind, Settings, read_body, retry_after,
};
use mcpweave_registry_core::Object;
use reqwest::{
    Method, StatusCode,
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue},
};
use tokio::{
    sync::OnceCell,
    time::{sleep, timeout},
};

use self::access::Access;
use crate::ForgeOptions;

const USER_AGENT: &str = concat!("mcpweave-forge/", env!("CARGO_PKG_VERSION"));

pub(crate) struct Api {
    pub(crate) access: Access,
    client: OnceCell<HttpClient>,
    tokens: Option<Tokens>,
    prefers_forwarded: bool,
    debug: Option<debug::Printer>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Effect {
    Reads,
    Writes,
}

pub(crate) struct Reply {
    pub(crate) status: StatusCode,
    pub(crate) retry_after: Option<Duration>,
    pub(crate) body: String,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ApiError {
    #[error("token_command {0}")]
    Token(String),
    #[error("{0}")]
    Unreachable(HttpError),
    #[error("the request to the API failed: {0}")]
    Failed(String),
    #[error("the API did not answer within {0:?}, the `timeout` in forge.yaml")]
    TimedOut(Duration),
    #[error(
        "the API's reply is larger than {0} bytes, the `max_reply_bytes` in forge.yaml; ask for less"
    )]
    TooLarge(usize),
}

impl From<HttpError> for ApiError {
    fn from(error: HttpError) -> Self {
        match error {
            error if error.is_unsent() => Self::Unreachable(error),
            HttpError::TooLarge(limit) => Self::TooLarge(limit),
            HttpError::Failed(cause) => Self::Failed(cause),
            other => Self::Failed(other.to_string()),
        }
    }
}

impl ApiError {
    pub(crate) fn may_have_arrived(&self) -> bool {
        !matches!(self, Self::Token(_) | Self::Unreachable(_))
    }
}

impl Api {
    pub(crate) fn new(mut access: Access, options: &ForgeOptions) -> Self {
        let json = HeaderValue::from_static("application/json");
        let replies =
            HeaderValue::from_static("application/json, application/graphql-response+json");
        let tokens = access.token_command.clone().map(|it| Tokens::new(it, access.timeout));
        access.headers.entry(CONTENT_TYPE).or_insert(json);
        access.headers.entry(ACCEPT).or_insert(replies);
        let debug = options.debug.then_some(debug::Printer { show_secrets: options.show_secrets });
        Self {
            access,
            client: OnceCell::new(),
            tokens,
            debug,
            prefers_forwarded: options.prefers_forwarded,
        }
    }

    /// Posts `body`. The caller's `forwarded` headers override the configured ones, and the token
    /// overrides both, unless a forwarded one is preferred.
    pub(crate) async fn send(
        &self,
        body: Bytes,
        effect: Effect,
        forwarded: Option<&HeaderMap>,
    ) -> Result<Reply, ApiError> {
        let mut retries = if effect == Effect::Reads { self.access.retries } else { 0 };
        let mut may_renew = true;
        let is_personal = forwarded.is_some_and(|headers| !headers.is_empty());
        let kind = if is_personal { RequestKind::Personal } else { RequestKind::Ordinary };
        let has_own_token =
            self.prefers_forwarded && forwarded.is_some_and(|it| it.contains_key(AUTHORIZATION));
        loop {
            let token = match self.tokens.as_ref().filter(|_| !has_own_token) {
                Some(tokens) => Some(tokens.current().await.map_err(ApiError::Token)?),
                None => None,
            };
            let headers = || {
                let mut headers = self.access.headers.clone();
                headers.extend(forwarded.cloned().unwrap_or_default());
                if let Some(token) = &token {
                    headers.insert(AUTHORIZATION, token.header.clone());
                }
                headers
            };
            let limit = self.access.timeout;
            let reply = timeout(limit, self.post(headers, body.clone(), kind)).await;
            let reply = reply.map_err(|_| ApiError::TimedOut(limit))??;

            let wait = wait_before_retry(reply.status, reply.retry_after, limit);
            match (reply.status, wait, self.tokens.as_ref().zip(token)) {
                // The API did nothing, so even a mutation may be sent again.
                (StatusCode::UNAUTHORIZED, _, Some((tokens, refused))) => {
                    tokens.discard(&refused);
                    if !std::mem::take(&mut may_renew) {
                        return Ok(reply);
                    }
                }
                (_, Some(wait), _) if retries > 0 => {
                    retries -= 1;
                    sleep(wait).await;
                }
                _ => return Ok(reply),
            }
        }
    }

    async fn post(
        &self,
        headers: impl Fn() -> HeaderMap,
        body: Bytes,
        kind: RequestKind,
    ) -> Result<Reply, ApiError> {
        let url = &self.access.url;
        let client = self.client.get_or_try_init(|| {
            let mut settings = Settings::default();
            (settings.user_agent, settings.certificates) =
                (USER_AGENT, self.access.certificates.clone());
            Box::pin(HttpClient::new(url, settings))
        });
        let client = client.await?;
        self.debug.inspect(|debug| debug.request(url, &headers(), &body));
        let request = client.request(Method::POST, url.clone()).headers(headers()).body(body);
        let response = client.send(request, kind).await?;

        let (status, retry_after) = (response.status(), retry_after(response.headers()));
        let to_print = self.debug.map(|debug| (debug, response.headers().clone()));
        let body = Vec::from(read_body(response, self.access.max_reply_bytes).await?);
        let body = String::from_utf8(body)
            .unwrap_or_else(|it| String::from_utf8_lossy(it.as_bytes()).into_owned());
        let masked = |body: &str| self.masked(body, &headers());
        to_print.inspect(|(debug, received)| debug.reply(status, received, &body, masked));
        let is_error = !status.is_success()
            || body.contains(r#""errors""#)
                && Object::parse(body.trim_start_matches('\u{feff}'))
                    .is_ok_and(|it| has_errors(&it));
        let body = if is_error { masked(&body) } else { body };
        Ok(Reply { status, retry_after, body })
    }

    /// Returns `body` with the credentials that were `sent` masked, since an API may quote them
    /// when it rejects them.
    fn masked(&self, body: &str, sent: &HeaderMap) -> String {
        let mut redactor = self.access.credentials.clone();
        let is_added = |(name, value): &(_, &HeaderValue)| {
            value.is_sensitive() && self.access.headers.get(*name) != Some(value)
        };
        let added = sent.iter().filter(is_added).filter_map(|(_, value)| value.to_str().ok());
        added.for_each(|value| redactor.add(value));
        masked(body, &redactor)
    }
}

/// Whether a reply reports any errors.
pub(crate) fn has_errors(reply: &Object) -> bool {
    reply.get("errors").is_some_and(|errors| {
        !errors.is_null() && errors.to_items().is_none_or(|errors| !errors.is_empty())
    })
}
