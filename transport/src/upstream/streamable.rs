//! The relay path to a streamable HTTP server: each request is a POST of its own.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::{FutureExt, StreamExt};
use http::{HeaderValue, Method, StatusCode, header};
use mcpweave_registry_core::{
    CallContext, CallError, Caller, Connection, Failure, ListKind, Object, ServiceLog,
};
use reqwest::{RequestBuilder, Response};
use rmcp::{Peer, RoleClient, model::ClientRequest};
use tokio::time::{sleep, timeout};
use tokio_util::task::TaskTracker;

use super::{
    Loss, Outbound, Wire,
    connection::Upstream,
    events::{self, Events},
    http_clients::{Rebuff, describe, refusal},
    invalid_reply, relay_id,
    remote::Address,
    session::{self, Opening, Session, StaleLists},
    streamable_session::{self, Seen},
};
use crate::wire::{
    headers,
    hop::{self, Era},
    message::{self, METHOD_NOT_FOUND, Message},
    methods,
};

/// For what no caller waits on: a cancellation, or the end of a stream that has given its result.
const ERRAND_TIMEOUT: Duration = Duration::from_secs(2);
const RESUME_AFTER: Duration = Duration::from_secs(1);

pub(super) async fn connect(
    address: &Address,
    log: &ServiceLog,
) -> Result<Arc<dyn Connection>, Rebuff> {
    let (transport, seen) = streamable_session::transport(address);
    let opened = Session::open(transport, Opening::Probe, StaleLists::default()).await;
    let session = opened.map_err(|failure| seen.failure.lock().take().unwrap_or(failure.into()))?;
    let version = session.server.protocol_version.as_str();
    let wire = StreamableWire {
        era: Era::of(version).unwrap_or(Era::Legacy),
        version: headers::encode(version),
        address: address.clone(),
        seen,
        peer: session.peer.clone(),
        renewing: tokio::sync::Mutex::default(),
        stale: session.stale.clone(),
        errands: TaskTracker::new(),
        loss: Loss::default(),
    };
    Ok(Upstream::start(Arc::new(wire), session, log).await?)
}

struct StreamableWire {
    address: Address,
    era: Era,
    version: HeaderValue,
    seen: Arc<Seen>,
    peer: Peer<RoleClient>,
    renewing: tokio::sync::Mutex<()>,
    stale: StaleLists,
    errands: TaskTracker,
    loss: Loss,
}

