//! Reads a response: its body within a limit, or the reason why it is a refusal.

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use http::{HeaderMap, StatusCode, header::RETRY_AFTER};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use reqwest::{Response, Url};
use serde_json::Value;

use crate::{Error, redirect};

const MAX_REFUSAL_BYTES: usize = 256 * 1024;
const REFUSAL_WAIT: Duration = Duration::from_secs(3);
/// Where JSON-RPC, OAuth, RFC 9457 and most APIs put the reason.
const REASON_POINTERS: [&str; 7] = [
    "/error/message",
    "/error_description",
    "/message",
    "/detail",
    "/errors/0/message",
    "/error",
    "/title",
];

/// Reads the whole body of `response`, unless it has more than `limit` bytes.
pub async fn read_body(response: Response, limit: usize) -> Result<Bytes, Error> {
    let announced = response.content_length().and_then(|it| usize::try_from(it).ok()).unwrap_or(0);
    if announced > limit {
        return Err(Error::TooLarge(limit));
    }
    let (mut body, mut whole) = (Limited::new(reqwest::Body::from(response), limit), Vec::new());
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|error| match error.downcast::<reqwest::Error>() {
            Ok(error) => Error::from(*error),
            Err(other) if other.is::<LengthLimitError>() => Error::TooLarge(limit),
            Err(other) => Error::Failed(other.to_string()),
        })?;
        let chunk = frame.into_data().unwrap_or_default();
        whole.reserve(announced.saturating_sub(whole.len()));
        whole.extend_from_slice(&chunk);
    }
    Ok(whole.into())
}

/// Reads `Retry-After`, which is a number of seconds or a date (RFC 9110).
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?;
    let until = |date: SystemTime| date.duration_since(SystemTime::now()).unwrap_or_default();
    text.parse()
        .map(Duration::from_secs)
        .ok()
        .or_else(|| httpdate::parse_http_date(text).ok().map(until))
}

/// A response that is not a success. Its reason may quote credentials, so mask it before showing it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Refusal {
    /// The response's status.
    pub status: StatusCode,
    /// How long the server asks us to wait.
    pub retry_after: Option<Duration>,
    /// The response's body, unless it is very large or slow.
    pub body: Bytes,
    /// The response's `WWW-Authenticate` headers, joined into one text.
    pub challenge: Option<String>,
    moved_to: Option<Url>,
}

/// Returns the `WWW-Authenticate` headers of `response`, joined into one text.
pub fn challenge(response: &Response) -> Option<String> {
    let all =
        response.headers().get_all("www-authenticate").iter().filter_map(|it| it.to_str().ok());
    Some(all.collect::<Vec<_>>().join(", ")).filter(|text| !text.is_empty())
}

impl Refusal {
    /// Reads `response`.
    pub async fn read(response: Response) -> Self {
        let (status, retry_after) = (response.status(), retry_after(response.headers()));
        let (moved_to, challenge) = (redirect::location(&response), challenge(&response));
        let body = tokio::time::timeout(REFUSAL_WAIT, read_body(response, MAX_REFUSAL_BYTES)).await;
        Self {
            status,
            retry_after,
            moved_to,
            challenge,
            body: body.ok().and_then(Result::ok).unwrap_or_default(),
        }
    }

    /// Returns the server's own words, unless they only repeat the status.
    fn reason(&self) -> Option<String> {
        let text = String::from_utf8_lossy(&self.body);
        let reason = match serde_json::from_str::<Value>(&text) {
            Ok(json) => {
                let found = REASON_POINTERS.iter().find_map(|it| json.pointer(it)?.as_str());
                found.map_or(json.to_string(), str::to_owned)
            }
            Err(_) if text.trim_start().starts_with('<') => {
                text.split_once("<title>")?.1.split_once('<')?.0.to_owned()
            }
            Err(_) => text.into_owned(),
        };
        let reason = reason.split_whitespace().collect::<Vec<_>>().join(" ");
        let repeats_status =
            self.status.to_string().to_lowercase().contains(&reason.to_lowercase());
        (!repeats_status).then_some(reason)
    }

    /// Describes the refusal. `mask` is applied to the server's words before they are shortened.
    pub fn describe(&self, mask: impl Fn(&str) -> String) -> String {
        let mut text = format!("it answered HTTP {}", self.status);
        if let Some(to) = &self.moved_to {
            // The query may repeat a key from our own URL.
            text += &format!(", and points to {}{}", to.origin().ascii_serialization(), to.path());
        } else if let Some(reason) = self.reason() {
            text += &format!(" ({:.300})", mask(&reason));
        }
        if let Some(wait) = self.retry_after {
            text += &format!("; it asks for a wait of {} s", wait.as_secs());
        }
        text
    }
}
