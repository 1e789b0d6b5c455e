//! Relays progress, notifications and questions from a run's steps to its caller.

use std::sync::Arc;

use async_trait::async_trait;
use mcpweave_registry_core::{CallContext, CallError, CallerChannel, Notice, Object, Question};
use parking_lot::Mutex;
use serde_json::json;

/// The number of progress units in one step.
pub(super) const PARTS: usize = 100;

/// Tells a caller how many steps have ended.
pub struct Progress<'c> {
    caller: Option<&'c CallContext>,
    steps: usize,
    parts_done: Mutex<usize>,
}

impl<'c> Progress<'c> {
    pub fn new(caller: &'c CallContext, steps: usize, ended: usize) -> Self {
        let caller = Some(caller).filter(|caller| caller.wants_progress());
        Self { caller, steps, parts_done: Mutex::new(ended * PARTS) }
    }

    pub(super) fn silent() -> Self {
        Self { caller: None, steps: 0, parts_done: Mutex::new(0) }
    }

    pub(super) fn advance(&self, parts: usize, message: impl FnOnce() -> String) {
        let Some(caller) = self.caller.filter(|_| parts > 0) else { return };
        let mut done = self.parts_done.lock();
        *done += parts;
        let progress = match *done % PARTS {
            0 => json!(*done / PARTS),
            _ => json!(*done as f64 / PARTS as f64),
        };
        let params = json!({"progress": progress, "total": self.steps, "message": message()});
        caller.progress(params.try_into().unwrap_or_default());
    }
}

/// Returns the context for the steps' calls, with the caller's identity and trace context.
pub(super) fn context_of_steps(context: &CallContext) -> CallContext {
    let mut caller = context.caller().clone();
    // A retry by the client would run the earlier steps again.
    caller.retries = false;
    caller.tasks = Default::default();
    caller.has_one_service = false;
    CallContext::new()
        .with_caller(caller)
        .with_meta(context.meta().clone())
        .with_channel(Arc::new(StepChannel(context.clone())))
}

/// Forwards a step's questions and logs to the caller. A tool's progress only renews its timeout,
/// since the caller's progress is counted in steps.
struct StepChannel(CallContext);

#[async_trait]
impl CallerChannel for StepChannel {
    fn wants_progress(&self) -> bool {
        self.0.wants_progress()
    }

    fn progress(&self, _params: Object) {}

    fn notify(&self, notice: Notice) {
        // A step's task is not the run's.
        if !matches!(notice, Notice::Task(_)) {
            self.0.notify(notice);
        }
    }

    async fn caller_left(&self) {
        self.0.caller_left().await;
    }

    async fn ask(&self, question: Question) -> Result<Object, CallError> {
        self.0.ask(question).await
    }
}
