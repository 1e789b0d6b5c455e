//! A client's requests about its tasks.

use std::sync::Arc;

use mcpweave_jsonrpc::message::{self, INVALID_PARAMS, METHOD_NOT_FOUND, Outcome};
use mcpweave_registry_core::{Caller, Json, Object};

use super::{Owner, Task, TaskTable};
use crate::{
    protocol::{
        hop::{self, Era},
        tasks,
    },
    server::{outbox::Outbox, reply},
};

pub(in crate::server) struct TaskRequest {
    pub(in crate::server) id: String,
    action: Action,
}

enum Action {
    Get,
    Cancel,
    Update(Object),
    Result,
    List,
    /// A method that only the other era has.
    Missing,
}

impl TaskRequest {
    /// Returns `None` if `method` is not about tasks.
    pub(in crate::server) fn read(
        method: &str,
        era: Era,
        params: &Object,
    ) -> Option<Result<Self, String>> {
        let action = match (method, era) {
            (tasks::GET, _) => Action::Get,
            (tasks::CANCEL, _) => Action::Cancel,
            (tasks::UPDATE, Era::Modern) => {
                Action::Update(params.get_object(hop::INPUT_RESPONSES).unwrap_or_default())
            }
            (tasks::RESULT, Era::Legacy) => Action::Result,
            (tasks::LIST, Era::Legacy) => Action::List,
            (tasks::UPDATE | tasks::RESULT | tasks::LIST, _) => Action::Missing,
            _ => return None,
        };
        let id = match action {
            Action::List if params.get_str("cursor").is_some_and(|it| !it.is_empty()) => {
                Err("the cursor is not valid: all tasks come on one page".into())
            }
            Action::List | Action::Missing => Ok(String::new()),
            _ => params
                .get_str(tasks::ID)
                .map(String::from)
                .ok_or_else(|| "`taskId` must be a string".into()),
        };
        Some(id.map(|id| Self { id, action }))
    }

    pub(in crate::server) async fn run(
        self,
        table: &TaskTable,
        owner: &Owner,
        caller: &Caller,
        outbox: &Arc<Outbox>,
    ) -> Outcome {
        let is_modern = owner.era == Era::Modern;
        let find = || {
            if is_modern && caller.extensions().get(tasks::EXTENSION).is_none() {
                return Err(tasks::undeclared());
            }
            let unknown =
                "there is no such task: it has expired, or the gateway that ran it has stopped";
            let task = table
                .find(&self.id, owner)
                .ok_or_else(|| message::error(INVALID_PARAMS, unknown))?;
            task.headers.iter().for_each(|headers| headers.renew(caller));
            Ok(task)
        };
        let result = match &self.action {
            Action::Missing => {
                return Err(message::error(
                    METHOD_NOT_FOUND,
                    "this revision of MCP has no such method",
                ));
            }
            Action::List => {
                let mut all: Vec<_> =
                    table.all_of(owner).iter().map(|task| task.summary()).collect();
                all.sort_by_cached_key(|task| task.get_str("createdAt").map(String::from));
                Object::new().with("tasks", Json::array(&all))
            }
            Action::Get if is_modern => find()?.details(),
            Action::Get => find()?.summary(),
            Action::Update(answers) => {
                find()?.answer(answers);
                Object::new()
            }
            Action::Cancel => cancel(&*find()?)?,
            Action::Result => return result(&*find()?, outbox).await,
        };
        Ok(if is_modern { reply::complete(result) } else { result })
    }
}

fn cancel(task: &Task) -> Outcome {
    let had_ended = task.state.borrow().end.is_some();
    task.finish(None);
    match task.owner.era {
        Era::Modern => Ok(Object::new()),
        Era::Legacy if had_ended => {
            Err(message::error(INVALID_PARAMS, "the task has already ended"))
        }
        Era::Legacy => Ok(task.summary()),
    }
}

/// Sends the task's messages to an outbox until this is dropped.
struct Reading<'a>(&'a Task, &'a Arc<Outbox>);

impl Drop for Reading<'_> {
    fn drop(&mut self) {
        self.0.state.send_modify(|state| state.readers.retain(|it| !Arc::ptr_eq(it, self.1)));
    }
}

async fn result(task: &Task, outbox: &Arc<Outbox>) -> Outcome {
    task.state.send_modify(|state| state.readers.push(outbox.clone()));
    let _reading = Reading(task, outbox);
    task.ended().await;
    task.state.send_modify(|state| state.was_fetched = true);
    let outcome = task.state.borrow().outcome().cloned();
    let outcome = outcome.unwrap_or_else(|| {
        Err(message::error(INVALID_PARAMS, "the task was cancelled, and has no result"))
    });
    outcome.map(|result| tasks::related_to(&task.id, result))
}
