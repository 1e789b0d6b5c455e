//! Asks Linux which user owns a TCP socket on this machine.

use std::net::{IpAddr, SocketAddr};

use netlink_packet_core::{NLM_F_REQUEST, NetlinkHeader, NetlinkMessage, NetlinkPayload};
use netlink_packet_sock_diag::{
    SockDiagMessage,
    constants::{AF_INET, AF_INET6, IPPROTO_TCP},
    inet::{ExtensionFlags, InetRequest, SocketId, StateFlags},
};
use netlink_sys::{Socket, protocols::NETLINK_SOCK_DIAG};

/// Tells the kernel to find the socket by its addresses alone.
const NO_COOKIE: [u8; 8] = [0xff; 8];
const MAX_REPLY_BYTES: usize = 4_096;

/// Returns the user id of the open socket at `address` that is connected to `remote`. For a
/// listening socket, `remote` is the unspecified address with port 0.
pub(crate) fn user_id(address: SocketAddr, remote: SocketAddr) -> Option<u32> {
    let (source, destination) = (address.ip().to_canonical(), remote.ip().to_canonical());
    let request = InetRequest {
        family: if matches!(source, IpAddr::V4(_)) { AF_INET } else { AF_INET6 },
        protocol: IPPROTO_TCP,
        extensions: ExtensionFlags::empty(),
        states: StateFlags::all(),
        socket_id: SocketId {
            source_port: address.port(),
            destination_port: remote.port(),
            source_address: source,
            destination_address: destination,
            interface_id: 0,
            cookie: NO_COOKIE,
        },
    };
    let NetlinkPayload::InnerMessage(SockDiagMessage::InetResponse(found)) = ask(request)? else {
        return None;
    };
    // A socket that has been closed has no inode, and is reported as root's.
    let is_open = found.header.inode != 0;
    (is_open && found.header.socket_id.destination_port == remote.port())
        .then_some(found.header.uid)
}

/// The kernel answers before `send` returns, so this does not block.
fn ask(request: InetRequest) -> Option<NetlinkPayload<SockDiagMessage>> {
    let mut header = NetlinkHeader::default();
    header.flags = NLM_F_REQUEST;
    let mut message = NetlinkMessage::new(header, SockDiagMessage::InetRequest(request).into());
    message.finalize();
    let mut bytes = vec![0; message.buffer_len()];
    message.serialize(&mut bytes);

    let socket = Socket::new(NETLINK_SOCK_DIAG).ok()?;
    socket.set_non_blocking(true).ok()?;
    socket.send(&bytes, 0).ok()?;
    let mut reply = Vec::with_capacity(MAX_REPLY_BYTES);
    socket.recv(&mut reply, 0).ok()?;
    Some(NetlinkMessage::deserialize(&reply).ok()?.payload)
}

#[cfg(test)]
mod tests {
    use std::{
        net::{TcpListener, TcpStream},
        os::unix::fs::MetadataExt,
    };

    use super::*;

    #[test]
    fn an_open_socket_has_an_owner_and_a_closed_one_has_none() {
        let own = tempfile::tempfile().unwrap().metadata().unwrap().uid();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = listener.local_addr().unwrap();
        let client = TcpStream::connect(server).unwrap();
        let (_accepted, address) = listener.accept().unwrap();
        assert_eq!(user_id(address, server), Some(own));
        client.shutdown(std::net::Shutdown::Both).unwrap();
        drop(client);
        assert_eq!(user_id(address, server), None);
    }
}
