//! The status of a run and of each of its steps.

use std::fmt;

use mcpweave_registry_core::Json;
use serde::{Deserialize, Serialize};

/// The status of a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum RunStatus {
    /// The run is in progress, in a gateway that is alive.
    Running,
    /// The run is waiting at a checkpoint.
    Paused,
    /// The run finished and produced its outputs.
    Completed,
    /// A step failed, or the run was rejected.
    Failed,
    /// The caller cancelled the run.
    Cancelled,
    /// The run's gateway stopped or crashed.
    Interrupted,
}

/// How one step ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StepReport {
    /// The step's id.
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
    /// The step succeeded.
    Completed,
    /// The step, or one of its items, failed.
    Failed,
    /// The step's `when` was false.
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
