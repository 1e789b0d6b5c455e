//! Builds HTTP responses.

use std::{convert::Infallible, time::Duration};

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use http::{HeaderValue, StatusCode, header};
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::body::Frame;
use mcpweave_jsonrpc::message::{self, INVALID_REQUEST};

use crate::{protocol::headers, server::backlog::SMALL_ANSWER_BYTES};

/// Proxies close a stream that stays silent.
pub(super) const KEEP_ALIVE_EVERY: Duration = Duration::from_secs(15);
pub(super) const KEEP_ALIVE: Bytes = Bytes::from_static(b":\n\n");

pub(super) type Response = http::Response<UnsyncBoxBody<Bytes, Infallible>>;

pub(super) fn empty(status: StatusCode) -> Response {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}

pub(super) fn json(status: StatusCode, message: Bytes) -> Response {
    let mut response = empty(status).map(|_| Full::new(message).boxed_unsync());
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(headers::JSON));
    response
}

/// Builds an error response that has no JSON-RPC request id.
pub(super) fn refusal(status: StatusCode, reason: &str) -> Response {
    json(status, message::response(None, &Err(message::error(INVALID_REQUEST, reason))).into())
}

/// Returns an event's chunks. A large message is not copied, and counts as unread until it is sent.
pub(super) fn event(message: Bytes) -> Vec<Bytes> {
    let pieces: [Bytes; 3] = ["event: message\ndata: ".into(), message, "\n\n".into()];
    if pieces[1].len() > SMALL_ANSWER_BYTES { pieces.into() } else { vec![pieces.concat().into()] }
}

/// Builds a response in the Prometheus text format.
pub(super) fn metrics(text: String) -> Response {
    let mut response = json(StatusCode::OK, text.into());
    let kind = HeaderValue::from_static("text/plain; version=0.0.4");
    response.headers_mut().insert(header::CONTENT_TYPE, kind);
    response
}

pub(super) fn event_stream(events: impl Stream<Item = Bytes> + Send + 'static) -> Response {
    let body = StreamBody::new(events.map(|event| Ok(Frame::data(event))));
    let mut response = Response::new(BodyExt::boxed_unsync(body));
    let all = response.headers_mut();
    all.insert(header::CONTENT_TYPE, HeaderValue::from_static(headers::EVENT_STREAM));
    all.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    all.insert("x-accel-buffering", HeaderValue::from_static("no"));
    response
}
