//! Reads an HTTP response within a size limit.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use bytes::Bytes;
use futures_util::{StreamExt, stream::BoxStream};
use mcpweave_http_client::{Error, read_body};
use reqwest::Response;
use sse_stream::{Sse, SseStream};

use crate::client::too_large;

/// A stream of server-sent events.
pub(super) type Events = BoxStream<'static, Result<Sse, StreamError>>;

/// Why a stream has ended early.
#[derive(Debug, thiserror::Error)]
pub(super) enum StreamError {
    /// The connection failed, so the rest can perhaps be asked for.
    #[error("{0}")]
    Broken(String),
    #[error("{0}")]
    Invalid(String),
}

pub(super) fn events(response: Response, limit: usize) -> Events {
    let since_last_event = Arc::new(AtomicUsize::new(0));
    let counter = since_last_event.clone();
    let chunks = response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(|error| StreamError::Broken(Error::from(error).to_string()))?;
        if counter.fetch_add(chunk.len(), Relaxed) > limit {
            return Err(StreamError::Invalid(too_large(limit)));
        }
        Ok(chunk)
    });
    let events = SseStream::from_bytes_stream(chunks).map(move |event| {
        since_last_event.store(0, Relaxed);
        match event {
            Ok(Sse { data: Some(data), .. }) if data.len() > limit => {
                Err(StreamError::Invalid(too_large(limit)))
            }
            Ok(event) => Ok(event),
            Err(sse_stream::Error::Body(cause)) => Err(cause
                .downcast()
                .map_or_else(|it| StreamError::Broken(it.to_string()), |it| *it)),
            Err(other) => {
                Err(StreamError::Invalid(format!("its event stream is not valid: {other}")))
            }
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
