//! Why a request to an HTTP server failed.

use http::StatusCode;
use mcpweave_registry_core::Failure;

/// Describes the cause of a failed request for the user.
pub(super) fn describe(error: reqwest::Error) -> String {
    mcpweave_http_client::Error::from(error).to_string()
}

/// Converts an error status into a failure with advice for the user.
pub(super) fn refusal(status: StatusCode) -> Failure {
    let advice = match status.as_u16() {
        401 => "; run `mcpweave login` for it, or check the credentials in its `headers`",
        403 => "; check its credentials, or log in with more scopes",
        404 | 405 | 300..=399 => "; check the URL",
        _ => "",
    };
    let mut failure = Failure::new(format!("it answered HTTP {status}{advice}"));
    failure.needs_login = status == StatusCode::UNAUTHORIZED;
    failure
}

/// Why a connection was not opened.
pub(super) struct ConnectError {
    pub(super) failure: Failure,
    /// Whether the server responded, and might accept the other transport.
    pub(super) wrong_transport: bool,
}

impl ConnectError {
    pub(super) fn wrong_transport(reason: &str) -> Self {
        Self { failure: Failure::new(reason), wrong_transport: true }
    }
}

impl From<Failure> for ConnectError {
    fn from(failure: Failure) -> Self {
        Self { failure, wrong_transport: false }
    }
}

impl From<StatusCode> for ConnectError {
    fn from(status: StatusCode) -> Self {
        let wrong_transport = matches!(status.as_u16(), 400 | 404..=406 | 415 | 422 | 501);
        Self { failure: refusal(status), wrong_transport }
    }
}
