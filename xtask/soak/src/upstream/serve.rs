//! The upstreams' own processes.
//!
//! The fixture's HTTP server stands behind a relay, which adds what a real server has: a port that
//! outlives a restart, session ids that do not, and an end to idle connections.

use std::{fs, net::Ipv4Addr, process, time::Duration};

use anyhow::{Context, Result};
use http_body_util::{Either, Empty};
use hyper::{
    Request, Response, StatusCode,
    body::{Bytes, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::{TokioExecutor, TokioIo, TokioTimer},
};
use mcpweave_fixture::{HttpServer, Script, serve_stdio, wire::SESSION};
use tokio::net::TcpSocket;

pub(super) const SSE_PATH: &str = "/sse";
/// gunicorn's, the shortest in common use. It spares a connection with a request or a stream on it.
const KEEP_ALIVE: Duration = Duration::from_secs(2);

pub(crate) fn stdio(script: &str) -> Result<()> {
    process::exit(serve_stdio(read(script)?)?.into())
}

pub(crate) async fn http(script: &str, path: &str, port: u16) -> Result<()> {
    let fixture = match path {
        SSE_PATH => HttpServer::sse(read(script)?, path)?,
        _ => HttpServer::streamable(read(script)?)?,
    };
    let origin = fixture.url().trim_end_matches(path).to_owned();
    let client = Client::builder(TokioExecutor::new()).build_http();
    let listener = bind_shared(port)?.listen(1024)?;
    eprintln!("listening on http://{}{path}", listener.local_addr()?);
    loop {
        let (socket, _) = listener.accept().await?;
        socket.set_nodelay(true)?;
        let (client, origin) = (client.clone(), origin.clone());
        let service = service_fn(move |request| relay(client.clone(), origin.clone(), request));
        let mut server = http1::Builder::new();
        server.timer(TokioTimer::new()).header_read_timeout(KEEP_ALIVE);
        tokio::spawn(server.serve_connection(TokioIo::new(socket), service));
    }
}

/// A loopback socket whose port can be bound again, by the next server.
pub(super) fn bind_shared(port: u16) -> Result<TcpSocket> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseport(true)?;
    socket.bind((Ipv4Addr::LOCALHOST, port).into())?;
    Ok(socket)
}

async fn relay(
    client: Client<HttpConnector, Incoming>,
    origin: String,
    mut request: Request<Incoming>,
) -> Result<Response<Either<Incoming, Empty<Bytes>>>> {
    let prefix = format!("{}-", process::id());
    if let Some(session) = request.headers_mut().get_mut(SESSION) {
        // The gateway may send such a call again, so it must not reach the fixture's record.
        let Some(own) = session.to_str()?.strip_prefix(&prefix) else {
            let refusal = Response::builder().status(StatusCode::NOT_FOUND);
            return Ok(refusal.body(Either::Right(Empty::new()))?);
        };
        *session = own.parse()?;
    }
    *request.uri_mut() = format!("{origin}{}", request.uri()).parse()?;
    let mut response = client.request(request).await?;
    if let Some(session) = response.headers_mut().get_mut(SESSION) {
        *session = format!("{prefix}{}", session.to_str()?).parse()?;
    }
    Ok(response.map(Either::Left))
}

fn read(script: &str) -> Result<Script> {
    let text = fs::read_to_string(script).with_context(|| format!("cannot read {script}"))?;
    Ok(serde_json::from_str(&text)?)
}
