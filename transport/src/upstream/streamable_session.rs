//! rmcp's HTTP client, watched: the relay path needs the session that rmcp opens and renews, and
//! what the server sends unasked on rmcp's streams.

use std::{collections::HashMap, sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream::BoxStream};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use mcpweave_registry_core::{ConnectContext, Failure};
use parking_lot::Mutex;
use reqwest::Client;
use rmcp::{
    model::{ClientJsonRpcMessage, ClientRequest},
    transport::{
        StreamableHttpClientTransport,
        common::client_side_sse::ExponentialBackoff,
        streamable_http_client::{
            SseError, StreamableHttpClient, StreamableHttpClientTransportConfig,
            StreamableHttpError, StreamableHttpPostResponse,
        },
    },
};
use sse_stream::Sse;
use tokio::{sync::mpsc, time::sleep};

use super::{
    bearer::Bearer,
    events,
    http_clients::{Rebuff, describe},
    inbound::Inbound,
    opening::Opening,
    remote::Address,
    session::Session,
};
use crate::wire::message::{self, Message};

const PROBE_PATIENCE: Duration = Duration::from_secs(9);
const LATE_ANSWER_WAIT: Duration = Duration::from_millis(500);
const QUEUED_REPLIES: usize = 256;

type Error = StreamableHttpError<reqwest::Error>;
type Events = BoxStream<'static, Result<Sse, SseError>>;
type Headers = HashMap<HeaderName, HeaderValue>;

#[derive(Clone)]
pub(super) struct WatchedClient {
    client: Client,
    bearer: Bearer,
    seen: Arc<Seen>,
    inbound: Arc<Inbound>,
    max_message_bytes: usize,
}

#[derive(Default)]
pub(super) struct Seen {
    pub(super) session: Mutex<Option<HeaderValue>>,
    /// Why the last request failed. rmcp's own account is long, and may quote the URL.
    pub(super) failure: Mutex<Option<Rebuff>>,
}

/// A session whose handshake is done.
pub(super) struct Greeted {
    pub(super) session: Session,
    pub(super) inbound: Arc<Inbound>,
    pub(super) seen: Arc<Seen>,
    /// What `inbound` wants sent.
    pub(super) replies: mpsc::Receiver<Bytes>,
}

/// Also says whether the server has left a probe unanswered.
pub(super) async fn open(
    address: &Address,
    opening: Opening,
    context: &ConnectContext,
) -> Result<(Greeted, bool), Rebuff> {
    // rmcp's own fallback would wait behind the probe. The probe goes on meanwhile, since a server
    // that is only waking up answers both.
    let despite_silence = async {
        (opening == Opening::Probe).then_some(())?;
        sleep(PROBE_PATIENCE).await;
        let greeted = greet(address, Opening::Initialize, context).await.ok()?;
        sleep(LATE_ANSWER_WAIT).await;
        Some(greeted)
    };
    tokio::select! {
        biased;
        greeted = greet(address, opening, context) => Ok((greeted?, false)),
        Some(greeted) = despite_silence => Ok((greeted, true)),
    }
}

async fn greet(
    address: &Address,
    opening: Opening,
    context: &ConnectContext,
) -> Result<Greeted, Rebuff> {
    let (to_reply, replies) = mpsc::channel(QUEUED_REPLIES);
    let inbound = Inbound::new(context, &address.capabilities, to_reply);
    let (transport, seen) = transport(address, inbound.clone());
    let opened = Session::open(transport, opening, address.capabilities.clone()).await;
    let session = opened.map_err(|failure| seen.failure.lock().take().unwrap_or(failure.into()))?;
    Ok(Greeted { session, inbound, seen, replies })
}

fn transport(
    address: &Address,
    inbound: Arc<Inbound>,
) -> (StreamableHttpClientTransport<WatchedClient>, Arc<Seen>) {
    let mut config = StreamableHttpClientTransportConfig::with_uri(address.url.as_str());
    config.custom_headers = address.headers.iter().map(|(k, v)| (k.clone(), v.clone())).collect();
    // Without a cap, the wait to reopen the notification stream would grow for ever.
    let mut backoff = ExponentialBackoff::default();
    backoff.max_delay = Some(Duration::from_secs(30));
    config.retry_config = Arc::new(backoff);
    let client = WatchedClient {
        client: address.client.clone(),
        bearer: address.bearer.clone(),
        seen: Arc::default(),
        inbound,
        max_message_bytes: address.max_message_bytes,
    };
    let seen = client.seen.clone();
    (StreamableHttpClientTransport::with_client(client, config), seen)
}

