//! The relay path to a streamable HTTP server: each request is a POST of its own.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, TryFutureExt, stream};
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use mcpweave_http_client::{Refusal, RequestKind};
use mcpweave_jsonrpc::{
    message::{self, Message},
    pacing::Pacer,
};
use mcpweave_registry_core::{CallContext, CallError, ConnectContext, Failure, Json, Object};
use reqwest::{RequestBuilder, Response};
use rmcp::{Peer, RoleClient, model::ClientRequest};
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use super::{
    Address,
    errors::ConnectError,
    events::{self, Events, StreamError},
    handshake::{self, Handshake},
    rmcp_client::SessionState,
};
use crate::{
    client::{
        ConnectionLoss, Outbound, Wire,
        connection::{Opened, Upstream},
        inbound::Inbound,
        invalid_reply,
        opening::HandshakeMode,
        relay_id,
    },
    protocol::{headers, hop::Era, methods},
};

/// The timeout for work that no caller waits for: a cancellation, or draining a finished stream.
const BACKGROUND_TIMEOUT: Duration = Duration::from_secs(2);
const RESUME_AFTER: Duration = Duration::from_secs(1);
/// How often in a row the connection for the rest of a stream may fail.
const MAX_FAILED_RESUMPTIONS: usize = 10;
const PING_TIMEOUT: Duration = Duration::from_secs(5);
/// A server counts as gone once it has refused this many further connections, one a second.
const REFUSALS_BEFORE_LOSS: usize = 3;
const REPLIES_AT_ONCE: usize = 16;
const REPLY_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) async fn connect(
    address: &Address,
    mode: HandshakeMode,
    context: &ConnectContext,
) -> Result<Arc<Upstream>, ConnectError> {
    let (Handshake { session, inbound, state, mut replies }, silent) =
        handshake::open(address, mode, context).await?;
    let memo = mode.memo(silent, &session.server, context);

    let version = session.server.protocol_version.as_str();
    let sender = Sender { address: address.clone(), version: headers::encode(version), state };
    let replier = sender.clone();
    let replying = stream::poll_fn(move |cx| replies.poll_recv(cx))
        .for_each_concurrent(REPLIES_AT_ONCE, move |reply| {
            timeout(REPLY_TIMEOUT, replier.send_one_way(reply)).map(drop)
        });
    let (loss, refused) = (ConnectionLoss::default(), Arc::new(Notify::new()));
    let watching = sender.clone().watch_refusals(refused.clone(), inbound.clone(), loss.clone());
    let wire = Arc::new(StreamableWire {
        sender,
        refused,
        _watching: AbortOnDropHandle::new(tokio::spawn(watching)),
        era: Era::of(version).unwrap_or(Era::Legacy),
        renews_sessions: !context.screened && context.owner.is_none(),
        peer: session.peer.clone(),
        renewing: tokio::sync::Mutex::default(),
        inbound: inbound.clone(),
        background_tasks: TaskTracker::new(),
        loss,
        _replying: AbortOnDropHandle::new(tokio::spawn(replying)),
    });
    Ok(Upstream::start(Opened { wire, inbound, session, memo, process_id: None }, context).await?)
}

struct StreamableWire {
    sender: Sender,
    era: Era,
    /// Whether a session that the server has forgotten is replaced without telling the supervisor.
    renews_sessions: bool,
    peer: Peer<RoleClient>,
    renewing: tokio::sync::Mutex<()>,
    inbound: Arc<Inbound>,
    background_tasks: TaskTracker,
    loss: ConnectionLoss,
    /// Notified when a request could not connect.
    refused: Arc<Notify>,
    _watching: AbortOnDropHandle<()>,
    _replying: AbortOnDropHandle<()>,
}

/// Builds requests with the headers that every request needs.
#[derive(Clone)]
struct Sender {
    address: Address,
    version: HeaderValue,
    state: Arc<SessionState>,
}

impl Sender {
    fn session(&self) -> Option<HeaderValue> {
        self.state.id.lock().clone()
    }

    /// Sends a message that has no answer.
    fn send_one_way(&self, message: Bytes) -> impl Future<Output = ()> + use<> {
        let this = self.clone();
        async move {
            let request = || this.builder(Method::POST, this.session()).body(message.clone());
            let _ = this.address.send(request, RequestKind::Ordinary).await;
        }
    }

    /// Sends a ping, to learn whether the server can be reached and knows our session.
    async fn knock(&self) -> Option<Result<Response, mcpweave_http_client::Error>> {
        let ping =
            Bytes::from(message::request(&Json::string("knock"), methods::PING, &Object::new()));
        let request = || self.builder(Method::POST, self.session()).body(ping.clone());
        timeout(PING_TIMEOUT, self.address.send(request, RequestKind::Probe)).await.ok()?.ok()
    }

