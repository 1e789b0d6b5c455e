use crate::{CallError, config::Diagnostic, storage::StorageError};

/// Why a registry did not do as asked. A change that fails has changed nothing.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A config has these errors.
    #[error("{}", lines(.0))]
    Config(Vec<Diagnostic>),
    /// A call had no result.
    #[error(transparent)]
    Call(#[from] CallError),
    /// The store or the journal failed.
    #[error(transparent)]
    Storage(#[from] StorageError),
}

fn lines(diagnostics: &[Diagnostic]) -> String {
    diagnostics.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n")
}
