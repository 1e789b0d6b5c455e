//! The error type for operations on composites and workflows.

use std::fmt;

use mcpweave_registry_core as core;
use mcpweave_registry_core::{
    config::{Diagnostic, closest},
    storage::StorageError,
};
use mcpweave_workflow::RunStatus;

/// Why an operation on composites or workflows failed. A change that fails has changed nothing.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A manifest has these problems, of which at least one is an error.
    #[error("{}", .0.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n"))]
    Invalid(Vec<Diagnostic>),
    /// Nothing with that name exists.
    #[error("there is no {subject} `{}`{}", name.escape_debug(), alternatives(name, known))]
    #[non_exhaustive]
    Unknown {
        /// The kind of thing that was looked up.
        subject: Subject,
        /// Its name.
        name: String,
        /// The names that do exist.
        known: Vec<String>,
    },
    /// The name is taken.
    #[error("the {subject} `{name}` exists already")]
    #[non_exhaustive]
    Exists {
        /// The kind of thing that was being added.
        subject: Subject,
        /// Its name.
        name: String,
    },
    /// The run cannot be resumed because it is not paused.
    #[error("the run {run} is {status}, not paused")]
    #[non_exhaustive]
    NotPaused {
        /// The run's id.
        run: String,
        /// The run's current status.
        status: RunStatus,
    },
    /// A management tool was asked for more than its level allows.
    #[error("{0}; only the management level `full` allows that")]
    Forbidden(String),
    /// Composites and workflows come from this config file, so only editing it changes them.
    #[error("composites and workflows come from {0}; edit that file")]
    ReadOnly(String),
    /// The registry or one of its services failed.
    #[error(transparent)]
    Registry(#[from] core::Error),
}

/// What an [`Error`] is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Subject {
    /// A composite.
    Composite,
    /// One of a composite's upstreams.
    Upstream,
    /// One of an upstream's tools.
    Tool,
    /// One of the tools that a composite selects.
    SelectedTool,
    /// One of a composite's chains.
    Chain,
    /// A workflow.
    Workflow,
    /// One version of a workflow.
    Version,
    /// A run of a workflow.
    Run,
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Composite => "composite",
            Self::Upstream => "upstream",
            Self::Tool => "tool",
            Self::SelectedTool => "selected tool",
            Self::Chain => "chain",
            Self::Workflow => "workflow",
            Self::Version => "workflow version",
            Self::Run => "run",
        })
    }
}

impl Error {
    pub(crate) fn unknown(
        subject: Subject,
        name: &str,
        known: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let known = known.into_iter().map(Into::into).collect();
        Self::Unknown { subject, name: name.to_owned(), known }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Diagnostic::error(message).into()
    }

    pub(crate) fn is_storage(&self) -> bool {
        matches!(self, Self::Registry(core::Error::Storage(_)))
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Invalid(vec![diagnostic])
    }
}

impl From<Vec<Diagnostic>> for Error {
    fn from(diagnostics: Vec<Diagnostic>) -> Self {
        Self::Invalid(diagnostics)
    }
}

impl From<StorageError> for Error {
    fn from(error: StorageError) -> Self {
        Self::Registry(error.into())
    }
}

/// Needed by the registry's traits, whose error type has no variants for composites.
impl From<Error> for core::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Registry(error) => error,
            Error::Invalid(diagnostics) => Self::Config(diagnostics),
            other => Diagnostic::error(other.to_string()).into(),
        }
    }
}

fn alternatives(name: &str, known: &[String]) -> String {
    const SHOWN: usize = 50;
    if known.is_empty() {
        return String::new();
    }
    let mut text = format!(" (known: {}", known[..known.len().min(SHOWN)].join(", "));
    if known.len() > SHOWN {
        text += &format!(" and {} more", known.len() - SHOWN);
    }
    match closest(name, known.iter().map(String::as_str)) {
        Some(meant) => format!("{text}); did you mean `{meant}`?"),
        None => text + ")",
    }
}
