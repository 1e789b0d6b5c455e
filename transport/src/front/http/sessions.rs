//! The sessions of legacy clients. rmcp opens them; how long they last is decided here, since most
//! of a session's requests never reach rmcp.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::{Mutex, RwLock};
use rmcp::transport::streamable_http_server::session::{
    SessionManager, local::LocalSessionManager,
};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, sleep},
};

use crate::{FrontOptions, access::Pass, front::session::Session};

pub(super) struct Sessions {
    pub(super) manager: Arc<LocalSessionManager>,
    open: RwLock<HashMap<Arc<str>, Arc<Entry>>>,
    places: Arc<Semaphore>,
    idle_limit: Duration,
}

struct Entry {
    session: Arc<Session>,
    /// The path at which it was opened, and the only one at which it is known.
    path: String,
    /// Likewise, it is known only to whoever opened it.
    pass: Arc<Pass>,
    /// How many visits are under way, and when the last one ended.
    activity: Mutex<(usize, Instant)>,
    _place: OwnedSemaphorePermit,
}

/// A request or stream of a session, which does not expire while there is one.
pub(super) struct Visit(Arc<Entry>);

impl Visit {
    pub(super) fn session(&self) -> &Arc<Session> {
        &self.0.session
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        let mut activity = self.0.activity.lock();
        *activity = (activity.0 - 1, Instant::now());
    }
}

impl Sessions {
    pub(super) fn new(options: &FrontOptions) -> Self {
        let mut manager = LocalSessionManager::default();
        manager.session_config.keep_alive = None;
        // By default rmcp keeps each reply for a minute, and scans them all at every event.
        manager.session_config.completed_cache_ttl = Duration::ZERO;
        manager.session_config.sse_retry = None;
        Self {
            manager: Arc::new(manager),
            open: RwLock::default(),
            places: Arc::new(Semaphore::new(options.max_sessions.min(Semaphore::MAX_PERMITS))),
            idle_limit: options.session_idle,
        }
    }

    pub(super) fn count(&self) -> usize {
        self.open.read().len()
    }

    /// `None` if there are as many sessions as there may be.
    pub(super) fn reserve(&self) -> Option<OwnedSemaphorePermit> {
        self.places.clone().try_acquire_owned().ok()
    }

    pub(super) fn insert(
        &self,
        session: Session,
        path: &str,
        pass: Arc<Pass>,
        place: OwnedSemaphorePermit,
    ) {
        let (id, activity) = (session.id.clone(), Mutex::new((0, Instant::now())));
        let entry =
            Entry { session: Arc::new(session), path: path.into(), pass, activity, _place: place };
        self.open.write().insert(id, Arc::new(entry));
    }

    pub(super) fn visit(&self, id: &str, path: &str, pass: &Pass) -> Option<Visit> {
        let open = self.open.read();
        let entry =
            open.get(id).filter(|entry| entry.path == path && entry.pass.holder == pass.holder)?;
        entry.activity.lock().0 += 1;
        Some(Visit(entry.clone()))
    }

    pub(super) async fn close(&self, id: &str) {
        let removed = self.open.write().remove(id);
        self.end(removed).await;
    }

    pub(super) async fn close_all(&self) {
        let removed = std::mem::take(&mut *self.open.write());
        self.end(removed.into_values()).await;
    }

    pub(super) async fn close_revoked(&self) {
        let is_revoked = |_: &Arc<str>, entry: &mut Arc<Entry>| entry.pass.revoked.is_cancelled();
        let revoked: Vec<_> = self.open.write().extract_if(is_revoked).map(|(_, it)| it).collect();
        self.end(revoked).await;
    }

    /// Runs for ever.
    pub(super) async fn expire_idle(&self) {
        loop {
            sleep((self.idle_limit / 4).max(Duration::from_millis(100))).await;
            let is_idle = |_: &Arc<str>, entry: &mut Arc<Entry>| {
                let (visits, last) = *entry.activity.lock();
                visits == 0 && last.elapsed() >= self.idle_limit
            };
            let idle: Vec<_> = self.open.write().extract_if(is_idle).map(|(_, it)| it).collect();
            self.end(idle).await;
        }
    }

    async fn end(&self, entries: impl IntoIterator<Item = Arc<Entry>>) {
        for entry in entries {
            entry.session.end();
            let _ = self.manager.close_session(&entry.session.id).await;
        }
    }
}
