//! Notices the commits of other processes, of which SQLite does not notify.

use std::{
    io,
    path::Path,
    sync::{Arc, OnceLock, Weak},
    thread,
    time::Duration,
};

use tokio::sync::watch;

use self::wakeups::{Inbox, Wakeups};
use crate::database::Database;

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// With wakeups, polling is only for the writers that cannot send any, as from another container.
const RARE_POLL_INTERVAL: Duration = Duration::from_secs(2);

pub(crate) struct Watcher(Arc<Shared>);

struct Shared {
    signal: watch::Sender<()>,
    wakeups: Wakeups,
    inbox: OnceLock<Option<Inbox>>,
}

impl Watcher {
    /// Watches `database` until it is dropped.
    pub(crate) fn start(database: &Arc<Database>, path: &Path) -> io::Result<Self> {
        let (signal, wakeups) = (watch::Sender::new(()), Wakeups::of(path)?);
        let shared = Arc::new(Shared { signal, wakeups, inbox: OnceLock::new() });
        let (seen, watched, own) =
            (data_version(database), Arc::downgrade(database), shared.clone());
        thread::Builder::new()
            .name("mcpweave-store".into())
            .spawn(move || own.watch(&watched, seen))?;
        Ok(Self(shared))
    }

    pub(crate) fn poll_rarely(&self) {
        self.0.inbox.get_or_init(|| self.0.wakeups.listen(RARE_POLL_INTERVAL));
    }

    pub(crate) fn subscribe(&self) -> watch::Receiver<()> {
        self.0.signal.subscribe()
    }

    pub(crate) fn announce_commit(&self) {
        self.0.signal.send_replace(());
        self.0.wakeups.send();
    }
}

impl Shared {
    fn watch(&self, database: &Weak<Database>, mut seen: Option<i64>) {
        loop {
            match self.inbox.get() {
                Some(Some(inbox)) => inbox.wait(),
                _ => thread::sleep(POLL_INTERVAL),
            }
            let Some(database) = database.upgrade() else { return };
            let now = data_version(&database);
            if std::mem::replace(&mut seen, now) != now {
                self.signal.send_replace(());
            }
        }
    }
}

/// Returns a number that changes whenever another connection has committed.
fn data_version(database: &Database) -> Option<i64> {
    let connection = database.connection.lock();
    connection.prepare_cached("PRAGMA data_version").ok()?.query_row([], |row| row.get(0)).ok()
}

/// Each listener binds one of a fixed set of abstract sockets, and a writer sends to them all.
///
/// Inotify would need no help from the writer. But a user has only 128 instances of it, which
/// editors need too, and there can be as many gateways.
#[cfg(target_os = "linux")]
mod wakeups {
    use std::{
        io,
        os::{
            linux::net::SocketAddrExt,
            unix::{
                fs::MetadataExt,
                net::{SocketAddr, UnixDatagram},
            },
        },
        path::Path,
        time::Duration,
    };

    /// Further listeners find no free socket, and keep polling often.
    const MAX_LISTENERS: usize = 256;

    pub(super) struct Wakeups(String);

    pub(super) struct Inbox(UnixDatagram);

    impl Wakeups {
        pub(super) fn of(database: &Path) -> io::Result<Self> {
            let file = database.metadata()?;
            Ok(Self(format!("mcpweave/store/{}/{}", file.dev(), file.ino())))
        }

        fn addresses(&self) -> impl Iterator<Item = SocketAddr> {
            (0..MAX_LISTENERS)
                .flat_map(|it| SocketAddr::from_abstract_name(format!("{}/{it}", self.0)))
        }

        pub(super) fn listen(&self, longest_wait: Duration) -> Option<Inbox> {
            let socket = self.addresses().find_map(|it| UnixDatagram::bind_addr(&it).ok())?;
            socket.set_read_timeout(Some(longest_wait)).ok().map(|()| Inbox(socket))
        }

        pub(super) fn send(&self) {
            // A suspended listener must not block us. Its queue then holds a wakeup already.
            let Ok(socket) = UnixDatagram::unbound() else { return };
            if socket.set_nonblocking(true).is_ok() {
                self.addresses().for_each(|address| _ = socket.send_to_addr(&[0], &address));
            }
        }
    }

    impl Inbox {
        /// Anyone can send here, which causes no more than a look at the database.
        pub(super) fn wait(&self) {
            let _ = self.0.recv(&mut [0]);
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod wakeups {
    use std::{io, path::Path, time::Duration};

    pub(super) struct Wakeups;

    pub(super) enum Inbox {}

    impl Wakeups {
        pub(super) fn of(_database: &Path) -> io::Result<Self> {
            Ok(Self)
        }

        pub(super) fn listen(&self, _longest_wait: Duration) -> Option<Inbox> {
            None
        }

        pub(super) fn send(&self) {}
    }

    impl Inbox {
        pub(super) fn wait(&self) {}
    }
}
