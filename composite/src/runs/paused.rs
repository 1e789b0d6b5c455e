//! The state needed to resume a paused run. Stored journals depend on this format.

use std::{collections::BTreeMap, sync::Arc};

use mcpweave_registry_core::{Json, Object, config::Diagnostic};
use mcpweave_workflow::{
    engine::State,
    model::{Workflow, WorkflowSet, secrets},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{BoundWorkflow, Safeguards, initiator::Initiator};
use crate::{
    Error, Run,
    store::{self, CompositeStore},
};

#[derive(Serialize, Deserialize)]
pub(crate) struct Paused {
    manifest: Pinned,
    nested: BTreeMap<String, Pinned>,
    pub(crate) destinations: Option<String>,
    params: Json,
    results: Object,
    /// The reason why each incomplete result is incomplete, by step id.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    gaps: BTreeMap<String, String>,
    /// Distinguishes each pause of a run from the previous one.
    ended_steps: usize,
    /// The caller who started the run. Records from earlier releases lack it.
    #[serde(default)]
    pub(crate) starter: Option<Initiator>,
    /// Whether it has been approved, and only waits for its caller.
    #[serde(default)]
    pub(super) is_approved: bool,
    #[serde(default)]
    pub(crate) safeguards: Safeguards,
    /// The per-client services that hold state for this run, which later steps may rely on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) stateful: Vec<String>,
}

/// A snapshot of a manifest from the start of the run, unaffected by later edits.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Pinned {
    Copy(Value),
    /// The manifest contains a credential, so the journal holds only its version and digest.
    Stored {
        version: Option<u32>,
        sha256: String,
    },
}

impl Pinned {
    fn new(workflow: &Workflow) -> Self {
        match secrets::has_secret(&workflow.source) {
            true => Self::Stored {
                version: workflow.version,
                sha256: secrets::digest(&workflow.source),
            },
            false => Self::Copy(workflow.source.clone()),
        }
    }

    async fn read(
        &self,
        name: &str,
        version: Option<u32>,
        store: CompositeStore<'_>,
    ) -> Result<Arc<Workflow>, Error> {
        let (version, sha256) = match self {
            Self::Copy(manifest) => {
                return store::read_workflow(name, version, manifest).map(Arc::new);
            }
            Self::Stored { version, sha256 } => (*version, sha256),
        };
        let workflow =
            store::read_workflow(name, version, &store.workflow(name, version).await?.manifest)?;
        if secrets::digest(&workflow.source) != *sha256 {
            let problem = Diagnostic::error(format!(
                "`{name}` has secrets, and has changed since the run began"
            ));
            return Err(problem.with_fix("change it back, or reject the run").into());
        }
        Ok(Arc::new(workflow))
    }
}

impl Paused {
    pub(super) fn new(
        bound: &BoundWorkflow,
        state: &State,
        starter: Initiator,
        safeguards: Safeguards,
    ) -> Self {
        let workflow_set = &bound.program.workflow_set;
        let (params, results) = state.values();
        let nested = workflow_set.nested.iter().map(|(name, it)| (name.clone(), Pinned::new(it)));
        Self {
            manifest: Pinned::new(&workflow_set.root),
            nested: nested.collect(),
            destinations: bound.destinations.clone(),
            params,
            results,
            gaps: state.gaps.clone(),
            ended_steps: state.reports.len(),
            starter: Some(starter),
            is_approved: false,
            safeguards,
            stateful: bound.per_client_services_across(state.reports.len()),
        }
    }

    pub(crate) async fn workflow_set(
        &self,
        run: &Run,
        store: CompositeStore<'_>,
    ) -> Result<WorkflowSet, Error> {
        let mut workflow_set =
            WorkflowSet::of(self.manifest.read(&run.workflow, run.version, store).await?);
        for (name, manifest) in &self.nested {
            workflow_set.nested.insert(name.clone(), manifest.read(name, None, store).await?);
        }
        Ok(workflow_set)
    }

    pub(super) fn state(&self, run: &Run) -> State {
        let mut state = State::resumed(self.params.clone(), run.steps.clone(), &self.results);
        state.gaps = self.gaps.clone();
        state
    }
}
