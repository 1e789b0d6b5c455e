//! Reaches the caller of a call that may become a task.

use std::sync::Arc;

use async_trait::async_trait;
use mcpweave_jsonrpc::message;
use mcpweave_registry_core::{CallError, Caller, CallerChannel, Json, Notice, Object, Question};
use tokio::sync::SetOnce;

use super::{Owner, Task, headers::LatestHeaders};
use crate::{
    protocol::{
        hop::{self, Era},
        methods, tasks,
    },
    server::{backlog::Priority, outbox::Outbox},
};

/// Uses the call's own outbox until the call has become a task.
pub(in crate::server) struct TaskChannel {
    outbox: Arc<Outbox>,
    owner: Owner,
    /// What goes before the task's id, so that another replica can tell who has it.
    tag: Box<str>,
    headers: Option<Arc<LatestHeaders>>,
    /// A legacy client's token, which lasts as long as the task.
    progress_token: Option<Json>,
    task: SetOnce<Arc<Task>>,
}

impl TaskChannel {
    pub(in crate::server) fn new(
        outbox: Arc<Outbox>,
        owner: Owner,
        tag: &str,
        progress_token: Option<Json>,
        caller: &mut Caller,
    ) -> Arc<Self> {
        let progress_token = progress_token.filter(|_| owner.era == Era::Legacy);
        Arc::new(Self {
            outbox,
            owner,
            tag: tag.into(),
            headers: LatestHeaders::install(caller),
            progress_token,
            task: SetOnce::new(),
        })
    }

    pub(in crate::server) fn task(&self) -> Option<&Arc<Task>> {
        self.task.get()
    }

    /// Returns the outbox of an open `tasks/result`. The call's own leads to the session by now.
    pub(super) fn current_outbox(&self) -> Arc<Outbox> {
        let reader = self.task.get().and_then(|task| task.state.borrow().readers.last().cloned());
        reader.unwrap_or_else(|| self.outbox.clone())
    }

    async fn ask_in_task(&self, question: Question) -> Result<Object, CallError> {
        let task = self.task.wait().await;
        self.outbox.check_capability(&question)?;
        match self.owner.era {
            Era::Legacy => task.ask_legacy(question).await,
            Era::Modern => task.ask_modern(question).await,
        }
    }
}

#[async_trait]
impl CallerChannel for TaskChannel {
    fn wants_progress(&self) -> bool {
        self.progress_token.is_some() || self.outbox.wants_progress()
    }

    fn progress(&self, params: Object) {
        match (self.task.get(), self.progress_token.clone()) {
            (None, _) => self.outbox.progress(params),
            (Some(task), Some(token)) => {
                let params = tasks::related_to(&task.id, params.with(hop::PROGRESS_TOKEN, token));
                self.current_outbox()
                    .push(message::notification(methods::PROGRESS, &params), Priority::Droppable);
            }
            (Some(_), None) => {}
        }
    }

    fn notify(&self, notice: Notice) {
        match (notice, self.task.get()) {
            (Notice::Task(update), Some(task)) => task.update(update),
            (Notice::Task(update), None) => {
                let _ = self.task.set(Arc::new(Task::new(
                    &self.tag,
                    self.owner.clone(),
                    self.headers.clone(),
                    update,
                )));
                self.outbox.wake();
            }
            (Notice::Log(params), Some(task)) => {
                self.current_outbox().notify(Notice::Log(tasks::related_to(&task.id, params)));
            }
            (other, _) => self.current_outbox().notify(other),
        }
    }

    async fn caller_left(&self) {
        self.outbox.caller_left().await;
    }

    async fn ask(&self, question: Question) -> Result<Object, CallError> {
        match (self.task.get(), self.owner.era) {
            (Some(_), _) => self.ask_in_task(question).await,
            (None, Era::Legacy) => self.outbox.ask(question).await,
            // The question may have overtaken the news of its task.
            (None, Era::Modern) => match self.outbox.ask(question.clone()).await {
                Err(CallError::Cancelled) if self.task.initialized() => {
                    self.ask_in_task(question).await
                }
                outcome => outcome,
            },
        }
    }
}
