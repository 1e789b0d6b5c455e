//! Checks whether a request without a token comes directly from the gateway's own user.

use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::OnceLock,
};

use http::{Version, request::Parts};

#[cfg(target_os = "linux")]
use crate::socket_owner::user_id;

/// Headers that reverse proxies and tunnels add, besides those that begin with `x-forwarded-`.
const PROXY_HEADERS: [&str; 7] = [
    "forwarded",
    "via",
    "x-real-ip",
    "cf-connecting-ip",
    "true-client-ip",
    "x-envoy-external-address",
    "tailscale-user-login",
];

/// Only Linux says who owns a TCP socket.
#[cfg(not(target_os = "linux"))]
fn user_id(_address: SocketAddr, _remote: SocketAddr) -> Option<u32> {
    None
}

/// The client's end of one connection. The default is an unknown peer.
#[derive(Default)]
#[doc(hidden)]
pub struct Peer {
    /// The client's address, and ours.
    addresses: Option<(SocketAddr, SocketAddr)>,
    /// The client's user id, which is looked up on the first request without a token.
    user: OnceLock<Option<u32>>,
}

impl Peer {
    pub fn new(addresses: Option<(SocketAddr, SocketAddr)>) -> Self {
        Self { addresses, user: OnceLock::new() }
    }

    pub fn is_user(&self, user: u32) -> bool {
        let look_up = || self.addresses.and_then(|(client, ours)| user_id(client, ours));
        *self.user.get_or_init(look_up) == Some(user)
    }
}

/// Returns the user who listens at `address`, or `None` if this system cannot tell.
#[doc(hidden)]
pub fn listening_user(address: SocketAddr) -> Option<u32> {
    let anywhere = match address {
        SocketAddr::V4(_) => (Ipv4Addr::UNSPECIFIED, 0).into(),
        SocketAddr::V6(_) => (Ipv6Addr::UNSPECIFIED, 0).into(),
    };
    user_id(address, anywhere)
}

/// Checks whether a request came through a proxy. By default nginx adds no header, but it uses
/// HTTP/1.0, which no MCP client does.
#[doc(hidden)]
pub fn is_proxied(request: &Parts) -> bool {
    let is_from_proxy =
        |name: &str| name.starts_with("x-forwarded-") || PROXY_HEADERS.contains(&name);
    request.version == Version::HTTP_10
        || request.headers.keys().any(|name| is_from_proxy(name.as_str()))
}
