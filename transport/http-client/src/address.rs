//! Checks whether requests to an address are hidden from others on the network.

use reqwest::Url;

/// Whether the host part of a URL, or of a `Host` header, can only mean this machine.
pub fn is_loopback_host(host: &str) -> bool {
    let address = host.trim_start_matches('[').trim_end_matches(']').parse::<std::net::IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
}

/// Whether what is sent to `url`, or comes from it, is safe from others on the network.
pub fn is_secure(url: &Url) -> bool {
    url.scheme() == "https"
        || (url.scheme() == "http" && url.host_str().is_some_and(is_loopback_host))
}
