//! One admitted request to an MCP endpoint: relayed if it can be, else handed to rmcp.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::{StreamExt, future::BoxFuture, stream};
use http::{HeaderMap, Method, Request, StatusCode, header::ACCEPT, request::Parts};
use http_body_util::{BodyExt, Full};
use mcpweave_registry_core::{Object, Provider};
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use super::{
    guard::Refusal,
    response::{self, KEEP_ALIVE, KEEP_ALIVE_EVERY, Response},
    sessions::Visit,
    site::Site,
};
use crate::{
    front::{
        exchange::{Exchange, Outgoing},
        handler::Handler,
        relayed::Relayed,
        session::Session,
    },
    wire::{
        headers,
        hop::Era,
        message::{METHOD_NOT_FOUND, Message},
    },
};

/// Header mismatch, missing client capability and unsupported protocol version.
const BAD_REQUEST_CODES: std::ops::RangeInclusive<i32> = -32022..=-32020;

pub(super) struct Endpoint<'a> {
    pub(super) site: &'a Site,
    pub(super) provider: Arc<dyn Provider>,
    /// Of the session that the request names, if that is open at this path.
    pub(super) visit: Option<Visit>,
}

impl Endpoint<'_> {
    pub(super) async fn answer(self, head: Parts, body: Bytes) -> Result<Response, Refusal> {
        if head.method != Method::POST || !has_media_types(&head.headers) {
            return self.hand_over(head, body).await;
        }
        let message = match Message::parse(&body) {
            Ok(message) => message,
            Err(malformed) => {
                return Ok(response::json(StatusCode::BAD_REQUEST, malformed.reply()));
            }
        };
        let session = self.visit.as_ref().map(Visit::session);
        if session.is_some_and(|session| session.takes(&message)) {
            return Ok(response::empty(StatusCode::ACCEPTED));
        }
        let Message::Request { id, method, params } = message else {
            return self.hand_over(head, body).await;
        };
        if method == "initialize" {
            return self.open_session(head, body, &params).await;
        }
        match Relayed::read(id, &method, params, session) {
            Some(mut request) if headers_agree(&head.headers, &method, &request) => {
                request.caller.headers = Some(Arc::new(headers::OfCaller(head.headers)));
                Ok(self.relay(request).await)
            }
            _ => self.hand_over(head, body).await,
        }
    }

    async fn relay(self, request: Relayed) -> Response {
        let visit = self.visit.filter(|_| request.version.is_none());
        let stateless = visit.is_none();
        let exchange = Exchange::begin(self.provider, request, visit.as_ref().map(Visit::session));
        let mut call = Call {
            exchange: Some(exchange),
            session: visit.map(|visit| (visit, self.site.leftovers.clone())),
        };
        let first = match timeout(KEEP_ALIVE_EVERY, call.next()).await {
            Ok(Some(Outgoing::Answer { message, error_code })) => {
                let status = match error_code.filter(|_| stateless) {
                    Some(METHOD_NOT_FOUND) => StatusCode::NOT_FOUND,
                    Some(code) if BAD_REQUEST_CODES.contains(&code) => StatusCode::BAD_REQUEST,
                    _ => StatusCode::OK,
                };
                return response::json(status, message);
            }
            Ok(Some(Outgoing::Interim(message))) => response::event(&message),
            Ok(None) | Err(_) => KEEP_ALIVE,
        };
        let rest = stream::unfold(call, async |mut call| {
            let event = match timeout(KEEP_ALIVE_EVERY, call.next()).await {
                Ok(next) => response::event(&next?.into_message()),
                Err(_) => KEEP_ALIVE,
            };
            Some((event, call))
        });
        response::event_stream(stream::iter([first]).chain(rest))
    }

    async fn open_session(
        self,
        mut head: Parts,
        body: Bytes,
        params: &Object,
    ) -> Result<Response, Refusal> {
        let site = self.site;
        let place = site.sessions.reserve().ok_or_else(|| {
            let reason = format!("the limit of {} sessions is reached", site.options.max_sessions);
            (StatusCode::SERVICE_UNAVAILABLE, reason)
        })?;
        // A client that starts over may still send the id of its old session.
        head.headers.remove(headers::SESSION_ID);
        let path = head.uri.path().trim_end_matches('/').to_owned();
        let (answering, params, sessions) =
            (self.rmcp(head, body), params.clone(), site.sessions.clone());
        // In a task, since rmcp opens the session before it answers: were this dropped in between,
        // the session would be in no table of ours, and never expire.
        let opening = site.leftovers.spawn(async move {
            let response = answering.await;
            if let Some(id) = headers::single(response.headers(), &headers::SESSION_ID) {
                let session = Session::new(id.into());
                session.initialize(&params);
                sessions.insert(session, &path, place);
            }
            response
        });
        opening.await.map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
    }

    async fn hand_over(self, mut head: Parts, body: Bytes) -> Result<Response, Refusal> {
        let version = headers::single(&head.headers, &headers::PROTOCOL_VERSION);
        if version.and_then(Era::of) == Some(Era::Modern) {
            head.headers.remove(headers::SESSION_ID);
        } else if self.visit.is_none() && head.headers.contains_key(headers::SESSION_ID) {
            return Err((
                StatusCode::NOT_FOUND,
                "the session is not known; initialize again".into(),
            ));
        }
        let deleting = head.method == Method::DELETE;
        let response = self.rmcp(head, body).await;
        let Some(visit) = self.visit else { return Ok(response) };
        if deleting && response.status().is_success() {
            self.site.sessions.close(&visit.session().id).await;
        }
        // The visit lasts as long as the body, which may be the session's notification stream.
        Ok(response.map(|body| {
            let visiting = body.map_frame(move |frame| {
                let _ = &visit;
                frame
            });
            visiting.boxed_unsync()
        }))
    }

    fn rmcp(&self, head: Parts, body: Bytes) -> BoxFuture<'static, Response> {
        // Host, Origin and size have been checked for both paths.
        let config = StreamableHttpServerConfig::default()
            .disable_allowed_hosts()
            .with_max_request_body_bytes(self.site.options.max_request_bytes)
            .with_json_response(true)
            .with_sse_retry(None)
            .with_cancellation_token(self.site.stopping.child_token());
        let (provider, manager) = (self.provider.clone(), self.site.sessions.manager.clone());
        let handler = move || Ok(Handler::new(provider.clone()));
        let service = StreamableHttpService::new(handler, manager, config);
        let request = Request::from_parts(head, Full::new(body));
        Box::pin(async move { service.handle(request).await.map(BodyExt::boxed_unsync) })
    }
}

