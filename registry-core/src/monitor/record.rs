use std::{
    fmt,
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use serde::{Deserialize, Serialize};

use crate::{CallError, Json, Object};

/// One call of a tool. It never holds a result or an error's text. Journals keep it as JSON.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CallRecord {
    pub(super) time_ms: u64,
    /// Whose token made it, or else what its program calls itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caller: Option<Arc<str>>,
    /// What was called, such as `composites/analyst`, unless that is all global services.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub surface: Option<Arc<str>>,
    /// The tool, as the caller or a workflow's step named it.
    pub tool: String,
    /// The service that it reached.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service: Option<Arc<str>>,
    /// That service's own name for the tool.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service_tool: Option<String>,
    pub(super) duration_us: u64,
    /// The size of its arguments.
    pub request_bytes: usize,
    /// The size of its result.
    pub result_bytes: usize,
    /// How it ended.
    pub outcome: CallOutcome,
    /// Its arguments, if they were to be kept, with what looks like a credential masked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Json>,
}

impl CallRecord {
    /// When it began.
    pub fn time(&self) -> SystemTime {
        UNIX_EPOCH + Duration::from_millis(self.time_ms)
    }

    /// How long it took.
    pub fn duration(&self) -> Duration {
        Duration::from_micros(self.duration_us)
    }

    /// The name that is the same on every surface.
    pub(super) fn own_name(&self) -> &str {
        self.service_tool.as_deref().unwrap_or(&self.tool)
    }
}

/// How a call ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CallOutcome {
    /// With a result.
    Ok,
    /// With a question, for the caller to call again.
    InputRequired,
    /// The caller cancelled, or went away.
    Cancelled,
    /// With a result that has `isError`.
    ToolError,
    /// There is no such tool.
    NotFound,
    /// A limit was reached.
    Busy,
    /// There was no answer in time.
    Timeout,
    /// The service refused it, or could not be reached.
    #[serde(other)]
    Error,
}

impl CallOutcome {
    pub(super) fn of(outcome: &Result<Object, CallError>) -> Self {
        let asks = |kind: &Json| kind.text() == r#""input_required""#;
        match outcome {
            Ok(result) if result.is_error() => Self::ToolError,
            Ok(result) if result.get("resultType").is_some_and(asks) => Self::InputRequired,
            Ok(_) => Self::Ok,
            Err(CallError::Cancelled) => Self::Cancelled,
            Err(CallError::NotFound { .. }) => Self::NotFound,
            Err(CallError::Busy { .. }) => Self::Busy,
            Err(CallError::TimedOut(_)) => Self::Timeout,
            Err(_) => Self::Error,
        }
    }

    /// Whether it counts as an error.
    pub fn is_failure(self) -> bool {
        self > Self::Cancelled
    }
}

impl fmt::Display for CallOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