impl WatchedClient {
    /// Leaves rmcp only the id of an event that is not for it, which it needs to resume the stream.
    fn sifted(&self, stream: Events) -> Events {
        let inbound = self.inbound.clone();
        let sift = move |event: Sse| {
            let texts = events::message(event.clone()).into_iter().flat_map(message::unbatched);
            let taken =
                texts.filter(|text| Message::parse(text).is_ok_and(|it| inbound.takes(it, None)));
            if taken.count() > 0 { Sse { data: None, ..event } } else { event }
        };
        stream.map_ok(sift).boxed()
    }

    /// Makes `attempt` with `headers` and the server's token.
    async fn authorized<T, F: Future<Output = Result<T, Error>>>(
        &self,
        headers: Headers,
        attempt: impl Fn(Headers) -> F,
    ) -> Result<T, Error> {
        let with_token = |token: HeaderMap| {
            let token = token.iter().map(|(name, value)| (name.clone(), value.clone()));
            attempt(headers.clone().into_iter().chain(token).collect())
        };
        let is_refusal = |it: &Result<T, Error>| {
            it.as_ref().err().and_then(status) == Some(StatusCode::UNAUTHORIZED)
        };
        match self.bearer.attempt(with_token, is_refusal).await {
            Ok(outcome) => outcome.map_err(|error| self.note(error)),
            Err(failure) => {
                let error = Error::Io(std::io::Error::other(failure.clone()));
                *self.seen.failure.lock() = Some(failure.into());
                Err(error)
            }
        }
    }

    fn note(&self, error: Error) -> Error {
        let (failure, error) = match (status(&error), error) {
            (Some(status), error) => (status.into(), without_url(error)),
            (None, Error::Client(cause)) => {
                let reason = describe(cause);
                (Failure::new(&reason).into(), Error::Io(std::io::Error::other(reason)))
            }
            (None, error @ Error::UnexpectedContentType(_)) => {
                (Rebuff::wrong_transport("what it answered is not MCP; check the URL"), error)
            }
            (None, error) => (Failure::new(error.to_string()).into(), error),
        };
        *self.seen.failure.lock() = Some(failure);
        error
    }
}

fn status(error: &Error) -> Option<StatusCode> {
    match error {
        Error::AuthRequired(_) => Some(StatusCode::UNAUTHORIZED),
        Error::InsufficientScope(_) => Some(StatusCode::FORBIDDEN),
        Error::HttpStatus(error) => StatusCode::from_u16(error.status).ok(),
        Error::Client(error) => error.status(),
        // For other statuses rmcp has only this text: "HTTP 404 Not Found: <body>".
        Error::UnexpectedServerResponse(text) => text.strip_prefix("HTTP ")?.get(..3)?.parse().ok(),
        _ => None,
    }
}

fn without_url(error: Error) -> Error {
    match error {
        Error::Client(cause) => Error::Client(cause.without_url()),
        other => other,
    }
}

impl StreamableHttpClient for WatchedClient {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        auth: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, Error> {
        let opens_session = matches!(
            &message,
            ClientJsonRpcMessage::Request(it) if matches!(it.request, ClientRequest::InitializeRequest(_))
        );
        let post = |headers| {
            self.client.post_message(
                uri.clone(),
                message.clone(),
                session.clone(),
                auth.clone(),
                headers,
            )
        };
        let response = self.authorized(headers, post).await?;
        if opens_session
            && let StreamableHttpPostResponse::Json(_, id) | StreamableHttpPostResponse::Sse(_, id) =
                &response
        {
            *self.seen.session.lock() = id.as_deref().and_then(|id| id.parse().ok());
        }
        Ok(match response {
            StreamableHttpPostResponse::Sse(stream, id) => {
                StreamableHttpPostResponse::Sse(self.sifted(stream), id)
            }
            other => other,
        })
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        auth: Option<String>,
        headers: Headers,
    ) -> Result<(), Error> {
        let delete = |headers| {
            self.client.delete_session(uri.clone(), session.clone(), auth.clone(), headers)
        };
        self.authorized(headers, delete).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        auth: Option<String>,
        headers: Headers,
    ) -> Result<Events, Error> {
        let get = |headers| {
            let (uri, session, last_event, auth) =
                (uri.clone(), session.clone(), last_event.clone(), auth.clone());
            let limit = self.max_message_bytes;
            self.client
                .get_stream_with_max_sse_event_size(uri, session, last_event, auth, headers, limit)
        };
        Ok(self.sifted(self.authorized(headers, get).await?))
    }
}
