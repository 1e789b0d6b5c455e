//! The table of legacy clients' sessions.

use std::{collections::HashMap, sync::Arc, time::Duration};

use mcpweave_auth::Principal;
use parking_lot::{Mutex, RwLock};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, sleep},
};

use crate::{FrontOptions, server::session::Session};

pub(super) struct Sessions {
    open: RwLock<HashMap<Arc<str>, Arc<Entry>>>,
    permits: Arc<Semaphore>,
    idle_limit: Duration,
}

struct Entry {
    session: Arc<Session>,
    /// The path at which the session was opened. It is not found at any other.
    path: String,
    /// The principal who opened the session. It is not found for anyone else.
    principal: Arc<Principal>,
    /// How many guards exist, and when the last one was dropped.
    activity: Mutex<(usize, Instant)>,
    _permit: OwnedSemaphorePermit,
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
            permits: Arc::new(Semaphore::new(options.max_sessions.min(Semaphore::MAX_PERMITS))),
            idle_limit: options.session_idle,
        }
    }

    pub(super) fn count(&self) -> usize {
        self.open.read().len()
    }

    /// Reserves room for a new session. Returns `None` if the limit is reached.
    pub(super) fn reserve(&self) -> Option<OwnedSemaphorePermit> {
        self.permits.clone().try_acquire_owned().ok()
    }

    pub(super) fn insert(
        &self,
        session: Arc<Session>,
        path: &str,
        principal: Arc<Principal>,
        permit: OwnedSemaphorePermit,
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
