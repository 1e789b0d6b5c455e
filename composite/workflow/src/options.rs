/// What a run may read, and how large it may be.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Options {
    /// The environment variables that `$env` may read. There are none by default.
    pub allowed_env: Vec<String>,
    /// The most items that one `for_each` may have. The default is 10,000.
    pub max_items: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self { allowed_env: Vec::new(), max_items: 10_000 }
    }
}
