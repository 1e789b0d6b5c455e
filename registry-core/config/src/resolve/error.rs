use std::fmt;

use crate::{Diagnostic, problem::quoted};

/// Everything that kept an entry from being resolved. It prints as one line, with the fixes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ResolveError {
    pub(super) faults: Vec<Fault>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Fault {
    /// The field that failed, such as `url` or `env.TOKEN`.
    pub(super) field: String,
    pub(super) cause: Cause,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Cause {
    Unset(String),
    /// The `variable` that supplies the input `id`, which a client would prompt for, is not set.
    UnsetInput {
        id: String,
        variable: String,
    },
    /// What follows the field's name in the message.
    Other(String),
}

impl ResolveError {
    /// Returns the environment variables that have to be set, without duplicates.
    pub fn unset_variables(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for fault in &self.faults {
            match &fault.cause {
                Cause::Unset(name) | Cause::UnsetInput { variable: name, .. }
                    if !names.contains(&name.as_str()) =>
                {
                    names.push(name)
                }
                _ => {}
            }
        }
        names
    }
}

impl From<ResolveError> for Diagnostic {
    fn from(error: ResolveError) -> Self {
        let mut parts = Vec::new();
        for Fault { field, cause } in &error.faults {
            parts.push(match cause {
                Cause::Unset(name) => {
                    format!(
                        "{} needs the variable {}, which is not set",
                        quoted(field),
                        quoted(name)
                    )
                }
                Cause::UnsetInput { id, variable } => format!(
                    "{} takes the input {} from the variable {}, which is not set",
                    quoted(field),
                    quoted(id),
                    quoted(variable)
                ),
                Cause::Other(reason) => format!("{} {reason}", quoted(field)),
            });
        }
        let problem = Self::error(parts.join("; "));
        let which = match error.unset_variables().len() {
            0 => return problem,
            1 => "it",
            _ => "them",
        };
        problem.with_fix(format!("set {which} where mcpweave runs, or write `${{NAME:-default}}`"))
    }
}

impl fmt::Display for ResolveError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Diagnostic::from(self.clone()).fmt(f)
    }
}

impl std::error::Error for ResolveError {}
