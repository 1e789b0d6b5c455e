use std::{io, path::PathBuf};

use mcpweave_registry_core::config::Diagnostic;

/// Why a folder cannot be used at all. One broken tool file is only a [`Diagnostic`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ForgeError {
    /// The folder, its settings, its schema or the requested field is invalid.
    #[error("{}", .0.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n"))]
    Invalid(Vec<Diagnostic>),
    /// The API did not return its schema.
    #[error("cannot introspect the API: {0}")]
    Introspection(String),
    /// A tool file already exists.
    #[error("{} exists", .0.display())]
    Exists(PathBuf),
    /// A tool file could not be written.
    #[error("cannot write {}: {source}", path.display())]
    #[non_exhaustive]
    Write {
        /// The file.
        path: PathBuf,
        /// The underlying I/O error.
        source: io::Error,
    },
}

impl From<Diagnostic> for ForgeError {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Invalid(vec![diagnostic])
    }
}

/// Runs file I/O or slow work on a blocking thread, so that it delays no call.
pub(crate) async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ForgeError> + Send + 'static,
) -> Result<T, ForgeError> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.map_err(|error| Diagnostic::error(format!("loading was cut short: {error}")))?
}
