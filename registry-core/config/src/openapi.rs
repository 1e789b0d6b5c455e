//! The settings of a REST API that an OpenAPI spec describes.

use crate::{OutputFormat, Remote, ToolFilter};

/// A REST API, written `{"openapi": "FILE_OR_URL"}`.
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub struct OpenApi {
    /// The path or URL of its spec.
    pub spec: String,
    /// Its headers, tokens and certificates. The `url` is the entry's `base_url`, or else empty.
    pub remote: Remote,
    /// Whether operations other than GET and HEAD are served.
    pub writes: bool,
    /// Which operations are served, by their tags.
    pub tags: ToolFilter,
    /// Which operations are served, by their paths.
    pub paths: ToolFilter,
    /// The settings for the results of all its tools.
    pub results: ResultSettings,
    /// Further settings, each for the tools that match a pattern. Later ones win.
    pub operations: Vec<(String, ResultSettings)>,
    /// The size limit for one reply, and for all the pages of one call.
    pub max_reply_bytes: Option<usize>,
}

impl OpenApi {
    /// The key that marks such an entry, and the kind of its connector.
    pub const KIND: &str = "openapi";

    /// Creates a read-only API at the address that its spec names.
    pub fn new(spec: impl Into<String>) -> Self {
        Self {
            spec: spec.into(),
            remote: Remote::new(""),
            writes: false,
            tags: ToolFilter::default(),
            paths: ToolFilter::default(),
            results: ResultSettings::default(),
            operations: Vec::new(),
            max_reply_bytes: None,
        }
    }

    /// Returns the address that replaces the one in the spec.
    pub fn base_url(&self) -> Option<&str> {
        Some(self.remote.url.as_str()).filter(|url| !url.is_empty())
    }

    /// Returns the settings for signing in to the API at `base_url`.
    pub fn remote_at(&self, base_url: &str) -> Remote {
        Remote { url: base_url.to_owned(), is_rest_api: true, ..self.remote.clone() }
    }
}

/// How a tool's results are fetched and presented.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct ResultSettings {
    /// The format of a JSON result.
    pub output: Option<OutputFormat>,
    /// The keys that lead to the only part that is returned.
    pub select: Option<Vec<String>>,
    /// The size above which a result is truncated. 0 lifts the limit.
    pub max_bytes: Option<usize>,
    /// The most pages to fetch. 0 turns paging off.
    pub paginate: Option<u64>,
}

impl ResultSettings {
    /// The number of pages that `paginate: true` stands for.
    pub const USUAL_PAGES: u64 = 10;

    /// Returns these settings, with those that `other` has in their place.
    #[must_use]
    pub fn overridden_by(self, other: &Self) -> Self {
        Self {
            output: other.output.or(self.output),
            select: other.select.clone().or(self.select),
            max_bytes: other.max_bytes.or(self.max_bytes),
            paginate: other.paginate.or(self.paginate),
        }
    }
}
