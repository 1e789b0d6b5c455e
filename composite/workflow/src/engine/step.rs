//! Runs one step, with its condition, its `for_each` items and its retries.

use std::{sync::OnceLock, time::Duration};

use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use mcpweave_registry_core::{CallError, Json};
use serde_json::Value;
use tokio::time::sleep;

use super::{
    Program, RunContext, State, advance_within,
    attempt::Attempt,
    call::Failure,
    evaluate::Scope,
    node::Node,
    program::BoundAction,
    progress::{PARTS, Progress},
};
use crate::{
    End, StepReport, StepStatus,
    model::{ForEach, Keep, OnFailure, Step, secrets},
};

/// The cap on the exponential backoff between attempts.
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
pub(super) struct StepRun<'a> {
    pub(super) step: &'a Step,
    pub(super) action: &'a BoundAction,
    pub(super) shared: &'a RunContext,
    pub(super) progress: &'a Progress<'a>,
    /// The attempt at the parent step, if this workflow is nested and that step may be retried.
    pub(super) outer: Option<&'a Attempt<'a>>,
    /// Set to the reason if the step's result is incomplete.
    pub(super) gap: &'a OnceLock<String>,
}

/// The outcome of a step. A `for_each` step can have both an error and a result.
#[derive(Default)]
struct Outcome {
    result: Option<Json>,
    error: Option<String>,
    /// How many progress units have been reported.
    parts_reported: usize,
}

impl From<Result<Option<Json>, String>> for Outcome {
    fn from(outcome: Result<Option<Json>, String>) -> Self {
        match outcome {
            Ok(result) => Self { result, ..Self::default() },
            Err(error) => Self { error: Some(error), ..Self::default() },
        }
    }
}

