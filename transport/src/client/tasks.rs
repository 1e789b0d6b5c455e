//! Follows a server's task to its end, so that the rest of the gateway sees one long call.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::{
    StreamExt,
    future::{AbortHandle, abortable},
    stream::FuturesUnordered,
};
use http::HeaderMap;
use mcpweave_registry_core::{
    CallContext, CallError, Json, Notice, Object, Question, TaskPreference, TaskUpdate,
};
use parking_lot::Mutex;
use serde_json::json;
use tokio::{
    sync::Notify,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::relay::{self, Call, Relay};
use crate::protocol::{
    hop::{self, Era},
    tasks,
};

const DEFAULT_POLL_MS: u64 = 1_000;
const SHORTEST_POLL_MS: u64 = 20;
const LONGEST_POLL_MS: u64 = 60_000;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// A task is given up once its server has been out of reach for this long.
const MAX_OUTAGE: Duration = Duration::from_secs(120);
const LAST_STATUS_WAIT: Duration = Duration::from_secs(5);
const RETRY_AFTER: Duration = Duration::from_secs(1);

/// The tasks that a connection follows, by the server's ids.
#[derive(Default)]
pub(super) struct FollowedTasks(Mutex<HashMap<String, (CallContext, Arc<Notify>)>>);

impl FollowedTasks {
    pub(super) fn caller_of(&self, id: &str) -> Option<CallContext> {
        self.0.lock().get(id).map(|(context, _)| context.clone())
    }

    /// Has the task polled now, since the server has announced a change.
    pub(super) fn note_change(&self, id: &str) {
        self.0.lock().get(id).inspect(|(_, changed)| changed.notify_one());
    }
}

/// Returns the task that a call's `result` announces, if it is not the tool's own result.
pub(super) fn created(era: Era, was_requested: bool, result: &Object) -> Option<Object> {
    match era {
        Era::Legacy if was_requested => {
            let task = result.get_object(tasks::TASK)?;
            Some(
                result
                    .get(hop::META)
                    .into_iter()
                    .fold(task, |task, meta| task.with(hop::META, meta.clone())),
            )
        }
        Era::Modern if result.get_str(hop::RESULT_TYPE)? == tasks::TASK => Some(result.clone()),
        _ => None,
    }
}

/// Returns the result of `task`. Dropping the future cancels the task at the server.
pub(super) async fn follow(
    relay: &Arc<Relay>,
    task: Object,
    context: &CallContext,
) -> Result<Object, CallError> {
    let id = task
        .get_str(tasks::ID)
        .ok_or_else(|| CallError::unanswered("it made a task that has no id"))?;
    let followed = Followed {
        handle: Handle { relay: relay.clone(), id: id.into(), context: context.clone() },
        changed: Arc::default(),
        last_state: Mutex::default(),
        last_status: Mutex::default(),
        progress_shown: AtomicU64::new(0),
        has_ended: CancellationToken::new(),
    };
    let entry = (context.clone(), followed.changed.clone());
    relay.inbound.tasks.0.lock().insert(followed.handle.id.clone(), entry);
    // The answers to polls show that the server is alive.
    let _no_timeout = context.pause_timeout();
    let outcome = match relay.era {
        Era::Legacy => followed.legacy(task).await,
        Era::Modern => followed.modern(task).await,
    };
    // `NotExecuted` would have the call sent again, although it has run.
    outcome.map_err(|error| match error {
        CallError::NotExecuted(reason) => CallError::unanswered(reason),
        other => other,
    })
}

/// Sends requests about one task, as its caller.
#[derive(Clone)]
struct Handle {
    relay: Arc<Relay>,
    id: String,
    context: CallContext,
}

impl Handle {
    async fn send(&self, method: &str, params: Object) -> Result<Object, CallError> {
        let (target, headers) = (Some(self.id.as_str()), HeaderMap::new());
        let call = Call { method, target, headers, context: &self.context, takes_task: true };
        self.relay.send_for(&call, params.with(tasks::ID, Json::string(&self.id))).await
    }

    /// Sends a request that is safe to repeat until the server answers it. `limit` is for each try.
    async fn ask(
        &self,
        method: &str,
        params: Object,
        limit: Duration,
    ) -> Result<Object, CallError> {
        let mut failing_since = Instant::now();
        loop {
            let began = Instant::now();
            let reason = match timeout(limit, self.send(method, params.clone())).await {
                Ok(Err(CallError::Unavailable(reason) | CallError::NotExecuted(reason))) => reason,
                Ok(outcome) => return outcome,
                Err(_) => format!("no answer within {limit:?}"),
            };
            // A proxy may cut a request that is meant to wait.
            if limit > REQUEST_TIMEOUT && began.elapsed() > RETRY_AFTER {
                failing_since = Instant::now();
            }
            let loss = self.relay.wire.loss().get().map(|loss| loss.reason);
            if let Some(reason) = loss.or((failing_since.elapsed() > MAX_OUTAGE).then_some(reason))
            {
                return Err(CallError::unanswered(format_args!("its task was lost: {reason}")));
            }
            sleep(RETRY_AFTER).await;
        }
    }
}

struct Followed {
    handle: Handle,
    changed: Arc<Notify>,
    /// What the caller was last told.
    last_state: Mutex<Option<TaskUpdate>>,
    last_status: Mutex<String>,
    progress_shown: AtomicU64,
    /// Cancelled once the server has said that the task is over.
    has_ended: CancellationToken,
}

impl Followed {
    /// Tells the caller of the task's state if that has changed, and returns its status.
    fn report(&self, task: &Object) -> String {
        let Handle { relay, context, .. } = &self.handle;
        let status = task.get_str(tasks::STATUS).unwrap_or(tasks::WORKING.into()).into_owned();
        let [ttl, poll] =
            tasks::time_fields(relay.era).map(|field| tasks::milliseconds(task, field));
        let mut update = TaskUpdate::default();
        update.message = task.get_str(tasks::MESSAGE).map(|text| relay.inbound.log.clean(&text));
        (update.ttl_ms, update.poll_ms, update.was_cancelled) =
            (ttl, poll, status == tasks::CANCELLED);
        update.has_succeeded = relay.era == Era::Legacy && status == tasks::COMPLETED;
        self.last_status.lock().clone_from(&status);
        update.meta = task.get_object(hop::META).unwrap_or_default();
        if self.last_state.lock().replace(update.clone()).as_ref() != Some(&update) {
            context.notify(Notice::Task(update));
        }
        if [tasks::COMPLETED, tasks::FAILED, tasks::CANCELLED].contains(&status.as_str()) {
            self.has_ended.cancel();
        }
        status
    }

    /// Waits as long as the server has asked, or until there is news, and fetches the task.
    async fn poll(&self) -> Result<Object, CallError> {
        let asked =
            self.last_state.lock().as_ref().and_then(|it| it.poll_ms).unwrap_or(DEFAULT_POLL_MS);
        sleep(Duration::from_millis(SHORTEST_POLL_MS)).await;
        let rest =
            Duration::from_millis(asked.min(LONGEST_POLL_MS).saturating_sub(SHORTEST_POLL_MS));
        tokio::select! {
            () = sleep(rest) => {}
            () = self.changed.notified() => {}
            _ = self.handle.relay.wire.loss().wait() => {}
        }
        self.handle.ask(tasks::GET, Object::new(), REQUEST_TIMEOUT).await
    }

    /// Returns the error for a task that has ended in this way, and without a result.
    fn ended_without_result(&self, how: &str) -> CallError {
        let reason = self.message().map(|text| format!(": {text}")).unwrap_or_default();
        CallError::Unavailable(format!("its task {how}{reason}"))
    }

    /// `tasks/result` carries a legacy task's questions and its result. It is sent only when there
    /// are some, since it may block a server that has a single thread.
    async fn legacy(&self, mut task: Object) -> Result<Object, CallError> {
        let is_due = Notify::new();
        let polling = async {
            loop {
                match self.report(&task).as_str() {
                    tasks::WORKING => {}
                    tasks::CANCELLED => return Err(self.ended_without_result("was cancelled")),
                    _ => is_due.notify_one(),
                }
                self.show_progress();
                if self.has_ended.is_cancelled() {
                    sleep(MAX_OUTAGE).await;
                    return Err(self.ended_without_result("has ended, but the result did not come"));
                }
                task = self.poll().await?;
            }
        };
        let fetching = async {
            is_due.notified().await;
            let outcome = self.handle.ask(tasks::RESULT, Object::new(), Duration::MAX).await;
            Ok(outcome)
        };
        let outcome = tokio::select! {
            biased;
            outcome = fetching => outcome,
            failure = polling => failure,
        }?;
        // Only the status may say that the task has failed. The server may have forgotten it by now.
        if !self.has_ended.is_cancelled() {
            self.has_ended.cancel();
            if let Ok(Ok(task)) =
                timeout(LAST_STATUS_WAIT, self.handle.send(tasks::GET, Object::new())).await
            {
                self.report(&task);
            }
        }
        let status = self.last_status.lock().clone();
        match (status.as_str(), outcome) {
            (tasks::CANCELLED, _) => Err(self.ended_without_result("was cancelled")),
            (tasks::FAILED, Ok(result))
                if result
                    .get("content")
                    .and_then(Json::items)
                    .is_some_and(|mut it| it.next().is_some()) =>
            {
                Ok(result.with("isError", json!(true).into()))
            }
            (tasks::FAILED, Ok(_)) => Err(self.ended_without_result("has failed")),
            (tasks::FAILED, Err(CallError::Refused(error))) => {
                Err(CallError::Refused(self.with_cause(error)))
            }
            (_, outcome) => outcome,
        }
    }

    /// Adds the task's message to an error, which may say only that there is no result.
    fn with_cause(&self, error: Object) -> Object {
        let said = error.get_str("message").unwrap_or_default().into_owned();
        match self.message().filter(|cause| !said.contains(cause)) {
            Some(cause) => error.with("message", Json::string(&format!("{said} ({cause})"))),
            None => error,
        }
    }

    fn message(&self) -> Option<String> {
        self.last_state.lock().as_ref()?.message.clone()
    }

    async fn modern(&self, mut task: Object) -> Result<Object, CallError> {
        let (mut answering, mut asked) =
            (FuturesUnordered::new(), HashMap::<String, AbortHandle>::new());
        // The message that creates a task has neither its questions nor its result.
        if self.report(&task) != tasks::WORKING {
            self.changed.notify_one();
        }
        loop {
            let mut polling = std::pin::pin!(self.poll());
            task = loop {
                tokio::select! {
                    task = &mut polling => break task?,
                    Some(answered) = answering.next() => Result::unwrap_or(answered, Ok(()))?,
                }
            };
            match self.report(&task).as_str() {
                tasks::COMPLETED => {
                    let result = task.get_object("result");
                    let mut result =
                        result.ok_or_else(|| self.ended_without_result("has no result"))?;
                    hop::strip(&mut result);
                    return Ok(result);
                }
                tasks::FAILED => {
                    let error = task.get_object("error").map(CallError::Refused);
                    return Err(error.unwrap_or_else(|| self.ended_without_result("has failed")));
                }
                tasks::CANCELLED => return Err(self.ended_without_result("was cancelled")),
                _ => self.show_progress(),
            }
            let questions = relay::questions(&task)?;
            let withdrawn = asked.extract_if(|key, _| questions.iter().all(|it| it.key != *key));
            withdrawn.for_each(|(_, asking)| asking.abort());
            for question in questions {
                asked.entry(question.key.clone()).or_insert_with(|| {
                    let (asking, handle) = abortable(self.answer(question));
                    answering.push(asking);
                    handle
                });
            }
        }
    }

    /// A client that waits needs a sign of life, unless the server sends progress of its own.
    fn show_progress(&self) {
        let context = &self.handle.context;
        let shown = self.progress_shown.load(Relaxed);
        if context.caller().tasks != TaskPreference::Plain || context.progress_count() != shown {
            return;
        }
        self.progress_shown.store(shown + 1, Relaxed);
        // It stays small, since the server's own may yet follow, and progress has to grow.
        let mut params = json!({"progress": shown as f64 / 1e6});
        if let Some(message) = self.message() {
            params["message"] = message.into();
        }
        context.progress(params.try_into().unwrap_or_default());
    }

    async fn answer(&self, question: Question) -> Result<(), CallError> {
        let (key, answer) = relay::answer(question, &self.handle.context).await?;
        let responses = Json::from(&Object::new().with(&key, answer));
        let params = Object::new().with(hop::INPUT_RESPONSES, responses);
        self.handle.ask(tasks::UPDATE, params, REQUEST_TIMEOUT).await?;
        self.changed.notify_one();
        Ok(())
    }
}

impl Drop for Followed {
    fn drop(&mut self) {
        let handle = self.handle.clone();
        handle.relay.inbound.tasks.0.lock().remove(&handle.id);
        if !self.has_ended.is_cancelled()
            && !handle.context.leaves_task_running()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let cancellations = handle.relay.cancellations.clone();
            let cancel = async move {
                timeout(REQUEST_TIMEOUT, handle.send(tasks::CANCEL, Object::new())).await
            };
            cancellations.spawn_on(cancel, &runtime);
        }
    }
}
