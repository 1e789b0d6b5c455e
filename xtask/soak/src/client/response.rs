//! Reading the gateway's responses, and how long they may take.

use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::stream::{self, LocalBoxStream};
use futures_util::{StreamExt, TryStreamExt};
use http_body_util::BodyExt;
use hyper::Response;
use hyper::body::Incoming;
use serde_json::Value;
use sse_stream::SseStream;

use crate::gateway::{CALL_TIMEOUT, START_TIMEOUT, START_WAIT};

/// How long a busy machine may keep the gateway or the soak from running.
const SLACK: Duration = Duration::from_secs(4);

/// What a client waits for.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) enum Wait {
    /// The first message for a request, whose service may have to start.
    First,
    /// Anything that needs no start.
    Further,
}

impl Wait {
    pub(super) fn deadline(self) -> Duration {
        match self {
            Wait::First => START_WAIT + START_TIMEOUT + CALL_TIMEOUT + SLACK,
            Wait::Further => CALL_TIMEOUT + SLACK,
        }
    }
}

/// The body of a response, or each of its events. Dropping it hangs up.
pub(super) type Messages<'a> = LocalBoxStream<'a, Result<Value>>;

pub(super) fn messages(response: Response<Incoming>) -> Messages<'static> {
    let status = response.status();
    let kind = response.headers().get("content-type");
    let texts = if kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream")) {
        let events = SseStream::new(response.into_body());
        events.map(|event| Ok(event?.data.unwrap_or_default())).boxed_local()
    } else {
        stream::once(read_text(response)).boxed_local()
    };
    let parse = move |text: String| async move {
        let message = (!text.is_empty()).then(|| serde_json::from_str(&text)).transpose();
        message.with_context(|| format!("{status} with {text:.300}"))
    };
    texts.try_filter_map(parse).boxed_local()
}

pub(super) async fn read_text(response: Response<Incoming>) -> Result<String> {
    Ok(String::from_utf8(response.into_body().collect().await?.to_bytes().into())?)
}
