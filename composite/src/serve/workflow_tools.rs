//! A composite's workflows and chains, as tools.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock, Weak},
};

use async_trait::async_trait;
use futures_util::future::{join_all, select_all};
use mcpweave_registry_core::{
    CallContext, CallError, Catalog, Definition, ListKind, Object, Provider, Request,
    routing::Mount,
};
use mcpweave_workflow::{
    RunStatus,
    model::{Workflow, WorkflowSet},
};
use serde_json::json;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::{
    Assembly,
    curation::{Shape, shaped},
};
use crate::{
    Error, results,
    runs::{BoundWorkflow, Runner},
    store::CompositeStore,
};

struct WorkflowTools {
    composite: String,
    /// Each workflow, or why it cannot run.
    programs: HashMap<String, Result<BoundWorkflow, String>>,
    catalog: watch::Sender<Arc<Catalog>>,
    runner: Arc<Runner>,
    follower: OnceLock<AbortOnDropHandle<()>>,
}

/// Returns a mount for a composite's workflows and chains, or `None` if it has neither.
pub(super) async fn mount(
    assembly: &mut Assembly<'_>,
    runner: Arc<Runner>,
    shape: Shape,
) -> Result<Option<Mount>, Error> {
    let (manifest, mut workflow_sets) = (assembly.manifest, Vec::new());
    let composite = manifest.name.clone();
    for name in &manifest.workflows {
        match CompositeStore(assembly.registry).runnable(name, None).await {
            Ok(workflow_set) => workflow_sets.push(workflow_set),
            Err(error) if error.is_storage() => return Err(error),
            Err(error) => tracing::warn!("composite {composite} does not serve {name}: {error}"),
        }
    }
    for chain in &manifest.chains {
        workflow_sets.push(WorkflowSet::of(Arc::new(Workflow::of_chain(chain)?)));
    }
    let (mut catalog, mut programs) = (Catalog::default(), HashMap::new());
    for workflow_set in workflow_sets {
        let name = workflow_set.root.name.clone();
        catalog.list_mut(ListKind::Tools).extend(definition(&workflow_set.root));
        let bound = assembly.bind(workflow_set);
        if let Err(reason) = &bound {
            tracing::warn!("composite {composite} cannot run {name}: {reason}");
        }
        programs.insert(name, bound);
    }
    if programs.is_empty() {
        return Ok(None);
    }
    let catalog = watch::Sender::new(Arc::new(catalog));
    let tools =
        Arc::new(WorkflowTools { composite, programs, catalog, runner, follower: OnceLock::new() });
    let steps = tools.programs.values().flatten().flat_map(|bound| bound.program.tools());
    let sources = steps.map(|tool| tool.provider.catalog()).collect();
    tools.mark_destructive();
    let follower = tokio::spawn(follow(Arc::downgrade(&tools), sources));
    tools.follower.get_or_init(|| AbortOnDropHandle::new(follower));
    let tools: Arc<dyn Provider> = tools;
    Ok(Some(Mount::new("the workflows", shaped(shape, &tools).unwrap_or(tools)).unprefixed()))
}

pub(crate) fn definition(workflow: &Workflow) -> Option<Definition> {
    let Workflow { name, description, params, .. } = workflow;
    let description = description.clone().unwrap_or_else(|| format!("Runs the workflow {name}."));
    let body = json!({"name": name, "description": description, "inputSchema": params.schema});
    Definition::new(ListKind::Tools, body.try_into().ok()?)?
        .mended(ListKind::Tools, &mut Vec::new())
}

/// Keeps the annotations of the workflows in sync with those of their tools.
async fn follow(tools: Weak<WorkflowTools>, mut sources: Vec<watch::Receiver<Arc<Catalog>>>) {
    while !sources.is_empty() {
        let changed =
            select_all(sources.iter_mut().map(|source| Box::pin(source.changed()))).await.0;
        let Some(tools) = tools.upgrade().filter(|_| changed.is_ok()) else { return };
        sources.iter_mut().for_each(watch::Receiver::mark_unchanged);
        tools.mark_destructive();
    }
}

impl WorkflowTools {
    /// A workflow is destructive if one of its steps is.
    fn mark_destructive(&self) {
        self.catalog.send_if_modified(|catalog| {
            let mut marked = Catalog::clone(catalog);
            for tool in marked.list_mut(ListKind::Tools) {
                let mut body = tool.body().clone();
                body.remove("annotations");
                if self.programs[tool.key()].as_ref().is_ok_and(is_destructive) {
                    body.set("annotations", json!({"destructiveHint": true}).into());
                }
                *tool = tool.with_body(body);
            }
            let has_changed = **catalog != marked;
            if has_changed {
                *catalog = Arc::new(marked);
            }
            has_changed
        });
    }
}

fn is_destructive(bound: &BoundWorkflow) -> bool {
    bound.program.tools().iter().any(|tool| tool.is_destructive())
}

#[async_trait]
impl Provider for WorkflowTools {
    fn catalog(&self) -> watch::Receiver<Arc<Catalog>> {
        self.catalog.subscribe()
    }

    fn counts_calls(&self) -> bool {
        true
    }

    async fn request(&self, request: Request, context: &CallContext) -> Result<Object, CallError> {
        let bound = self.programs.get(&request.target);
        let bound = bound.ok_or_else(|| CallError::not_found(&request, None))?;
        let bound = bound.as_ref().map_err(|reason| CallError::Unavailable(reason.clone()))?;
        let workflow = &bound.program.workflow_set.root;
        if request.refuses_destruction {
            // The steps' tools may not have been listed yet when the caller picked a call tool.
            join_all(bound.program.tools().iter().map(|tool| tool.provider.find_tool(&tool.name)))
                .await;
            if is_destructive(bound) {
                self.mark_destructive();
                let reason = "one of its steps is destructive; call it with call_destructive_tool";
                return Ok(Object::text_result(reason, true));
            }
        }
        let params = match results::arguments(&request).and_then(|it| params(workflow, it)) {
            Ok(params) => params,
            Err(reason) => return Ok(Object::text_result(&reason, true)),
        };
        let run = self.runner.start(bound, Some(&self.composite), params, context).await;
        Ok(match (&run.outputs, run.status) {
            (_, RunStatus::Cancelled) => return Err(CallError::Cancelled),
            (Some(result), _) if workflow.is_chain() => result.to_object().unwrap_or_default(),
            (Some(outputs), _) => results::of_outputs(outputs, &run.run_id),
            (None, _) => run.to_result(),
        })
    }
}

/// Returns the run's parameters, which may also be one `params_json` string, as in fd-daas.
fn params(workflow: &Workflow, mut arguments: Object) -> Result<Object, String> {
    const AS_TEXT: &str = "params_json";
    if arguments.iter().count() > 1 || workflow.params.has(AS_TEXT) {
        return Ok(arguments);
    }
    arguments.remove(AS_TEXT).map_or(Ok(arguments), |text| results::params_in(&text))
}
