//! The table of legacy clients' sessions.

use std::{collections::HashMap, sync::Arc, time::Duration};

use http::StatusCode;
use mcpweave_auth::Principal;
use mcpweave_registry_core::is_within_share;
use parking_lot::{Mutex, RwLock};
use tokio::time::{Instant, sleep};

use super::guard::Refusal;
use crate::{FrontOptions, server::session::Session};

pub(super) struct Sessions {
    open: RwLock<HashMap<Arc<str>, Arc<Entry>>>,
    counts: Arc<Mutex<Counts>>,
    limit: usize,
    idle_limit: Duration,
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
    pub(super) fn new(options: &FrontOptions) -> Self {
        Self {
            open: RwLock::default(),
            counts: Arc::default(),
            limit: options.max_sessions,
            idle_limit: options.session_idle,
        }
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
    ) {
        let (id, activity) = (session.id.clone(), Mutex::new((0, Instant::now())));
        let entry = Entry { session, path: path.into(), principal, activity, _permit: permit };
        self.open.write().insert(id, Arc::new(entry));
    }

    pub(super) fn session_guard(
        &self,
        id: &str,
        path: &str,
        principal: &Principal,
    ) -> Option<SessionGuard> {
        let open = self.open.read();
        let entry = open
            .get(id)
            .filter(|entry| entry.path == path && entry.principal.holder == principal.holder)?;
        entry.activity.lock().0 += 1;
        Some(SessionGuard(entry.clone()))
    }

    pub(super) fn close(&self, id: &str) {
        let removed = self.open.write().remove(id);
        end(removed);
    }

    pub(super) fn close_all(&self) {
        let removed = std::mem::take(&mut *self.open.write());
        end(removed.into_values());
    }

    pub(super) fn close_revoked(&self) {
        let is_revoked =
            |_: &Arc<str>, entry: &mut Arc<Entry>| entry.principal.revoked.is_cancelled();
        let revoked: Vec<_> = self.open.write().extract_if(is_revoked).map(|(_, it)| it).collect();
        end(revoked);
    }

    /// Closes sessions as they pass the idle limit. Never returns.
    pub(super) async fn expire_idle(&self) {
        loop {
            sleep((self.idle_limit / 4).max(Duration::from_millis(100))).await;
            let is_idle = |_: &Arc<str>, entry: &mut Arc<Entry>| {
                let (guards, last) = *entry.activity.lock();
                guards == 0 && last.elapsed() >= self.idle_limit
            };
            let idle: Vec<_> = self.open.write().extract_if(is_idle).map(|(_, it)| it).collect();
            end(idle);
        }
    }
}

fn end(entries: impl IntoIterator<Item = Arc<Entry>>) {
    entries.into_iter().for_each(|entry| entry.session.end());
}
