//! Answers an admitted request to an MCP endpoint: by the relay if possible, otherwise by rmcp.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::SystemTime,
};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{HeaderMap, Method, Request, StatusCode, header::ACCEPT, request::Parts};
use http_body_util::{BodyExt, Full};
use mcpweave_auth::Principal;
use mcpweave_jsonrpc::message::{self, Message};
use mcpweave_registry_core::{Caller, Object, Provider};
use rmcp::transport::{
    StreamableHttpServerConfig, StreamableHttpService, common::server_side_http::session_id,
};

use super::{
    guard::Refusal,
    holders::Found,
    passing::{Passage, Passing},
    relay,
    response::{self, Response},
    rmcp_session::RmcpSession,
    session_seal::{SessionSeal, binding, key_of},
    sessions::SessionGuard,
    site::Site,
};
use crate::{
    protocol::{headers, hop::Era},
    server::{
        batch,
        exchange::Exchange,
        extensions,
        handler::Handler,
        holding::Holding,
        job::Job,
        relayed::{RelayedRequest, is_one_service, set_surface},
        session::Session,
    },
};

const MAX_HANDSHAKE_BYTES: usize = 16 * 1024;

pub(super) struct Endpoint<'a> {
    pub(super) site: &'a Site,
    pub(super) provider: Arc<dyn Provider>,
    pub(super) surface: Option<Arc<str>>,
    pub(super) principal: &'a Arc<Principal>,
    pub(super) passage: Passage,
    /// Set if the request names a session that this principal opened at this path.
    pub(super) session_guard: Option<SessionGuard>,
}

