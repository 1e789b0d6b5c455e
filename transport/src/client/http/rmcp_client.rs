//! Sends rmcp's requests: the handshake, pings, and the streams for server-initiated messages.
//!
//! They use the same connections, token and size limit as relayed calls.

use std::{
    collections::HashMap,
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use futures_util::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use mcpweave_http_client::{Refusal, RequestKind};
use mcpweave_jsonrpc::{
    message::{self, Message},
    pacing::Pacer,
};
use mcpweave_registry_core::Failure;
use parking_lot::Mutex;
use reqwest::Response;
use rmcp::{
    model::{ClientJsonRpcMessage, ClientRequest, RequestId, ServerJsonRpcMessage},
    transport::streamable_http_client::{
        AuthRequiredError, HttpStatusError, InsufficientScopeError, SseError, StreamableHttpClient,
        StreamableHttpError, StreamableHttpPostResponse as Posted,
    },
};
use sse_stream::Sse;

use super::{Address, errors::ConnectError, events};
use crate::{client::inbound::Inbound, protocol::headers};

const NOT_MCP: &str = "what it answered is not MCP";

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
    /// Whether the server has replied to `server/discover` in a way that `initialize` may not get,
    /// and has not been sent that yet.
    pub(super) may_be_legacy: AtomicBool,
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
        let sent =
            self.address.send(request, RequestKind::Ordinary).await.map_err(|it| self.fail(it))?;
        let response = sent.map_err(|error| self.fail(Failure::new(error.to_string())))?;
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
    fn fail_with_refusal(&self, refusal: &Refusal, all: &HeaderMap) -> Error {
        let (error, status) = (self.fail(self.address.refused(refusal)), refusal.status);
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

    /// An error that answers a POST is about its `request`, even if it has no id.
    fn read_message(
        body: &[u8],
        request: Option<&RequestId>,
    ) -> Result<ServerJsonRpcMessage, Failure> {
        let mut message = serde_json::from_slice(body)
            .map_err(|error| Failure::new(format!("its reply is not valid JSON-RPC: {error}")))?;
        if let ServerJsonRpcMessage::Error(error) = &mut message {
            error.id = request.cloned();
        }
        Ok(message)
    }

    /// An error status may come with a JSON-RPC error, which rmcp can act on.
    async fn read_refusal(
        &self,
        request: Option<&RequestId>,
        response: Response,
    ) -> Result<Posted, Error> {
        let all = response.headers().clone();
        let refusal = Refusal::read(response).await;
        let error = self.fail_with_refusal(&refusal, &all);
        if matches!(refusal.status.as_u16(), 401 | 429) || refusal.retry_after.is_some() {
            self.state.may_be_legacy.store(false, SeqCst);
            return Err(error);
        }
        match Self::read_message(&refusal.body, request) {
            Ok(message @ ServerJsonRpcMessage::Error(_))
                if refusal.status != StatusCode::FORBIDDEN =>
            {
                Ok(Posted::Json(message, None))
            }
            _ => Err(error),
        }
    }

    /// Strips the data from events that `Inbound` handles. rmcp still needs their ids to resume.
    fn events(&self, response: Response) -> Events {
        let events = events::events(response, self.address.max_message_bytes);
        let state = (events, self.inbound.clone(), Pacer::default());
        let filtered = stream::try_unfold(state, async |(mut events, inbound, mut pacer)| {
            let next = events.try_next().await.map_err(|error| SseError::Body(error.into()))?;
            let Some(event) = next else { return Ok(None) };
            let began = Pacer::now();
            let texts = events::message(event.clone()).into_iter().flat_map(message::unbatched);
            let taken = texts.filter(|text| {
                Message::parse(text).is_ok_and(|parsed| inbound.try_handle(parsed, None))
            });
            let event = if taken.count() > 0 { Sse { data: None, ..event } } else { event };
            pacer.pace(began).await;
            Ok(Some((event, (events, inbound, pacer))))
        });
        filtered.boxed()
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
        let (request, request_id) = match &message {
            ClientJsonRpcMessage::Request(sent) => (Some(&sent.request), Some(&sent.id)),
            _ => (None, None),
        };
        let (is_probe, is_initialize) = (
            matches!(request, Some(ClientRequest::DiscoverRequest(_))),
            matches!(request, Some(ClientRequest::InitializeRequest(_))),
        );
        self.state.may_be_legacy.store(false, SeqCst);
        self.state.failure.lock().take();
        let response = self.send(Method::POST, session.as_deref(), extra, Some(body)).await?;
        self.state.may_be_legacy.store(is_probe, SeqCst);
        let (status, all) = (response.status(), response.headers());
        if !status.is_success() {
            return self.read_refusal(request_id, response).await;
        }
        if is_initialize {
            *self.state.id.lock() = all.get(headers::SESSION_ID).cloned();
        }
        let id = all.get(headers::SESSION_ID).and_then(|id| id.to_str().ok()).map(str::to_owned);
        let has_no_body = matches!(status, StatusCode::ACCEPTED | StatusCode::NO_CONTENT);
        if headers::has_content_type(all, headers::EVENT_STREAM) && !has_no_body {
            Ok(Posted::Sse(self.events(response), id))
        } else if request.is_none() {
            // Some servers answer a notification with 200, and any body.
            Ok(Posted::Accepted)
        } else if headers::has_content_type(all, headers::JSON) && !has_no_body {
            let body = events::body(response, self.address.max_message_bytes).await;
            let message =
                body.map_err(Failure::new).and_then(|it| Self::read_message(&it, request_id));
            Ok(Posted::Json(message.map_err(|failure| self.fail(failure))?, id))
        } else {
            Err(self.fail(self.address.not_mcp(NOT_MCP)))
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
                let all = response.headers().clone();
                Err(self.fail_with_refusal(&Refusal::read(response).await, &all))
            }
            _ if is(headers::EVENT_STREAM) || is(headers::JSON) => Ok(self.events(response)),
            _ => Err(self.fail(self.address.not_mcp(NOT_MCP))),
        }
    }
}
