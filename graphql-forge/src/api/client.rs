//! The pooled HTTP client, and its errors in plain words.
//!
//! Its rules are those of the transport crate's `http_clients.rs`, which this crate may not import.

use std::{error::Error, net::IpAddr, time::Duration};

use reqwest::{Client, Url, redirect::Policy};

use super::ApiError;

/// gunicorn closes an idle connection after 2 s, and a mutation that crosses that cannot be resent.
const IDLE_TIMEOUT: Duration = Duration::from_millis(1_500);
const MAX_REDIRECTS: usize = 5;

pub(super) async fn for_url(url: &Url) -> Result<Client, ApiError> {
    let origin = url.origin();
    // The other redirects drop the body, and another origin must not get the credentials.
    let redirects = Policy::custom(move |next| match next.status().as_u16() {
        307 | 308 if next.url().origin() == origin && next.previous().len() <= MAX_REDIRECTS => {
            next.follow()
        }
        _ => next.stop(),
    });
    let agent = concat!("mcpweave-forge/", env!("CARGO_PKG_VERSION"));
    let mut builder = Client::builder().user_agent(agent).redirect(redirects);
    builder = builder.pool_idle_timeout(IDLE_TIMEOUT);
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    if host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()) {
        builder = builder.no_proxy();
    }
    if url.scheme() == "http" {
        builder = builder.tls_certs_only([]);
    }
    let built = tokio::task::spawn_blocking(|| builder.build()).await;
    built.map_err(|error| ApiError::Failed(error.to_string()))?.map_err(explain)
}

/// Of the URL only the origin is shown, since the rest may hold a key.
pub(super) fn explain(error: reqwest::Error) -> ApiError {
    let origin = error.url().filter(|_| error.is_connect()).map(|url| url.origin());
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |&cause| cause.source());
    let cause = causes.last().map(ToString::to_string).unwrap_or_default();
    match origin {
        Some(origin) => ApiError::Unreachable { origin: origin.ascii_serialization(), cause },
        None => ApiError::Failed(cause),
    }
}
