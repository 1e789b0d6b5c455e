//! Reads an HTTP response within a size limit.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use bytes::Bytes;
use futures_util::{StreamExt, stream::BoxStream};
use mcpweave_http_client::read_body;
use reqwest::Response;
use sse_stream::{Sse, SseStream};

use super::errors::describe;
use crate::client::too_large;

/// A stream of server-sent events. An error gives the reason why the stream ended.
pub(super) type Events = BoxStream<'static, Result<Sse, String>>;

pub(super) fn events(response: Response, limit: usize) -> Events {
    let since_last_event = Arc::new(AtomicUsize::new(0));
    let counter = since_last_event.clone();
    let chunks = response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(|error| io::Error::other(describe(error)))?;
        if counter.fetch_add(chunk.len(), Relaxed) > limit {
            return Err(io::Error::other(too_large(limit)));
        }
        Ok(chunk)
    });
    let events = SseStream::from_bytes_stream(chunks).map(move |event| {
        since_last_event.store(0, Relaxed);
        match event {
            Ok(Sse { data: Some(data), .. }) if data.len() > limit => Err(too_large(limit)),
            Ok(event) => Ok(event),
            Err(sse_stream::Error::Body(cause)) => Err(cause.to_string()),
            Err(other) => Err(format!("its event stream is not valid: {other}")),
        }
    });
    events.boxed()
}

/// Returns the MCP message in an event, if the event has one.
pub(super) fn message(event: Sse) -> Option<Bytes> {
    let is_message = event.event.as_deref().is_none_or(|kind| matches!(kind, "" | "message"));
    event.data.filter(|data| is_message && !data.trim().is_empty()).map(Bytes::from)
}

pub(super) async fn body(response: Response, limit: usize) -> Result<Bytes, String> {
    read_body(response, limit).await.map_err(|error| error.to_string())
}
