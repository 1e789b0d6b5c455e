//! Checks whether a request without a token comes directly from the gateway's own user.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::OnceLock,
};

use http::{HeaderMap, Version, request::Parts};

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
    /// Whether this is another replica, which has checked where the request came from.
    pub is_replica: bool,
}

impl Peer {
    pub fn new(addresses: Option<(SocketAddr, SocketAddr)>) -> Self {
        Self { addresses, ..Self::default() }
    }

    pub fn replica() -> Self {
        Self { is_replica: true, ..Self::default() }
    }

    /// Returns the address that a request is from. Anyone can send `X-Forwarded-For`, so only what a
    /// proxy on this machine or among `trusted_proxies` has added to it counts.
    pub fn client_address(
        &self,
        headers: &HeaderMap,
        trusted_proxies: &[IpAddr],
    ) -> Option<IpAddr> {
        let mut address = self.addresses?.0.ip().to_canonical();
        let lists = headers
            .get_all("x-forwarded-for")
            .iter()
            .rev()
            .map(|it| it.to_str().unwrap_or_default());
        let mut is_proxy = address.is_loopback() || trusted_proxies.contains(&address);
        for hop in lists.flat_map(|list| list.rsplit(',')).map(str::trim) {
            let with_port = || hop.parse().ok().as_ref().map(SocketAddr::ip);
            let Some(hop) = hop.parse::<IpAddr>().ok().or_else(with_port).filter(|_| is_proxy)
            else {
                break;
            };
            address = hop.to_canonical();
            is_proxy = trusted_proxies.contains(&address);
        }
        Some(address)
    }

    /// Returns the client's user id, if the client is on this machine and the system can tell.
    pub fn user(&self) -> Option<u32> {
        *self.user.get_or_init(|| self.addresses.and_then(|(client, ours)| user_id(client, ours)))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_trusted_proxy_has_added_counts_as_the_address() {
        let address = |peer: &str, forwarded: &str| {
            let peer = SocketAddr::new(peer.parse().unwrap(), 1);
            let headers = HeaderMap::from_iter([(
                "x-forwarded-for".parse().unwrap(),
                forwarded.parse().unwrap(),
            )]);
            let found = Peer::new(Some((peer, peer)))
                .client_address(&headers, &["192.0.2.1".parse().unwrap()]);
            found.unwrap().to_string()
        };
        assert_eq!(address("127.0.0.1", "198.51.100.1, 198.51.100.2"), "198.51.100.2");
        assert_eq!(address("127.0.0.1", "198.51.100.1, 127.0.0.1"), "127.0.0.1");
        assert_eq!(address("127.0.0.1", "198.51.100.1:80, 192.0.2.1"), "198.51.100.1");
        assert_eq!(address("192.0.2.1", "unknown"), "192.0.2.1");
        assert_eq!(address("198.51.100.9", "198.51.100.1"), "198.51.100.9");
    }
}