/// An exchange that is tied to an HTTP response.
struct Call {
    exchange: Option<Exchange>,
    session: Option<(Visit, TaskTracker)>,
}

impl Call {
    async fn next(&mut self) -> Option<Outgoing> {
        self.exchange.as_mut()?.next().await
    }
}

impl Drop for Call {
    /// A modern client cancels by disconnecting. In a session, the specification says that a
    /// disconnect is no cancellation, so the call runs on until it ends or is cancelled.
    fn drop(&mut self) {
        if let Some(mut exchange) = self.exchange.take().filter(Exchange::is_running)
            && let Some((visit, leftovers)) = self.session.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let finishing = async move {
                while exchange.next().await.is_some() {}
                drop(visit);
            };
            leftovers.spawn_on(finishing, &runtime);
        }
    }
}

fn has_media_types(all: &HeaderMap) -> bool {
    let accepts = |wanted: &str| {
        let values = all.get_all(ACCEPT).iter().filter_map(|value| value.to_str().ok());
        values.flat_map(|value| value.split(',')).any(|range| {
            let mut parts = range.split(';').map(str::trim);
            let is_zero_weight = |part: &str| {
                let weight =
                    part.split_once('=').filter(|(name, _)| name.eq_ignore_ascii_case("q"));
                weight.is_some_and(|(_, weight)| weight.parse() == Ok(0.0))
            };
            parts.next().is_some_and(|it| it.eq_ignore_ascii_case(wanted))
                && !parts.any(is_zero_weight)
        })
    };
    headers::has_content_type(all, headers::JSON)
        && accepts(headers::JSON)
        && accepts(headers::EVENT_STREAM)
}

/// Whether the headers say what the body says. A proxy in front of us may have trusted them.
fn headers_agree(all: &HeaderMap, method: &str, request: &Relayed) -> bool {
    let version = headers::single(all, &headers::PROTOCOL_VERSION);
    let version_agrees = match &request.version {
        Some(named) => version == Some(named),
        None => {
            !all.contains_key(headers::PROTOCOL_VERSION)
                || version.and_then(Era::of) == Some(Era::Legacy)
        }
    };
    let name_agrees = || {
        let name = headers::single(all, &headers::NAME).and_then(headers::decode);
        request.job.target().is_none_or(|target| name.as_deref() == Some(target))
    };
    version_agrees
        && (request.era == Era::Legacy
            || (headers::single(all, &headers::METHOD) == Some(method) && name_agrees()))
}
