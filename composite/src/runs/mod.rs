//! Workflow runs: their records and their lifecycle.

mod bound;
mod initiator;
mod paused;
mod paused_limits;
mod recorder;
mod runner;
mod safeguards;

use std::time::SystemTime;

use mcpweave_registry_core::{Json, Object, storage::RunRecord};
use mcpweave_workflow::{RunStatus, StepReport, model::Workflow};
use serde::{Deserialize, Serialize};

pub use self::safeguards::Safeguards;
pub(crate) use self::{bound::BoundWorkflow, paused::Paused, runner::Runner};
use crate::results;

/// The record of a workflow run. Tools and commands print its JSON form.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Run {
    /// The run's id. Later runs have larger ids.
    pub run_id: String,
    /// The run's status.
    pub status: RunStatus,
    /// The steps that have ended, in the manifest's order.
    pub steps: Vec<StepReport>,
    /// The outputs of a completed run. They are not recorded in the journal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outputs: Option<Json>,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The token that resumes a paused run. It equals the run's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resume_token: Option<String>,
    /// The workflow's or the chain's name.
    pub workflow: String,
    /// The workflow's version; a chain has none.
    pub version: Option<u32>,
    /// The composite whose upstreams it calls, unless it calls registered services.
    pub composite: Option<String>,
    /// The project file that the workflow is in, unless it is in the registry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config: Option<String>,
    /// Who started the run: the name of their token, or else of their client program.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caller: Option<String>,
    /// When the run was approved, if it is still paused because it needs its caller's forwarded
    /// headers. It resumes at their next request.
    #[serde(default, with = "humantime_serde", skip_serializing_if = "Option::is_none")]
    pub approved_at: Option<SystemTime>,
    /// When it began.
    #[serde(with = "humantime_serde")]
    pub started_at: SystemTime,
    /// When it ended, if that is known.
    #[serde(default, with = "humantime_serde")]
    pub finished_at: Option<SystemTime>,
}

impl Run {
    fn begin(workflow: &Workflow, composite: Option<&str>, config: Option<&str>) -> Self {
        let started_at = SystemTime::now();
        let micros = started_at.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        Self {
            run_id: format!("{:013x}{:07x}", micros.as_micros(), fastrand::u32(..1 << 28)),
            status: RunStatus::Running,
            steps: Vec::new(),
            outputs: None,
            error: None,
            resume_token: None,
            workflow: workflow.name.clone(),
            version: workflow.version,
            composite: composite.map(str::to_owned),
            config: config.map(str::to_owned),
            caller: None,
            approved_at: None,
            started_at,
            finished_at: None,
        }
    }

    fn end(&mut self, status: RunStatus, error: Option<String>) {
        (self.status, self.error) = (status, error);
        let is_paused = status == RunStatus::Paused;
        self.resume_token = is_paused.then(|| self.run_id.clone());
        self.finished_at = (!is_paused).then(SystemTime::now);
    }

    /// Checks whether the run failed, was cancelled or was interrupted.
    pub fn has_failed(&self) -> bool {
        !matches!(self.status, RunStatus::Running | RunStatus::Paused | RunStatus::Completed)
    }

    /// Returns the run as the result of a tool call.
    pub(crate) fn to_result(&self) -> Object {
        // Avoid `serde_json::Value`, which would round long numbers in the outputs.
        let summary = serde_json::to_string(self).ok().and_then(|text| Json::parse(text).ok());
        results::structured(
            summary.unwrap_or_else(|| Json::from(&Object::new())),
            self.has_failed(),
        )
    }

    /// Returns the journal record. For a running run, the recorder fills in the gateway's id.
    fn to_record(&self) -> RunRecord {
        let summary = serde_json::to_string(self).unwrap_or_default();
        let mut record = RunRecord::new(self.run_id.clone(), self.workflow.clone(), summary);
        record.gateway = (self.status == RunStatus::Running).then_some(0);
        record
    }

    pub(crate) fn of_record(record: &RunRecord) -> Option<Self> {
        let mut run: Self = serde_json::from_str(&record.summary).ok()?;
        if run.status == RunStatus::Running && record.gateway.is_none() {
            run.status = RunStatus::Interrupted;
        }
        Some(run)
    }
}
