//! Sends rmcp's requests: the handshake, pings, and the streams for server-initiated messages.
//!
//! They use the same connections, token and size limit as relayed calls.

use std::{collections::HashMap, io, sync::Arc};

use futures_util::{StreamExt, TryStreamExt, stream::BoxStream};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use mcpweave_jsonrpc::message::{self, Message};
use mcpweave_registry_core::Failure;
use parking_lot::Mutex;
use reqwest::Response;
use rmcp::{
    ErrorData,
    model::{ClientJsonRpcMessage, ClientRequest, ServerJsonRpcMessage},
    transport::streamable_http_client::{
        AuthRequiredError, HttpStatusError, InsufficientScopeError, SseError, StreamableHttpClient,
        StreamableHttpError, StreamableHttpPostResponse as Posted,
    },
};
use sse_stream::Sse;

use super::{
    Address,
    errors::{ConnectError, describe},
    events,
};
use crate::{client::inbound::Inbound, protocol::headers};

const NOT_MCP: &str = "what it answered is not MCP; check the URL";

type Error = StreamableHttpError<io::Error>;
type Events = BoxStream<'static, Result<Sse, SseError>>;
type Headers = HashMap<HeaderName, HeaderValue>;

#[derive(Clone)]
pub(super) struct RmcpClient {
    pub(super) address: Address,
    pub(super) state: Arc<SessionState>,
    pub(super) inbound: Arc<Inbound>,
}

/// The state that rmcp's requests and the relayed calls share.
#[derive(Default)]
pub(super) struct SessionState {
    /// The `Mcp-Session-Id` of the last `initialize`.
    pub(super) id: Mutex<Option<HeaderValue>>,
    /// Why the last request failed, which rmcp would only give as text.
    pub(super) failure: Mutex<Option<ConnectError>>,
}

impl RmcpClient {
    /// Sends a request. A 404 in a session becomes the error that makes rmcp open a new session.
    async fn send(
        &self,
        method: Method,
        session: Option<&str>,
        extra: Headers,
        body: Option<Vec<u8>>,
    ) -> Result<Response, Error> {
        let mut all = HeaderMap::from_iter(extra);
        all.insert(header::ACCEPT, HeaderValue::from_static("text/event-stream, application/json"));
        all.extend(session.and_then(|id| Some((headers::SESSION_ID, id.parse().ok()?))));
        let request = || {
            let request = self.address.client.request(method.clone(), self.address.url.clone());
            match &body {
                Some(body) => {
                    request.header(header::CONTENT_TYPE, headers::JSON).body(body.clone())
                }
                None => request,
            }
            .headers(all.clone())
        };
        let sent = self.address.bearer.send(request).await.map_err(|failure| self.fail(failure))?;
        let response = sent.map_err(|error| self.fail(Failure::new(describe(error))))?;
        if response.status() == StatusCode::NOT_FOUND && session.is_some() {
            self.fail(Failure::new("it no longer knows our session"));
            return Err(Error::SessionExpired);
        }
        Ok(response)
    }

    fn fail(&self, cause: impl Into<ConnectError>) -> Error {
        let cause = cause.into();
        let error = Error::Client(io::Error::other(cause.failure.clone()));
        *self.state.failure.lock() = Some(cause);
        error
    }

    /// Maps a status to an rmcp error, whose kind decides whether and when rmcp reopens a stream.
    fn fail_with_status(&self, status: StatusCode, all: &HeaderMap) -> Error {
        let error = self.fail(status);
        let header = |name| headers::single(all, &name).map(str::to_owned);
        match (status.as_u16(), header(header::WWW_AUTHENTICATE)) {
            (401, Some(challenge)) => Error::AuthRequired(AuthRequiredError::new(challenge)),
            (403, Some(challenge)) => {
                Error::InsufficientScope(InsufficientScopeError::new(challenge, None))
            }
            (429 | 500.., _) => {
                HttpStatusError::new(status.as_u16(), header(header::RETRY_AFTER)).into()
            }
            _ => error,
        }
    }

    async fn read_message(&self, response: Response) -> Result<ServerJsonRpcMessage, Failure> {
        let body =
            events::body(response, self.address.max_message_bytes).await.map_err(Failure::new)?;
        serde_json::from_slice(&body)
            .map_err(|error| Failure::new(format!("its reply is not valid JSON-RPC: {error}")))
    }