impl Endpoint<'_> {
    pub(super) async fn answer(mut self, head: Parts, body: Bytes) -> Result<Response, Refusal> {
        let (site, passage) = (self.site, self.passage);
        let passing = Passing { common: &site.common, head: &head, body: &body, passage };
        if self.session_guard.is_none()
            && let Some(replicas) = &site.common.replicas
            && let Some(id) = headers::single(&head.headers, &headers::SESSION_ID)
            && allows_legacy(&head.headers)
            && !is_handshake(&body)
        {
            match Box::pin(self.find_session(replicas, id, passing)).await? {
                Found::Here(guard) => self.session_guard = Some(guard),
                Found::Elsewhere(response) => return Ok(response),
                Found::Nowhere => {}
            }
        }
        if let Some(observer) = self.site.options.observer.as_ref().filter(|it| it.is_active()) {
            let mut caller = Caller::default();
            self.describe(&mut caller, head.headers.clone());
            observer.observe(caller);
        }
        if head.method != Method::POST || !has_media_types(&head.headers) {
            return self.delegate_to_rmcp(head, body).await;
        }
        let session = self.session_guard.as_ref().map(SessionGuard::session);
        if let Some(batch) = session.and_then(|session| {
            let admit = |request: &mut RelayedRequest| self.identify(request, head.headers.clone());
            batch::begin(&site.common, &self.provider, session, &body, admit)
        }) {
            let is_request = |text| {
                !matches!(
                    Message::parse(&text),
                    Ok(Message::Notification { .. } | Message::Response { .. })
                )
            };
            return Ok(match message::unbatched(body).any(is_request) {
                true => {
                    Box::pin(relay::respond(batch, self.session_guard, &site.background_tasks))
                        .await
                }
                false => response::empty(StatusCode::ACCEPTED),
            });
        }
        let message = match Message::read(&body).await {
            Ok(message) => message,
            Err(malformed) => {
                return Ok(response::json(StatusCode::BAD_REQUEST, malformed.reply().into()));
            }
        };
        if let Some(session) =
            session.filter(|it| !passage.is_final && it.is_about_unknown(&message))
        {
            for link in session.holding.as_ref().map(|it| it.others()).unwrap_or_default() {
                Box::pin(passing.to_owner(&link)).await;
            }
        }
        if allows_legacy(&head.headers)
            && session.is_some_and(|session| session.try_handle(&message))
        {
            return Ok(response::empty(StatusCode::ACCEPTED));
        }
        let Message::Request { id, method, params } = message else {
            let describe = |caller: &mut _| self.describe(caller, head.headers.clone());
            let passing = extensions::pass_notification(
                &*self.provider,
                &message,
                session.map(|it| &**it),
                describe,
            );
            if Box::pin(passing).await {
                return Ok(response::empty(StatusCode::ACCEPTED));
            }
            return self.delegate_to_rmcp(head, body).await;
        };
        if method == "initialize" {
            return Box::pin(self.open_session(head, body, &params)).await;
        }
        let relayed = RelayedRequest::read(id, &method, params, session);
        let Some(mut request) = relayed.filter(|it| headers_agree(&head.headers, &method, it))
        else {
            return self.delegate_to_rmcp(head, body).await;
        };
        if let Some(response) = self.pass_if_not_ours(&mut request, passing).await? {
            return Ok(response);
        }
        request.route = head.uri;
        self.identify(&mut request, head.headers);
        // A request that names its revision is in no session, whatever its headers say.
        let session_guard = self.session_guard.filter(|_| !request.is_stateless);
        request.caller.session.take_if(|_| session_guard.is_none());
        let session = session_guard.as_ref().map(SessionGuard::session);
        let exchange = Exchange::begin(&site.common, self.provider, request, session);
        Ok(relay::respond(exchange, session_guard, &site.background_tasks).await)
    }

    /// Returns another replica's response, if that has the request's task, call or caller.
    async fn pass_if_not_ours(
        &self,
        request: &mut RelayedRequest,
        passing: Passing<'_>,
    ) -> Result<Option<Response>, Refusal> {
        let Some(replicas) = &self.site.common.replicas else { return Ok(None) };
        if !self.passage.is_final
            && let Some(link) = request.job.earlier_id().and_then(|id| replicas.link_named_in(&id))
        {
            let session = self.session_guard.as_ref().map(SessionGuard::session);
            session.and_then(|it| it.holding.as_ref()).inspect(|holding| holding.add_other(&link));
            if let Some(response) = Box::pin(passing.to_owner(&link)).await {
                return Ok(Some(response));
            }
        }
        let keeps_state = self
            .site
            .options
            .replication
            .as_ref()
            .is_some_and(|it| it.keeps_client_state.load(Relaxed));
        let may_have_state = keeps_state
            && request.is_stateless
            && matches!(request.job, Job::Call(_) | Job::Listen(_));
        let Some(token) = may_have_state
            .then(|| super::site::token_of(self.principal, &passing.head.headers))
            .flatten()
        else {
            return Ok(None);
        };
        match Box::pin(self.find_caller(replicas, &token, passing)).await? {
            Found::Here(holding) => request.caller.state_record = Some(holding),
            Found::Elsewhere(response) => return Ok(Some(response)),
            Found::Nowhere => {}
        }
        Ok(None)
    }

    fn identify(&self, request: &mut RelayedRequest, all: HeaderMap) {
        self.describe(&mut request.caller, all);
        request.principal = Some(self.principal.clone());
    }

    pub(super) fn describe(&self, caller: &mut Caller, all: HeaderMap) {
        self.site.describe(caller, self.principal, self.passage.address, all);
        set_surface(caller, self.surface.clone());
    }

    async fn open_session(
        self,
        mut head: Parts,
        body: Bytes,
        params: &Object,
    ) -> Result<Response, Refusal> {
        let site = self.site;
        let permit = site.sessions.reserve(self.principal)?;
        head.headers.remove(headers::SESSION_ID);
        let path = head.uri.path().trim_end_matches('/').to_owned();
        let (lifetime, replicas) = (site.sessions.record_lifetime(), site.common.replicas.as_ref());
        let binding = binding(&path, self.surface.as_deref(), self.principal);
        let sealed = replicas.and_then(|it| SessionSeal::create(it, &binding, params, lifetime));
        let holding = replicas
            .zip(sealed.as_ref())
            .map(|(it, id)| Holding::new(key_of(id), it.clone(), lifetime, None));
        let mut session =
            Session::new(sealed.map_or_else(session_id, Into::into), site.common.backlog.clone());
        session.holding = holding;
        let session = Arc::new(session);
        let response = self.rmcp(head, body, Some(&session)).await;
        if response.headers().contains_key(headers::SESSION_ID) {
            session.initialize(params);
            site.sessions.insert(
                session,
                &path,
                self.principal.clone(),
                permit,
                SystemTime::now() + lifetime,
            );
        }
        Ok(response)
    }

    /// Boxed, like every path that calls skip: a future is as large as its largest branch, and is
    /// copied whole.
    async fn delegate_to_rmcp(self, head: Parts, body: Bytes) -> Result<Response, Refusal> {
        Box::pin(self.answer_by_rmcp(head, body)).await
    }

    async fn answer_by_rmcp(self, mut head: Parts, body: Bytes) -> Result<Response, Refusal> {
        let version = headers::single(&head.headers, &headers::PROTOCOL_VERSION);
        if version.and_then(Era::of) == Some(Era::Modern) {
            head.headers.remove(headers::SESSION_ID);
        } else if self.session_guard.is_none() && head.headers.contains_key(headers::SESSION_ID) {
            return Err((
                StatusCode::NOT_FOUND,
                "the session is not known; initialize again".into(),
            ));
        }
        let method = head.method.clone();
        let mut response =
            self.rmcp(head, body, self.session_guard.as_ref().map(SessionGuard::session)).await;
        let Some(session_guard) = self.session_guard else { return Ok(response) };
        if method == Method::DELETE && response.status().is_success() {
            self.site.sessions.close(&session_guard.session().id).await;
            // rmcp answers 202, which the official Python client reports as a failure.
            *response.status_mut() = StatusCode::OK;
        } else if method == Method::GET && response.status().is_success() {
            response = relay::with_notifications(response, session_guard.session().notifications());
        }
        // The guard must live as long as the body, which may be the session's notification stream.
        Ok(response.map(|body| {
            let guarded = body.map_frame(move |frame| {
                let _ = &session_guard;
                frame
            });
            guarded.boxed_unsync()
        }))
    }

    fn rmcp(
        &self,
        head: Parts,
        body: Bytes,
        session: Option<&Arc<Session>>,
    ) -> BoxFuture<'static, Response> {
        let common = &self.site.common;
        let end = if head.method == Method::GET { &common.stopping } else { common.expiry() };
        // Host, Origin and size have been checked for both paths.
        let config = StreamableHttpServerConfig::default()
            .disable_allowed_hosts()
            .with_max_request_body_bytes(self.site.options.max_request_bytes)
            .with_json_response(true)
            .with_sse_retry(None)
            .with_cancellation_token(end.child_token());
        let instance = self.site.options.instance.clone();
        let mut handler = Handler::new(self.provider.clone(), instance, session.cloned());
        handler.has_one_service = is_one_service(self.surface.as_deref());
        let manager = Arc::new(RmcpSession::new(session.cloned(), handler.clone()));
        let service = StreamableHttpService::new(move || Ok(handler.clone()), manager, config);
        let request = Request::from_parts(head, Full::new(body));
        Box::pin(async move { service.handle(request).await.map(BodyExt::boxed_unsync) })
    }
}

