use std::{
    borrow::Cow,
    fmt,
    net::IpAddr,
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use serde::{Deserialize, Serialize};

use crate::{CallError, Denial, IdentityKind, Json, Object};

/// Recorded names are cut to this length, since a caller can send any name.
const MAX_NAME_BYTES: usize = 200;

/// One call of a tool. It never holds a result or an error's text. Journals keep it as JSON.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CallRecord {
    pub(super) time_ms: u64,
    /// The name of the token's owner, or else the name that the client program reports.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caller: Option<Arc<str>>,
    /// How the caller has proved that name, if it has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caller_kind: Option<IdentityKind>,
    /// The address that the call came from, if it came over HTTP.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<IpAddr>,
    /// The surface that was called, such as `composites/analyst`; `None` for the global services.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub surface: Option<Arc<str>>,
    /// The folder of the project that the caller worked in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<Arc<str>>,
    /// The tool, as the caller or a workflow's step named it.
    pub tool: String,
    /// The service that the call reached.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service: Option<Arc<str>>,
    /// That service's own name for the tool.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service_tool: Option<String>,
    pub(super) duration_us: u64,
    /// The size of the call's arguments.
    pub request_bytes: usize,
    /// The size of the call's result.
    pub result_bytes: usize,
    /// How the call ended.
    pub outcome: CallOutcome,
    /// Why the gateway refused the call, as [`Denial::as_str`] gives it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub denial: Option<Cow<'static, str>>,
    /// The arguments, if recording them is enabled. Values that look like credentials are masked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Json>,
}

pub(super) fn shortened(name: &str) -> String {
    name[..name.floor_char_boundary(MAX_NAME_BYTES)].to_owned()
}

pub(super) fn unix_millis(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}

impl CallRecord {
    pub(super) fn set_outcome(&mut self, outcome: &Result<Object, CallError>) {
        self.outcome = CallOutcome::of(outcome);
        self.result_bytes = outcome.as_ref().map_or(0, Object::text_len);
        if let Err(CallError::Denied { denial, .. }) = outcome {
            self.denial = Some(Denial::as_str(*denial).into());
        }
    }
    /// Returns when the call began.
    pub fn time(&self) -> SystemTime {
        UNIX_EPOCH + Duration::from_millis(self.time_ms)
    }

    /// Returns how long the call took.
    pub fn duration(&self) -> Duration {
        Duration::from_micros(self.duration_us)
    }

    /// Returns the tool's name in its service, which is the same on every surface.
    pub(super) fn own_name(&self) -> &str {
        self.service_tool.as_deref().unwrap_or(&self.tool)
    }
}

/// How a call ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CallOutcome {
    /// The call returned a result.
    Ok,
    /// The call asked for input, which the caller supplies by calling again.
    InputRequired,
    /// The caller cancelled or disconnected.
    Cancelled,
    /// The call returned a result that has `isError`.
    ToolError,
    /// There is no such tool.
    NotFound,
    /// A limit was reached.
    Busy,
    /// A rate, a missing approval or a missing login kept the call from its service.
    Refused,
    /// There was no answer in time.
    Timeout,
    /// The service rejected the call, or could not be reached.
    #[serde(other)]
    Error,
}

impl CallOutcome {
    fn of(outcome: &Result<Object, CallError>) -> Self {
        let asks = |kind: &Json| kind.text() == r#""input_required""#;
        match outcome {
            Ok(result) if result.is_error() => Self::ToolError,
            Ok(result) if result.get("resultType").is_some_and(asks) => Self::InputRequired,
            Ok(_) => Self::Ok,
            Err(CallError::Cancelled) => Self::Cancelled,
            Err(CallError::NotFound { .. }) => Self::NotFound,
            Err(CallError::Busy { .. }) => Self::Busy,
            Err(CallError::Denied { .. }) => Self::Refused,
            Err(CallError::TimedOut(_)) => Self::Timeout,
            Err(_) => Self::Error,
        }
    }

    /// Returns whether the outcome counts as an error.
    pub fn is_failure(self) -> bool {
        self > Self::Cancelled
    }
}

impl fmt::Display for CallOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
