use mcpweave_registry_core::config::Diagnostic;

/// What a change stored, and what may be wrong with it all the same.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Saved<T> {
    /// What is stored now.
    pub value: T,
    /// Warnings and notes; after an import, also an error for each part that was left out.
    pub diagnostics: Vec<Diagnostic>,
}
