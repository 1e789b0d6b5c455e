use std::path::PathBuf;

/// How a folder is run.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ForgeOptions {
    /// The headers of a caller's HTTP request that are passed on to the API. The default is none.
    pub forward_headers: Vec<String>,
    /// Where `token_command` runs, if not in the current folder.
    pub command_folder: Option<PathBuf>,
    /// Whether whole requests and replies go to `tracing`, at the level `INFO`.
    pub debug: bool,
    /// Whether that log shows credentials in clear text, rather than as their SHA-256.
    pub show_secrets: bool,
    /// The maximum number of calls in flight. The default is 1,024.
    pub max_calls: usize,
}

impl Default for ForgeOptions {
    fn default() -> Self {
        Self {
            forward_headers: Vec::new(),
            command_folder: None,
            debug: false,
            show_secrets: false,
            max_calls: 1_024,
        }
    }
}
