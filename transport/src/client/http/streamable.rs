//! The relay path to a streamable HTTP server: each request is a POST of its own.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, TryFutureExt, stream};
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use mcpweave_jsonrpc::message::{self, Message};
use mcpweave_registry_core::{CallContext, CallError, ConnectContext, Failure, Object};
use reqwest::{RequestBuilder, Response};
use rmcp::{Peer, RoleClient, model::ClientRequest};
use tokio::time::{sleep, timeout};
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use super::{
    Address,
    errors::{ConnectError, describe, refusal},
    events::{self, Events},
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
    protocol::{
        headers,
        hop::{self, Era},
        methods,
    },
};

/// The timeout for work that no caller waits for: a cancellation, or draining a finished stream.
const BACKGROUND_TIMEOUT: Duration = Duration::from_secs(2);
const RESUME_AFTER: Duration = Duration::from_secs(1);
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
    let wire = Arc::new(StreamableWire {
        sender,
        era: Era::of(version).unwrap_or(Era::Legacy),
        renews_sessions: !context.screened && context.owner.is_none(),
        peer: session.peer.clone(),
        renewing: tokio::sync::Mutex::default(),
        inbound: inbound.clone(),
        background_tasks: TaskTracker::new(),
        loss: ConnectionLoss::default(),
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
            let _ = this.address.bearer.send(request).await;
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
    ) -> Result<Response, CallError> {
        let request = || request().headers(forwarded.clone());
        let sent = match forwarded.contains_key(header::AUTHORIZATION) {
            true => request().send().await,
            false => self.sender.address.bearer.send(request).await.map_err(|it| self.lose(it))?,
        };
        let response = sent.map_err(|error| {
            let gone = error.is_connect();
            let failure = Failure::new(describe(error));
            if gone {
                self.lose_before_execution(failure)
            } else {
                CallError::unanswered(failure.reason)
            }
        })?;
        match response.status() {
            status @ StatusCode::UNAUTHORIZED if forwarded.is_empty() => {
                Err(self.lose_before_execution(refusal(status)))
            }
            _ => Ok(response),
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
            self.send(move || build(session.clone()), &forwarded).map_err(|error| match error {
                // A retry by the supervisor would only be refused again.
                CallError::NotExecuted(reason) => {
                    context.note_not_sent();
                    CallError::Unavailable(reason)
                }
                other => other,
            })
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
            // Many servers say 400 instead. That could also be about this request alone, so it is
            // not sent again, and the supervisor reconnects only if a ping is refused too.
            StatusCode::BAD_REQUEST
                if session.is_some() && Box::pin(self.ping()).await.is_err() =>
            {
                Err(self.lose(Failure::new("it no longer knows our session")))
            }
            _ => Ok(response),
        }
    }

    /// Pings through rmcp, so that rmcp also gets the 404 and opens a new session.
    async fn renew(&self, forgotten: &Option<HeaderValue>) -> Result<(), CallError> {
        let _one_at_a_time = self.renewing.lock().await;
        if self.sender.session() == *forgotten {
            let pinged = self.ping().await;
            if self.sender.session() == *forgotten && pinged.is_err() {
                return Err(self.lose(Failure::new("it forgot our session, and opened no new one")));
            }
            self.inbound.reset();
        }
        Ok(())
    }

    async fn ping(&self) -> Result<(), rmcp::ServiceError> {
        self.peer.send_request(ClientRequest::PingRequest(Default::default())).await.map(drop)
    }

    async fn read_json(&self, response: Response) -> Result<Object, CallError> {
        let status = response.status();
        let body = events::body(response, self.sender.address.max_message_bytes).await;
        match Message::read(&body.map_err(CallError::unanswered)?).await {
            Ok(Message::Response { id: Some(_), outcome }) => outcome.map_err(CallError::Refused),
            _ if status.is_server_error() => Err(CallError::unanswered(refusal(status).reason)),
            _ if !status.is_success() => Err(CallError::Unavailable(refusal(status).reason)),
            Ok(Message::Response { outcome: Err(error), .. }) => Err(CallError::Refused(error)),
            Ok(_) => Err(CallError::Unavailable("its reply is not a response".into())),
            Err(malformed) => Err(invalid_reply(&malformed.reason)),
        }
    }

    async fn read_events(
        &self,
        response: Response,
        id: u64,
        context: &CallContext,
    ) -> Result<Object, CallError> {
        let mut stream = events::events(response, self.sender.address.max_message_bytes);
        let (mut last_event, mut pause) = (None, RESUME_AFTER);
        loop {
            while let Some(event) = stream.next().await {
                let mut event = event.map_err(CallError::unanswered)?;
                last_event = event.id.take().or(last_event);
                pause = event.retry.map_or(pause, Duration::from_millis);
                for text in events::message(event).into_iter().flat_map(message::unbatched) {
                    if let Some(outcome) = self.receive(&text, id, context).await {
                        self.finish(stream);
                        return outcome;
                    }
                }
            }
            // A legacy server may end a stream early, and expects to be asked for the rest.
            let Some(last) = last_event.as_deref().filter(|_| self.era == Era::Legacy) else {
                break;
            };
            sleep(pause.max(RESUME_AFTER / 10)).await;
            let resume = || {
                self.sender
                    .builder(Method::GET, self.sender.session())
                    .header(headers::LAST_EVENT_ID, last)
            };
            let names = &self.sender.address.forward_headers;
            let response = self.send(resume, &headers::forwarded(context.caller(), names)).await;
            // The server has already accepted the call, so it must not be sent again.
            let response = response.map_err(|error| match error {
                CallError::NotExecuted(reason) => CallError::unanswered(reason),
                other => other,
            })?;
            if !is_event_stream(&response) {
                break;
            }
            stream = events::events(response, self.sender.address.max_message_bytes);
        }
        Err(CallError::unanswered("it ended its reply without a result"))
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
            Ok(Message::Notification { method, params }) if method == methods::PROGRESS => {
                if params.get(hop::PROGRESS_TOKEN).and_then(relay_id) == Some(call) {
                    context.progress(params);
                }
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
        let id = request.id;
        let mut cancel = CancelUnanswered(Some((self, id)));
        let outcome = match self.post(request, context).await {
            Ok(response) if is_event_stream(&response) => {
                Box::pin(self.read_events(response, id, context)).await
            }
            Ok(response) => self.read_json(response).await,
            Err(error) => Err(error),
        };
        cancel.0 = None;
        outcome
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