    /// An error status may come with a JSON-RPC error, which says more than the status does.
    async fn read_refusal(
        &self,
        sent: &ClientJsonRpcMessage,
        has_session: bool,
        response: Response,
    ) -> Result<Posted, Error> {
        let (status, all) = (response.status(), response.headers().clone());
        if matches!(status.as_u16(), 401 | 403 | 429) {
            return Err(self.fail_with_status(status, &all));
        }
        let probe = match sent {
            ClientJsonRpcMessage::Request(sent) if !has_session && status.is_client_error() => {
                matches!(sent.request, ClientRequest::DiscoverRequest(_)).then(|| sent.id.clone())
            }
            _ => None,
        };
        let mut refusal = None;
        if (probe.is_some() || headers::has_content_type(&all, headers::JSON))
            && let Ok(ServerJsonRpcMessage::Error(error)) = self.read_message(response).await
        {
            refusal = Some(error);
        }
        match (probe, refusal) {
            // Legacy servers refuse the probe in many forms, often without its id. rmcp falls back
            // to `initialize` only on a well-formed error.
            (Some(id), refusal) => {
                let plain =
                    || ErrorData::invalid_request(format!("it answered HTTP {status}"), None);
                let error = refusal.map_or_else(plain, |refusal| refusal.error);
                Ok(Posted::Json(ServerJsonRpcMessage::error(error, Some(id)), None))
            }
            (None, Some(refusal)) => Ok(Posted::Json(ServerJsonRpcMessage::Error(refusal), None)),
            (None, None) => Err(self.fail_with_status(status, &all)),
        }
    }

    /// Strips the data from events that `Inbound` handles. rmcp still needs their ids to resume.
    fn events(&self, response: Response) -> Events {
        let inbound = self.inbound.clone();
        let filter = move |event: Sse| {
            let texts = events::message(event.clone()).into_iter().flat_map(message::unbatched);
            let taken = texts.filter(|text| {
                Message::parse(text).is_ok_and(|parsed| inbound.try_handle(parsed, None))
            });
            if taken.count() > 0 { Sse { data: None, ..event } } else { event }
        };
        let events = events::events(response, self.address.max_message_bytes);
        events.map_ok(filter).map_err(|reason| SseError::Body(reason.into())).boxed()
    }
}

impl StreamableHttpClient for RmcpClient {
    type Error = io::Error;

    async fn post_message(
        &self,
        _url: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _token: Option<String>,
        extra: Headers,
    ) -> Result<Posted, Error> {
        let body = serde_json::to_vec(&message)?;
        let response = self.send(Method::POST, session.as_deref(), extra, Some(body)).await?;
        let (status, all) = (response.status(), response.headers());
        if !status.is_success() {
            return self.read_refusal(&message, session.is_some(), response).await;
        }
        let request = match &message {
            ClientJsonRpcMessage::Request(sent) => Some(&sent.request),
            _ => None,
        };
        if let Some(ClientRequest::InitializeRequest(_)) = request {
            *self.state.id.lock() = all.get(headers::SESSION_ID).cloned();
        }
        let id = all.get(headers::SESSION_ID).and_then(|id| id.to_str().ok()).map(str::to_owned);
        if matches!(status, StatusCode::ACCEPTED | StatusCode::NO_CONTENT) {
            Ok(Posted::Accepted)
        } else if headers::has_content_type(all, headers::EVENT_STREAM) {
            Ok(Posted::Sse(self.events(response), id))
        } else if request.is_none() {
            // Some servers answer a notification with 200, and any body.
            Ok(Posted::Accepted)
        } else if headers::has_content_type(all, headers::JSON) {
            Ok(Posted::Json(self.read_message(response).await.map_err(|it| self.fail(it))?, id))
        } else {
            Err(self.fail(ConnectError::wrong_transport(NOT_MCP)))
        }
    }

    async fn delete_session(
        &self,
        _url: Arc<str>,
        session: Arc<str>,
        _token: Option<String>,
        extra: Headers,
    ) -> Result<(), Error> {
        // A server need not allow this, and nothing depends on its answer.
        self.send(Method::DELETE, Some(&session), extra, None).await.map(drop)
    }

    async fn get_stream(
        &self,
        _url: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _token: Option<String>,
        mut extra: Headers,
    ) -> Result<Events, Error> {
        extra.extend(last_event.and_then(|id| Some((headers::LAST_EVENT_ID, id.parse().ok()?))));
        let response = self.send(Method::GET, session.as_deref(), extra, None).await?;
        let is = |media_type| headers::has_content_type(response.headers(), media_type);
        match response.status() {
            StatusCode::METHOD_NOT_ALLOWED => Err(Error::ServerDoesNotSupportSse),
            status if !status.is_success() => {
                Err(self.fail_with_status(status, response.headers()))
            }
            _ if is(headers::EVENT_STREAM) || is(headers::JSON) => Ok(self.events(response)),
            _ => Err(self.fail(ConnectError::wrong_transport(NOT_MCP))),
        }
    }
}
