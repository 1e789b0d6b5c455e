use std::{io, path::PathBuf};

use mcpweave_registry_core::config::Diagnostic;

/// Why a folder cannot be used at all. One broken tool file is only a [`Diagnostic`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ForgeError {
    /// The folder, its settings, its schema or what was asked of it is wrong.
    #[error("{}", .0.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n"))]
    Invalid(Vec<Diagnostic>),
    /// The API did not give its schema.
    #[error("cannot introspect the API: {0}")]
    Introspection(String),
    /// A tool file is there already.
    #[error("{} exists", .0.display())]
    Exists(PathBuf),
    /// A tool file could not be written.
    #[error("cannot write {}: {source}", path.display())]
    #[non_exhaustive]
    Write {
        /// The file.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
}

impl From<Diagnostic> for ForgeError {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Invalid(vec![diagnostic])
    }
}

/// Runs work that reads files or takes long on a thread where it holds up no call.
pub(crate) async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ForgeError> + Send + 'static,
) -> Result<T, ForgeError> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.map_err(|error| Diagnostic::error(format!("loading was cut short: {error}")))?
}
