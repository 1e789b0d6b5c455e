//! The tasks of one front, which run and are kept here.

use std::{collections::HashMap, future::pending, sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use mcpweave_jsonrpc::message::{self, INTERNAL_ERROR, Outcome};
use mcpweave_registry_core::{CallContext, Object};
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::{Owner, Task, TaskChannel, task::State};
use crate::{
    protocol::{hop::Era, tasks},
    server::backlog::Priority,
};

/// The limits on finished tasks. A running one counts against its service's calls in flight.
const MAX_FINISHED: usize = 10_000;
const MAX_RESULT_BYTES: usize = 256 * 1024 * 1024;

/// A client that has asked about a task this recently is expected to ask again.
const POLLING_PAUSE: Duration = Duration::from_secs(3);

/// A call that has become a task.
pub(in crate::server) struct Call {
    pub(in crate::server) context: CallContext,
    /// Gives `None` if the call is cancelled. Dropping it cancels the call.
    pub(in crate::server) work: BoxFuture<'static, Option<Outcome>>,
}

#[derive(Default)]
pub(in crate::server) struct TaskTable(Mutex<Tasks>);

#[derive(Default)]
struct Tasks {
    by_id: HashMap<Arc<str>, Kept>,
    finished: usize,
    result_bytes: usize,
}

struct Kept {
    task: Arc<Task>,
    /// Set once the task has finished.
    result_bytes: Option<usize>,
    _keeper: AbortOnDropHandle<()>,
}

impl TaskTable {
    /// Keeps `call` running as `task`, and then keeps its result. If `interruption` gives a reason
    /// first, the task fails with that.
    pub(in crate::server) fn adopt(
        self: &Arc<Self>,
        task: Arc<Task>,
        call: Call,
        channel: Arc<TaskChannel>,
        interruption: impl Future<Output = &'static str> + Send + 'static,
    ) {
        // Spawned under the lock, so that the keeper cannot finish before it is inserted.
        let mut tasks = self.0.lock();
        let keeping = keep(self.clone(), task.clone(), call, channel, interruption);
        let keeper = AbortOnDropHandle::new(tokio::spawn(keeping));
        tasks.by_id.insert(task.id.clone(), Kept { task, result_bytes: None, _keeper: keeper });
    }

    pub(in crate::server) fn find(&self, id: &str, owner: &Owner) -> Option<Arc<Task>> {
        let task = self
            .0
            .lock()
            .by_id
            .get(id)
            .map(|it| it.task.clone())
            .filter(|it| it.owner == *owner)?;
        *task.last_asked.lock() = tokio::time::Instant::now();
        Some(task)
    }

    pub(super) fn all_of(&self, owner: &Owner) -> Vec<Arc<Task>> {
        self.0
            .lock()
            .by_id
            .values()
            .filter(|it| it.task.owner == *owner)
            .map(|it| it.task.clone())
            .collect()
    }

    pub(in crate::server) fn has_awaited_result(&self) -> bool {
        let is_awaited = |task: &Task| {
            !task.state.borrow().was_fetched && task.last_asked.lock().elapsed() < POLLING_PAUSE
        };
        self.0.lock().by_id.values().any(|kept| is_awaited(&kept.task))
    }

    pub(in crate::server) fn clear(&self) {
        let _tasks = std::mem::take(&mut *self.0.lock());
    }

    fn note_finished(&self, task: &Task) {
        let bytes = |state: &State| {
            state.outcome().map(|it| it.as_ref().map_or_else(Object::text_len, Object::text_len))
        };
        let bytes = bytes(&task.state.borrow()).unwrap_or(0);
        let mut tasks = self.0.lock();
        let Some(kept) = tasks.by_id.get_mut(&task.id) else { return };
        kept.result_bytes = Some(bytes);
        tasks.finished += 1;
        tasks.result_bytes += bytes;
        while (tasks.finished > MAX_FINISHED || tasks.result_bytes > MAX_RESULT_BYTES)
            && let Some(id) = tasks.least_needed(task)
        {
            tasks.remove(&id);
        }
    }
}

impl Tasks {
    /// Results that have been fetched go first, and then those of the client who is adding one.
    fn least_needed(&self, newest: &Task) -> Option<Arc<str>> {
        let finished =
            self.by_id.values().filter(|it| it.result_bytes.is_some() && it.task.id != newest.id);
        let need = |kept: &&Kept| {
            let state = kept.task.state.borrow();
            (
                !state.was_fetched,
                kept.task.owner != newest.owner,
                state.end.as_ref().map(|(_, time)| *time),
            )
        };
        finished.min_by_key(need).map(|kept| kept.task.id.clone())
    }

    fn remove(&mut self, id: &str) {
        if let Some(Kept { result_bytes: Some(bytes), .. }) = self.by_id.remove(id) {
            self.finished -= 1;
            self.result_bytes -= bytes;
        }
    }
}

async fn keep(
    table: Arc<TaskTable>,
    task: Arc<Task>,
    call: Call,
    channel: Arc<TaskChannel>,
    interruption: impl Future<Output = &'static str>,
) {
    let forgotten = async {
        let session_ended = async {
            match &task.owner.session {
                Some(session) => session.ended().await,
                None => pending().await,
            }
        };
        tokio::select! {
            () = session_ended => {}
            () = task.expired() => {}
        }
    };
    let (mut forgotten, context) = (std::pin::pin!(forgotten), call.context);
    let mut work = call.work;
    // Without us, a client that leaves would not cancel its task either.
    let leave = |why: &str| {
        context.leave_task_running();
        let reason = format!("{why}; the task may still be running at the server");
        task.finish(Some(Err(message::error(INTERNAL_ERROR, &reason))));
    };
    let announcing = task.follow({
        let mut announced = task.summary();
        let (task, channel) = (&task, &channel);
        move || {
            let summary = task.summary();
            let differs = |field| summary.get(field) != announced.get(field);
            if task.owner.era == Era::Legacy && (differs(tasks::STATUS) || differs(tasks::MESSAGE))
            {
                let notification = message::notification(tasks::LEGACY_NOTIFICATION, &summary);
                channel.current_outbox().push(notification, Priority::Change);
            }
            announced = summary;
        }
    });
    let running = async {
        let is_forgotten = tokio::select! {
            biased;
            () = task.ended() => false,
            reason = interruption => { leave(reason); false }
            () = &mut forgotten => { leave("its client has left"); true }
            outcome = &mut work => { task.finish(outcome); false }
        };
        drop(work);
        is_forgotten
    };
    let (is_forgotten, ()) = tokio::join!(running, announcing);
    if !is_forgotten {
        drop((context, channel));
        table.note_finished(&task);
        forgotten.await;
    }
    table.0.lock().remove(&task.id);
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use mcpweave_registry_core::{Caller, Json, TaskUpdate};
    use tokio::time::{Instant, sleep};

    use super::*;

    fn task(token: &str, ttl_ms: Option<u64>) -> Arc<Task> {
        let (mut caller, mut update) = (Caller::default(), TaskUpdate::default());
        (caller.token, update.ttl_ms) = (Some(token.into()), ttl_ms);
        Arc::new(Task::new("", Owner::new(Era::Modern, &Default::default(), &caller), None, update))
    }

    async fn add_finished(table: &TaskTable, token: &str, result: &Object) -> Arc<Task> {
        sleep(Duration::from_millis(1)).await;
        let (task, keeper) = (task(token, None), AbortOnDropHandle::new(tokio::spawn(pending())));
        table.0.lock().by_id.insert(
            task.id.clone(),
            Kept { task: task.clone(), result_bytes: None, _keeper: keeper },
        );
        task.finish(Some(Ok(result.clone())));
        table.note_finished(&task);
        task
    }

    #[tokio::test(start_paused = true)]
    async fn at_either_limit_fetched_results_go_first_and_then_the_clients_own() {
        let megabyte = Object::new().with("text", Json::string(&"x".repeat(1024 * 1024 - 100)));
        for (result, room) in [(Object::new(), MAX_FINISHED), (megabyte, MAX_RESULT_BYTES >> 20)] {
            let table = TaskTable::default();
            let mut tasks = vec![add_finished(&table, "other", &result).await];
            while tasks.len() < room {
                tasks.push(add_finished(&table, "own", &result).await);
            }
            let lost = || {
                Vec::from_iter(
                    (0..room).filter(|&it| table.find(&tasks[it].id, &tasks[it].owner).is_none()),
                )
            };
            assert!(lost().is_empty());
            tasks[5].details();
            add_finished(&table, "own", &result).await;
            assert_eq!(lost(), [5]);
            add_finished(&table, "own", &result).await;
            assert_eq!(lost(), [1, 5]);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_result_is_kept_for_its_lifetime_but_at_least_a_minute_and_at_most_a_day_unasked() {
        for (ttl_ms, seconds) in
            [(Some(1), 60), (Some(300_000), 300), (Some(u64::MAX), 86_400), (None, 86_400)]
        {
            let (task, start) = (task("own", ttl_ms), Instant::now());
            task.finish(None);
            task.expired().await;
            assert_eq!(start.elapsed().as_secs(), seconds);
        }
    }
}
