//! Writes a multipart form. reqwest's own is a stream, which cannot be sent again after a 401.

use reqwest::header::HeaderValue;

pub(super) struct Multipart {
    /// It is random, so that the caller's content does not hold it.
    boundary: String,
    bytes: Vec<u8>,
}

impl Multipart {
    pub(super) fn new() -> Self {
        Self { boundary: format!("{:032x}", fastrand::u128(..)), bytes: Vec::new() }
    }

    pub(super) fn add(
        &mut self,
        name: &str,
        file_name: Option<&str>,
        media_type: Option<&str>,
        content: &[u8],
    ) {
        let mut head = format!(
            "--{}\r\nContent-Disposition: form-data; name=\"{}\"",
            self.boundary,
            quoted(name)
        );
        head.extend(file_name.map(|it| format!("; filename=\"{}\"", quoted(it))));
        head.extend(
            media_type.map(|it| format!("\r\nContent-Type: {}", it.replace(char::is_control, ""))),
        );
        for part in [head.as_bytes(), b"\r\n\r\n", content, b"\r\n"] {
            self.bytes.extend_from_slice(part);
        }
    }

    /// Returns the form's `Content-Type` and its bytes.
    pub(super) fn finish(mut self) -> (HeaderValue, Vec<u8>) {
        self.bytes.extend_from_slice(format!("--{}--\r\n", self.boundary).as_bytes());
        let content_type = format!("multipart/form-data; boundary={}", self.boundary).try_into();
        (content_type.unwrap_or(HeaderValue::from_static("multipart/form-data")), self.bytes)
    }
}

/// Escapes a name as browsers do, and the backslash too, which could cancel the closing quote.
fn quoted(name: &str) -> String {
    name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A").replace('\\', "%5C")
}
