//! Sends a request to the replica that holds its session or its caller, or takes that over.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, SystemTime},
};

use http::StatusCode;
use mcpweave_registry_core::{CallContext, Caller, LogLevel};
use mcpweave_replicas::{Place, Replicas, Search, Vacancy};
use parking_lot::Mutex;

use super::{
    endpoint::Endpoint,
    guard::Refusal,
    passing::Passing,
    response::Response,
    session_seal::{SessionSeal, binding, key_of},
    sessions::SessionGuard,
};
use crate::server::{following, holding::Holding, session::Session};

/// How long after its last call a caller without a session is still told of state that was lost.
const CALLER_LIFETIME: Duration = Duration::from_secs(7 * 24 * 60 * 60);
const MAX_CALLERS: usize = 200_000;
const TAKEOVERS_AT_ONCE: usize = 16;

/// What a search for a holder has led to.
pub(super) enum Found<T> {
    Here(T),
    /// The response of the replica that the request was passed to.
    Elsewhere(Response),
    Nowhere,
}

/// The callers without sessions whose calls run at this replica, since services keep state for them.
#[derive(Default)]
pub(super) struct Callers(Mutex<HashMap<Box<str>, Arc<Holding>>>);

/// Keeps two requests from taking over the same thing.
#[derive(Default)]
pub(super) struct TakeoverLocks([tokio::sync::Mutex<()>; TAKEOVERS_AT_ONCE]);

impl Callers {
    pub(super) fn release(&self, key: &str) {
        self.0.lock().remove(key);
    }

    fn get(&self, key: &str) -> Option<Arc<Holding>> {
        let holding = self.0.lock().get(key).filter(|it| !it.has_expired()).cloned()?;
        holding.keep_until(SystemTime::now() + CALLER_LIFETIME / 2);
        Some(holding)
    }

    fn insert(&self, key: &str, holding: &Arc<Holding>) {
        let mut callers = self.0.lock();
        // A caller who is forgotten is taken over again at their next call.
        if callers.len() >= MAX_CALLERS {
            callers.clear();
        }
        callers.insert(key.into(), holding.clone());
    }
}

fn unavailable(error: mcpweave_replicas::Error) -> Refusal {
    tracing::warn!("cannot take over a session: {error}");
    (StatusCode::SERVICE_UNAVAILABLE, "the gateway cannot read its sessions now; try again".into())
}

