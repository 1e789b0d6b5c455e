//! The errors of HTTP requests, worded for the user.

use std::{error::Error as _, io};

use reqwest::StatusCode;
use rustls::{AlertDescription, CertificateError, InvalidMessage};

use crate::verifier::is_self_signed;

/// Why a request failed. Messages show only the URL's origin, since the rest may hold a secret.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No client could be built.
    #[error("cannot set up HTTP: {0}")]
    Setup(String),
    /// No connection was made, so the request was not sent.
    #[error("cannot connect to {origin}: {cause}; {remedy}")]
    Connect {
        /// The scheme, host and port.
        origin: String,
        /// What went wrong.
        cause: String,
        /// What the user can do about it.
        remedy: &'static str,
    },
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

impl Error {
    /// Returns whether the request is known not to have reached the server.
    pub fn is_unsent(&self) -> bool {
        matches!(self, Self::Setup(_) | Self::Connect { .. })
    }

    /// Describes the failure of a request to `origin`, which went through `proxy` if there is one.
    pub(crate) fn of_request(error: reqwest::Error, origin: String, proxy: Option<&str>) -> Self {
        let error = error.without_url();
        let (root, tls) = (root_cause(&error), tls_error(&error));
        // HTTP/2 keeps only the text of an error below it.
        let required = rustls::Error::AlertReceived(AlertDescription::CertificateRequired);
        let tls = tls.or(Some(&required).filter(|it| it.to_string() == root));
        // In TLS 1.3, a server refuses our certificate only after we consider the connection open.
        let is_handshake = |it: &&rustls::Error| {
            error.is_connect() || matches!(it, rustls::Error::AlertReceived(_))
        };
        let tls = tls.filter(is_handshake).and_then(explain_tls);
        let (cause, remedy) = match (tls, proxy) {
            (Some((cause, remedy)), _) => (cause, remedy),
            _ if !error.is_connect() => return Self::Failed(root),
            (None, Some(proxy)) => (
                format!("the proxy {proxy} made no connection: {root}"),
                "check HTTPS_PROXY, HTTP_PROXY and ALL_PROXY, or list the host in NO_PROXY",
            ),
            _ if error.is_dns() => (
                format!("its name cannot be resolved: {root}"),
                "check the URL's host, and your network or VPN",
            ),
            _ if error.is_timeout() => (
                "it did not answer in time".to_owned(),
                "check your network or VPN, and whether you need to set HTTPS_PROXY",
            ),
            _ => (root, "check the URL's port, and that the server is up"),
        };
        Self::Connect { origin, cause, remedy }
    }
}

/// This is for an error in a response's body.
impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        Self::Failed(root_cause(&error.without_url()))
    }
}

fn explain_tls(error: &rustls::Error) -> Option<(String, &'static str)> {
    use {AlertDescription::*, CertificateError as Invalid, rustls::Error::*};
    let (cause, remedy) = match error {
        _ if is_self_signed(error) => (
            "its certificate is self-signed".into(),
            "if you trust it, set `ca_file` to a PEM file with it",
        ),
        InvalidCertificate(Invalid::UnknownIssuer) => (
            "its certificate is from an unknown certificate authority".into(),
            "set `ca_file` to a PEM file with that authority's certificate",
        ),
        InvalidCertificate(Invalid::NotValidForName | Invalid::NotValidForNameContext { .. }) => {
            (error.to_string(), "use a host name that the certificate has")
        }
        InvalidCertificate(_) => (
            error.to_string(),
            "check this machine's clock, and that the server has a valid certificate from an \
             authority that the system or `ca_file` names",
        ),
        AlertReceived(CertificateRequired) => {
            ("it requires a client certificate".into(), "set `client_cert` and `client_key`")
        }
        AlertReceived(
            BadCertificate | CertificateExpired | CertificateUnknown | UnknownCA | HandshakeFailure,
        ) => (
            format!("it refused the TLS handshake: {error}"),
            "if it requires a client certificate, set `client_cert` to one that it accepts",
        ),
        rustls::Error::InvalidMessage(self::InvalidMessage::InvalidContentType) => {
            ("it does not speak TLS".into(), "check the port, or write http:// for https://")
        }
        _ => return None,
    };
    Some((cause, remedy))
}

fn tls_error(error: &reqwest::Error) -> Option<&rustls::Error> {
    let mut cause = error.source()?;
    loop {
        if let Some(found) = cause.downcast_ref() {
            return Some(found);
        }
        // The `source` of an I/O error skips the error that it wraps.
        let wrapped = cause.downcast_ref::<io::Error>().and_then(io::Error::get_ref);
        cause = wrapped.map(|it| it as _).or_else(|| cause.source())?;
    }
}

pub(crate) fn root_cause(error: &reqwest::Error) -> String {
    let mut cause: &dyn std::error::Error = error;
    while let Some(source) = cause.source() {
        cause = source;
    }
    cause.to_string()
}
