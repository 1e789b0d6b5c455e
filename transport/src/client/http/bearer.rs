//! Sends a request with a server's token, and retries once if the token has to be renewed.

use std::sync::Arc;

use http::{HeaderMap, HeaderValue, StatusCode, header::AUTHORIZATION};
use mcpweave_http_client::{Error, RequestKind, challenge};
use mcpweave_registry_core::{Failure, ServiceLog, TokenSource, config::Secret};
use reqwest::{RequestBuilder, Response};

use super::Address;

#[derive(Clone)]
pub(super) struct Bearer {
    pub(super) source: Option<Arc<dyn TokenSource>>,
    /// The log masks each token, since the server may repeat it.
    pub(super) log: ServiceLog,
}

impl Address {
    /// Sends `request` with the token. A 401 means that the server did nothing, so the request is
    /// retried once with a renewed token. The outer error says why no token is available.
    pub(super) async fn send(
        &self,
        request: impl Fn() -> RequestBuilder,
        kind: RequestKind,
    ) -> Result<Result<Response, Error>, Failure> {
        let sent = self.send_with_token(request, kind).await?;
        if let (Ok(response), Some(source)) = (&sent, &self.bearer.source)
            && response.status() == StatusCode::FORBIDDEN
            && let Some(scopes) =
                self.missing_scopes(response.status(), challenge(response).as_deref())
        {
            source.note_missing_scopes(&scopes).await;
        }
        Ok(sent)
    }

    async fn send_with_token(
        &self,
        request: impl Fn() -> RequestBuilder,
        kind: RequestKind,
    ) -> Result<Result<Response, Error>, Failure> {
        let token = self.bearer.token(None).await?;
        let sent = self.client.send(request().headers(header(token.as_ref())?), kind).await;
        let is_refused = sent.as_ref().is_ok_and(|it| it.status() == StatusCode::UNAUTHORIZED);
        if token.is_none() || !is_refused {
            return Ok(sent);
        }
        match self.bearer.token(token.as_ref()).await? {
            Some(renewed) if token.as_ref() != Some(&renewed) => {
                Ok(self.client.send(request().headers(header(Some(&renewed))?), kind).await)
            }
            _ => Ok(sent),
        }
    }
}

impl Bearer {
    async fn token(&self, refused: Option<&Secret>) -> Result<Option<Secret>, Failure> {
        let Some(source) = &self.source else { return Ok(None) };
        Ok(source.token(refused).await?.inspect(|token| self.log.hide(token)))
    }
}

fn header(token: Option<&Secret>) -> Result<HeaderMap, Failure> {
    let mut all = HeaderMap::new();
    if let Some(token) = token {
        let value = HeaderValue::try_from(format!("Bearer {}", token.expose()));
        let mut value =
            value.map_err(|_| Failure::needing_login("its token is not valid in a header"))?;
        value.set_sensitive(true);
        all.insert(AUTHORIZATION, value);
    }
    Ok(all)
}
