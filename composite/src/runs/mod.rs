//! Runs: how each went, and their life from start to end.

mod bound;
mod initiator;
mod paused;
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

/// How a run of a workflow went. Its JSON form is what tools and commands print.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Run {
    /// Its id. Later runs have larger ones.
    pub run_id: String,
    /// How it is.
    pub status: RunStatus,
    /// The steps that have ended, in the manifest's order.
    pub steps: Vec<StepReport>,
    /// What a completed run gives its caller. It is not recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outputs: Option<Json>,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// What resumes it while it is paused, which is its id.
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
    /// Who began it: the name of their token, or else of their program.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caller: Option<String>,
    /// When it was approved, if it is still paused since it needs its caller's forwarded headers.
    /// It goes on at their next request.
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

    /// Whether it ended in any way but with its outputs or at a checkpoint.
    pub fn has_failed(&self) -> bool {
        !matches!(self.status, RunStatus::Running | RunStatus::Paused | RunStatus::Completed)
    }

    /// The run as the result of a tool call.
    pub(crate) fn to_result(&self) -> Object {
        // Not by way of a tree, which would change long numbers in the outputs.
        let summary = serde_json::to_string(self).ok().and_then(|text| Json::parse(text).ok());
        results::structured(
            summary.unwrap_or_else(|| Json::from(&Object::new())),
            self.has_failed(),
        )
    }

    /// If it is running, the recorder still has to put in the gateway's id.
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
