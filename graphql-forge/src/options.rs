use std::path::PathBuf;

use mcpweave_registry_core::config::SecretValues;

/// How a folder is run.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ForgeOptions {
    /// The headers of a caller's HTTP request that are passed on to the API. The default is none.
    pub forward_headers: Vec<String>,
    /// Whether a forwarded `Authorization` header takes the place of `token_command`'s token.
    pub prefers_forwarded: bool,
    /// What `${secret:NAME}` in the settings refers to.
    pub secrets: SecretValues,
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
            prefers_forwarded: false,
            secrets: SecretValues::new(),
            command_folder: None,
            debug: false,
            show_secrets: false,
            max_calls: 1_024,
        }
    }
}
