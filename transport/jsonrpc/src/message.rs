//! Parses and builds JSON-RPC messages. An envelope is always parsed in full and written anew,
//! while its payload passes through as raw JSON.

use bytes::Bytes;
use mcpweave_json::{Json, Object};
use serde_json::value::RawValue;

/// The error code for text that is not valid JSON.
pub const PARSE_ERROR: i32 = -32700;
/// The error code for JSON that is not a valid request.
pub const INVALID_REQUEST: i32 = -32600;
/// The error code for a method that does not exist.
pub const METHOD_NOT_FOUND: i32 = -32601;
/// The error code for invalid parameters.
pub const INVALID_PARAMS: i32 = -32602;
/// The error code for an internal failure.
pub const INTERNAL_ERROR: i32 = -32603;
/// MCP's error code for HTTP headers that do not match the request's body.
pub const HEADER_MISMATCH: i32 = -32020;
/// MCP's error code for a request that needs a capability which the client has not declared.
pub const MISSING_CAPABILITY: i32 = -32021;
/// MCP's error code for a protocol version that the server does not support.
pub const UNSUPPORTED_VERSION: i32 = -32022;
/// MCP's error code for a request that cannot proceed until the user has opened a URL.
pub const URL_ELICITATION_REQUIRED: i32 = -32042;

/// Parsing a larger message in place would block other calls on the same thread.
const QUICK_TO_PARSE_BYTES: usize = 512 * 1024;

/// A result, or a JSON-RPC error object.
pub type Outcome = Result<Object, Object>;

/// A JSON-RPC 2.0 message.
#[derive(Debug)]
pub enum Message {
    /// A message that expects a response.
    Request {
        /// The id that the response must repeat: a string or an integer.
        id: Json,
        /// The name of the method.
        method: String,
        /// The parameters, which are empty if the request has none.
        params: Object,
    },
    /// A message that expects no response.
    Notification {
        /// The name of the method.
        method: String,
        /// The parameters, which are empty if the notification has none.
        params: Object,
    },
    /// The response to a request.
    Response {
        /// The request's id, or `None` if the id is absent or `null`.
        id: Option<Json>,
        /// The result or the error.
        outcome: Outcome,
    },
}

/// Why some text is not a valid message.
#[derive(Debug)]
pub struct Malformed {
    /// The message's id, if a valid one could be read.
    pub id: Option<Json>,
    /// The JSON-RPC error code to reply with.
    pub code: i32,
    /// What is wrong with the text.
    pub reason: String,
}

impl Malformed {
    /// Builds the error response for the sender.
    pub fn reply(&self) -> Vec<u8> {
        response(self.id.as_ref(), &Err(error(self.code, &self.reason)))
    }
}

impl Message {
    /// Like [`parse`](Self::parse), but parses a large text on another thread.
    pub async fn read(text: &Bytes) -> Result<Self, Malformed> {
        if text.len() <= QUICK_TO_PARSE_BYTES {
            return Self::parse(text);
        }
        let large = text.clone();
        let parsed = tokio::task::spawn_blocking(move || Self::parse(&large)).await;
        parsed.unwrap_or_else(|error| Err(unparsable(text, &error)))
    }

    /// Parses one message. A `null` id or `null` parameters count as absent.
    pub fn parse(text: &Bytes) -> Result<Self, Malformed> {
        // The second attempt is for a payload that is not an object: `"params": null` is common.
        let (mut envelope, payload) = Object::parse_opening(text.clone(), &["params", "result"])
            .or_else(|_| Object::parse_opening(text.clone(), &[]))
            .map_err(|error| unparsable(text, &error))?;
        let ambiguous = envelope.ambiguous_key(&[]).map(|key| format!("`{key}` is given twice"));
        let id = envelope.remove("id").filter(|id| !id.is_null());
        let invalid = |reason: &str| Malformed {
            id: id.clone().filter(is_id),
            code: INVALID_REQUEST,
            reason: reason.to_owned(),
        };
        if let Some(reason) = ambiguous {
            return Err(invalid(&reason));
        }
        if envelope.get_str("jsonrpc").as_deref() != Some("2.0") {
            return Err(invalid("`jsonrpc` must be \"2.0\""));
        }
        if id.as_ref().is_some_and(|id| !is_id(id)) {
            return Err(invalid("`id` must be a string or an integer"));
        }
        let Some(method) = envelope.get("method") else {
            let outcome = match envelope.get_object("error") {
                Some(error) => Err(error),
                None => Ok(payload
                    .or_else(|| envelope.get_object("result"))
                    .ok_or_else(|| invalid("there is no `method`, `result` object or `error`"))?),
            };
            return Ok(Self::Response { id, outcome });
        };
        let method = method.as_str().ok_or_else(|| invalid("`method` must be a string"))?.into();
        let params = match envelope.get("params").filter(|params| !params.is_null()) {
            Some(params) => {
                params.to_object().ok_or_else(|| invalid("`params` must be an object"))?
            }
            None => payload.unwrap_or_default(),
        };
        Ok(match id {
            Some(id) => Self::Request { id, method, params },
            None => Self::Notification { method, params },
        })
    }
}

/// Splits `text` into its messages, or returns `None` if it is not a batch.
pub fn batch(text: &Bytes) -> Option<Vec<Bytes>> {
    text.trim_ascii_start().strip_prefix(b"[")?.trim_ascii_start().strip_prefix(b"{")?;
    let items: Vec<&RawValue> = serde_json::from_slice(text).ok()?;
    Some(items.iter().map(|item| text.slice_ref(item.get().as_bytes())).collect())
}

