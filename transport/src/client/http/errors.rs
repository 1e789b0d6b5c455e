//! Why a request to an HTTP server failed.

use http::StatusCode;
use mcpweave_http_client::Refusal;
use mcpweave_registry_core::Failure;
use rmcp::transport::auth::WWWAuthenticateParams;

use super::Address;

const MAX_SCOPE_BYTES: usize = 2_000;

impl Address {
    /// Converts a refusal into a failure with advice for the user.
    pub(super) fn refused(&self, refusal: &Refusal) -> ConnectError {
        let missing = self.missing_scopes(refusal.status, refusal.challenge.as_deref());
        let remedy = match self.is_of_user {
            true => "",
            false => "; run `mcpweave login` for it, which now asks for that too",
        };
        let missing = missing.map(|scopes| format!("it needs the scope `{scopes}`{remedy}"));
        let advice = match refusal.status.as_u16() {
            _ if let Some(advice) = &missing => advice,
            401 | 403 if self.is_of_user => "it does not accept your login for this",
            401 => "run `mcpweave login` for it, or check the credentials in its `headers`",
            403 => "check its credentials, or log in with more scopes",
            407 => "put the proxy's user and password in HTTPS_PROXY or HTTP_PROXY",
            300..=399 => "if that is the server, make it the `url`",
            404 | 405 => self.url_advice(),
            _ => "",
        };
        let reason = refusal.describe(|text| self.bearer.log.clean(text));
        let mut failure = Failure::new(format!("{reason}; {advice}").trim_end_matches("; "));
        failure.needs_login = refusal.status == StatusCode::UNAUTHORIZED || missing.is_some();
        failure.retry_after = refusal.retry_after;
        let wrong_transport = matches!(refusal.status.as_u16(), 400 | 404..=406 | 415 | 422 | 501);
        ConnectError { failure, wrong_transport }
    }

    /// Returns the scopes for lack of which the server has refused a request, if it names any.
    pub(super) fn missing_scopes(
        &self,
        status: StatusCode,
        challenge: Option<&str>,
    ) -> Option<String> {
        let challenge = challenge.filter(|_| status == StatusCode::FORBIDDEN)?;
        let scopes = WWWAuthenticateParams::parse(challenge, &self.url).scope?;
        (!scopes.trim().is_empty() && scopes.len() <= MAX_SCOPE_BYTES).then_some(scopes)
    }

    /// Returns the error for a server whose answer shows that it does not speak this transport here.
    pub(super) fn not_mcp(&self, reason: &str) -> ConnectError {
        let failure = Failure::new(format!("{reason}; {}", self.url_advice()));
        ConnectError { failure, wrong_transport: true }
    }

    fn url_advice(&self) -> &'static str {
        match self.url.path() {
            "/" => "its `url` has no path, and most servers are at `/mcp` or `/sse`",
            _ => "check the URL's path",
        }
    }
}

/// Why a connection was not opened.
pub(super) struct ConnectError {
    pub(super) failure: Failure,
    /// Whether the server responded, and might accept the other transport.
    pub(super) wrong_transport: bool,
}

impl From<Failure> for ConnectError {
    fn from(failure: Failure) -> Self {
        Self { failure, wrong_transport: false }
    }
}