impl StreamableWire {
    fn session(&self) -> Option<HeaderValue> {
        self.seen.session.lock().clone()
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

    /// One caller's credentials may be refused without harm to the others.
    async fn send(&self, request: RequestBuilder, as_caller: bool) -> Result<Response, CallError> {
        let response = request.send().await.map_err(|error| {
            let gone = error.is_connect();
            let failure = Failure::new(describe(error));
            if gone { self.lose(failure) } else { CallError::Unavailable(failure.reason) }
        })?;
        match response.status() {
            status @ StatusCode::UNAUTHORIZED if !as_caller => Err(self.lose(refusal(status))),
            _ => Ok(response),
        }
    }

    fn lose(&self, failure: Failure) -> CallError {
        self.loss.declare(failure.clone());
        CallError::Unavailable(failure.reason)
    }

    async fn post(&self, request: Outbound<'_>, caller: &Caller) -> Result<Response, CallError> {
        let body = Bytes::from(request.message);
        let forwarded = headers::forwarded(caller, &self.address.forward_headers);
        let post = |session| {
            let mut post = self.builder(Method::POST, session).body(body.clone());
            post = post.headers(forwarded.clone());
            if self.era == Era::Modern {
                post = post.header(headers::METHOD, request.method);
                post = request
                    .target
                    .iter()
                    .fold(post, |post, target| post.header(headers::NAME, headers::encode(target)));
            }
            self.send(post, !forwarded.is_empty())
        };
        let session = self.session();
        let response = post(session.clone()).await?;
        match response.status() {
            // The server has forgotten the session, so it did nothing and may be asked again.
            StatusCode::NOT_FOUND if session.is_some() => {
                self.renew(&session).await?;
                post(self.session()).await
            }
            // Many servers say 400 instead. That could also be about this request alone, so it is
            // not sent again, and the supervisor reconnects only if a ping is refused too.
            StatusCode::BAD_REQUEST if session.is_some() && self.ping().await.is_err() => {
                Err(self.lose(Failure::new("it no longer knows our session")))
            }
            _ => Ok(response),
        }
    }

    /// Has rmcp meet the 404 too, on which it opens a new session.
    async fn renew(&self, forgotten: &Option<HeaderValue>) -> Result<(), CallError> {
        let _one_at_a_time = self.renewing.lock().await;
        if self.session() == *forgotten {
            let pinged = self.ping().await;
            if self.session() == *forgotten && pinged.is_err() {
                return Err(self.lose(Failure::new("it forgot our session, and opened no new one")));
            }
            self.stale.mark(ListKind::ALL.iter().copied());
        }
        Ok(())
    }

    async fn ping(&self) -> Result<(), rmcp::ServiceError> {
        self.peer.send_request(ClientRequest::PingRequest(Default::default())).await.map(drop)
    }

    async fn read_json(&self, response: Response) -> Result<Object, CallError> {
        let status = response.status();
        let body = events::body(response, self.address.max_message_bytes).await;
        match Message::parse(&body.map_err(CallError::Unavailable)?) {
            Ok(Message::Response { id: Some(_), outcome }) => outcome.map_err(CallError::Refused),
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
        let mut stream = events::events(response, self.address.max_message_bytes);
        let (mut last_event, mut pause) = (None, RESUME_AFTER);
        loop {
            while let Some(event) = stream.next().await {
                let mut event = event.map_err(CallError::Unavailable)?;
                last_event = event.id.take().or(last_event);
                pause = event.retry.map_or(pause, Duration::from_millis);
                let Some(text) = events::message(event) else { continue };
                if let Some(outcome) = self.receive(&text, id, context) {
                    self.finish(stream);
                    return outcome;
                }
            }
            // A legacy server may end a stream early, and expects to be asked for the rest.
            let Some(last) = last_event.as_deref().filter(|_| self.era == Era::Legacy) else {
                break;
            };
            sleep(pause.max(RESUME_AFTER / 10)).await;
            let resume =
                self.builder(Method::GET, self.session()).header(headers::LAST_EVENT_ID, last);
            let response = self.send(resume, false).await?;
            if !is_event_stream(&response) {
                break;
            }
            stream = events::events(response, self.address.max_message_bytes);
        }
        Err(CallError::Unavailable("it ended its reply without a result".into()))
    }

    /// Takes one message of a call's stream, and returns the call's outcome if that is it.
    fn receive(
        &self,
        text: &Bytes,
        call: u64,
        context: &CallContext,
    ) -> Option<Result<Object, CallError>> {
        match Message::parse(text) {
            Ok(Message::Response { id, outcome }) => {
                let ours = id.is_none_or(|id| relay_id(&id) == Some(call));
                return ours.then(|| outcome.map_err(CallError::Refused));
            }
            Ok(Message::Notification { method, params }) if method == methods::PROGRESS => {
                if params.get(hop::PROGRESS_TOKEN).and_then(relay_id) == Some(call) {
                    context.progress(params);
                }
            }
            Ok(Message::Notification { method, .. }) => self.stale.note(&method),
            Ok(Message::Request { id, method, .. }) => {
                let outcome = match method.as_str() {
                    "ping" => Ok(Object::new()),
                    other => Err(message::error(METHOD_NOT_FOUND, &session::refusal(other))),
                };
                self.tell(message::response(Some(&id), &outcome));
            }
            Err(malformed) => {
                let id = crate::wire::salvage::id(text, text)?;
                return (relay_id(&id) == Some(call))
                    .then(|| Err(invalid_reply(&malformed.reason)));
            }
        }
        None
    }

    /// Reads a stream to its end, without which its connection cannot be used again.
    fn finish(&self, mut stream: Events) {
        if !matches!(stream.next().now_or_never(), Some(None)) {
            self.run_errand(stream.for_each(async |_| {}));
        }
    }

    /// Sends a message that has no answer.
    fn tell(&self, message: Vec<u8>) {
        self.run_errand(self.builder(Method::POST, self.session()).body(message).send().map(drop));
    }

    fn run_errand(&self, errand: impl Future<Output = ()> + Send + 'static) {
        // A call may be dropped outside the runtime, as that shuts down.
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            self.errands.spawn_on(async { timeout(ERRAND_TIMEOUT, errand).await }, &runtime);
        }
    }
}

fn is_event_stream(response: &Response) -> bool {
    response.status().is_success()
        && headers::has_content_type(response.headers(), headers::EVENT_STREAM)
}

/// A modern server takes the closed connection as the cancellation; a legacy one has to be told.
struct CancelUnanswered<'a>(Option<(&'a StreamableWire, u64)>);

impl Drop for CancelUnanswered<'_> {
    fn drop(&mut self) {
        if let Some((wire, id)) = self.0.filter(|(wire, _)| wire.era == Era::Legacy) {
            wire.tell(super::cancellation(id));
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
        let outcome = match self.post(request, context.caller()).await {
            Ok(response) if is_event_stream(&response) => {
                self.read_events(response, id, context).await
            }
            Ok(response) => self.read_json(response).await,
            Err(error) => Err(error),
        };
        cancel.0 = None;
        outcome
    }

    fn loss(&self) -> &Loss {
        &self.loss
    }

    async fn close(&self) {
        self.errands.close();
        self.errands.wait().await;
    }
}
