//! Reads the settings of a remote server's entry that its calls and its login both use.

use http::{HeaderMap, HeaderName, HeaderValue, header};
use mcpweave_http_client::{Certificates, Settings};
use mcpweave_registry_core::config::{Diagnostic, Remote};

use crate::protocol::headers;

/// Headers that the transport sets itself. Configs copied from a `curl` command often have some.
const MANAGED_HEADERS: [HeaderName; 7] = [
    header::ACCEPT,
    header::ACCEPT_ENCODING,
    header::CONTENT_TYPE,
    header::CONTENT_LENGTH,
    headers::SESSION_ID,
    headers::PROTOCOL_VERSION,
    headers::LAST_EVENT_ID,
];

pub(super) fn http_settings(remote: &Remote) -> Settings {
    let [ca_file, client_cert, client_key] =
        remote.certificate_files().map(|(_, it)| it.map(Into::into));
    let mut settings = Settings::default();
    settings.certificates = Certificates { ca_file, client_cert, client_key };
    settings
}

pub(super) fn header_map(remote: &Remote) -> Result<HeaderMap, Diagnostic> {
    let mut map = HeaderMap::new();
    for (name, value) in &remote.headers {
        let invalid = |part: &str| {
            Diagnostic::error(format!("the {part} of the header {name:?} is not valid in HTTP"))
                .with_fix("remove line breaks and other special characters from it")
        };
        let name = HeaderName::try_from(name).map_err(|_| invalid("name"))?;
        let mut value =
            HeaderValue::try_from(value.expose().trim()).map_err(|_| invalid("value"))?;
        value.set_sensitive(true);
        if !MANAGED_HEADERS.contains(&name) {
            map.insert(name, value);
        }
    }
    Ok(map)
}