/// A client that starts over may still send the id of its old session.
fn is_handshake(body: &Bytes) -> bool {
    // Parsing is left out for a large request, which is about to be passed on as it is.
    body.len() <= MAX_HANDSHAKE_BYTES
        && matches!(Message::parse(body), Ok(Message::Request { method, .. }) if method == "initialize")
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
            parts.next().is_some_and(|kind| kind.eq_ignore_ascii_case(wanted))
                && !parts.any(is_zero_weight)
        })
    };
    headers::has_content_type(all, headers::JSON)
        && accepts(headers::JSON)
        && accepts(headers::EVENT_STREAM)
}

/// Checks that the headers match the body, since a proxy in front of us may have trusted them.
fn headers_agree(all: &HeaderMap, method: &str, request: &RelayedRequest) -> bool {
    let version = headers::single(all, &headers::PROTOCOL_VERSION);
    let version_agrees = match &request.version {
        Some(named) => version == Some(named),
        None => allows_legacy(all),
    };
    let name_agrees = || {
        let name = headers::single(all, &headers::NAME).and_then(headers::decode);
        request.target.as_deref().is_none_or(|target| name.as_deref() == Some(target))
    };
    version_agrees
        && (request.era == Era::Legacy
            || (headers::single(all, &headers::METHOD) == Some(method) && name_agrees()))
}

/// Whether the version header is absent or names a legacy revision.
fn allows_legacy(all: &HeaderMap) -> bool {
    !all.contains_key(headers::PROTOCOL_VERSION)
        || headers::single(all, &headers::PROTOCOL_VERSION).and_then(Era::of) == Some(Era::Legacy)
}
