//! What an entry decides about its spec's tools.

use mcpweave_registry_core::config::OpenApi;
use reqwest::Url;

use crate::{credentials::Given, spec::Location};

pub(crate) struct Setup {
    pub(crate) location: Location,
    pub(crate) base_url: Option<Url>,
    pub(crate) settings: OpenApi,
    pub(crate) given: Given,
    /// The entry's `include_tools`. A write that is named there exactly is served.
    pub(crate) named_tools: Vec<String>,
}

impl Setup {
    /// Whether the spec names the API's host, and either someone else can change the spec or there are
    /// credentials to lose.
    pub(crate) fn is_confined_to_one_host(&self) -> bool {
        self.base_url.is_none() && (self.location.url().is_some() || !self.given.is_empty())
    }
}