impl Endpoint<'_> {
    /// Follows `search` until the request has been passed on, or `held_here` finds what it is for.
    /// `take_over` is tried if the holder is gone, and gives `None` if another has been faster.
    async fn follow<T, F: Future<Output = Result<Option<Found<T>>, Refusal>>>(
        &self,
        (replicas, passing): (&Replicas, Passing<'_>),
        (key, mut search): (&str, Search<'_>),
        held_here: impl Fn() -> Option<T>,
        take_over: impl Fn(Vacancy) -> F,
    ) -> Result<Found<T>, Refusal> {
        let locks = &self.site.takeover_locks.0;
        loop {
            match replicas.find(&search).await.map_err(unavailable)? {
                Place::At(link) => match passing.to_holder(&link).await {
                    Some(response) => return Ok(Found::Elsewhere(response)),
                    None => search.note_declined(&link),
                },
                Place::Vacant(vacancy) => {
                    let _alone = locks[key.bytes().map(usize::from).sum::<usize>() % locks.len()]
                        .lock()
                        .await;
                    if let Some(held) = held_here() {
                        return Ok(Found::Here(held));
                    }
                    if let Some(found) = take_over(vacancy).await? {
                        return Ok(found);
                    }
                }
                Place::Ended => return Ok(Found::Nowhere),
            }
        }
    }

    /// Finds the session `id`, which this replica does not hold.
    pub(super) async fn find_session(
        &self,
        replicas: &Arc<Replicas>,
        id: &str,
        passing: Passing<'_>,
    ) -> Result<Found<SessionGuard>, Refusal> {
        let (sessions, key, path) =
            (&self.site.sessions, key_of(id), passing.head.uri.path().trim_end_matches('/'));
        let Some(seal) = SessionSeal::open(
            replicas,
            &binding(path, self.surface.as_deref(), self.principal),
            id,
        ) else {
            return Ok(Found::Nowhere);
        };
        let restore = |holding: Option<Arc<Holding>>| {
            let mut session = Session::new(id.into(), self.site.common.backlog.clone());
            session.holding = holding;
            seal.handshake.iter().for_each(|handshake| session.initialize(handshake));
            Arc::new(session)
        };
        // The holder has seen that the session is alive, and has sent this request about a task here.
        if passing.passage.is_final {
            let guard = sessions.insert(
                restore(None),
                path,
                self.principal.clone(),
                sessions.reserve(self.principal)?,
                seal.valid_until,
            );
            sessions.release(key);
            return Ok(Found::Here(guard));
        }
        let take_over = async |vacancy: Vacancy| {
            if seal.handshake.is_none() {
                return Ok(Some(Found::Nowhere));
            }
            let (permit, lifetime) =
                (sessions.reserve(self.principal)?, sessions.record_lifetime());
            if !replicas.take_over(key, &vacancy, lifetime).await.map_err(unavailable)? {
                return Ok(None);
            }
            let session =
                restore(Some(Holding::new(key, replicas.clone(), lifetime, Some(vacancy))));
            self.restore_settings(&session, passing);
            Ok(Some(Found::Here(sessions.insert(
                session,
                path,
                self.principal.clone(),
                permit,
                seal.valid_until,
            ))))
        };
        let search = Search::new(key, Some(seal.origin.clone()), passing.passage.hops);
        let held_here = || sessions.session_guard(id, path, self.principal, false);
        self.follow((replicas, passing), (key, search), held_here, take_over).await
    }

    /// Sets up again what the client had at the session's last holder.
    fn restore_settings(&self, session: &Arc<Session>, passing: Passing<'_>) {
        let saved = session.holding.as_ref().map(|holding| holding.saved()).unwrap_or_default();
        *session.log_level.lock() = saved.log_level.and_then(|name| LogLevel::named(&name));
        if saved.has_read_view {
            session.client.note_view_read();
        }
        session.announce_list_changes(&*self.provider);
        session.mark_lists_stale();
        let mut caller = Caller::default();
        (caller.session, caller.capabilities, caller.name) =
            (Some(session.client.clone()), session.capabilities().cloned(), session.name());
        self.describe(&mut caller, passing.head.headers.clone());
        for uri in saved.subscriptions {
            following::restore(
                self.provider.clone(),
                session,
                uri,
                CallContext::new().with_caller(caller.clone()),
            );
        }
    }

    /// Finds the replica at which the calls with this `token` run.
    pub(super) async fn find_caller(
        &self,
        replicas: &Arc<Replicas>,
        token: &str,
        passing: Passing<'_>,
    ) -> Result<Found<Arc<Holding>>, Refusal> {
        let (callers, key) =
            (&self.site.callers, &format!("caller {} {token}", replicas.cluster()));
        match callers.get(key) {
            Some(holding) => return Ok(Found::Here(holding)),
            None if passing.passage.is_final => return Ok(Found::Nowhere),
            None => {}
        }
        let take_over = async |vacancy: Vacancy| {
            let Ok(has_won) = replicas.take_over(key, &vacancy, CALLER_LIFETIME).await else {
                return Ok(Some(Found::Nowhere));
            };
            Ok(has_won.then(|| {
                let holding = Holding::new(key, replicas.clone(), CALLER_LIFETIME, Some(vacancy));
                callers.insert(key, &holding);
                Found::Here(holding)
            }))
        };
        let search = Search::new(key, None, passing.passage.hops);
        // A gateway whose journal has failed is alone, and so is the right one.
        Ok(self
            .follow((replicas, passing), (key, search), || callers.get(key), take_over)
            .await
            .unwrap_or(Found::Nowhere))
    }
}
