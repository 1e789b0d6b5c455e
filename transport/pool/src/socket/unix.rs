//! Finds the pool's socket, and starts the pool if no one listens there.

use std::{
    ffi::OsString,
    fs::{self, DirBuilder, File, Permissions, TryLockError},
    io::{self, ErrorKind},
    os::{
        fd::{AsFd, OwnedFd, RawFd},
        unix::{
            fs::{DirBuilderExt, MetadataExt, PermissionsExt},
            net,
        },
    },
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use nix::unistd::{close, geteuid, setsid};

use tokio::{
    net::{UnixListener, UnixStream},
    process::Command,
};

use super::{
    names,
    pipes::{self, ReadHalf, WriteHalf},
};

const LOCK_RETRY: Duration = Duration::from_millis(5);
/// The shell exits at once, so the pool is no descendant of a gateway, which clients may kill with
/// all its descendants. A background job gets standard input only if that is asked for.
const IN_BACKGROUND: &str = r#"exec 3<&0; "$@" <&3 3<&- &"#;

/// The path of one pool's socket.
pub(crate) struct Address(PathBuf);

impl Address {
    pub(crate) fn of(database: &Path, program: &Path) -> Self {
        Self(user_folder().join(format!(
            "{}-{}",
            names::of_database(database),
            names::of_build(program)
        )))
    }

    /// Returns the addresses of all versions' pools for `database`.
    pub(crate) fn all_of(database: &Path) -> Vec<Self> {
        let (prefix, files) = (names::of_database(database), fs::read_dir(user_folder()));
        let files = files.into_iter().flatten().flatten();
        let own =
            files.filter(|it| it.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()));
        own.map(|file| Self(file.path())).collect()
    }

    /// Returns `None` if no pool is running.
    pub(crate) async fn connect(&self) -> io::Result<Option<(ReadHalf, WriteHalf)>> {
        let connecting = async {
            check_private(self.folder())?;
            UnixStream::connect(&self.0).await
        };
        match connecting.await {
            Ok(stream) => pipes::take(&of_same_user(stream)?).await,
            Err(it) if matches!(it.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) => {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// Starts the pool, unless another process has just done so.
    ///
    /// The socket is bound here and handed to the pool, so connections wait until the pool is ready.
    pub(crate) async fn start(&self, program: &Path, args: &[OsString]) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(self.folder())?;
        check_private(self.folder())?;
        let lock = File::open(self.folder())?;
        while let Err(error) = lock.try_lock() {
            match error {
                TryLockError::WouldBlock => tokio::time::sleep(LOCK_RETRY).await,
                TryLockError::Error(error) => return Err(error),
            }
        }
        if self.connect().await?.is_some() {
            return Ok(());
        }
        // A pool that was killed leaves its socket behind.
        let _ = fs::remove_file(&self.0);
        let listener = net::UnixListener::bind(&self.0)?;
        fs::set_permissions(&self.0, Permissions::from_mode(0o600))?;
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", IN_BACKGROUND, "sh"]).arg(program).args(args);
        shell.env_clear().current_dir("/").process_group(0);
        shell.stdin(OwnedFd::from(listener)).stdout(Stdio::null()).stderr(Stdio::null());
        shell.status().await.map(drop)
    }

    fn folder(&self) -> &Path {
        self.0.parent().unwrap_or(&self.0)
    }
}

/// The path depends on no variable, since clients pass on different ones. It is also short: a
/// socket's path may have only about 100 bytes.
fn user_folder() -> PathBuf {
    format!("/tmp/mcpweave-{}", geteuid()).into()
}

/// Some systems ignore a socket's permissions, but all honour those of its folder.
fn check_private(folder: &Path) -> io::Result<()> {
    let found = fs::symlink_metadata(folder)?;
    if found.is_dir() && found.uid() == geteuid().as_raw() && found.mode() & 0o077 == 0 {
        return Ok(());
    }
    let problem = format!("{} is not a folder that only you can use; remove it", folder.display());
    Err(io::Error::new(ErrorKind::PermissionDenied, problem))
}

fn of_same_user(stream: UnixStream) -> io::Result<UnixStream> {
    if stream.peer_cred()?.uid() != geteuid().as_raw() {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "it belongs to another user"));
    }
    Ok(stream)
}

/// Separates the pool from the client whose gateway has started it: it leaves the client's terminal
/// session, and closes the files that it has inherited.
///
/// Call this first in `main`, since it closes every file but the standard streams.
pub fn detach() {
    let _ = setsid();
    let open = fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let open: Vec<RawFd> = open.filter_map(|it| it.file_name().to_str()?.parse().ok()).collect();
    open.into_iter().filter(|&it| it > 2).for_each(|inherited| _ = close(inherited));
}

/// The pool's listening socket. Dropping it removes the socket's file.
pub(crate) struct Listener {
    socket: UnixListener,
    path: PathBuf,
    inode: u64,
}

impl Listener {
    /// Takes the socket that [`Address::start`] has passed as standard input.
    pub(crate) fn inherited() -> io::Result<Self> {
        let socket = net::UnixListener::from(io::stdin().as_fd().try_clone_to_owned()?);
        let path = socket.local_addr()?.as_pathname().ok_or(ErrorKind::InvalidInput)?.to_owned();
        socket.set_nonblocking(true)?;
        Ok(Self { socket: UnixListener::from_std(socket)?, inode: path.metadata()?.ino(), path })
    }

    pub(crate) async fn accept(&self) -> io::Result<(ReadHalf, WriteHalf)> {
        pipes::offer(&of_same_user(self.socket.accept().await?.0)?)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        // If a cleaner has removed our file, this one is another pool's.
        if self.path.metadata().is_ok_and(|found| found.ino() == self.inode) {
            let _ = fs::remove_file(&self.path);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_folder_that_others_can_enter_or_that_is_a_link_is_refused() {
        let parent = tempfile::tempdir().unwrap();
        let (open, private) = (parent.path().join("open"), parent.path().join("private"));
        fs::create_dir(&open).unwrap();
        fs::set_permissions(&open, Permissions::from_mode(0o755)).unwrap();
        DirBuilder::new().mode(0o700).create(&private).unwrap();
        std::os::unix::fs::symlink(&private, parent.path().join("link")).unwrap();
        for folder in ["open", "link"] {
            let address = Address(parent.path().join(folder).join("socket"));
            let refusal = address.start(Path::new("true"), &[]).await.unwrap_err();
            assert!(refusal.to_string().contains("only you can use"), "{refusal}");
            assert!(address.connect().await.is_err() && !address.0.exists());
        }
        assert!(Address(private.join("socket")).connect().await.unwrap().is_none());
    }
}
