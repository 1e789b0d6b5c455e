//! Reads workflow runs, and decides on those that are paused.

use axum::Extension;
use mcpweave_composite::{self as composite, RunStatus};
use mcpweave_registry_core::{CallContext, Caller};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::common::{Body, Name, Params, Reply, Time, reply};
use crate::{
    failure::{Failure, Result},
    state::{AdminState, App},
};

const MAX_RUNS: usize = 100;

#[derive(Clone, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct RunFilter {
    pub(crate) workflow: Option<String>,
    pub(crate) paused: Option<bool>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Runs {
    pub(crate) runs: Vec<Run>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Run {
    pub(crate) run_id: String,
    pub(crate) workflow: String,
    pub(crate) version: Option<u32>,
    pub(crate) composite: Option<String>,
    pub(crate) caller: Option<String>,
    /// `running`, `paused`, `completed`, `failed`, `cancelled` or `interrupted`.
    #[schema(value_type = String)]
    pub(crate) status: RunStatus,
    pub(crate) error: Option<String>,
    pub(crate) started_at: Time,
    pub(crate) finished_at: Option<Time>,
    /// When it was approved, if it is still paused because it needs its caller's credentials.
    pub(crate) approved_at: Option<Time>,
    /// The steps that have ended. For a single run, also those that have not.
    pub(crate) steps: Vec<Step>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Step {
    pub(crate) id: String,
    /// `completed`, `failed`, `skipped` or `pending`.
    pub(crate) status: String,
    pub(crate) error: Option<String>,
    /// What the step does, if that version of the workflow is still stored.
    pub(crate) action: Option<String>,
}

impl From<composite::Run> for Run {
    fn from(run: composite::Run) -> Self {
        Self {
            run_id: run.run_id,
            workflow: run.workflow,
            version: run.version,
            composite: run.composite,
            caller: run.caller,
            status: run.status,
            error: run.error,
            started_at: Time(run.started_at),
            finished_at: run.finished_at.map(Time),
            approved_at: run.approved_at.map(Time),
            steps: run
                .steps
                .into_iter()
                .map(|it| Step {
                    id: it.id,
                    status: it.status.to_string(),
                    error: it.error,
                    action: None,
                })
                .collect(),
        }
    }
}

/// List the last 100 runs, the newest first
#[utoipa::path(get, path = "/runs", params(RunFilter), responses((status = OK, body = Runs)))]
pub(crate) async fn list_runs(app: App, Params(filter): Params<RunFilter>) -> Reply<Runs> {
    let (workflows, name) = (app.parts.composites.workflows(), filter.workflow.as_deref());
    let runs = match filter.paused {
        Some(true) => workflows.paused_runs(name, MAX_RUNS).await?,
        _ => workflows.runs(name, MAX_RUNS).await?,
    };
    reply(Runs { runs: runs.into_iter().map(Run::from).collect() })
}

/// Get a run with all its steps
#[utoipa::path(get, path = "/runs/{id}", responses((status = OK, body = Run)))]
pub(crate) async fn get_run(app: App, Name(id): Name) -> Reply<Run> {
    let workflows = app.parts.composites.workflows();
    let record = workflows.get_run(&id).await?;
    let is_stored_here =
        record.version.is_some() && record.config.as_deref() == app.parts.registry.config_file();
    let mut run = Run::from(record);
    if is_stored_here && let Ok(workflow) = workflows.get(&run.workflow, run.version).await {
        for (id, action) in workflow.outline().unwrap_or_default() {
            match run.steps.iter_mut().find(|step| step.id == id) {
                Some(step) => step.action = Some(action),
                None => run.steps.push(Step {
                    id,
                    status: "pending".into(),
                    error: None,
                    action: Some(action),
                }),
            }
        }
    }
    reply(run)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RunDecision {
    /// Whether the run goes on. Otherwise it fails.
    approved: bool,
    /// How many steps had ended when the run was looked at. With it, a later checkpoint is never decided by mistake.
    steps_ended: Option<usize>,
}

/// Resume or reject a paused run. The reply comes when the run has ended or paused again
#[utoipa::path(post, path = "/runs/{id}", request_body = RunDecision, responses((status = OK, body = Run)))]
pub(crate) async fn decide_run(
    app: App,
    Name(id): Name,
    Extension(caller): Extension<Caller>,
    Body(decision): Body<RunDecision>,
) -> Reply<Run> {
    let run = app.parts.composites.workflows().get_run(&id).await?;
    if decision.steps_ended.is_some_and(|seen| seen != run.steps.len()) {
        return Err(Failure::conflict("the run has moved on since you looked at it"));
    }
    // The run goes on if the browser leaves.
    let resumed = tokio::spawn(async move { resume(&app, &id, decision.approved, caller).await });
    reply(resumed.await.map_err(Failure::internal)??.into())
}

async fn resume(
    state: &AdminState,
    id: &str,
    approved: bool,
    caller: Caller,
) -> Result<composite::Run> {
    let (workflows, context) =
        (state.parts.composites.workflows(), CallContext::new().with_caller(caller));
    let (safeguards, registry) = (workflows.safeguards(id).await?, &state.parts.registry);
    let is_like_this_gateway = (safeguards.locked, safeguards.shared, &safeguards.folder)
        == (registry.is_screened(), registry.is_shared(), &registry.session().folder);
    if is_like_this_gateway || !approved {
        return Ok(workflows.resume(id, approved, &context).await?);
    }
    let reopened = state.parts.host.reopen(Some(safeguards)).await?;
    let run = reopened.composites.workflows().resume(id, approved, &context).await;
    reopened.shutdown().await;
    Ok(run?)
}