    /// Whether a ping gets 400, for another reason than that the server has no such method.
    async fn refuses_session(&self) -> bool {
        let Some(Ok(response)) = self.knock().await else { return false };
        let refusal = Refusal::read(response).await;
        let lacks_ping = matches!(Message::parse(&refusal.body), Ok(Message::Response { outcome: Err(error), .. })
            if message::error_code(&error) == Some(message::METHOD_NOT_FOUND));
        refusal.status == StatusCode::BAD_REQUEST && !lacks_ping
    }

    /// One refused connection does not end the session, which holds state and other clients' calls.
    async fn watch_refusals(
        self,
        refused: Arc<Notify>,
        inbound: Arc<Inbound>,
        loss: ConnectionLoss,
    ) {
        loop {
            refused.notified().await;
            for refusals in 1.. {
                sleep(Duration::from_secs(1)).await;
                let Some(error) =
                    self.knock().await.and_then(Result::err).filter(|it| it.is_unsent())
                else {
                    break;
                };
                if refusals >= REFUSALS_BEFORE_LOSS && inbound.callers.is_idle() {
                    return loss.record(Failure::new(error.to_string()));
                }
            }
        }
    }

    fn builder(&self, method: Method, session: Option<HeaderValue>) -> RequestBuilder {
        let mut all = self.address.headers.clone();
        all.insert(header::ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        all.insert(headers::PROTOCOL_VERSION, self.version.clone());
        all.extend(session.map(|session| (headers::SESSION_ID, session)));
        if method == Method::POST {
            all.insert(header::CONTENT_TYPE, HeaderValue::from_static(headers::JSON));
        }
        self.address.client.request(method, self.address.url.clone()).headers(all)
    }
}

impl StreamableWire {
    /// Sends a request. A refusal of one caller's forwarded credentials does not end the
    /// connection. A request that the server did not accept fails with [`CallError::NotExecuted`].
    async fn send(
        &self,
        request: impl Fn() -> RequestBuilder,
        forwarded: &HeaderMap,
        is_probe: bool,
    ) -> Result<Response, CallError> {
        let (address, request) = (&self.sender.address, || request().headers(forwarded.clone()));
        let kind = match (forwarded.is_empty(), is_probe) {
            (false, _) => RequestKind::Personal,
            (true, true) => RequestKind::Probe,
            (true, false) => RequestKind::Ordinary,
        };
        let sent = match forwarded.contains_key(header::AUTHORIZATION) {
            true => Box::pin(address.client.send(request(), kind)).await,
            false => address.send(request, kind).await.map_err(|it| self.lose(it))?,
        };
        match sent {
            Ok(response)
                if response.status() == StatusCode::UNAUTHORIZED && forwarded.is_empty() =>
            {
                let refusal = Box::pin(Refusal::read(response)).await;
                Err(self.lose_before_execution(address.refused(&refusal).failure))
            }
            Ok(response) => Ok(response),
            Err(error) if error.is_unsent() => {
                self.refused.notify_one();
                Err(CallError::NotExecuted(error.to_string()))
            }
            Err(error) => Err(CallError::unanswered(error)),
        }
    }

    fn lose(&self, failure: Failure) -> CallError {
        self.loss.record(failure.clone());
        CallError::Unavailable(failure.reason)
    }

    fn lose_before_execution(&self, failure: Failure) -> CallError {
        self.loss.record(failure.clone());
        CallError::NotExecuted(failure.reason)
    }

    async fn post(
        &self,
        request: Outbound<'_>,
        context: &CallContext,
    ) -> Result<Response, CallError> {
        let (body, caller) = (Bytes::from(request.message), context.caller());
        let forwarded = headers::forwarded(caller, &self.sender.address.forward_headers);
        let build = |session| {
            let mut post = self.sender.builder(Method::POST, session).body(body.clone());
            if self.era == Era::Modern {
                post =
                    post.header(headers::METHOD, request.method).headers(request.headers.clone());
                post = request
                    .target
                    .iter()
                    .fold(post, |post, target| post.header(headers::NAME, headers::encode(target)));
            }
            post
        };
        let post = |session: Option<HeaderValue>| {
            self.send(move || build(session.clone()), &forwarded, is_probe(request.method)).map_err(
                |error| match error {
                    // A retry by the supervisor would only be refused again.
                    CallError::NotExecuted(reason) => {
                        context.note_not_sent();
                        CallError::Unavailable(reason)
                    }
                    other => other,
                },
            )
        };
        let session = self.sender.session();
        let response = post(session.clone()).await?;
        match response.status() {
            // The server may be a new version, whose tools must be listed before any is called.
            // Also, a client with a private session must be told that its state is gone.
            StatusCode::NOT_FOUND if session.is_some() && !self.renews_sessions => {
                Err(self.lose_before_execution(Failure::new("it no longer knows our session")))
            }
            // The server has forgotten the session, so it did nothing and may be asked again.
            StatusCode::NOT_FOUND if session.is_some() => {
                Box::pin(self.renew(&session)).await?;
                post(self.sender.session()).await
            }
            _ => Ok(response),
        }
    }