/// Returns each message of a batch, or `text` itself if it is not a batch.
pub fn unbatched(text: Bytes) -> impl Iterator<Item = Bytes> {
    let batch = batch(&text);
    batch.is_none().then_some(text).into_iter().chain(batch.into_iter().flatten())
}

fn unparsable(text: &[u8], error: &dyn std::fmt::Display) -> Malformed {
    let (code, reason) = match text.trim_ascii_start().first() {
        Some(b'[') => (INVALID_REQUEST, "only MCP 2025-03-26 has batches; send one message".into()),
        _ => (PARSE_ERROR, format!("not a JSON object: {error}")),
    };
    Malformed { id: None, code, reason }
}

/// Whether `value` can be a request's id or a progress token.
pub fn is_id(value: &Json) -> bool {
    let text = value.text();
    text.starts_with('"') || text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-')
}

/// Builds a JSON-RPC error object.
pub fn error(code: i32, message: &str) -> Object {
    let code = serde_json::Value::from(code).into();
    Object::new().with("code", code).with("message", Json::string(message))
}

/// Returns the code of a JSON-RPC error object.
pub fn error_code(error: &Object) -> Option<i32> {
    error.get("code")?.to().ok()
}

/// Returns the parameters of each elicitation in a [`URL_ELICITATION_REQUIRED`] error, and nothing
/// for any other error.
pub fn required_elicitations(error: &Object) -> Vec<Object> {
    if error_code(error) != Some(URL_ELICITATION_REQUIRED) {
        return Vec::new();
    }
    let data = error.get_object("data");
    let items = data.and_then(|data| data.get("elicitations")?.to_items()).unwrap_or_default();
    items.iter().filter_map(Json::to_object).collect()
}

/// Serializes a request as one line, without a line break at the end.
pub fn request(id: &Json, method: &str, params: &Object) -> Vec<u8> {
    let method = Json::string(method);
    envelope(&[r#""id":"#, id.text(), r#","method":"#, method.text(), r#","params":"#], params)
}

/// Serializes a notification as one line, without a line break at the end.
pub fn notification(method: &str, params: &Object) -> Vec<u8> {
    envelope(&[r#""method":"#, Json::string(method).text(), r#","params":"#], params)
}

/// Serializes a response as one line, without a line break at the end. A missing id is `null`.
pub fn response(id: Option<&Json>, outcome: &Outcome) -> Vec<u8> {
    let id = id.map_or("null", Json::text);
    match outcome {
        Ok(result) => envelope(&[r#""id":"#, id, r#","result":"#], result),
        Err(error) => envelope(&[r#""id":"#, id, r#","error":"#], error),
    }
}

fn envelope(head: &[&str], payload: &Object) -> Vec<u8> {
    const START: &str = r#"{"jsonrpc":"2.0","#;
    let head_len: usize = head.iter().map(|part| part.len()).sum();
    let mut text = String::with_capacity(START.len() + head_len + payload.text_len() + 2);
    text.push_str(START);
    text.extend(head.iter().copied());
    payload.write_to(&mut text);
    text.push('}');

    // On stdio and SSE a line is a message. In valid JSON a line break is only ever white space.
    let mut bytes = text.into_bytes();
    let mut from = 0;
    while let Some(offset) = memchr::memchr2(b'\n', b'\r', &bytes[from..]) {
        from += offset;
        bytes[from] = b' ';
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &'static str) -> Result<Message, Malformed> {
        Message::parse(&text.into())
    }

    #[test]
    fn null_stands_for_absent() {
        let request = parse(r#"{"jsonrpc":"2.0","id":1,"method":"ping","params":null}"#);
        assert!(matches!(request, Ok(Message::Request { params, .. }) if params.is_empty()));
        let result = parse(r#"{"jsonrpc":"2.0","id":1,"result":{},"error":null}"#);
        assert!(matches!(result, Ok(Message::Response { outcome: Ok(_), .. })));
        let error = parse(r#"{"jsonrpc":"2.0","id":1,"result":null,"error":{"code":1}}"#);
        assert!(matches!(error, Ok(Message::Response { outcome: Err(_), .. })));
    }

    #[test]
    fn a_malformed_message_keeps_its_id_where_it_has_one() {
        for (text, id, code) in [
            (r#"{"jsonrpc":"2.0","id":1,"method":"a","method":"b"}"#, Some("1"), INVALID_REQUEST),
            (r#"{"jsonrpc":"2.0","id":1,"method":"a","params":{},"params":{}}"#, Some("1"), -32600),
            (r#"{"jsonrpc":"2.0","id":"x","method":"a","params":[]}"#, Some("\"x\""), -32600),
            (r#"{"jsonrpc":"2.0","id":1,"result":7}"#, Some("1"), INVALID_REQUEST),
            (r#"{"jsonrpc":"2.0","id":{},"method":"a"}"#, None, INVALID_REQUEST),
            (r#"{"level":"info","msg":"started"}"#, None, INVALID_REQUEST),
            ("[]", None, INVALID_REQUEST),
            ("Listening on stdio", None, PARSE_ERROR),
        ] {
            let malformed = parse(text).unwrap_err();
            assert_eq!(
                (malformed.id.as_ref().map(Json::text), malformed.code),
                (id, code),
                "{text}"
            );
        }
    }

    #[test]
    fn a_message_is_one_line_whatever_its_payload() {
        let params = Object::parse("{\"a\": [\r\n1,\n\"x\\ny\"]}").unwrap();
        assert_eq!(
            String::from_utf8(request(&7.into(), "m", &params)).unwrap(),
            r#"{"jsonrpc":"2.0","id":7,"method":"m","params":{"a":[  1, "x\ny"]}}"#
        );
    }
}
