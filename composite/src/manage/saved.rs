//! The result of a successful change.

use mcpweave_registry_core::config::Diagnostic;

/// The value that a change stored, with the problems that did not prevent it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Saved<T> {
    /// What is stored now.
    pub value: T,
    /// Warnings and notes; after an import, also an error for each part that was left out.
    pub diagnostics: Vec<Diagnostic>,
}
