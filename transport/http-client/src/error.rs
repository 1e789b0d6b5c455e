//! The errors of HTTP requests, worded for the user.

use reqwest::StatusCode;

/// Why a request failed. Messages show only the URL's origin, since the rest may hold a secret.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No client could be built.
    #[error("cannot set up HTTP: {0}")]
    Setup(String),
    /// No connection was made, so the request was not sent.
    #[error("cannot connect to {origin}: {cause}; check the URL, and that the server is up")]
    Connect {
        /// The scheme, host and port.
        origin: String,
        /// The underlying error.
        cause: String,
    },
    /// The server at this `https` origin answered in plain HTTP. The request was not sent.
    #[error("{0} does not speak TLS; check the port, or write http:// for https://")]
    NotTls(String),
    /// The request failed for this reason, and may have reached the server.
    #[error("the HTTP request failed: {0}")]
    Failed(String),
    /// The server did not answer 200.
    #[error("it answered HTTP {0}")]
    Status(StatusCode),
    /// The reply has more than this many bytes.
    #[error("its reply is larger than the limit of {0} bytes on a server's message")]
    TooLarge(usize),
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        let origin = error.url().map(|url| url.origin().ascii_serialization());
        let is_connect = error.is_connect();
        let cause = root_cause(error);
        match origin {
            // This is how rustls reports an answer in plain HTTP.
            Some(origin) if is_connect && cause.contains("InvalidContentType") => {
                Self::NotTls(origin)
            }
            Some(origin) if is_connect => Self::Connect { origin, cause },
            _ => Self::Failed(cause),
        }
    }
}

pub(crate) fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let mut cause: &dyn std::error::Error = &error;
    while let Some(source) = cause.source() {
        cause = source;
    }
    cause.to_string()
}
