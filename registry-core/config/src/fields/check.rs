//! Rules for single values, applied on reading and again once variables are expanded.

/// Says what is wrong with a URL without quoting it, since it may hold a credential.
pub(crate) fn url(url: &str) -> Result<(), &'static str> {
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    match scheme.to_ascii_lowercase().as_str() {
        "http" | "https" => {}
        "ws" | "wss" => return Err("is a WebSocket address, which is not supported"),
        "unix" | "pipe" => return Err("is a socket or pipe, which is not supported"),
        _ => return Err("does not start with `http://` or `https://`"),
    }
    let authority = rest.split(['/', '?', '#']).next().unwrap_or("");
    let host = authority.rsplit('@').next().unwrap_or("");
    if host.is_empty() || host.starts_with(':') {
        Err("has no host")
    } else if url.contains(char::is_control) || host.contains(' ') && !host.contains('{') {
        Err("has a space or a control character")
    } else {
        Ok(())
    }
}

pub(super) fn is_header_name(name: &str) -> bool {
    let is_token = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
    !name.is_empty() && name.chars().all(is_token)
}

pub(crate) fn is_header_value(value: &str) -> bool {
    !value.contains(|c: char| c.is_ascii_control() && c != '\t')
}
