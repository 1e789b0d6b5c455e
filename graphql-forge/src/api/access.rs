//! The settings for reaching the API: its URL, headers, token command and limits.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use mcpweave_http_client::Certificates;
use mcpweave_registry_core::config::{Redactor, Secret};
use reqwest::{Url, header::HeaderMap};

/// The API's connection settings, with variables expanded.
#[derive(Clone, PartialEq)]
pub(crate) struct Access {
    pub(crate) url: Url,
    pub(crate) headers: HeaderMap,
    /// Masks the credentials that the URL and the headers contain.
    pub(crate) credentials: Redactor,
    pub(crate) certificates: Certificates,
    pub(crate) token_command: Option<TokenCommand>,
    pub(crate) timeout: Duration,
    pub(crate) max_reply_bytes: usize,
    pub(crate) retries: u32,
}

pub(crate) const TOKEN_TTL: Duration = Duration::from_secs(5 * 60);

#[derive(Clone, PartialEq)]
pub(crate) struct TokenCommand {
    pub(crate) line: Secret,
    pub(crate) env: BTreeMap<String, Secret>,
    pub(crate) passthrough: bool,
    pub(crate) folder: Option<PathBuf>,
    pub(crate) ttl: Duration,
}
