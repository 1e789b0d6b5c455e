/// What workflows may do in this process.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// The variables that `$env` may read: none.
    pub allowed_env: Vec<String>,
    /// How many items one `for_each` may have: 10,000.
    pub max_items: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self { allowed_env: Vec::new(), max_items: 10_000 }
    }
}
