//! The two pipes of a connection, which the pool hands to a gateway over its socket.
//!
//! Each call passes here twice, and a pipe takes a few microseconds less than the socket would.

use std::{
    io::{self, IoSlice, IoSliceMut},
    mem::MaybeUninit,
    os::fd::{AsFd, OwnedFd},
    pin::Pin,
    task::{Context, Poll, ready},
};

use rustix::{
    io::{FdFlags, fcntl_setfd},
    net::{
        RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
        SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
    },
};
use tokio::{
    io::{AsyncRead, Interest, ReadBuf},
    net::{UnixStream, unix::pipe::Receiver},
};

pub(crate) use tokio::net::unix::pipe::Sender as WriteHalf;

const SPACE: usize = rustix::cmsg_space!(ScmRights(2));

/// Takes a short read to mean that the pipe is empty, which saves a system call for each message.
/// Tokio cannot, since a pipe from elsewhere may be in packet mode.
pub(crate) struct ReadHalf(Receiver);

impl ReadHalf {
    fn from_owned_fd(end: OwnedFd) -> io::Result<Self> {
        Receiver::from_owned_fd(end).map(Self)
    }
}

impl AsyncRead for ReadHalf {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        loop {
            ready!(self.0.poll_read_ready(context))?;
            let (room, mut has_read) = (buffer.remaining(), false);
            // `WouldBlock` makes `try_io` clear the readiness, unless more has arrived meanwhile.
            let outcome = self.0.try_io(|| {
                let length = self.0.try_read_buf(buffer)?;
                has_read = true;
                if (1..room).contains(&length) {
                    Err(io::ErrorKind::WouldBlock.into())
                } else {
                    Ok(())
                }
            });
            match outcome {
                _ if has_read => return Poll::Ready(Ok(())),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                failed => return Poll::Ready(failed),
            }
        }
    }
}

/// Makes the pipes, sends their far ends over `socket`, and returns the near ones.
pub(super) fn offer(socket: &UnixStream) -> io::Result<(ReadHalf, WriteHalf)> {
    let ((input, far_output), (far_input, output)) = (io::pipe()?, io::pipe()?);
    let (ends, mut space) =
        ([far_input.as_fd(), far_output.as_fd()], [MaybeUninit::uninit(); SPACE]);
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&ends));
    sendmsg(socket, &[IoSlice::new(b"\n")], &mut control, SendFlags::empty())?;
    Ok((ReadHalf::from_owned_fd(input.into())?, WriteHalf::from_owned_fd(output.into())?))
}

/// Returns the ends that the other side offers, or `None` if it exits instead.
pub(super) async fn take(socket: &UnixStream) -> io::Result<Option<(ReadHalf, WriteHalf)>> {
    let receive = || {
        let mut space = [MaybeUninit::uninit(); SPACE];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::empty())?;
        let Some(RecvAncillaryMessage::ScmRights(mut ends)) = control.drain().next() else {
            return Ok(None);
        };
        let Some((input, output)) = ends.next().zip(ends.next()) else { return Ok(None) };
        // A server that inherited an end would keep the connection open.
        [&input, &output].into_iter().try_for_each(|end| fcntl_setfd(end, FdFlags::CLOEXEC))?;
        Ok(Some((ReadHalf::from_owned_fd(input)?, WriteHalf::from_owned_fd(output)?)))
    };
    match socket.async_io(Interest::READABLE, receive).await {
        Err(error) if error.kind() == io::ErrorKind::ConnectionReset => Ok(None),
        outcome => outcome,
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[tokio::test]
    async fn short_and_full_reads_lose_neither_bytes_nor_the_end() {
        let (near, far) = UnixStream::pair().unwrap();
        let (mut input, _output) = offer(&near).unwrap();
        let (_input, mut output) = take(&far).await.unwrap().unwrap();
        let sent: Vec<u8> = (0..300_000_u32).map(|it| (it % 251) as u8).collect();
        let writing = async {
            for piece in sent.chunks(1_001) {
                output.write_all(piece).await.unwrap();
                tokio::task::yield_now().await;
            }
            drop(output);
        };

        let mut received = Vec::new();
        let ((), read) = tokio::join!(writing, input.read_to_end(&mut received));

        assert_eq!(read.unwrap(), sent.len());
        assert!(received == sent);
    }
}