impl StepRun<'_> {
    pub(super) async fn run(self, scope: Scope<'_>) -> (StepReport, Option<Json>) {
        let applies = self.step.when.as_ref().map_or(Ok(true), |when| scope.decide(when));
        let outcome = match (&applies, &self.step.each) {
            (Ok(false), _) => Outcome::default(),
            (Err(error), _) => Err(format!("when: {error}")).into(),
            (Ok(true), None) => self.once(scope).await.into(),
            (Ok(true), Some(each)) => self.over_items(each, scope).boxed().await,
        };
        let status = match outcome.error {
            Some(_) => StepStatus::Failed,
            None if applies == Ok(false) => StepStatus::Skipped,
            None => StepStatus::Completed,
        };
        self.progress
            .advance(PARTS - outcome.parts_reported, || format!("{}: {status}", self.step.id));
        let error = outcome.error.map(|error| self.shared.sanitize(error));
        (StepReport { id: self.step.id.clone(), status, error }, outcome.result)
    }

    async fn over_items(self, each: &ForEach, scope: Scope<'_>) -> Outcome {
        let items = match self.items(each, scope) {
            Ok(items) => items,
            Err(error) => return Err(format!("for_each: {error}")).into(),
        };
        let (count, mut waiting) = (items.len(), items.into_iter().enumerate());
        let mut running = FuturesUnordered::new();
        let mut results = vec![None; if self.step.keeps == Keep::Nothing { 0 } else { count }];
        let (mut ended, mut failures, mut outcome) = (0, 0, Outcome::default());
        loop {
            // After a failure that aborts the run, start no more calls but await those in flight.
            if failures == 0 || self.step.on_failure != OnFailure::Abort {
                let next = waiting.by_ref().take(each.concurrency - running.len());
                running.extend(next.map(|(index, item)| self.one_item(each, scope, index, item)));
            }
            let Some((index, result)) = running.next().await else { break };
            let result = result.unwrap_or_else(|error| {
                failures += 1;
                outcome.error.get_or_insert_with(|| format!("item {index}: {error}"));
                Some(Value::Null.into())
            });
            if let Some(slot) = results.get_mut(index) {
                *slot = result;
            }
            ended += 1;
            let parts = (ended * PARTS / count).min(PARTS - 1);
            let message = || format!("{}: {ended} of {count}", self.step.id);
            self.progress
                .advance(parts - std::mem::replace(&mut outcome.parts_reported, parts), message);
        }
        if failures > 1 {
            outcome.error = outcome.error.map(|first| format!("{failures} items failed; {first}"));
        }
        if self.step.keeps != Keep::Nothing && ended == count {
            outcome.result = Some(results.into_iter().flatten().collect());
        }
        outcome
    }

    fn items(self, each: &ForEach, scope: Scope<'_>) -> Result<Vec<Json>, String> {
        let Some(list) = scope.value(&each.items)? else { return Ok(Vec::new()) };
        let count = list.content().list_len();
        self.shared
            .count_items(count.ok_or_else(|| format!("it is {}, not a list", list.describe()))?)?;
        Ok(list.content().json().to_items().unwrap_or_default())
    }

    /// Runs the step for one item. An item that the step's condition skips has no result.
    async fn one_item(
        self,
        each: &ForEach,
        scope: Scope<'_>,
        index: usize,
        item: Json,
    ) -> (usize, Result<Option<Json>, String>) {
        let item = Node::new(item);
        let scope = scope.with_item(&each.items, index, &item);
        let outcome = match each.filter.as_ref().map_or(Ok(true), |when| scope.decide(when)) {
            Ok(true) => self.once(scope).await,
            Ok(false) => Ok(None),
            Err(error) => Err(format!("when: {error}")),
        };
        (index, outcome)
    }

    async fn once(self, scope: Scope<'_>) -> Result<Option<Json>, String> {
        let is_tool = matches!(self.action, BoundAction::Tool(_));
        let arguments = scope.allowing_incomplete(is_tool).render(&self.step.args)?;
        if !arguments.is_object() {
            return Err(format!("`args` is {}, not an object", Node::new(arguments).describe()));
        }
        let (mut retried, mut delay) = (0, self.step.retry_delay);
        let result = loop {
            let has_retries = retried < self.step.retries;
            let outer = if self.step.is_idempotent { None } else { self.outer };
            let own = (has_retries && !self.step.is_idempotent).then(|| Attempt::within(outer));
            let failure = match self.attempt(arguments.clone(), own.as_ref().or(outer)).await {
                Ok(result) => break result,
                Err(failure) => failure,
            };
            let would_retry = failure.is_retryable && has_retries;
            let unrepeatable = own.filter(|_| would_retry).and_then(|it| it.unrepeatable_tool());
            if !would_retry || unrepeatable.is_some() {
                let reason = secrets::scrubbed(&failure.reason, &arguments);
                return Err(with_retry_notes(reason, retried + 1, unrepeatable));
            }
            retried += 1;
            sleep(delay).await;
            delay = delay.saturating_mul(2).min(LONGEST_BACKOFF).max(delay);
        };
        result.iter().try_for_each(|result| self.shared.keep(result))?;
        Ok(result)
    }

    async fn attempt(
        self,
        arguments: Json,
        attempt: Option<&Attempt<'_>>,
    ) -> Result<Option<Json>, Failure> {
        // Yield, so that steps that return immediately do not starve other clients.
        tokio::task::coop::consume_budget().await;
        let keeps = self.step.keeps;
        let work = async {
            let result = match self.action {
                BoundAction::Tool(tool) => {
                    let Self { step, shared, gap, .. } = self;
                    let watched =
                        attempt.map(|it| shared.context.clone().with_delivery(it.add(tool)));
                    let context = watched.as_ref().unwrap_or(&shared.context);
                    return tool.call(arguments, step, shared, context, gap).await;
                }
                BoundAction::Workflow(program) => {
                    nested(program, arguments, self.shared, attempt).await?
                }
                BoundAction::Nothing => Value::Null.into(),
            };
            Ok((keeps != Keep::Nothing).then_some(result))
        };
        match self.step.timeout {
            None => work.await,
            Some(limit) => tokio::select! {
                biased;
                outcome = work => outcome,
                () = self.shared.context.time_limit(limit) => {
                    Err(CallError::TimedOut(limit).to_string().into())
                }
            },
        }
    }
}

/// Adds the number of attempts to `reason`, and the `unrepeatable` tool that prevented a retry.
fn with_retry_notes(mut reason: String, attempts: u32, unrepeatable: Option<String>) -> String {
    if attempts > 1 {
        reason += &format!(" ({attempts} attempts)");
    }
    if let Some(tool) = unrepeatable {
        reason += &format!(
            " (not retried, since `{tool}` may have had its effect; if it is safe to repeat, give \
             the step `idempotent: true`)"
        );
    }
    reason
}

/// A nested workflow's state. Its results count towards the run's size limit until it is dropped.
struct Nested<'a>(State, &'a RunContext);

impl Drop for Nested<'_> {
    fn drop(&mut self) {
        self.1.release(self.0.kept_bytes());
    }
}

fn nested<'a>(
    program: &'a Program,
    arguments: Json,
    shared: &'a RunContext,
    attempt: Option<&'a Attempt<'a>>,
) -> BoxFuture<'a, Result<Json, Failure>> {
    Box::pin(async move {
        let params =
            program.workflow_set.root.params.complete(arguments.to_object().unwrap_or_default());
        let params = params.map_err(|reason| Failure { reason, is_retryable: false })?;
        let mut run = Nested(State::new(params), shared);
        loop {
            match advance_within(program, &mut run.0, shared, &Progress::silent(), attempt).await {
                None => {}
                Some(End::Completed(outputs)) => return Ok(outputs),
                Some(End::Failed(reason)) => return Err(reason.into()),
                Some(End::Paused) => return Err(String::from("it cannot pause here").into()),
            }
        }
    })
}
