//! The headers, certificates and limits of requests to an API.

use std::time::Duration;

use http::{
    HeaderMap, HeaderName, HeaderValue, StatusCode,
    header::{ACCEPT_ENCODING, CONTENT_LENGTH},
};
use mcpweave_http_client::Certificates;
use mcpweave_registry_core::config::{Diagnostic, Remote, Secret};

/// The default size limit for a reply, and for all the pages of a call.
pub const MAX_REPLY_BYTES: usize = 16 * 1024 * 1024;
/// How often a read is sent again by default, if the API is busy.
pub const RETRIES: u32 = 2;

/// The name of a header that HTTP does not allow.
#[derive(Debug)]
pub struct InvalidHeader(pub String);

impl From<InvalidHeader> for Diagnostic {
    fn from(InvalidHeader(name): InvalidHeader) -> Self {
        Diagnostic::error(format!("{name:?} cannot be the name of a header"))
    }
}

/// Returns the headers of a resolved `remote`, each marked as sensitive.
pub fn header_map(remote: &Remote) -> Result<HeaderMap, InvalidHeader> {
    let header = |(name, value): (&String, &Secret)| {
        sensitive(name, value).ok_or_else(|| InvalidHeader(name.clone()))
    };
    let mut headers = remote.headers.iter().map(header).collect::<Result<HeaderMap, _>>()?;
    // Headers copied from a browser often include these, but they do not describe our request.
    headers.remove(ACCEPT_ENCODING);
    headers.remove(CONTENT_LENGTH);
    Ok(headers)
}

/// Converts the headers forwarded from a caller's request, marking each as sensitive.
pub fn forwarded<'a>(pairs: impl Iterator<Item = (&'a str, Secret)>) -> HeaderMap {
    pairs.filter_map(|(name, value)| sensitive(name, &value)).collect()
}

fn sensitive(name: &str, value: &Secret) -> Option<(HeaderName, HeaderValue)> {
    let mut value = HeaderValue::try_from(value.expose()).ok()?;
    value.set_sensitive(true);
    Some((name.try_into().ok()?, value))
}

/// Returns the certificate files of a resolved `remote`, if they can be used.
pub fn certificates(remote: &Remote) -> Result<Certificates, Diagnostic> {
    let [ca_file, client_cert, client_key] =
        remote.certificate_files().map(|(_, it)| it.map(Into::into));
    let certificates = Certificates { ca_file, client_cert, client_key };
    certificates.check().map_err(|error| Diagnostic::error(error.to_string()))?;
    Ok(certificates)
}

/// Returns how long to wait before a read is sent again, if the API asks for that within `limit`.
pub fn wait_before_retry(
    status: StatusCode,
    retry_after: Option<Duration>,
    limit: Duration,
) -> Option<Duration> {
    let is_busy = matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE);
    retry_after.filter(|wait| is_busy && *wait <= limit)
}
