use mcpweave_registry_core::config::Diagnostic;

/// Why an API cannot be served at all. One bad operation is only a [`Diagnostic`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SpecError {
    /// The entry or its spec is wrong, so trying again will not help.
    #[error(transparent)]
    Invalid(Diagnostic),
    /// The spec cannot be had now, as when its server is down.
    #[error(transparent)]
    Unavailable(Diagnostic),
}

impl SpecError {
    /// Returns the message, with its place and fix.
    pub fn into_diagnostic(self) -> Diagnostic {
        let (Self::Invalid(diagnostic) | Self::Unavailable(diagnostic)) = self;
        diagnostic
    }

    pub(crate) fn unavailable(message: impl Into<String>) -> Self {
        Self::Unavailable(Diagnostic::error(message))
    }
}

impl From<Diagnostic> for SpecError {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Invalid(diagnostic)
    }
}
