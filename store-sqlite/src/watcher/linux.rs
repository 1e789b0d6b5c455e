//! The events that wake a store when the database may have changed.
//!
//! Inotify reports every writer. But a user has only 128 instances of it, which editors need too,
//! and may have as many gateways. Those bind one of a fixed set of abstract sockets instead, and
//! each writer sends to the whole set.

use std::{
    io,
    os::{
        fd::AsFd,
        linux::net::SocketAddrExt,
        unix::{
            fs::MetadataExt,
            net::{SocketAddr, UnixDatagram},
        },
    },
    path::{Path, PathBuf},
    time::Duration,
};

use nix::{
    poll::{PollFd, PollFlags, PollTimeout, poll},
    sys::inotify::{AddWatchFlags, InitFlags, Inotify},
};

/// Further stores find no free socket, and keep polling.
const SOCKETS: usize = 256;

pub(super) struct Events {
    socket_prefix: String,
    write_ahead_log: PathBuf,
}

pub(super) enum Listener {
    Inotify(Inotify),
    Socket(UnixDatagram),
}

impl Events {
    pub(super) fn of(database: &Path) -> io::Result<Self> {
        let (file, mut log) = (database.metadata()?, database.canonicalize()?.into_os_string());
        log.push("-wal");
        let socket_prefix = format!("mcpweave/store/{}/{}", file.dev(), file.ino());
        Ok(Self { socket_prefix, write_ahead_log: log.into() })
    }

    pub(super) fn listen(&self, avoids_inotify: bool) -> Option<Listener> {
        if avoids_inotify {
            let socket = self.addresses().find_map(|it| UnixDatagram::bind_addr(&it).ok())?;
            return socket.set_nonblocking(true).ok().map(|()| Listener::Socket(socket));
        }
        let inotify = Inotify::init(InitFlags::IN_CLOEXEC | InitFlags::IN_NONBLOCK).ok()?;
        inotify.add_watch(&self.write_ahead_log, AddWatchFlags::IN_MODIFY).ok()?;
        Some(Listener::Inotify(inotify))
    }

    pub(super) fn announce(&self) {
        // A suspended listener must not block us. Its queue then holds an event already.
        let Ok(socket) = UnixDatagram::unbound() else { return };
        if socket.set_nonblocking(true).is_ok() {
            self.addresses().for_each(|address| _ = socket.send_to_addr(&[0], &address));
        }
    }

    fn addresses(&self) -> impl Iterator<Item = SocketAddr> {
        let name = |number| format!("{}/{number}", self.socket_prefix);
        (0..SOCKETS).map(name).flat_map(SocketAddr::from_abstract_name)
    }
}

impl Listener {
    /// Returns whether an event came within `limit`. Anyone can send one to a socket, which causes
    /// no more than a look at the database.
    pub(super) fn wait(&self, limit: Duration) -> bool {
        let source = match self {
            Self::Inotify(inotify) => inotify.as_fd(),
            Self::Socket(socket) => socket.as_fd(),
        };
        let limit = PollTimeout::try_from(limit).unwrap_or(PollTimeout::MAX);
        if poll(&mut [PollFd::new(source, PollFlags::POLLIN)], limit) == Ok(0) {
            return false;
        }
        match self {
            Self::Inotify(inotify) => while inotify.read_events().is_ok() {},
            Self::Socket(socket) => while socket.recv(&mut [0]).is_ok() {},
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_wakes_inotify_and_an_announcement_wakes_every_socket() {
        let folder = tempfile::tempdir().unwrap();
        let [database, log] = ["db", "db-wal"].map(|name| folder.path().join(name));
        for file in [&database, &log] {
            std::fs::write(file, "").unwrap();
        }
        let events = Events::of(&database).unwrap();
        let listeners = [false, true, true].map(|avoids| events.listen(avoids).unwrap());
        let woken = || listeners.each_ref().map(|it| it.wait(Duration::ZERO));
        assert_eq!(woken(), [false, false, false]);
        std::fs::write(&log, "a page").unwrap();
        assert_eq!(woken(), [true, false, false]);
        events.announce();
        assert_eq!(woken(), [false, true, true]);
    }
}
