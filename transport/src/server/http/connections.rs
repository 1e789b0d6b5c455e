//! Accepts connections up to a limit, and keeps the idle ones cheaply.

use std::{
    convert::Infallible,
    io::Cursor,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use bytes::Bytes;
use http::{HeaderValue, Request, header::CONNECTION};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use mcpweave_auth::Peer;
use mcpweave_replicas::is_handshake;
use tokio::{
    io::{AsyncReadExt, join},
    net::{TcpListener, TcpStream},
    sync::{Notify, OwnedSemaphorePermit, Semaphore},
    task::JoinSet,
    time::{Instant, sleep, sleep_until, timeout},
};
use tokio_io_timeout::TimeoutWriter;
use tokio_util::sync::CancellationToken;

use super::{READ_TIMEOUT, site::Site};
use crate::protocol::headers;

/// How long a write may block on a client that is not reading.
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);
/// After this long without a request, a connection gives up its buffers.
const IDLE_AFTER: Duration = Duration::from_millis(500);
/// The most of an unfinished request head that an idle connection keeps.
const MAX_IDLE_BYTES: usize = 64 * 1024;
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);
/// How long a new connection waits for an idle one to close.
const ROOM_WAIT: Duration = Duration::from_millis(50);
/// When the front stops, a request that is on its way gets this long to arrive.
const LAST_REQUEST_WAIT: Duration = Duration::from_millis(100);
const BUSY: &[u8] =
    b"HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\nretry-after: 1\r\n\r\n\
    the gateway is at its limit of connections, and none is idle\n";

/// Serves each connection in a task of its own. Never returns.
pub(super) async fn accept(listener: &TcpListener, site: &Arc<Site>, tasks: &mut JoinSet<()>) {
    let slots = Arc::new(Semaphore::new(site.options.max_connections.min(Semaphore::MAX_PERMITS)));
    // This wakes the connection that has been idle the longest.
    let make_room = Arc::new(Notify::new());
    loop {
        let accepted = tokio::select! {
            accepted = next_connection(listener) => accepted,
            Some(_) = tasks.join_next() => continue,
        };
        let stream = match accepted {
            Ok(stream) => stream,
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                // The likely cause is the limit on open files.
                make_room.notify_one();
                sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
                continue;
            }
        };
        if slots.available_permits() == 0 {
            make_room.notify_one();
        }
        match timeout(ROOM_WAIT, slots.clone().acquire_owned()).await {
            Ok(Ok(slot)) => _ = tasks.spawn(serve(site.clone(), stream, make_room.clone(), slot)),
            _ => _ = stream.try_write(BUSY),
        }
    }
}

pub(super) async fn next_connection(listener: &TcpListener) -> std::io::Result<TcpStream> {
    let (stream, _) = listener.accept().await?;
    // Without this, each event after a stream's first waits 40 ms for an acknowledgement. It fails
    // only on a connection that is already closed.
    let _ = stream.set_nodelay(true);
    Ok(stream)
}

async fn serve(
    site: Arc<Site>,
    mut stream: TcpStream,
    make_room: Arc<Notify>,
    _slot: OwnedSemaphorePermit,
) {
    // Each connection has its own child token, so that connections do not share a lock.
    let stopping = site.common.stopping.child_token();
    let peer = Peer::new(stream.peer_addr().ok().zip(stream.local_addr().ok()));
    let (mut unparsed, mut deadline) = (Bytes::new(), Instant::now() + READ_TIMEOUT);
    let mut is_new = true;
    while Instant::now() < deadline && unparsed.len() <= MAX_IDLE_BYTES {
        let mut first_byte = [0];
        tokio::select! {
            biased;
            _ = stream.peek(&mut first_byte) => {}
            () = stopped(&stopping, is_new) => return,
            () = make_room.notified() => return,
            () = sleep_until(deadline) => return,
        }
        if std::mem::take(&mut is_new) && is_handshake(first_byte[0]) {
            return serve_replica(site, stream);
        }
        let serving = serve_until_idle(&site, &peer, &mut stream, unparsed.clone(), &stopping);
        let Some(rest) = Box::pin(serving).await else { return };
        // A head that arrives slowly does not earn more time.
        if unparsed.is_empty() || !rest.starts_with(&unparsed) {
            deadline = Instant::now() + READ_TIMEOUT;
        }
        unparsed = rest;
    }
}

/// A client opens a connection in order to send a request at once, so a new one is not closed before that.
async fn stopped(stopping: &CancellationToken, is_new: bool) {
    stopping.cancelled().await;
    if is_new {
        Box::pin(sleep(LAST_REQUEST_WAIT)).await;
    }
}

fn serve_replica(site: Arc<Site>, stream: TcpStream) {
    let Some(replicas) = site.common.replicas.clone() else { return };
    let (links, closing) = (site.lifecycle.links.clone(), site.lifecycle.closing_links.clone());
    let handle = move |request| {
        let site = site.clone();
        async move { site.handle(request, &Peer::replica()).await }
    };
    links.spawn(replicas.serve(stream, handle, closing.cancelled_owned()));
}

/// Returns the start of the next request's head, which is usually empty, or `None` if the connection
/// has ended.
async fn serve_until_idle(
    site: &Site,
    peer: &Peer,
    stream: &mut TcpStream,
    unparsed: Bytes,
    stopping: &CancellationToken,
) -> Option<Bytes> {
    let service = service_fn(|request: Request<Incoming>| async move {
        // A stream ends when the front stops, and a proxy must not use its connection again then.
        let is_stream = headers::opens_stream(request.method(), request.headers());
        let mut response = site.handle(request, peer).await;
        if is_stream || site.common.is_draining.load(Relaxed) {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        Ok::<_, Infallible>(response)
    });
    let (input, output) = stream.split();
    let mut output = Box::pin(TimeoutWriter::new(output));
    output.as_mut().set_timeout_pinned(Some(WRITE_TIMEOUT));
    let io = TokioIo::new(join(Cursor::new(unparsed).chain(input), output));
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(IDLE_AFTER);
    let mut connection = builder.serve_connection(io, service);
    let outcome = tokio::select! {
        biased;
        outcome = &mut connection => Some(outcome),
        () = stopping.cancelled() => None,
    };
    match outcome {
        // The copy lets the buffer go.
        Some(Err(error)) if error.is_timeout() => {
            Some(Bytes::copy_from_slice(&connection.into_parts().read_buf))
        }
        Some(_) => None,
        None => {
            std::pin::Pin::new(&mut connection).graceful_shutdown();
            let _ = connection.await;
            None
        }
    }
}
