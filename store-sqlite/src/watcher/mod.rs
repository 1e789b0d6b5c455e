//! Notices the commits of other processes, of which SQLite does not notify.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod unsupported;

#[cfg(target_os = "linux")]
use linux as events;
#[cfg(not(target_os = "linux"))]
use unsupported as events;

use std::{
    io,
    path::Path,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

use tokio::sync::watch;

use self::events::Events;
use crate::database::Database;

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// A store waits for events once it has polled this often since it was opened or last woken. A short
/// command then never sets them up, and a write has time to become a commit.
const POLLS_BEFORE_WAITING: usize = 5;
/// While it waits for events, it still polls this often, in case one never comes.
const RARE_POLL_INTERVAL: Duration = Duration::from_secs(2);

pub(crate) struct Watcher(Arc<Shared>);

struct Shared {
    signal: watch::Sender<()>,
    events: Events,
    is_one_of_many: AtomicBool,
}

impl Watcher {
    /// Watches `database` until it is dropped.
    pub(crate) fn start(database: &Arc<Database>, path: &Path) -> io::Result<Self> {
        let (signal, events) = (watch::Sender::new(()), Events::of(path)?);
        let shared = Arc::new(Shared { signal, events, is_one_of_many: false.into() });
        let (seen, watched, own) =
            (database.data_version(), Arc::downgrade(database), shared.clone());
        thread::Builder::new()
            .name("mcpweave-store".into())
            .spawn(move || own.watch(&watched, seen))?;
        Ok(Self(shared))
    }

    pub(crate) fn avoid_inotify(&self) {
        self.0.is_one_of_many.store(true, Relaxed);
    }

    pub(crate) fn subscribe(&self) -> watch::Receiver<()> {
        self.0.signal.subscribe()
    }

    pub(crate) fn announce_commit(&self) {
        self.0.signal.send_replace(());
        self.0.events.announce();
    }
}

impl Shared {
    fn watch(&self, database: &Weak<Database>, mut seen: Option<i64>) {
        let (mut listener, mut polls_left) = (None, POLLS_BEFORE_WAITING);
        loop {
            let listen = || self.events.listen(self.is_one_of_many.load(Relaxed));
            if polls_left == 1 {
                listener.get_or_insert_with(listen);
            }
            match &listener {
                Some(Some(listener)) if polls_left == 0 => {
                    if listener.wait(RARE_POLL_INTERVAL) {
                        polls_left = POLLS_BEFORE_WAITING;
                    }
                }
                _ => {
                    thread::sleep(POLL_INTERVAL);
                    polls_left = polls_left.saturating_sub(1);
                }
            }
            let Some(database) = database.upgrade() else { return };
            let now = database.data_version();
            if std::mem::replace(&mut seen, now) != now {
                self.signal.send_replace(());
            }
        }
    }
}
