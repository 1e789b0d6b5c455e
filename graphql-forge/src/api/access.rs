//! The settings for reaching the API: its URL, headers, token command and limits.

use std::time::Duration;

use mcpweave_forge_common::TokenCommand;
use mcpweave_http_client::Certificates;
use mcpweave_registry_core::config::Redactor;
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
