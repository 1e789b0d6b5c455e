//! Lets the pages of an allowed origin read our answers.
//!
//! A loopback origin may send requests too, but gets no such answer unless it is listed: any page
//! that some local program serves could otherwise call every tool.

use http::{HeaderMap, HeaderValue, Method, StatusCode, header, request::Parts};

use super::response::{self, Response};
use crate::{FrontOptions, protocol::headers};

const EXPOSED: &str = "mcp-session-id, mcp-protocol-version, www-authenticate, retry-after";

/// Returns the request's origin if the options list it.
pub(super) fn listed_origin(all: &HeaderMap, options: &FrontOptions) -> Option<HeaderValue> {
    if options.allowed_origins.is_empty() {
        return None;
    }
    let origin = headers::single(all, &header::ORIGIN)?;
    let is_it = |listed: &String| listed.trim_end_matches('/').eq_ignore_ascii_case(origin);
    options.allowed_origins.iter().any(is_it).then(|| all[header::ORIGIN].clone())
}

/// Returns the answer to a browser's preflight request, which never has credentials.
pub(super) fn preflight(request: &Parts) -> Option<Response> {
    if request.method != Method::OPTIONS {
        return None;
    }
    let mut response = response::empty(StatusCode::NO_CONTENT);
    let all = response.headers_mut();
    all.insert(header::ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("GET, POST, DELETE"));
    all.insert(header::ACCESS_CONTROL_MAX_AGE, HeaderValue::from_static("600"));
    all.insert("access-control-allow-private-network", HeaderValue::from_static("true"));
    // Tools define `Mcp-Param-*` headers and entries forward others, so there is no fixed list.
    for asked in request.headers.get_all(header::ACCESS_CONTROL_REQUEST_HEADERS) {
        all.append(header::ACCESS_CONTROL_ALLOW_HEADERS, asked.clone());
    }
    Some(response)
}

pub(super) fn allow(origin: HeaderValue, response: &mut Response) {
    let all = response.headers_mut();
    all.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    all.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static(EXPOSED));
    all.append(header::VARY, HeaderValue::from_static("origin"));
}