    /// Pings through rmcp, so that rmcp also gets the 404 and opens a new session.
    async fn renew(&self, forgotten: &Option<HeaderValue>) -> Result<(), CallError> {
        let _one_at_a_time = self.renewing.lock().await;
        if self.sender.session() == *forgotten {
            let ping = self.peer.send_request(ClientRequest::PingRequest(Default::default()));
            let is_answered = matches!(timeout(PING_TIMEOUT, ping).await, Ok(Ok(_)));
            if self.sender.session() == *forgotten && !is_answered {
                let failure = Failure::new("it forgot our session, and opened no new one");
                return Err(self.lose_before_execution(failure));
            }
            self.inbound.reset();
        }
        Ok(())
    }

    async fn read_json(&self, response: Response) -> Result<Object, CallError> {
        let body = events::body(response, self.sender.address.max_message_bytes).await;
        match Message::read(&body.map_err(CallError::unanswered)?).await {
            Ok(Message::Response { id, outcome }) if id.is_some() || outcome.is_err() => {
                outcome.map_err(CallError::Refused)
            }
            Ok(_) => Err(CallError::Unavailable("its reply is not a response".into())),
            Err(malformed) => Err(invalid_reply(&malformed.reason)),
        }
    }

    async fn read_refusal(&self, response: Response, call: u64) -> Result<Object, CallError> {
        let refusal = Refusal::read(response).await;
        // Many servers say 400 for a session that they have forgotten.
        if refusal.status == StatusCode::BAD_REQUEST
            && self.sender.session().is_some()
            && self.sender.refuses_session().await
        {
            let failure = Failure::new("it no longer knows our session");
            // A server that names the call has read it, and so may have run it.
            let id = mcpweave_jsonrpc::salvage::id(&refusal.body, &refusal.body);
            let is_named = id.as_ref().and_then(relay_id) == Some(call);
            return Err(if is_named {
                self.lose(failure)
            } else {
                self.lose_before_execution(failure)
            });
        }
        let reason = || self.sender.address.refused(&refusal).failure.reason;
        match Message::parse(&refusal.body) {
            Ok(Message::Response { id: Some(_), outcome })
                if refusal.retry_after.is_none()
                    && self
                        .sender
                        .address
                        .missing_scopes(refusal.status, refusal.challenge.as_deref())
                        .is_none() =>
            {
                outcome.map_err(CallError::Refused)
            }
            _ if refusal.status.is_server_error() => Err(CallError::unanswered(reason())),
            _ => Err(CallError::Unavailable(reason())),
        }
    }

    async fn read_events(
        &self,
        response: Response,
        id: u64,
        context: &CallContext,
    ) -> Result<Object, CallError> {
        let mut stream = events::events(response, self.sender.address.max_message_bytes);
        let (mut last_event, mut pause, mut pacer) = (None, RESUME_AFTER, Pacer::default());
        loop {
            let mut cause = "it ended its reply without a result".to_owned();
            while let Some(event) = stream.next().await {
                let mut event = match event {
                    Ok(event) => event,
                    Err(StreamError::Invalid(reason)) => return Err(CallError::unanswered(reason)),
                    Err(StreamError::Broken(reason)) => {
                        cause = reason;
                        break;
                    }
                };
                let began = Pacer::now();
                last_event = event.id.take().or(last_event);
                pause = event.retry.map_or(pause, Duration::from_millis);
                for text in events::message(event).into_iter().flat_map(message::unbatched) {
                    if let Some(outcome) = self.receive(&text, id, context).await {
                        self.finish(stream);
                        return outcome;
                    }
                }
                pacer.pace(began).await;
            }
            // A legacy server that gives its events ids can be asked for the rest.
            let resumed = match last_event.as_deref().filter(|_| self.era == Era::Legacy) {
                Some(last) => {
                    Box::pin(self.resume(last, pause.max(RESUME_AFTER / 10), context)).await
                }
                None => None,
            };
            let response = resumed.ok_or_else(|| CallError::unanswered(cause))?;
            stream = events::events(response, self.sender.address.max_message_bytes);
        }
    }

