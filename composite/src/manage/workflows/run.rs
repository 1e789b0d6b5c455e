//! Starting and resuming runs by name.

use std::collections::{BTreeSet, HashMap};

use mcpweave_registry_core::{
    CallContext, Object,
    config::Diagnostic,
    monitor::{Actor, Event, EventKind},
};
use mcpweave_workflow::{
    engine::{Program, Tool},
    model::WorkflowSet,
};

use super::Workflows;
use crate::{
    Error, Run, Safeguards,
    runs::{BoundWorkflow, Paused},
    serve::Assembly,
};

/// A request to run a workflow.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct RunRequest {
    /// The workflow's name.
    pub name: String,
    /// Its version, if not the highest.
    pub version: Option<u32>,
    /// Its parameters.
    pub params: Object,
    /// A composite that embeds it, whose upstreams its steps then call in place of services.
    pub composite: Option<String>,
}

impl RunRequest {
    /// Creates a request for a standalone run of the highest version.
    pub fn new(name: impl Into<String>, params: Object) -> Self {
        Self { name: name.into(), version: None, params, composite: None }
    }
}

impl Workflows {
    /// Runs a workflow to its end or its first checkpoint. A failed run is still returned as `Ok`.
    ///
    /// `context` receives progress per step and can cancel the run. So can dropping the future.
    pub async fn run(&self, request: RunRequest, context: &CallContext) -> Result<Run, Error> {
        let workflow_set = self.state.store().runnable(&request.name, request.version).await?;
        let composite = request.composite.as_deref();
        let bound = self.bind(workflow_set, composite).await?;
        Ok(self.state.runner.start(&bound, composite, request.params, context).await)
    }

    /// Resumes a paused run, or fails it if not `approved`. Only one caller can do either.
    ///
    /// The run continues as the caller who started it. If it needs their forwarded headers and
    /// `context` is not theirs, it stays paused, with [`Run::approved_at`], until their next
    /// request.
    pub async fn resume(
        &self,
        run_id: &str,
        approved: bool,
        context: &CallContext,
    ) -> Result<Run, Error> {
        let found = self.state.runner.find_paused(run_id).await?;
        let (run, _, paused) = &found;
        let bound = if approved { Some(self.rebind(run, paused).await?) } else { None };
        let (target, outcome) =
            (format!("workflow {}", run.workflow), if approved { "resumed" } else { "rejected" });
        let event = Event::new(EventKind::Approval, Actor::of(context.caller()), &target, outcome);
        // It is audited first, since the run may take long, or end with the process.
        self.state.registry.monitor().audit(event.with("id", run_id).with("caller", &run.caller));
        self.state.runner.resume(found, bound.as_ref(), context).await
    }

    /// Returns the safeguards that a paused run started with, which are required to resume it.
    pub async fn safeguards(&self, run_id: &str) -> Result<Safeguards, Error> {
        Ok(self.state.runner.find_paused(run_id).await?.2.safeguards)
    }

    /// Binds the workflow that a paused run started with. Fails if this process may not resume it.
    pub(super) async fn rebind(&self, run: &Run, paused: &Paused) -> Result<BoundWorkflow, Error> {
        if run.config.as_deref() != self.state.registry.config_file() {
            return Err(Error::invalid(match &run.config {
                Some(file) => format!("the run belongs to {file}; resume it with that `--config`"),
                None => "the run belongs to the registry; resume it without `--config`".into(),
            }));
        }
        if let Ok(record) = self.get(&run.workflow, run.version).await {
            record.check_enabled()?;
        }
        let bound = self
            .bind(paused.workflow_set(run, self.state.store()).await?, run.composite.as_deref())
            .await?;
        if bound.destinations != paused.destinations {
            let problem = Diagnostic::error(
                "the run has secrets, and the upstreams of its steps have changed",
            );
            return Err(problem.with_fix("change them back, or reject it").into());
        }
        paused.safeguards.check(&self.state.registry, &bound).await?;
        if let Some(starter) = &paused.starter {
            starter.check_forwarding(&bound)?;
            starter.check_access(&self.state.registry).await?;
        }
        Ok(bound)
    }

    async fn bind(
        &self,
        workflow_set: WorkflowSet,
        composite: Option<&str>,
    ) -> Result<BoundWorkflow, Error> {
        let Some(composite) = composite else { return self.bind_to_services(workflow_set).await };
        let (manifest, name) =
            (self.state.store().composite(composite).await?, &workflow_set.root.name);
        if !manifest.workflows.contains(name) {
            return Err(Error::invalid(format!(
                "the composite `{composite}` does not embed `{name}`"
            )));
        }
        Assembly::new(&self.state.registry, &manifest)
            .await?
            .bind(workflow_set)
            .map_err(Error::invalid)
    }

    async fn bind_to_services(&self, workflow_set: WorkflowSet) -> Result<BoundWorkflow, Error> {
        let servers: BTreeSet<_> = workflow_set.calls().map(|(it, _)| it.to_owned()).collect();
        let mut services = HashMap::new();
        for server in servers {
            services.insert(server.clone(), self.state.hold(&server).await?);
        }
        let mut find =
            |server: &str, tool: &str| Ok(Tool::new(server, services[server].clone(), tool));
        let program = Program::bind(workflow_set, &mut find).map_err(Error::invalid)?;
        Ok(BoundWorkflow { program, services, destinations: None, approver: None })
    }
}
