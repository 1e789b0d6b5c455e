//! Starting and resuming runs by name.

use std::collections::{BTreeSet, HashMap};

use mcpweave_registry_core::{CallContext, Object, config::Diagnostic};

use super::Workflows;
use crate::{
    Error, Run, Safeguards,
    engine::{Program, Tool},
    runs::Paused,
    serving::Assembly,
    workflow::Library,
};

/// A run that is asked for.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct RunRequest {
    /// The workflow.
    pub name: String,
    /// Its version, if not the highest.
    pub version: Option<u32>,
    /// Its parameters.
    pub params: Object,
    /// A composite that embeds it, whose upstreams its steps then call in place of services.
    pub composite: Option<String>,
}

impl RunRequest {
    /// A standalone run of the highest version.
    pub fn new(name: impl Into<String>, params: Object) -> Self {
        Self { name: name.into(), version: None, params, composite: None }
    }
}

impl Workflows {
    /// Runs a workflow to its end or its first checkpoint. A run that fails is no `Err`.
    ///
    /// `context` gets the progress by step, and cancels the run, as does dropping the future.
    pub async fn run(&self, request: RunRequest, context: &CallContext) -> Result<Run, Error> {
        let library = self.hub.shelf().runnable(&request.name, request.version).await?;
        let composite = request.composite.as_deref();
        let program = self.bind(library, composite).await?;
        Ok(self.hub.runner.start(&program, composite, request.params, context).await)
    }

    /// Goes on with a paused run, or fails it unless `approved`. Only one caller can do either.
    ///
    /// The run goes on as whoever began it. If it needs their forwarded headers and `context` is not
    /// theirs, it stays paused, with [`Run::approved_at`], until their next request.
    pub async fn resume(
        &self,
        run_id: &str,
        approved: bool,
        context: &CallContext,
    ) -> Result<Run, Error> {
        let found = self.hub.runner.find_paused(run_id).await?;
        let (run, _, paused) = &found;
        let program = if approved { Some(self.bind_again(run, paused).await?) } else { None };
        self.hub.runner.resume(found, program.as_ref(), context).await
    }

    /// The safeguards that a paused run began with, and without which it is not resumed.
    pub async fn safeguards(&self, run_id: &str) -> Result<Safeguards, Error> {
        Ok(self.hub.runner.find_paused(run_id).await?.2.safeguards)
    }

    /// The program that a paused run began with, unless it may not go on here and now.
    pub(super) async fn bind_again(&self, run: &Run, paused: &Paused) -> Result<Program, Error> {
        if run.config.as_deref() != self.hub.registry.config_file() {
            return Err(Error::invalid(match &run.config {
                Some(file) => format!("the run belongs to {file}; resume it with that `--config`"),
                None => "the run belongs to the registry; resume it without `--config`".into(),
            }));
        }
        if let Ok(record) = self.get(&run.workflow, run.version).await {
            record.check_enabled()?;
        }
        let program = self
            .bind(paused.library(run, self.hub.shelf()).await?, run.composite.as_deref())
            .await?;
        if program.destinations != paused.destinations {
            let problem = Diagnostic::error(
                "the run has secrets, and the upstreams of its steps have changed",
            );
            return Err(problem.with_fix("change them back, or reject it").into());
        }
        paused.safeguards.check(&self.hub.registry, &program).await?;
        paused.starter.iter().try_for_each(|starter| starter.check_forwarding(&program))?;
        Ok(program)
    }

    async fn bind(&self, library: Library, composite: Option<&str>) -> Result<Program, Error> {
        let Some(composite) = composite else { return self.bind_to_services(library).await };
        let (manifest, name) = (self.hub.shelf().composite(composite).await?, &library.root.name);
        if !manifest.workflows.contains(name) {
            return Err(Error::invalid(format!(
                "the composite `{composite}` does not embed `{name}`"
            )));
        }
        Assembly::new(&self.hub.registry, &manifest).await?.bind(library).map_err(Error::invalid)
    }

    async fn bind_to_services(&self, library: Library) -> Result<Program, Error> {
        let servers: BTreeSet<_> = library.calls().map(|(it, _)| it.to_owned()).collect();
        let mut services = HashMap::new();
        for server in servers {
            services.insert(server.clone(), self.hub.hold(&server).await?);
        }
        let mut find = |server: &str, tool: &str| {
            let (service, name) = (services[server].clone(), tool.to_owned());
            Ok(Tool { provider: service.clone(), name, service, rules: [].into() })
        };
        Program::bind(library, &mut find).map_err(Error::invalid)
    }
}