    /// Asks for the events after `last`. The call itself is never sent again.
    async fn resume(&self, last: &str, pause: Duration, context: &CallContext) -> Option<Response> {
        let forwarded = headers::forwarded(context.caller(), &self.sender.address.forward_headers);
        let request = || {
            self.sender
                .builder(Method::GET, self.sender.session())
                .header(headers::LAST_EVENT_ID, last)
        };
        for _ in 0..MAX_FAILED_RESUMPTIONS {
            sleep(pause).await;
            match self.send(request, &forwarded, false).await {
                Ok(response) if is_event_stream(&response) => return Some(response),
                // 409 means that the server has not yet noticed the end of the old stream.
                Ok(response) if !matches!(response.status().as_u16(), 409 | 502..=504) => break,
                _ if self.loss.get().is_some() => break,
                _ => {}
            }
        }
        None
    }

    /// Handles one message of a call's stream. Returns the outcome if the message is the response.
    async fn receive(
        &self,
        text: &Bytes,
        call: u64,
        context: &CallContext,
    ) -> Option<Result<Object, CallError>> {
        match Message::read(text).await {
            Ok(Message::Response { id, outcome }) => {
                let ours = id.is_none_or(|id| relay_id(&id) == Some(call));
                return ours.then(|| outcome.map_err(CallError::Refused));
            }
            Ok(other) => _ = self.inbound.try_handle(other, Some(context)),
            Err(malformed) => {
                let id = mcpweave_jsonrpc::salvage::id(text, text)?;
                return (relay_id(&id) == Some(call))
                    .then(|| Err(invalid_reply(&malformed.reason)));
            }
        }
        None
    }

    /// Reads a stream to its end, so that its connection can be reused.
    fn finish(&self, mut stream: Events) {
        if !matches!(stream.next().now_or_never(), Some(None)) {
            self.run_in_background(stream.for_each(async |_| {}));
        }
    }

    fn run_in_background(&self, task: impl Future<Output = ()> + Send + 'static) {
        // A call may be dropped outside the runtime, while the runtime shuts down.
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            self.background_tasks
                .spawn_on(async { timeout(BACKGROUND_TIMEOUT, task).await }, &runtime);
        }
    }
}

fn is_probe(method: &str) -> bool {
    matches!(method, methods::PING | methods::DISCOVER)
}

fn is_event_stream(response: &Response) -> bool {
    response.status().is_success()
        && headers::has_content_type(response.headers(), headers::EVENT_STREAM)
}

/// Cancels a call at a legacy server when dropped. For a modern one, disconnecting is enough.
struct CancelUnanswered<'a>(Option<(&'a StreamableWire, u64)>);

impl Drop for CancelUnanswered<'_> {
    fn drop(&mut self) {
        if let Some((wire, id)) = self.0.filter(|(wire, _)| wire.era == Era::Legacy) {
            wire.run_in_background(
                wire.sender.send_one_way(methods::cancellation(id.into()).into()),
            );
        }
    }
}

#[async_trait]
impl Wire for StreamableWire {
    async fn exchange(
        &self,
        request: Outbound<'_>,
        context: &CallContext,
    ) -> Result<Object, CallError> {
        let (id, is_probe) = (request.id, is_probe(request.method));
        let mut cancel = CancelUnanswered(Some((self, id)));
        let outcome = match self.post(request, context).await {
            Ok(response) if is_event_stream(&response) => {
                Box::pin(self.read_events(response, id, context)).await
            }
            Ok(response) if response.status().is_success() => self.read_json(response).await,
            // A server that limits our rate is alive, and a new session would only add requests.
            Ok(response) if is_probe && response.status() == StatusCode::TOO_MANY_REQUESTS => {
                Ok(Object::new())
            }
            Ok(response) => Box::pin(self.read_refusal(response, id)).await,
            Err(error) => Err(error),
        };
        cancel.0 = None;
        outcome
    }

    async fn notify(
        &self,
        method: &str,
        message: Vec<u8>,
        context: &CallContext,
    ) -> Result<(), CallError> {
        let request = Outbound { id: 0, method, target: None, headers: &HeaderMap::new(), message };
        self.post(request, context).await.map(drop)
    }

    fn mirrors_arguments(&self) -> bool {
        self.era == Era::Modern
    }

    fn loss(&self) -> &ConnectionLoss {
        &self.loss
    }

    async fn close(&self) {
        self.loss.record(crate::client::stopped());
        self.background_tasks.close();
        self.background_tasks.wait().await;
    }
}
