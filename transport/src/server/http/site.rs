//! Checks and authenticates a request, and routes it to the endpoint that answers it.

use std::{net::IpAddr, sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::{StreamExt, future::OptionFuture};
use http::{
    HeaderMap, HeaderValue, Method, Request, StatusCode, header::AUTHORIZATION, request::Parts,
};
use http_body_util::BodyExt;
use hyper::body::Body;
use mcpweave_auth::{Peer, Principal, Target, digest};
use mcpweave_registry_core::{
    Caller, Directory, Error, Provider, Traffic,
    monitor::{Actor, Event, EventKind, Monitor},
};
use mcpweave_replicas::Replicas;
use percent_encoding::percent_decode_str;
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use super::{
    admin::AdminSite,
    cors,
    endpoint::Endpoint,
    guard::{self, Refusal},
    holders::{Callers, TakeoverLocks},
    lifecycle::Lifecycle,
    passing::{DECLINED, Passage},
    response::{self, Response},
    sessions::Sessions,
    sign_in,
};
use crate::{
    FrontOptions,
    protocol::headers,
    server::{
        Common,
        auth::{Authenticator, Denial},
        backlog::{Backlog, client_key},
    },
};

/// Unfinished requests may hold as much as this many of the largest size.
const UPLOADS_AT_ONCE: usize = 16;
const DISCARD_BODY_FOR: Duration = Duration::from_secs(5);
const CATCHING_UP_WAIT: Duration = Duration::from_millis(250);

pub(super) struct Site {
    pub(super) options: FrontOptions,
    pub(super) sessions: Arc<Sessions>,
    pub(super) callers: Arc<Callers>,
    pub(super) takeover_locks: TakeoverLocks,
    pub(super) lifecycle: Lifecycle,
    pub(super) common: Arc<Common>,
    /// Work that continues after its response has ended.
    pub(super) background_tasks: TaskTracker,
    pub(super) authenticator: Authenticator,
    /// The bodies of the requests that are still arriving.
    pub(super) uploads: Arc<Backlog>,
    /// The refused requests of callers who are not known.
    strangers: Traffic,
    loopback_only: bool,
    pub(super) main: Arc<dyn Provider>,
    main_target: Target,
    directory: Option<Arc<dyn Directory>>,
    pub(super) admin: Option<Arc<dyn AdminSite>>,
}

impl Site {
    pub(super) fn new(
        main: Arc<dyn Provider>,
        directory: Option<Arc<dyn Directory>>,
        options: FrontOptions,
        authenticator: Authenticator,
        loopback_only: bool,
        replicas: Option<Arc<Replicas>>,
    ) -> Self {
        let (sessions, callers) =
            (Arc::new(Sessions::new(&options, replicas.clone())), Arc::<Callers>::default());
        if let Some(replicas) = &replicas {
            let (sessions, callers) = (Arc::downgrade(&sessions), Arc::downgrade(&callers));
            replicas.on_release(move |key| {
                sessions.upgrade().inspect(|sessions| sessions.release(key));
                callers.upgrade().inspect(|callers| callers.release(key));
            });
            options.logins.iter().for_each(|logins| logins.set_link_prefix(replicas.tag()));
        }
        Self {
            sessions,
            callers,
            takeover_locks: TakeoverLocks::default(),
            lifecycle: Lifecycle::default(),
            common: Common::new(&options, replicas),
            uploads: Backlog::new(options.max_request_bytes.saturating_mul(UPLOADS_AT_ONCE)),
            main_target: options
                .surface
                .as_deref()
                .map_or(Target::Everything, |it| Target::Surface(it.into())),
            strangers: Traffic::of_strangers(authenticator.access.fairness.clone()),
            options,
            authenticator,
            background_tasks: TaskTracker::new(),
            loopback_only,
            main,
            directory,
            admin: None,
        }
    }

    pub(super) async fn handle<B>(&self, request: Request<B>, peer: &Peer) -> Response
    where
        B: Body<Data = Bytes> + Unpin + Send + 'static,
    {
        let (mut head, mut body) = request.into_parts();
        let (origin, passage) = if peer.is_replica {
            (None, Passage::take(&mut head.headers))
        } else {
            let address = peer.client_address(&head.headers, &self.options.trusted_proxies);
            (
                cors::listed_origin(&head.headers, &self.options),
                Passage { address, ..Passage::default() },
            )
        };
        let (uri, address) = (head.uri.clone(), passage.address);
        let mut response =
            match self.admit(head, &mut body, (peer, passage), origin.is_some()).await {
                Ok(response) => response,
                Err(denial) => {
                    Box::pin(self.note_refusal(&denial, uri.path(), address)).await;
                    self.refuse(denial, body)
                }
            };
        origin.into_iter().for_each(|origin| cors::allow(origin, &mut response));
        response
    }

    /// Audits a refusal, and delays it if it is part of a flood.
    pub(super) async fn note_refusal(&self, denial: &Denial, path: &str, address: Option<IpAddr>) {
        if let Some((monitor, outcome)) = self.options.monitor.as_ref().zip(denial.audited_as) {
            // Any other path is whatever a stranger has typed, or has a link's secret in it.
            let is_route = path.trim_end_matches('/').ends_with("/mcp")
                || ["/metrics", "/api"].contains(&path);
            let (actor, target) = (
                Actor::of_request(denial.identity.as_deref(), address),
                if is_route { path } else { "(another path)" },
            );
            // The other reasons may quote whatever a stranger has sent.
            let reason =
                matches!(outcome, "invalid_token" | "not_granted").then_some(&denial.reason);
            let event = Event::new(EventKind::Refusal, actor, target, outcome);
            monitor.audit(event.with("status", denial.status.as_u16()).with("reason", reason));
        }
        denial
            .identity
            .as_ref()
            .and_then(|it| it.traffic.as_deref())
            .unwrap_or(&self.strangers)
            .turn()
            .await;
    }

    fn refuse<B>(&self, Denial { status, reason, header, .. }: Denial, mut body: B) -> Response
    where
        B: Body<Data = Bytes> + Unpin + Send + 'static,
    {
        // A client that is still sending would get a reset, not our answer, if we stopped reading.
        if !body.is_end_stream() {
            let discard = async move { while body.frame().await.is_some_and(|it| it.is_ok()) {} };
            self.background_tasks.spawn(timeout(DISCARD_BODY_FOR, discard));
        }
        let mut response = response::refusal(status, &reason);
        let header =
            header.and_then(|(name, value)| Some((name, HeaderValue::try_from(value).ok()?)));
        response.headers_mut().extend(header);
        response
    }

    /// Maps a path to its target without checking that it exists, which strangers must not learn.
    fn target(&self, path: &str) -> Target {
        // A name may contain slashes.
        let named = path.strip_prefix('/').and_then(|it| it.strip_suffix("/mcp")?.split_once('/'));
        let named = named
            .and_then(|(kind, name)| Some((kind, percent_decode_str(name).decode_utf8().ok()?)));
        match (path, named) {
            ("/mcp", _) => self.main_target.clone(),
            ("/metrics", _) => Target::Metrics,
            (_, Some((kind, name))) => Target::Surface(format!("{kind}/{name}").into()),
            _ => Target::Everything,
        }
    }

    async fn find(&self, surface: Option<&str>) -> Result<Arc<dyn Provider>, Refusal> {
        let nothing = || (StatusCode::NOT_FOUND, "nothing is here; MCP is at /mcp".to_owned());
        let parts = surface.and_then(|surface| surface.split_once('/'));
        let (directory, (kind, name)) = self.directory.as_ref().zip(parts).ok_or_else(nothing)?;
        match directory.find(kind, name).await {
            Ok(found) => found.ok_or_else(nothing),
            Err(error @ Error::Storage(_)) => {
                tracing::error!("{error}");
                Err((StatusCode::INTERNAL_SERVER_ERROR, "the registry cannot be read".into()))
            }
            Err(error) => Err((StatusCode::NOT_FOUND, error.to_string())),
        }
    }

    async fn admit(
        &self,
        head: Parts,
        body: &mut (impl Body<Data = Bytes> + Unpin),
        (peer, passage): (&Peer, Passage),
        is_listed_origin: bool,
    ) -> Result<Response, Denial> {
        if !peer.is_replica {
            guard::check_host(&head.headers, &self.options, self.loopback_only)?;
        } else if self.has_long_outage() || !passage.is_final && self.common.stopping.is_cancelled()
        {
            return Ok(response::empty(DECLINED));
        }
        if let Some((page, logins)) =
            sign_in::page_at(head.uri.path()).zip(self.options.logins.as_ref())
        {
            let visit = sign_in::Visitor { site: self, logins, head: &head, passage };
            return Ok(Box::pin(visit.answer(page, body)).await);
        }
        let admin =
            self.admin.as_deref().filter(|it| !peer.is_replica && it.serves(head.uri.path()));
        // The admin site has a stricter check of its own.
        if !peer.is_replica && admin.is_none() {
            guard::check_origin(&head.headers, &self.options)?;
        }
        if is_listed_origin
            && admin.is_none()
            && let Some(response) = cors::preflight(&head)
        {
            return Ok(response);
        }
        let path = head.uri.path().trim_end_matches('/');
        match path {
            "/healthz" => return Ok(response::json(StatusCode::OK, r#"{"status":"ok"}"#.into())),
            "/readyz" => return Ok(Box::pin(self.readiness()).await),
            _ if self.has_long_outage() => {
                let reason =
                    "the gateway has been without its database for too long to know who may call";
                return Err((StatusCode::SERVICE_UNAVAILABLE, reason.into()).into());
            }
            _ => self.lifecycle.note_request(),
        }
        if let Some(verifier) = &self.authenticator.access.verifier
            && let Some(route) = verifier.described_route(path)
        {
            let metadata = verifier.metadata(&head.headers, route, &self.target(route));
            return Ok(response::json(StatusCode::OK, metadata.to_string().into()));
        }
        if self.outage().is_some() {
            // This process may only have been suspended, and a token may have been revoked meanwhile.
            let _ =
                timeout(CATCHING_UP_WAIT, Box::pin(self.authenticator.access.read_rules())).await;
        }
        if let Some(admin) = admin {
            return Ok(Box::pin(self.answer_admin(admin, head, body, (peer, passage))).await);
        }
        if !self.options.serves_mcp {
            return Err(
                (StatusCode::NOT_FOUND, "nothing is here; the dashboard is at /ui".into()).into()
            );
        }
        let target = self.target(path);
        let principal = self.authenticator.admit(&head, peer, path, &target).await?;
        // A session's GET stream ends with its token. The job behind a POST handles that itself.
        let is_session_stream = head.method == Method::GET;
        let turn = OptionFuture::from(principal.traffic.as_deref().map(Traffic::turn)).await;
        let answer = self.answer(head, body, target, &principal, passage).await;
        drop(turn);
        let response = answer
            .map_err(|refusal| Denial { identity: principal.identity.clone(), ..refusal.into() })?;
        if !is_session_stream
            || !headers::has_content_type(response.headers(), headers::EVENT_STREAM)
        {
            return Ok(response);
        }
        let (head, events) = response.into_parts();
        let events = events.into_data_stream().take_until(async move { principal.ended().await });
        Ok(Response::from_parts(
            head,
            response::event_stream(events.map(|Ok(event)| event)).into_body(),
        ))
    }

    async fn answer(
        &self,
        head: Parts,
        body: &mut (impl Body<Data = Bytes> + Unpin),
        target: Target,
        principal: &Arc<Principal>,
        passage: Passage,
    ) -> Result<Response, Refusal> {
        let surface = match target {
            Target::Metrics => return Ok(response::metrics(self.metrics())),
            Target::Surface(surface) => Some(surface),
            Target::Everything | Target::Admin => None,
        };
        let path = head.uri.path().trim_end_matches('/');
        let mut provider = match path {
            "/mcp" => self.main.clone(),
            _ => self.find(surface.as_deref()).await.map_err(|(status, reason)| {
                // The reason may list other surfaces, which a limited token must not learn of.
                (
                    status,
                    if principal.is_limited {
                        "this gateway does not serve the surface that the token is limited to"
                            .into()
                    } else {
                        reason
                    },
                )
            })?,
        };
        if principal.is_limited {
            provider = provider.confined().unwrap_or(provider);
        }
        let session_guard = headers::single(&head.headers, &headers::SESSION_ID)
            .and_then(|id| self.sessions.session_guard(id, path, principal, passage.is_final));
        let client = client_key(principal, session_guard.as_ref().map(|it| &it.session().id));
        let body = guard::read_body(body, &self.options, &self.uploads, client).await?;
        // This is the last moment for a 401, which invites the client to send the request again.
        if principal.has_ended() {
            return Err((StatusCode::UNAUTHORIZED, "the token has expired or was revoked".into()));
        }
        Endpoint { site: self, provider, surface, principal, passage, session_guard }
            .answer(head, body)
            .await
    }

    /// Fills in who `caller` is, from their credential and their request's headers.
    pub(super) fn describe(
        &self,
        caller: &mut Caller,
        principal: &Principal,
        address: Option<IpAddr>,
        all: HeaderMap,
    ) {
        let Principal { holder, name, identity, .. } = principal;
        (caller.has_personal_token, caller.identity) = (identity.is_some(), identity.clone());
        caller.is_local_user = holder.is_none() && !self.options.no_auth;
        (caller.is_remote, caller.address) = (!caller.is_local_user, address);
        caller.shared_rates = self
            .common
            .replicas
            .as_ref()
            .filter(|it| it.expects_others())
            .map(|it| it.clone() as _);
        caller.token = token_of(principal, &all);
        if holder.is_some() {
            caller.name = name.clone();
        }
        caller.headers =
            Some(Arc::new(headers::IncomingHeaders { all, has_our_token: holder.is_some() }));
    }

    fn metrics(&self) -> String {
        let tasks = tokio::runtime::Handle::current().metrics().num_alive_tasks();
        let gauges = [
            ("tasks", "Tasks that are alive.", tasks),
            ("sessions", "HTTP sessions.", self.sessions.count()),
            (
                "other_replicas",
                "Replicas that this one is connected to.",
                self.common.replicas.as_ref().map_or(0, |it| it.connected_others()),
            ),
        ];
        let gauges = gauges.map(|(name, help, value)| {
            format!("# HELP mcpweave_{name} {help}\n# TYPE mcpweave_{name} gauge\nmcpweave_{name} {value}\n")
        });
        self.options.monitor.as_ref().map(Monitor::metrics).unwrap_or_default() + &gauges.concat()
    }
}

/// Credentials that we do not verify still distinguish one client from another.
pub(super) fn token_of(principal: &Principal, all: &HeaderMap) -> Option<Arc<str>> {
    principal.holder.clone().or_else(|| all.get(AUTHORIZATION).map(|value| digest(value).into()))
}
