//! Logs whole requests and replies, for debugging.

use std::fmt::Write;

use reqwest::{
    StatusCode, Url,
    header::{HeaderMap, SET_COOKIE},
};
use sha2::{Digest, Sha256};

#[derive(Clone, Copy)]
pub(super) struct Printer {
    pub(super) show_secrets: bool,
}

impl Printer {
    pub(super) fn request(self, url: &Url, headers: &HeaderMap, body: &[u8]) {
        // The path and the query may hold a key.
        let shown = match self.show_secrets {
            true => url.to_string(),
            false => url.origin().ascii_serialization(),
        };
        self.print(
            format!("GraphQL request: POST {shown}"),
            headers,
            &String::from_utf8_lossy(body),
        );
    }

    pub(super) fn reply(
        self,
        status: StatusCode,
        headers: &HeaderMap,
        body: &str,
        masked: impl Fn(&str) -> String,
    ) {
        let body = if self.show_secrets { body.to_owned() } else { masked(body) };
        self.print(format!("GraphQL reply: HTTP {status}"), headers, &body);
    }

    fn print(self, mut text: String, headers: &HeaderMap, body: &str) {
        for (name, value) in headers {
            let _ = write!(text, "\n{name}: ");
            if (value.is_sensitive() || name == SET_COOKIE) && !self.show_secrets {
                text.push_str("sha256:");
                text.push_str(&hex::encode(Sha256::digest(value)));
            } else {
                text.push_str(&String::from_utf8_lossy(value.as_bytes()));
            }
        }
        let text = format!("{text}\n\n{body}");
        tracing::info!("{}", text.replace(|c: char| c.is_control() && c != '\n', " "));
    }
}
