//! Writes a verb's result, or the kind and the message of its error.

use anyhow::Result;
use mcpweave::{
    CallError, Error, Json, composite,
    config::{Diagnostic, Severity},
};
use serde::Serialize;
use serde_json::json;

pub(super) struct Reply {
    /// The result as JSON text, since parsing it would round long numbers.
    result: String,
    warnings: Vec<String>,
}

impl Reply {
    pub(super) fn of(result: impl Serialize) -> Result<Self> {
        Ok(Self { result: serde_json::to_string(&result)?, warnings: Vec::new() })
    }

    pub(super) fn warning_of(self, diagnostics: &[Diagnostic]) -> Self {
        let warnings = diagnostics.iter().filter(|it| it.severity != Severity::Note);
        Self { warnings: warnings.map(Diagnostic::to_string).collect(), ..self }
    }
}

pub(super) fn line(id: u64, outcome: Result<Reply>) -> String {
    match outcome {
        Ok(Reply { result, warnings }) => {
            format!(
                "{{\"id\":{id},\"warnings\":{},\"result\":{}}}\n",
                json!(warnings),
                one_line(&result)
            )
        }
        Err(error) => {
            let (kind, message) = (json!(kind(&error)), json!(error.to_string()));
            let refusal = match registry_error(&error) {
                Some(Error::Call(CallError::Refused(refusal))) => {
                    one_line(&Json::from(refusal).to_string())
                }
                _ => "{}".into(),
            };
            format!(
                "{{\"id\":{id},\"error\":{{\"kind\":{kind},\"message\":{message},\"refusal\":{refusal}}}}}\n"
            )
        }
    }
}

/// In JSON a line break can only be the space between two tokens.
fn one_line(json: &str) -> String {
    json.replace(['\n', '\r'], " ")
}

fn registry_error(error: &anyhow::Error) -> Option<&Error> {
    match error.downcast_ref() {
        Some(composite::Error::Registry(error)) => Some(error),
        _ => error.downcast_ref(),
    }
}

fn kind(error: &anyhow::Error) -> &'static str {
    match (registry_error(error), error.downcast_ref()) {
        (Some(error), _) => registry_kind(error),
        (_, Some(composite::Error::Unknown { .. })) => "not_found",
        (_, Some(composite::Error::Exists { .. } | composite::Error::NotPaused { .. })) => {
            "conflict"
        }
        (_, Some(_)) => "config",
        _ if error.is::<serde_json::Error>() || error.is::<mcpweave::UnknownStatus>() => "usage",
        _ => "other",
    }
}

fn registry_kind(error: &Error) -> &'static str {
    match error {
        Error::Config(_) | Error::NoProject(_) => "config",
        Error::UnknownService { .. }
        | Error::UnknownAgent(_)
        | Error::Call(CallError::NotFound { .. }) => "not_found",
        Error::Differs(_) | Error::InUse { .. } | Error::Shared(_) | Error::Outdated(_) => {
            "conflict"
        }
        Error::WaitTimedOut { .. } => "wait_timeout",
        Error::Call(CallError::TimedOut(_)) => "call_timeout",
        Error::Call(_) => "call",
        Error::Storage(_) => "storage",
        _ => "other",
    }
}
