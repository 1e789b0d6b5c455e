//! Listens on loopback for the browser's OAuth redirect.

use std::{convert::Infallible, net::Ipv4Addr};

use futures_util::{StreamExt, stream::FuturesUnordered};
use http::{Response, StatusCode};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use mcpweave_http_client::is_loopback_host;
use parking_lot::Mutex;
use reqwest::Url;
use tokio::net::{TcpListener, TcpStream};

pub(super) struct Callback {
    listener: TcpListener,
    pub(super) uri: String,
}

pub(super) fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

impl Callback {
    /// Listens at `uri`, or else on any free port.
    pub(super) async fn bind(uri: Option<&str>) -> Result<Self, String> {
        let url = Url::parse(uri.unwrap_or("http://127.0.0.1:0"))
            .ok()
            .filter(|url| url.scheme() == "http");
        let url = url.filter(|url| url.host_str().is_some_and(is_loopback_host));
        let url = url.ok_or("its `redirect_uri` must be an http address on loopback")?;
        let host = url.host_str().and_then(|host| host.trim_matches(['[', ']']).parse().ok());
        let address = std::net::SocketAddr::new(
            host.unwrap_or(Ipv4Addr::LOCALHOST.into()),
            url.port().unwrap_or(80),
        );
        let failed = |error| format!("cannot listen on {address} for the browser: {error}");
        let listener = TcpListener::bind(address).await.map_err(failed)?;
        let own = format!("http://{}/callback", listener.local_addr().map_err(failed)?);
        Ok(Self { listener, uri: uri.map_or(own, str::to_owned) })
    }

    /// Waits for the redirect and returns its URL. Any page can send the browser here, so only a
    /// URL with our `state` is accepted.
    pub(super) async fn wait(
        self,
        state: &str,
        pasted: impl Future<Output = String>,
    ) -> Result<Url, String> {
        let is_ours = |url: &Url| parameter(url, "state").as_deref() == Some(state);
        let (mut connections, mut pasted) = (FuturesUnordered::new(), std::pin::pin!(pasted));
        loop {
            tokio::select! {
                accepted = self.listener.accept() => {
                    connections.push(handle_connection(accepted.map_err(|error| error.to_string())?.0, &is_ours));
                }
                Some(found) = connections.next() => if let Some(url) = found {
                    return Ok(url);
                },
                text = &mut pasted => {
                    let url = Url::parse(text.trim()).ok().filter(is_ours);
                    return url.ok_or_else(|| "that is not the address at which this login ended; try again, and paste all of it".into());
                }
            }
        }
    }
}

async fn handle_connection(
    stream: TcpStream,
    is_ours: &(impl Fn(&Url) -> bool + Sync),
) -> Option<Url> {
    let found = Mutex::new(None);
    let answer = service_fn(|request| {
        let url = Url::parse(&format!("http://127.0.0.1{}", request.uri())).ok().filter(is_ours);
        let mut response =
            Response::new("You can close this page, and go back to mcpweave.".to_owned());
        if url.is_none() {
            response = Response::default();
            *response.status_mut() = StatusCode::BAD_REQUEST;
        }
        *found.lock() = url;
        std::future::ready(Ok::<_, Infallible>(response))
    });
    let _ = http1::Builder::new()
        .keep_alive(false)
        .serve_connection(TokioIo::new(stream), answer)
        .await;
    found.into_inner()
}
