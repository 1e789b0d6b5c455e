//! Runs workflows in memory, on any providers.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use mcpweave_registry_core::{
    CallContext, CallError, Catalog, Object, Provider, Request,
    config::{Diagnostic, Parsed, Source},
};
use tokio::sync::watch;

use crate::{
    End, Options, StepReport,
    engine::{self, Program, Progress, RunContext, State, Tool},
    model::{Workflow, WorkflowSet},
};

/// A set of workflows, with the servers that their steps call.
#[derive(Default)]
pub struct Engine {
    options: Options,
    servers: HashMap<String, Arc<dyn Provider>>,
    workflows: BTreeMap<String, Arc<Workflow>>,
}

/// One run of a workflow. Dropping it while it is running cancels its calls.
pub struct Run {
    program: Program,
    shared: RunContext,
    context: CallContext,
    state: State,
    /// Set while it is running and once it has ended, so that no step runs twice.
    end: Option<End>,
}

/// Why a workflow was not added or started.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The manifest has these problems, of which at least one is an error.
    #[error("{}", .0.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n"))]
    Invalid(Vec<Diagnostic>),
    /// No workflow of this name has been added.
    #[error("there is no workflow `{0}`")]
    UnknownWorkflow(String),
    /// A step names a server that is missing, or the parameters or variables do not fit.
    #[error("{0}")]
    CannotStart(String),
}

impl Engine {
    /// Creates an engine with no servers and no workflows.
    pub fn new(options: Options) -> Self {
        Self { options, ..Self::default() }
    }

    /// Makes `provider` the server that steps call `name`.
    pub fn add_server(&mut self, name: impl Into<String>, provider: Arc<dyn Provider>) {
        self.servers.insert(name.into(), Arc::new(Unsupervised(provider)));
    }

    /// Checks a manifest in YAML, JSON or TOML, and returns its warnings. It replaces any workflow
    /// of the same name.
    pub fn add_workflow(&mut self, manifest: impl Into<Source>) -> Result<Vec<Diagnostic>, Error> {
        let document =
            Parsed::read(&manifest.into()).map_err(|error| Error::Invalid(vec![error]))?;
        let (workflow, warnings) = Workflow::read(&document, None).map_err(Error::Invalid)?;
        self.workflows.insert(workflow.name.clone(), Arc::new(workflow));
        Ok(warnings)
    }

    /// Prepares a run, which calls nothing before [`Run::proceed`]. `context` gets its progress,
    /// and can cancel it.
    pub fn start(&self, name: &str, params: Object, context: &CallContext) -> Result<Run, Error> {
        let mut find_tool = |server: &str, tool: &str| match self.servers.get(server) {
            Some(provider) => Ok(Tool::new(server, provider.clone(), tool)),
            None => Err(format!("there is no server `{server}`")),
        };
        let program =
            Program::bind(self.with_nested(name)?, &mut find_tool).map_err(Error::CannotStart)?;
        let shared =
            RunContext::new(&program, &self.options, context).map_err(Error::CannotStart)?;
        let params =
            program.workflow_set.root.params.complete(params).map_err(Error::CannotStart)?;
        Ok(Run { program, shared, context: context.clone(), state: State::new(params), end: None })
    }

    fn with_nested(&self, name: &str) -> Result<WorkflowSet, Error> {
        let find = |name: &str| {
            self.workflows.get(name).ok_or_else(|| Error::UnknownWorkflow(name.to_owned()))
        };
        let root = find(name)?;
        let (mut workflow_set, mut wanted) =
            (WorkflowSet::of(root.clone()), Vec::from_iter(root.nested()));
        while let Some(name) = wanted.pop() {
            let workflow = find(name)?;
            if workflow_set.nested.insert(name.to_owned(), workflow.clone()).is_none() {
                wanted.extend(workflow.nested());
            }
        }
        Ok(workflow_set)
    }
}

impl Run {
    /// Runs to the end or to the next checkpoint. After [`End::Paused`], call it again to continue.
    pub async fn proceed(&mut self) -> End {
        if let Some(end) = &self.end {
            return end.clone();
        }
        self.end = Some(End::Failed("the run was cancelled".into()));
        let Self { program, shared, context, state, .. } = self;
        let progress =
            Progress::new(context, program.workflow_set.root.steps.len(), state.reports.len());
        let steps = async {
            loop {
                if let Some(end) = engine::advance(program, state, shared, &progress).await {
                    return Ok(end);
                }
            }
        };
        let end = context.bound(Duration::MAX, steps).await;
        let end = end.unwrap_or_else(|error| End::Failed(error.to_string()));
        self.end = (!matches!(end, End::Paused)).then(|| end.clone());
        end
    }

    /// The steps that have ended, in the manifest's order.
    pub fn steps(&self) -> &[StepReport] {
        &self.state.reports
    }
}

/// A registry tells whether a failed call was sent, and a plain provider does not. So each call counts
/// as sent, and is retried only if that is safe.
struct Unsupervised(Arc<dyn Provider>);

#[async_trait]
impl Provider for Unsupervised {
    fn catalog(&self) -> watch::Receiver<Arc<Catalog>> {
        self.0.catalog()
    }

    async fn request(&self, request: Request, context: &CallContext) -> Result<Object, CallError> {
        context.note_sent();
        self.0.request(request, context).await
    }
}
