//! The table of legacy clients' sessions.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::{Duration, SystemTime},
};

use http::StatusCode;
use mcpweave_auth::Principal;
use mcpweave_registry_core::is_within_share;
use mcpweave_replicas::Replicas;
use parking_lot::{Mutex, RwLock};
use tokio::time::{Instant, sleep};

use super::{guard::Refusal, session_seal::key_of};
use crate::{FrontOptions, server::session::Session};

/// The clocks of two gateways may differ by this much.
const CLOCK_TOLERANCE: Duration = Duration::from_secs(5 * 60);
const MAX_IDLE_LIMIT: Duration = Duration::from_secs(366 * 24 * 60 * 60);
/// How often a session that has moved away is checked for calls that are still running here.
const RELEASE_INTERVAL: Duration = Duration::from_millis(200);

/// By the [key](key_of) of each id.
type Table = HashMap<Box<str>, Arc<Entry>>;

pub(super) struct Sessions {
    open: RwLock<Table>,
    counts: Arc<Mutex<Counts>>,
    limit: usize,
    idle_limit: Duration,
    replicas: Option<Arc<Replicas>>,
}

/// The sessions that are open or are being opened.
#[derive(Default)]
struct Counts {
    total: usize,
    /// Those of each caller who has an identity, by its key.
    by_caller: HashMap<Arc<str>, usize>,
}

/// Counts a session until it is dropped.
pub(super) struct Permit {
    counts: Arc<Mutex<Counts>>,
    caller: Option<Arc<str>>,
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut counts = self.counts.lock();
        counts.total -= 1;
        if let Some(caller) = self.caller.take()
            && let Some(own @ 2..) = counts.by_caller.remove(&caller)
        {
            counts.by_caller.insert(caller, own - 1);
        }
    }
}

struct Entry {
    session: Arc<Session>,
    /// The path at which the session was opened. It is not found at any other.
    path: String,
    /// The principal who opened the session. It is not found for anyone else.
    principal: Arc<Principal>,
    /// How many guards exist, and when the last one was dropped.
    activity: Mutex<(usize, Instant)>,
    /// Until when the id alone would let a gateway take the session over.
    sealed_until: SystemTime,
    /// Set if another replica is the holder, and only calls that began here are still served.
    is_released: AtomicBool,
    _permit: Permit,
}

/// Keeps a session from expiring while one of its requests or streams is open.
pub(super) struct SessionGuard(Arc<Entry>);

impl SessionGuard {
    pub(super) fn session(&self) -> &Arc<Session> {
        &self.0.session
    }
}

impl Drop for SessionGuard {
    fn drop(&mut self) {
        let mut activity = self.0.activity.lock();
        *activity = (activity.0 - 1, Instant::now());
    }
}

impl Sessions {
    pub(super) fn new(options: &FrontOptions, replicas: Option<Arc<Replicas>>) -> Self {
        Self {
            open: RwLock::default(),
            counts: Arc::default(),
            limit: options.max_sessions,
            idle_limit: options.session_idle.min(MAX_IDLE_LIMIT),
            replicas,
        }
    }

    /// Returns how long a seal or a record lasts. It is renewed only when idle sessions are looked for.
    pub(super) fn record_lifetime(&self) -> Duration {
        self.idle_limit + self.idle_limit / 4
    }

    pub(super) fn count(&self) -> usize {
        self.open.read().len()
    }

    /// Reserves room for a new session, unless the limit is reached or `principal` has its share of it.
    pub(super) fn reserve(&self, principal: &Principal) -> Result<Permit, Refusal> {
        let (mut counts, caller) =
            (self.counts.lock(), principal.identity.as_ref().map(|it| it.key.clone()));
        let own =
            caller.as_ref().and_then(|caller| counts.by_caller.get(caller).copied()).unwrap_or(0);
        match self.limit.saturating_sub(counts.total) {
            0 => {
                return Err((
                    StatusCode::SERVICE_UNAVAILABLE,
                    format!("the limit of {} sessions is reached", self.limit),
                ));
            }
            free if !is_within_share(own, free) => {
                let reason = format!(
                    "you have {own} sessions, which is the limit for one caller now; end one first"
                );
                return Err((StatusCode::TOO_MANY_REQUESTS, reason));
            }
            _ => counts.total += 1,
        }
        counts.by_caller.extend(caller.clone().map(|caller| (caller, own + 1)));
        Ok(Permit { counts: self.counts.clone(), caller })
    }

