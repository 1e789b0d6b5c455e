//! Runs a workflow's steps. It knows nothing of where workflows or runs are kept.

mod attempt;
mod call;
mod condition;
mod evaluate;
mod node;
mod program;
mod progress;
mod step;

use std::{
    collections::{BTreeMap, HashMap},
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use futures_util::future::{OptionFuture, join_all};
use mcpweave_registry_core::{
    CallContext, Json, Object,
    config::{self, Redactor, Secret},
};

use self::{attempt::Attempt, evaluate::Scope, node::Node, step::StepRun};
pub use self::{
    program::{Program, Tool},
    progress::Progress,
};
use crate::{
    End, Options, StepReport, StepStatus,
    model::{Action, OnFailure, Step, Workflow, stages},
};

/// The limit on the total size of the step results that a run holds.
const MAX_KEPT_BYTES: usize = 256 << 20;
/// All of a run's `for_each` steps together, nested or not, may have this many times the items of one.
const ITEMS_IN_RUN_FACTOR: usize = 10;

/// The parameters of a run, and the reports and results of its finished steps.
pub struct State {
    params: Node,
    pub reports: Vec<StepReport>,
    /// The result of each step in `reports`, if it is needed later.
    results: Vec<Option<Node>>,
    /// The reason why each incomplete result is incomplete, by step id.
    pub gaps: BTreeMap<String, String>,
}

/// The context shared by all steps of a run, including those of nested workflows.
pub struct RunContext {
    context: CallContext,
    /// The environment variables that the workflows read, if they are set.
    env: HashMap<String, String>,
    /// The credentials among those variables and in the workflows.
    secrets: Vec<Secret>,
    max_items: usize,
    items_so_far: AtomicUsize,
    kept_bytes: AtomicUsize,
}

impl State {
    pub fn new(params: Json) -> Self {
        Self::resumed(params, Vec::new(), &Object::new())
    }

    /// Restores the state of a paused run. `results` is keyed by step id.
    pub fn resumed(params: Json, reports: Vec<StepReport>, results: &Object) -> Self {
        let results =
            reports.iter().map(|it| results.get(&it.id).cloned().map(Node::new)).collect();
        Self { params: Node::new(params), reports, results, gaps: BTreeMap::new() }
    }

    /// Returns the parameters and results, for [`resumed`](Self::resumed).
    pub fn values(&self) -> (Json, Object) {
        let mut results = Object::new();
        for (report, result) in self.reports.iter().zip(&self.results) {
            if let Some(result) = result {
                results.set(&report.id, result.json().clone());
            }
        }
        (self.params.json().clone(), results)
    }

    fn kept_bytes(&self) -> usize {
        self.results.iter().flatten().map(|result| result.json().text().len()).sum()
    }
}

impl RunContext {
    /// Fails if `program` reads a variable that is not allowed.
    pub fn new(program: &Program, options: &Options, caller: &CallContext) -> Result<Self, String> {
        let mut env = HashMap::new();
        for name in program.workflow_set.all().flat_map(|workflow| &workflow.env) {
            if !options.allowed_env.contains(name) {
                return Err(format!(
                    "`$env.{name}` is not allowed; `--allow-env {name}` allows it"
                ));
            }
            env.extend(std::env::var(name).map(|value| (name.clone(), value)));
        }
        let context = progress::context_of_steps(caller);
        let credentials = env.values().filter(|value| !config::is_plain(value));
        let secrets = credentials.map(Secret::from).chain(program.secrets.clone()).collect();
        Ok(Self {
            context,
            env,
            secrets,
            max_items: options.max_items,
            items_so_far: AtomicUsize::new(0),
            kept_bytes: AtomicUsize::new(0),
        })
    }

    fn count_items(&self, count: usize) -> Result<(), String> {
        let (limit, total_limit) =
            (self.max_items, self.max_items.saturating_mul(ITEMS_IN_RUN_FACTOR));
        if count > limit {
            return Err(format!("{count} items are over the limit of {limit} (`--max-items`)"));
        }
        if self.items_so_far.fetch_add(count, Relaxed) + count > total_limit {
            return Err(format!(
                "the run's steps have over {total_limit} items in all, which is {ITEMS_IN_RUN_FACTOR} times `--max-items`"
            ));
        }
        Ok(())
    }

    fn keep(&self, result: &Json) -> Result<(), String> {
        let bytes = result.text().len();
        if self.kept_bytes.fetch_add(bytes, Relaxed) + bytes > MAX_KEPT_BYTES {
            self.release(bytes);
            return Err(format!("a run holds {} MiB of results at most", MAX_KEPT_BYTES >> 20));
        }
        Ok(())
    }

    fn release(&self, bytes: usize) {
        // A list of results is a few commas longer than what was counted for them.
        let _ = self.kept_bytes.fetch_update(Relaxed, Relaxed, |it| Some(it.saturating_sub(bytes)));
    }

    /// Masks the secrets in an error and shortens it, so that it can be shown and recorded.
    fn sanitize(&self, error: String) -> String {
        const MAX_CHARS: usize = 2_000;
        let mut redactor = Redactor::default();
        self.secrets.iter().for_each(|secret| redactor.add(secret.expose()));
        let mut error = redactor.text(&error).into_owned();
        if let Some((end, _)) = error.char_indices().nth(MAX_CHARS) {
            error.replace_range(end.., "…");
        }
        error
    }
}

/// Runs the next group of parallel steps. Returns `None` if the run has more steps to run now.
pub async fn advance(
    program: &Program,
    state: &mut State,
    shared: &RunContext,
    progress: &Progress<'_>,
) -> Option<End> {
    advance_within(program, state, shared, progress, None).await
}

async fn advance_within(
    program: &Program,
    state: &mut State,
    shared: &RunContext,
    progress: &Progress<'_>,
    outer: Option<&Attempt<'_>>,
) -> Option<End> {
    let (workflow, ended): (&Workflow, _) = (&program.workflow_set.root, state.reports.len());
    let stage = stages(workflow.steps.get(ended..).unwrap_or_default()).next().unwrap_or_default();
    let scope = Scope::new(state, shared);
    let runs = stage.iter().zip(program.actions.iter().skip(ended));
    let runs = runs.map(|(step, action)| async move {
        let gap = OnceLock::new();
        let run = StepRun { step, action, shared, progress, outer, gap: &gap };
        let (report, result) = run.run(scope).await;
        ((report, OptionFuture::from(result.map(Node::prepared)).await), gap.into_inner())
    });
    // A failure does not cancel the stage's other calls, which may have had their effects.
    let outcomes = join_all(runs).await;
    let mut end = None;
    for (step, ((report, result), gap)) in stage.iter().zip(outcomes) {
        match (report.status, step.on_failure) {
            (StepStatus::Failed, OnFailure::Abort) if !matches!(end, Some(End::Failed(_))) => {
                end = Some(End::Failed(failure(workflow, step, &report)));
            }
            (StepStatus::Failed, OnFailure::Checkpoint) => end = end.or(Some(End::Paused)),
            (StepStatus::Completed, _) if step.is_checkpoint => end = end.or(Some(End::Paused)),
            _ => {}
        }
        state.gaps.extend(gap.map(|gap| (step.id.clone(), gap)));
        state.reports.push(report);
        state.results.push(result);
    }
    if end.is_some() || state.reports.len() < workflow.steps.len() {
        return end;
    }
    let scope = Scope::new(state, shared).for_outputs().allowing_incomplete(!program.is_nested);
    Some(match scope.render(&workflow.outputs) {
        Ok(outputs) => End::Completed(outputs),
        Err(error) => End::Failed(shared.sanitize(format!("outputs: {error}"))),
    })
}

fn failure(workflow: &Workflow, step: &Step, report: &StepReport) -> String {
    let error = report.error.as_deref().unwrap_or_default();
    match &step.action {
        Action::Tool { server, tool } if workflow.is_chain() => {
            format!("step {} ({server}, {tool}) failed: {error}", step.id)
        }
        _ => format!("the step `{}` failed: {error}", step.id),
    }
}
