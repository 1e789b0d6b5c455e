//! How a run and each of its steps went.

use std::fmt;

use mcpweave_registry_core::Json;
use serde::{Deserialize, Serialize};

/// How a run is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum RunStatus {
    /// It is going on, in a gateway that is alive.
    Running,
    /// It waits at a checkpoint.
    Paused,
    /// It has its outputs.
    Completed,
    /// A step failed, or it was not approved.
    Failed,
    /// Its caller gave up on it.
    Cancelled,
    /// Its gateway stopped or died.
    Interrupted,
}

/// How one step ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StepReport {
    /// Its id.
    pub id: String,
    /// How it ended.
    pub status: StepStatus,
    /// Why it failed.
    pub error: Option<String>,
}

/// The ways in which a step ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum StepStatus {
    /// It has its result.
    Completed,
    /// It, or one of its items, failed.
    Failed,
    /// Its `when` did not hold.
    Skipped,
}

impl fmt::Display for RunStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for StepStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// How a run stopped.
#[derive(Debug, Clone)]
pub enum End {
    /// Every step has ended, and these are the workflow's outputs.
    Completed(Json),
    /// A step failed, for this reason.
    Failed(String),
    /// The run has reached a checkpoint.
    Paused,
}