    pub(super) fn insert(
        &self,
        session: Arc<Session>,
        path: &str,
        principal: Arc<Principal>,
        permit: Permit,
        sealed_until: SystemTime,
    ) -> SessionGuard {
        let (activity, is_released) = (Mutex::new((1, Instant::now())), AtomicBool::new(false));
        let entry = Arc::new(Entry {
            session,
            path: path.into(),
            principal,
            activity,
            sealed_until,
            is_released,
            _permit: permit,
        });
        // Only a session that has been released can be there already.
        self.open.write().insert(key_of(&entry.session.id).into(), entry.clone());
        SessionGuard(entry)
    }

    pub(super) fn session_guard(
        &self,
        id: &str,
        path: &str,
        principal: &Principal,
        even_if_released: bool,
    ) -> Option<SessionGuard> {
        let open = self.open.read();
        let entry = open.get(key_of(id)).filter(|entry| {
            *entry.session.id == *id
                && entry.path == path
                && entry.principal.holder == principal.holder
                && (even_if_released || !entry.is_released.load(SeqCst))
        })?;
        entry.activity.lock().0 += 1;
        Some(SessionGuard(entry.clone()))
    }

    /// Ends a session for good, and waits until the journal says so.
    pub(super) async fn close(&self, id: &str) {
        self.close_taken(|open| open.remove(key_of(id)).into_iter().collect());
        if let Some(replicas) = &self.replicas {
            replicas.written(key_of(id)).await;
        }
    }

    pub(super) fn close_revoked(&self) {
        self.close_where(|entry| entry.principal.revoked.is_cancelled());
    }

    fn close_where(&self, is_over: impl Fn(&Entry) -> bool) {
        self.close_taken(|open| {
            open.extract_if(|_, entry| is_over(entry)).map(|(_, entry)| entry).collect()
        });
    }

    /// Ends the sessions that `take` removes from the table.
    fn close_taken(&self, take: impl FnOnce(&mut Table) -> Vec<Arc<Entry>>) {
        let mut open = self.open.write();
        let closed = take(&mut open);
        // Under the lock, so that no request finds the session missing and not yet ended.
        for (replicas, entry) in closed
            .iter()
            .filter(|it| !it.is_released.load(SeqCst))
            .filter_map(|it| Some((self.replicas.as_ref()?, it)))
        {
            let sealed_for =
                entry.sealed_until.duration_since(SystemTime::now()).unwrap_or_default();
            replicas.end(
                key_of(&entry.session.id),
                sealed_for.max(self.record_lifetime()) + CLOCK_TOLERANCE,
            );
        }
        drop(open);
        closed.iter().for_each(|entry| entry.session.end());
    }

    /// Lets go of a session that another replica holds, once its calls here have ended.
    pub(super) fn release(self: &Arc<Self>, key: &str) {
        let Some(entry) =
            self.open.read().get(key).cloned().filter(|it| !it.is_released.swap(true, SeqCst))
        else {
            return;
        };
        let sessions = self.clone();
        tokio::spawn(async move {
            sleep(RELEASE_INTERVAL).await;
            // A gateway that is stopping lets the session's tasks finish too, and then ends it anyway.
            while entry.session.has_calls()
                || sessions.replicas.as_ref().is_some_and(|it| it.is_leaving())
            {
                sleep(RELEASE_INTERVAL).await;
            }
            let (key, mut open) = (key_of(&entry.session.id), sessions.open.write());
            if open.get(key).is_some_and(|it| Arc::ptr_eq(it, &entry)) {
                open.remove(key);
            }
            drop(open);
            entry.session.end();
        });
    }

    /// Frees what the sessions have in this process, which is stopping. They go on at another gateway.
    pub(super) fn leave_all(&self) {
        let left = std::mem::take(&mut *self.open.write());
        left.values().for_each(|entry| entry.session.end());
    }

    /// Makes each session's record last for as long as the session may now stay idle.
    pub(super) fn renew_records(&self) {
        for entry in self.open.read().values().filter(|it| !it.is_released.load(SeqCst)) {
            let Some(holding) = &entry.session.holding else { continue };
            let (guards, last) = *entry.activity.lock();
            let idle = if guards == 0 { last.elapsed() } else { Duration::ZERO };
            if entry.session.client.has_read_view() {
                holding.change_soon(|saved| saved.has_read_view = true);
            }
            holding.keep_until(SystemTime::now() + self.idle_limit.saturating_sub(idle));
        }
    }

    /// Closes sessions as they pass the idle limit. Never returns.
    pub(super) async fn expire_idle(&self) {
        loop {
            sleep((self.idle_limit / 4).max(Duration::from_millis(100))).await;
            self.close_where(|entry| {
                let (guards, last) = *entry.activity.lock();
                guards == 0 && last.elapsed() >= self.idle_limit
            });
            self.renew_records();
        }
    }
}
