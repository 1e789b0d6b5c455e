//! The workflows of a registry: storing and running them.

mod approved;
mod confine;
mod edit;
mod run;

use std::sync::Arc;

use mcpweave_registry_core::storage::RunQuery;
use serde_json::Value;

pub use self::{edit::Revision, run::RunRequest};
use super::shared_state::SharedState;
use crate::{Error, Run, WorkflowRecord};

/// The workflows of a registry, and their runs. Clones share them.
#[derive(Clone)]
pub struct Workflows {
    pub(crate) state: Arc<SharedState>,
    pub(crate) is_confined: bool,
}

impl Workflows {
    /// Returns one version of a workflow, by default the highest.
    pub async fn get(&self, name: &str, version: Option<u32>) -> Result<WorkflowRecord, Error> {
        self.state.store().workflow(name, version).await
    }

    /// Returns the JSON Schema of the parameters of one version, by default the highest.
    pub async fn input_schema(&self, name: &str, version: Option<u32>) -> Result<Value, Error> {
        Ok(self.state.store().runnable(name, version).await?.root.params.schema.clone())
    }

    /// Returns every version of every workflow, sorted by name and then version.
    pub async fn list(&self) -> Result<Vec<WorkflowRecord>, Error> {
        self.state.store().workflows(None).await
    }

    /// Returns the last `limit` runs in any gateway, of one workflow or of all, newest first.
    pub async fn runs(&self, workflow: Option<&str>, limit: usize) -> Result<Vec<Run>, Error> {
        self.state.runner.list(&last_runs(workflow, limit)).await
    }

    /// Returns the record of one run.
    pub async fn get_run(&self, run_id: &str) -> Result<Run, Error> {
        self.state.runner.find(run_id).await
    }

    /// Like [`runs`](Self::runs), but returns only runs that are paused at a checkpoint.
    pub async fn paused_runs(
        &self,
        workflow: Option<&str>,
        limit: usize,
    ) -> Result<Vec<Run>, Error> {
        let mut query = last_runs(workflow, limit);
        query.paused = true;
        self.state.runner.list(&query).await
    }
}

fn last_runs(workflow: Option<&str>, limit: usize) -> RunQuery {
    let mut query = RunQuery::last(limit);
    query.workflow = workflow.map(str::to_owned);
    query
}
