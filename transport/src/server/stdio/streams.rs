//! Polls this process's standard input and output like any other pipe or socket.
//!
//! tokio's `stdin` and `stdout` use another thread for each read and write, which costs more than
//! relaying a call.

use std::{
    fs::{File, Metadata},
    io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::{
            self,
            fs::{FileTypeExt, MetadataExt},
        },
    },
};

use tokio::net::{UnixStream, unix::pipe};
use tokio_util::either::Either;

pub(super) type Input = Either<pipe::Receiver, UnixStream>;
pub(super) type Output = Either<pipe::Sender, UnixStream>;

/// Restores blocking mode when dropped, for whoever uses the streams after us.
pub(super) struct Restore(());

impl Drop for Restore {
    fn drop(&mut self) {
        for stream in [duplicate(io::stdin()), duplicate(io::stdout())].into_iter().flatten() {
            // This works on any descriptor, but the standard library offers it only on sockets.
            let _ = unix::net::UnixStream::from(stream).set_nonblocking(false);
        }
    }
}

/// Returns `None` for a file or a terminal, or if standard error shares the output stream.
pub(super) fn polled() -> Option<(Input, Output, Restore)> {
    let (input, output) = (metadata(io::stdin())?, metadata(io::stdout())?);
    let is_output = |log: Metadata| (log.dev(), log.ino()) == (output.dev(), output.ino());
    let can_be_polled = |it: &Metadata| it.file_type().is_fifo() || it.file_type().is_socket();
    if !can_be_polled(&input)
        || !can_be_polled(&output)
        || metadata(io::stderr()).is_some_and(is_output)
    {
        return None;
    }
    let restore = Restore(());
    let input = register(io::stdin(), &input, pipe::Receiver::from_owned_fd).ok()?;
    Some((input, register(io::stdout(), &output, pipe::Sender::from_owned_fd).ok()?, restore))
}

fn register<P>(
    stream: impl AsFd,
    metadata: &Metadata,
    as_pipe: fn(OwnedFd) -> io::Result<P>,
) -> io::Result<Either<P, UnixStream>> {
    if metadata.file_type().is_fifo() {
        return as_pipe(duplicate(stream)?).map(Either::Left);
    }
    // Node gives its children sockets.
    let socket = unix::net::UnixStream::from(duplicate(stream)?);
    socket.set_nonblocking(true)?;
    UnixStream::from_std(socket).map(Either::Right)
}

fn duplicate(stream: impl AsFd) -> io::Result<OwnedFd> {
    stream.as_fd().try_clone_to_owned()
}

fn metadata(stream: impl AsFd) -> Option<Metadata> {
    File::from(duplicate(stream).ok()?).metadata().ok()
}
