//! The two directions of a Unix socket.
//!
//! tokio's own stream always waits for room to write, so each message that the peer reads wakes this
//! process for nothing. On a small machine, that delays the call.

use std::{
    io::{self, ErrorKind, Write},
    os::unix::net,
    pin::Pin,
    task::{Context, Poll, ready},
};

use tokio::{
    io::AsyncWrite,
    net::{UnixStream, unix::pipe},
};

pub(crate) use tokio::net::unix::pipe::Receiver as ReadHalf;

pub(crate) struct WriteHalf {
    socket: net::UnixStream,
    /// Set only while the socket's buffer is full.
    waiting: Option<pipe::Sender>,
}

pub(super) fn split(stream: UnixStream) -> io::Result<(ReadHalf, WriteHalf)> {
    let socket = stream.into_std()?;
    let input = ReadHalf::from_owned_fd_unchecked(socket.try_clone()?.into())?;
    Ok((input, WriteHalf { socket, waiting: None }))
}

impl AsyncWrite for WriteHalf {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let waiting = match self.waiting.take() {
            Some(waiting) => waiting,
            None => match self.socket.write(bytes) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    pipe::Sender::from_owned_fd_unchecked(self.socket.try_clone()?.into())?
                }
                outcome => return Poll::Ready(outcome),
            },
        };
        let outcome = ready!(Pin::new(self.waiting.insert(waiting)).poll_write(cx, bytes));
        self.waiting = None;
        Poll::Ready(outcome)
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(self.socket.shutdown(std::net::Shutdown::Write))
    }
}
