//! Answers the requests that come over another gateway's link.

use std::{convert::Infallible, pin::pin, sync::Arc};

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full, combinators::UnsyncBoxBody};
use hyper::{body::Incoming, server::conn::http2, service::service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use tokio::{net::TcpStream, time::timeout};

use crate::{
    Replicas,
    link::{ANSWER_WAIT, CONNECTION_WINDOW, PING_INTERVAL, QUESTION, STREAM_WINDOW, WHO_ARE_YOU},
    rates::COUNT,
    records::WRITE,
};

/// More than an HTTP/1 request can have, so that any of those can be passed on.
const MAX_HEADER_BYTES: u32 = 1024 * 1024;

type Reply = Response<UnsyncBoxBody<Bytes, Infallible>>;

impl Replicas {
    /// Serves a connection that began as [TLS](crate::is_handshake), if another gateway is at its
    /// other end. Once `closing` resolves, it takes no more requests, and ends after the last.
    pub async fn serve<F: Future<Output = Reply> + Send + 'static>(
        self: Arc<Self>,
        stream: TcpStream,
        handle: impl Fn(Request<Incoming>) -> F + Clone + Send + Sync + 'static,
        closing: impl Future<Output = ()>,
    ) {
        let Some(tls) = self.peers.tls() else { return };
        let Ok(Ok(stream)) = timeout(ANSWER_WAIT, tls.acceptor.accept(stream)).await else {
            return;
        };
        let service = service_fn(|request: Request<Incoming>| {
            let (this, handle) = (self.clone(), handle.clone());
            async move {
                if !request.headers().contains_key(QUESTION) {
                    return Ok::<_, Infallible>(Box::pin(handle(request)).await);
                }
                Ok(Response::new(
                    Full::new(this.answer(request).await.unwrap_or_default()).boxed_unsync(),
                ))
            }
        });
        let connection = http2::Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .keep_alive_interval(PING_INTERVAL)
            .keep_alive_timeout(PING_INTERVAL)
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_header_list_size(MAX_HEADER_BYTES)
            // The other gateway has limits on its clients, and one of those must not break the link.
            .max_concurrent_streams(None)
            .max_pending_accept_reset_streams(usize::MAX)
            .max_local_error_reset_streams(None)
            .serve_connection(TokioIo::new(stream), service);
        let mut connection = pin!(connection);
        tokio::select! {
            _ = &mut connection => return,
            () = closing => connection.as_mut().graceful_shutdown(),
        }
        let _ = timeout(ANSWER_WAIT, connection).await;
    }

    async fn answer(&self, request: Request<Incoming>) -> Option<Bytes> {
        let (head, body) = request.into_parts();
        let body = body.collect().await.ok()?.to_bytes();
        match head.headers.get(QUESTION)?.to_str().ok()? {
            WHO_ARE_YOU => Some(Bytes::copy_from_slice(self.own.id.as_bytes())),
            COUNT => self.rates.answer(&body),
            WRITE => self.records.write_for_other(&body).await,
            _ => None,
        }
    }
}
