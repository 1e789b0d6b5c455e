//! Recovers the id from a message that cannot be parsed.

use mcpweave_json::{Json, Object};

/// Finds the id of a message that is too long or too broken to parse, in its start or its end.
///
/// Without the id, the request that the message belongs to would wait until its timeout. SDKs write
/// the id either before the payload or after it.
pub fn id(start: &[u8], end: &[u8]) -> Option<Json> {
    const SEARCH_BYTES: usize = 128;
    let id_in = |members: &[u8]| {
        let object = Object::parse(format!("{{{}}}", str::from_utf8(members).ok()?)).ok()?;
        object.get("id").cloned()
    };
    let head = start.trim_ascii_start().strip_prefix(b"{")?;
    let head = &head[..head.len().min(SEARCH_BYTES)];
    let tail = end.trim_ascii_end().strip_suffix(b"}").unwrap_or_default();
    let tail = &tail[tail.len().saturating_sub(SEARCH_BYTES)..];
    let before = memchr::memchr_iter(b',', head).map(|comma| &head[..comma]);
    let after = memchr::memrchr_iter(b',', tail).map(|comma| &tail[comma + 1..]);
    before.chain(after).find_map(id_in).filter(crate::message::is_id)
}

#[cfg(test)]
mod tests {
    fn id(text: &str) -> Option<String> {
        super::id(text.as_bytes(), text.as_bytes()).map(|id| id.to_string())
    }

    #[test]
    fn only_the_envelopes_own_id_is_found() {
        assert_eq!(id(r#"{"jsonrpc":"2.0","id":7,"result":{"id":8,"x":NaN}}"#).unwrap(), "7");
        assert_eq!(id(r#"{"result":{"x":NaN,"id":8}, "id": 7, "jsonrpc":"2.0"}"#).unwrap(), "7");
        assert_eq!(id(r#"{"method":"log","params":{"x":NaN,"id":8}}"#), None);
        assert_eq!(id(r#"request {"a":1,"id":8}"#), None);
    }
}
