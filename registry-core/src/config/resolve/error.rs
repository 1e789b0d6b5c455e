use std::fmt;

use crate::config::problem::quoted;

/// Everything that kept an entry from being resolved. It prints as one line, with the fixes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ResolveError {
    pub(super) faults: Vec<Fault>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Fault {
    /// Such as `url` or `env.TOKEN`.
    pub(super) field: String,
    pub(super) cause: Cause,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Cause {
    Unset(String),
    /// What follows the field's name in the message.
    Other(String),
}

impl ResolveError {
    /// The environment variables that have to be set, each once.
    pub fn unset_variables(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for fault in &self.faults {
            match &fault.cause {
                Cause::Unset(name) if !names.contains(&name.as_str()) => names.push(name),
                _ => {}
            }
        }
        names
    }
}

impl fmt::Display for ResolveError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = Vec::new();
        for Fault { field, cause } in &self.faults {
            parts.push(match cause {
                Cause::Unset(name) => {
                    format!(
                        "{} needs the variable {}, which is not set",
                        quoted(field),
                        quoted(name)
                    )
                }
                Cause::Other(reason) => format!("{} {reason}", quoted(field)),
            });
        }
        let unset = self.unset_variables();
        if !unset.is_empty() {
            let which = if unset.len() == 1 { "it" } else { "them" };
            parts.push(format!("set {which} where mcpweave runs, or write `${{NAME:-default}}`"));
        }
        f.write_str(&parts.join("; "))
    }
}

impl std::error::Error for ResolveError {}
