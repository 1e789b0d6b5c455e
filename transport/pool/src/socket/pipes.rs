//! The two pipes of a connection, which the pool hands to a gateway over its socket.
//!
//! Each call passes here twice, and a pipe takes a few microseconds less than the socket would.

use std::{
    io::{self, IoSlice, IoSliceMut},
    mem::MaybeUninit,
    os::fd::AsFd,
};

use rustix::{
    io::{FdFlags, fcntl_setfd},
    net::{
        RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
        SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
    },
};
use tokio::{io::Interest, net::UnixStream};

pub(crate) use tokio::net::unix::pipe::{Receiver as ReadHalf, Sender as WriteHalf};

const SPACE: usize = rustix::cmsg_space!(ScmRights(2));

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
