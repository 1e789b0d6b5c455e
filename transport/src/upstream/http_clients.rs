//! The pooled HTTP clients, and their errors in plain words.

use std::{error::Error, time::Duration};

use mcpweave_registry_core::Failure;
use reqwest::{Client, StatusCode, Url, redirect};
use tokio::sync::OnceCell;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// Below the 2 s after which gunicorn closes an idle connection; Node and uvicorn wait 5. A request
/// that crosses such a close fails, and may not be sent again, since it could have had an effect.
const IDLE_TIMEOUT: Duration = Duration::from_millis(1_500);
const MAX_REDIRECTS: usize = 5;

/// Each is made when first needed: loading the system's certificates costs time and memory.
#[derive(Debug, Default)]
pub(crate) struct HttpClients([[OnceCell<Client>; 2]; 2]);

impl HttpClients {
    /// The document at `url`.
    pub(crate) async fn get(&self, url: &Url, limit: usize) -> Result<bytes::Bytes, String> {
        let client = self.for_url(url).await.map_err(|failure| failure.reason)?;
        let response = client.get(url.clone()).send().await.map_err(describe)?;
        match response.status() {
            StatusCode::OK => super::events::body(response, limit).await,
            status => Err(format!("it answered HTTP {status}")),
        }
    }

    pub(super) async fn for_url(&self, url: &Url) -> Result<Client, Failure> {
        let (tls, local) = (url.scheme() == "https", is_loopback(url));
        let client = self.0[usize::from(tls)][usize::from(local)].get_or_try_init(async || {
            let built = tokio::task::spawn_blocking(move || build(tls, local)).await;
            built.map_err(|error| error.to_string())?.map_err(describe)
        });
        client.await.cloned().map_err(|cause| Failure::new(format!("cannot set up HTTP: {cause}")))
    }
}

fn build(tls: bool, local: bool) -> reqwest::Result<Client> {
    let mut builder = Client::builder()
        .user_agent(concat!("mcpweave/", env!("CARGO_PKG_VERSION")))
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

/// Headers hold credentials, so they follow no redirect to another origin.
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

fn is_loopback(url: &Url) -> bool {
    url.host_str().is_some_and(crate::wire::headers::is_loopback_host)
}

/// The root cause, with the host but not the rest of the URL, which may hold a key.
pub(super) fn describe(error: reqwest::Error) -> String {
    let origin = error.url().map(|url| url.origin().ascii_serialization());
    let error = error.without_url();
    let mut cause: &dyn Error = &error;
    while let Some(source) = cause.source() {
        cause = source;
    }
    match origin {
        // How rustls reports an answer in plain HTTP.
        Some(origin) if cause.to_string().contains("InvalidContentType") => {
            format!("{origin} does not speak TLS; check the port, or write http:// for https://")
        }
        Some(origin) if error.is_connect() => {
            format!("cannot connect to {origin}: {cause}; check the URL, and that the server is up")
        }
        _ => format!("the HTTP request failed: {cause}"),
    }
}

/// What an unwelcome status means for the user.
pub(super) fn refusal(status: StatusCode) -> Failure {
    let advice = match status.as_u16() {
        401 => "; run `mcpweave login` for it, or check the credentials in its `headers`",
        403 => "; check its credentials, or log in with more scopes",
        404 | 405 | 300..=399 => "; check the URL",
        _ => "",
    };
    let mut failure = Failure::new(format!("it answered HTTP {status}{advice}"));
    failure.needs_login = status == StatusCode::UNAUTHORIZED;
    failure
}

/// Why a connection was not opened.
pub(super) struct Rebuff {
    pub(super) failure: Failure,
    /// Whether the server is there, and might take the other transport.
    pub(super) wrong_transport: bool,
}

impl Rebuff {
    pub(super) fn wrong_transport(reason: &str) -> Self {
        Self { failure: Failure::new(reason), wrong_transport: true }
    }
}

impl From<Failure> for Rebuff {
    fn from(failure: Failure) -> Self {
        Self { failure, wrong_transport: false }
    }
}

impl From<StatusCode> for Rebuff {
    fn from(status: StatusCode) -> Self {
        let wrong_transport = matches!(status.as_u16(), 400 | 404..=406 | 415 | 422 | 501);
        Self { failure: refusal(status), wrong_transport }
    }
}
