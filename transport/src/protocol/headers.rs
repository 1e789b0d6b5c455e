//! The headers of streamable HTTP.

use std::borrow::Cow;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{
    HeaderMap, HeaderName, HeaderValue,
    header::{AUTHORIZATION, CONTENT_TYPE, HOST},
};
use mcpweave_registry_core::{Caller, CallerHeaders, config::Secret};

pub(crate) const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
pub(crate) const PROTOCOL_VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
pub(crate) const METHOD: HeaderName = HeaderName::from_static("mcp-method");
pub(crate) const NAME: HeaderName = HeaderName::from_static("mcp-name");
pub(crate) const LAST_EVENT_ID: HeaderName = HeaderName::from_static("last-event-id");

pub(crate) const JSON: &str = "application/json";
pub(crate) const EVENT_STREAM: &str = "text/event-stream";

const ENCODED_START: &str = "=?base64?";
const ENCODED_END: &str = "?=";

/// Returns a header's value if the header occurs exactly once.
pub(crate) fn single<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Option<&'a str> {
    let mut values = headers.get_all(name).iter();
    values.next().filter(|_| values.next().is_none())?.to_str().ok()
}

/// Returns whether a request asks for a stream of notifications, in either era.
pub(crate) fn opens_stream(method: &http::Method, all: &HeaderMap) -> bool {
    match *method {
        http::Method::GET => all.contains_key(SESSION_ID),
        _ => all.get(METHOD).is_some_and(|it| it == super::methods::LISTEN),
    }
}

pub(crate) fn has_content_type(headers: &HeaderMap, media_type: &str) -> bool {
    let given = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    given.is_some_and(|given| given.trim().eq_ignore_ascii_case(media_type))
}

/// Encodes text for `Mcp-Name` or `Mcp-Param-*`: unchanged if that is safe, otherwise as Base64.
pub(crate) fn encode(text: &str) -> HeaderValue {
    let safe = text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        && text.trim() == text
        && encoded_part(text).is_none();
    let value = if safe {
        HeaderValue::try_from(text)
    } else {
        HeaderValue::try_from(format!(
            "{ENCODED_START}{}{ENCODED_END}",
            BASE64_STANDARD.encode(text)
        ))
    };
    value.expect("visible ASCII is a valid header value")
}

pub(crate) fn decode(value: &str) -> Option<Cow<'_, str>> {
    match encoded_part(value) {
        Some(encoded) => {
            String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok().map(Cow::Owned)
        }
        None => Some(value.into()),
    }
}

fn encoded_part(value: &str) -> Option<&str> {
    value.strip_prefix(ENCODED_START)?.strip_suffix(ENCODED_END)
}

/// A client request's headers, for the services that forward some of them.
pub(crate) struct IncomingHeaders {
    pub(crate) all: HeaderMap,
    /// Whether `Authorization` holds the gateway's own token, which must never be forwarded.
    pub(crate) has_our_token: bool,
}

impl CallerHeaders for IncomingHeaders {
    fn get(&self, name: &str) -> Option<Secret> {
        let ours = if self.has_our_token { bearer(&self.all) } else { None };
        let value = str::from_utf8(self.all.get(name)?.as_bytes()).ok()?;
        ours.is_none_or(|token| !value.contains(token)).then(|| value.into())
    }

    fn origin(&self) -> Option<String> {
        origin(&self.all)
    }

    fn names(&self, prefix: &str) -> Vec<String> {
        let names = self.all.keys().map(HeaderName::as_str);
        names.filter(|name| name.starts_with(prefix)).map(str::to_owned).collect()
    }
}

/// The values are left out, since they may be secrets.
impl std::fmt::Debug for IncomingHeaders {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.all.keys()).finish()
    }
}

/// Returns those of the headers `names` that the caller sent.
pub(crate) fn forwarded(caller: &Caller, names: &[String]) -> HeaderMap {
    let header = |(name, value): (&str, Secret)| {
        let mut value = HeaderValue::try_from(value.expose()).ok()?;
        value.set_sensitive(true);
        Some((HeaderName::try_from(name).ok()?, value))
    };
    caller.forwarded(names).filter_map(header).collect()
}

/// Returns the origin that a request was sent to. Its `Host` must have been checked.
pub(crate) fn origin(all: &HeaderMap) -> Option<String> {
    let is_secure =
        all.get("x-forwarded-proto").is_some_and(|scheme| scheme.as_bytes().starts_with(b"https"));
    Some(format!("{}://{}", if is_secure { "https" } else { "http" }, single(all, &HOST)?))
}

/// Returns the token in `Authorization: Bearer …`.
pub(crate) fn bearer(all: &HeaderMap) -> Option<&str> {
    let (scheme, token) = single(all, &AUTHORIZATION)?.split_once(' ')?;
    Some(token.trim()).filter(|token| scheme.eq_ignore_ascii_case("bearer") && !token.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_survives_a_header() {
        assert_eq!(encode("file:///a b.txt"), "file:///a b.txt");
        for text in ["天气", " padded", "a\r\nX-Injected: 1", "=?base64?aGk=?=", "tab\t"] {
            let value = encode(text);
            assert_ne!(value, text);
            assert_eq!(decode(value.to_str().unwrap()).unwrap(), text);
        }
    }
}
