use std::sync::Arc;

use mcpweave_registry_core::ResultEncoder;

/// How composites and workflows are run in this process.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Settings {
    /// The environment variables that `$env` may read. There are none by default.
    pub allowed_env: Vec<String>,
    /// The most items that one `for_each` may have. The default is 10,000.
    pub max_items: usize,
    /// Whether every composite, and every route of a directory, is in
    /// [search mode](crate::search()).
    pub search: bool,
    /// Implements a manifest's `output` and `select`, which are rejected without an encoder.
    pub encoder: Option<Arc<dyn ResultEncoder>>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { allowed_env: Vec::new(), max_items: 10_000, search: false, encoder: None }
    }
}
