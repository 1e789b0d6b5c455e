//! Builds the pooled clients: their timeouts, redirects, proxies and certificates.

use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use reqwest::{Client, Response, StatusCode, Url, redirect};
use tokio::{sync::OnceCell, task::spawn_blocking};

use crate::{Error, is_loopback_host};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// This is below the 2 s after which gunicorn closes an idle connection; Node and uvicorn wait 5 s.
/// A request that races with such a close fails, and cannot be retried, since it may have run.
const IDLE_TIMEOUT: Duration = Duration::from_millis(1_500);
const MAX_REDIRECTS: usize = 5;

/// A pool of connections to any servers.
#[derive(Debug)]
pub struct HttpClients {
    user_agent: &'static str,
    /// The clients, indexed by whether they use TLS and then by whether they are for loopback. Each
    /// is built on first use, since loading the system's certificates costs time and memory.
    clients: [[OnceCell<Client>; 2]; 2],
}

impl Default for HttpClients {
    fn default() -> Self {
        Self::new(concat!("mcpweave/", env!("CARGO_PKG_VERSION")))
    }
}

impl HttpClients {
    /// Creates a pool whose requests have this `User-Agent`.
    pub fn new(user_agent: &'static str) -> Self {
        Self { user_agent, clients: Default::default() }
    }

    /// Returns the client to use for `url`.
    pub async fn for_url(&self, url: &Url) -> Result<&Client, Error> {
        let (tls, local) = (url.scheme() == "https", url.host_str().is_some_and(is_loopback_host));
        let user_agent = self.user_agent;
        let build = async || match spawn_blocking(move || build(user_agent, tls, local)).await {
            Ok(built) => built.map_err(|error| Error::Setup(crate::error::root_cause(error))),
            Err(error) => Err(Error::Setup(error.to_string())),
        };
        self.clients[usize::from(tls)][usize::from(local)].get_or_try_init(build).await
    }

    /// Fetches the document at `url`, which may have up to `limit` bytes.
    pub async fn get(&self, url: &Url, limit: usize) -> Result<Bytes, Error> {
        let response = self.for_url(url).await?.get(url.clone()).send().await?;
        match response.status() {
            StatusCode::OK => read_body(response, limit).await,
            status => Err(Error::Status(status)),
        }
    }
}

/// Reads the whole body of `response`, unless it has more than `limit` bytes.
pub async fn read_body(response: Response, limit: usize) -> Result<Bytes, Error> {
    match Limited::new(reqwest::Body::from(response), limit).collect().await {
        Ok(collected) => Ok(collected.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(Error::TooLarge(limit)),
        Err(error) => Err(match error.downcast::<reqwest::Error>() {
            Ok(error) => (*error).into(),
            Err(other) => Error::Failed(other.to_string()),
        }),
    }
}

fn build(user_agent: &str, tls: bool, local: bool) -> reqwest::Result<Client> {
    let mut builder = Client::builder()
        .user_agent(user_agent)
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(IDLE_TIMEOUT)
        .redirect(redirect::Policy::custom(follow_within_origin));
    if !tls {
        builder = builder.tls_certs_only([]);
    }
    if local {
        builder = builder.no_proxy();
    }
    builder.build()
}

/// Follows a redirect only within the same origin, since headers hold credentials.
fn follow_within_origin(attempt: redirect::Attempt<'_>) -> redirect::Action {
    let keeps_body =
        matches!(attempt.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
    let same_origin = attempt.previous().iter().all(|url| url.origin() == attempt.url().origin());
    if keeps_body && same_origin && attempt.previous().len() <= MAX_REDIRECTS {
        attempt.follow()
    } else {
        attempt.stop()
    }
}
