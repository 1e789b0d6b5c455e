//! Keeps a gateway from starting itself, which would recurse forever.
//!
//! A gateway marks itself with what it serves. It refuses to run if an ancestor process has the
//! same mark.

use std::{
    env,
    hash::{DefaultHasher, Hash, Hasher},
    path::Path,
};

use anyhow::{Result, ensure};

const VARIABLE: &str = "MCPWEAVE_ANCESTORS";

/// A digest of one surface of one registry or config file.
pub(crate) struct Mark(String);

impl Mark {
    pub(crate) fn new(source: &Path, surface: Option<&str>) -> Self {
        let mut hasher = DefaultHasher::new();
        (source.canonicalize().as_deref().unwrap_or(source), surface).hash(&mut hasher);
        Self(format!("{:016x}", hasher.finish()))
    }

    pub(crate) fn refuse_if_in_ancestor(&self) -> Result<()> {
        let is_inherited =
            env::var(VARIABLE).is_ok_and(|all| all.split(' ').any(|it| it == self.0));
        ensure!(
            !is_inherited && !sockets::is_published_by_ancestor(&self.0),
            "this service is the gateway itself, which cannot be one of its own servers; remove it"
        );
        Ok(())
    }

    /// Publishes the mark to descendant processes. Returns the variable to set for child processes.
    pub(crate) fn publish(&self) -> (String, String) {
        sockets::publish(&self.0);
        (VARIABLE.to_owned(), format!("{} {}", env::var(VARIABLE).unwrap_or_default(), self.0))
    }
}

/// A wrapper may clear the environment, so on Linux the mark is also the name of an abstract
/// socket. The socket is never read, and disappears when its process exits.
#[cfg(target_os = "linux")]
mod sockets {
    use std::{
        fs, io,
        os::{
            linux::net::SocketAddrExt,
            unix::{
                net::{SocketAddr, UnixDatagram},
                process::parent_id,
            },
        },
        sync::OnceLock,
    };

    fn address(process: u32, mark: &str) -> io::Result<SocketAddr> {
        SocketAddr::from_abstract_name(format!("mcpweave/{process}/{mark}"))
    }

    pub(super) fn publish(mark: &str) {
        static SOCKET: OnceLock<io::Result<UnixDatagram>> = OnceLock::new();
        SOCKET.get_or_init(|| UnixDatagram::bind_addr(&address(std::process::id(), mark)?));
    }

    pub(super) fn is_published_by_ancestor(mark: &str) -> bool {
        let parent = |process: &u32| {
            let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
            status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()
        };
        let reach = |process| UnixDatagram::unbound()?.connect_addr(&address(process, mark)?);
        std::iter::successors(Some(parent_id()), parent).any(|process| reach(process).is_ok())
    }
}

#[cfg(not(target_os = "linux"))]
mod sockets {
    pub(super) fn publish(_mark: &str) {}

    pub(super) fn is_published_by_ancestor(_mark: &str) -> bool {
        false
    }
}
