//! Handles the notifications and requests that a server sends, on any stream.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use bytes::Bytes;
use futures_util::FutureExt;
use mcpweave_jsonrpc::message::{self, INTERNAL_ERROR, METHOD_NOT_FOUND, Message, Outcome};
use mcpweave_registry_core::{
    CallContext, CallError, ConnectContext, Json, LogLevel, Notice, Object, Question, ServiceLog,
};
use rmcp::model::ClientCapabilities;
use tokio::sync::{mpsc, watch};
use tokio_util::task::AbortOnDropHandle;

use super::{
    callers::{AttributionError, Callers},
    early_roots::EarlyRoots,
    relay_id,
    stale::StaleLists,
    tasks::FollowedTasks,
    topics::Topics,
};
use crate::protocol::{
    hop,
    methods::{self, LISTS},
    tasks,
};

const MAX_OPEN_QUESTIONS: usize = 1_024;
const NEW_TASK_WAIT: std::time::Duration = std::time::Duration::from_millis(250);
const REMEDY: &str = "set `isolation: per-client` in the service's entry";

pub(super) struct Inbound {
    pub(super) log: ServiceLog,
    pub(super) callers: Callers,
    pub(super) early_roots: Arc<EarlyRoots>,
    pub(super) stale: StaleLists,
    pub(super) topics: Topics,
    pub(super) tasks: FollowedTasks,
    /// The extensions that the server was offered.
    pub(super) extensions: Json,
    /// The level that a legacy server has been asked to log at.
    pub(super) log_level: parking_lot::Mutex<Option<LogLevel>>,
    /// The tasks that wait for a caller's answer, by the server's request id.
    questions: watch::Sender<HashMap<Json, AbortOnDropHandle<()>>>,
    /// The URL elicitations that may still be reported as complete, with their ids and callers.
    elicitations: parking_lot::Mutex<VecDeque<(String, CallContext)>>,
    replies: mpsc::Sender<Bytes>,
    /// Whether the server was offered roots only so that it would list all its tools.
    has_empty_roots: bool,
}

impl Inbound {
    /// The caller must deliver to the server whatever is sent to `replies`.
    pub(super) fn new(
        context: &ConnectContext,
        offered: &ClientCapabilities,
        replies: mpsc::Sender<Bytes>,
    ) -> Arc<Self> {
        let (log, callers) = (context.log.clone(), Callers::new(context.owner.clone()));
        let (stale, topics, log_level, questions, elicitations) = Default::default();
        let has_empty_roots = offered.roots.is_some() && !callers.private;
        Arc::new(Self {
            log,
            callers,
            early_roots: EarlyRoots::new(context.owner.clone()),
            stale,
            topics,
            tasks: FollowedTasks::default(),
            extensions: serde_json::json!(offered.extensions.clone().unwrap_or_default()).into(),
            log_level,
            questions,
            elicitations,
            replies,
            has_empty_roots,
        })
    }

    /// Handles a message, or returns `false` if it is for rmcp. `call` is set if the message came
    /// on that call's own stream.
    pub(super) fn try_handle(
        self: &Arc<Self>,
        message: Message,
        call: Option<&CallContext>,
    ) -> bool {
        let task = match &message {
            Message::Request { params, .. } | Message::Notification { params, .. } => {
                tasks::related(params)
            }
            Message::Response { .. } => None,
        };
        let of_task = task.as_ref().and_then(|id| self.tasks.caller_of(id));
        let call = of_task.as_ref().or(call);
        // No other client may get a message about a task whose own client has left.
        let unknown_task = task.filter(|_| call.is_none() && !self.callers.private);
        match message {
            Message::Request { id, method, params } if let Some(task) = unknown_task => {
                self.ask_once_followed(task, id, method, params)
            }
            Message::Notification { method, .. }
                if unknown_task.is_some() && method != methods::PROGRESS => {}
            Message::Request { id, method, params } => {
                self.handle_request(id, method, params, call)
            }
            Message::Notification { method, params } => {
                return self.handle_notification(&method, params, call);
            }
            Message::Response { .. } => return false,
        }
        true
    }

    /// Resets the state for a new session, in which the server remembers nothing of the last one.
    pub(super) fn reset(&self) {
        self.stale.mark_all();
        self.topics.reset();
        self.log_level.lock().take();
    }

    /// Records the caller of a URL elicitation, if `params` describe one.
    pub(super) fn note_elicitation(&self, params: &Object, caller: &CallContext) {
        if let Some(id) = params.get_str(hop::ELICITATION_ID) {
            let mut all = self.elicitations.lock();
            if all.len() == MAX_OPEN_QUESTIONS {
                all.pop_front();
            }
            all.push_back((id.into(), caller.clone()));
        }
    }

    pub(super) fn withdraw_questions(&self) {
        self.questions.send_modify(HashMap::clear);
    }

    fn handle_notification(
        &self,
        method: &str,
        mut params: Object,
        call: Option<&CallContext>,
    ) -> bool {
        hop::strip(&mut params);
        match method {
            methods::ACKNOWLEDGED => return false,
            // If this cancels no question, it ends a subscription, which rmcp handles.
            methods::CANCELLED => {
                let id = params.get("requestId");
                return self
                    .questions
                    .send_if_modified(|all| id.is_some_and(|id| all.remove(id).is_some()));
            }
            methods::PROGRESS => {
                let id = params.get(hop::PROGRESS_TOKEN).and_then(relay_id);
                id.and_then(|id| self.callers.call(id)).inspect(|call| call.progress(params));
            }
            tasks::LEGACY_NOTIFICATION | tasks::MODERN_NOTIFICATION => {
                params.get_str(tasks::ID).inspect(|id| self.tasks.note_change(id));
            }
            _ if methods::is_of_extension(method) => {
                let listener = call.cloned().or_else(|| self.callers.sole_recipient(|_| true));
                let listener = listener.filter(|it| it.caller().has_one_service);
                listener.inspect(|it| it.notify(Notice::Extension(method.into(), params)));
            }
            methods::UPDATED => self.topics.update(params),
            methods::LOG => {
                let text = |field| {
                    params.get(field).map(|json| json.as_str().unwrap_or(json.text().into()))
                };
                let [level, data] = ["level", "data"].map(|field| text(field).unwrap_or_default());
                self.log.output(&format!("{level}: {data}"));
                let listener = call.cloned().or_else(|| self.callers.log_recipient());
                listener.inspect(|caller| caller.notify(Notice::Log(self.log.masked(params))));
            }
            methods::ELICITED => {
                let mut all = self.elicitations.lock();
                let id = params.get_str(hop::ELICITATION_ID);
                let place = all.iter().position(|(known, _)| id.as_deref() == Some(known));
                let elicitation = place.and_then(|place| all.remove(place));
                elicitation.inspect(|(_, caller)| caller.notify(Notice::Elicited(params)));
            }
            _ => self.stale.mark(LISTS.iter().filter(|it| it.changed == method).map(|it| it.kind)),
        }
        true
    }

    fn handle_request(
        self: &Arc<Self>,
        id: Json,
        method: String,
        mut params: Object,
        call: Option<&CallContext>,
    ) {
        let calls = match method.as_str() {
            methods::PING => return self.reply_at_once(&id, &Ok(Object::new())),
            methods::LIST_ROOTS if self.has_empty_roots => {
                return self.reply_at_once(&id, &Ok(Object::new().with("roots", Json::array([]))));
            }
            methods::ELICIT | methods::SAMPLE | methods::LIST_ROOTS => {
                self.whom_to_ask(&method, call)
            }
            _ => match self.whom_to_ask(&method, call) {
                Ok(calls)
                    if methods::is_of_extension(&method)
                        && calls.iter().all(|it| it.caller().has_one_service) =>
                {
                    Ok(calls)
                }
                _ => Err("it is not passed on to clients".into()),
            },
        };
        let calls = match calls {
            Ok(calls) => calls,
            Err(reason) => return self.refuse(&id, &method, &reason),
        };
        hop::strip(&mut params);
        calls.first().inspect(|caller| self.note_elicitation(&params, caller));
        let question = Question::new(id.as_str().unwrap_or(id.text().into()), method, params);
        let (this, replies, own_id) = (Arc::downgrade(self), self.replies.clone(), id.clone());
        let is_early =
            question.method == methods::LIST_ROOTS && call.is_none() && self.callers.is_idle();
        let answer = match calls.first().filter(|_| is_early) {
            Some(owner) => self.early_roots.ask(owner.clone(), question).left_future(),
            None => ask_through_any(calls, question).right_future(),
        };
        let asking = async move {
            let outcome = answer.await.map_err(|error| match error {
                CallError::Refused(error) => error,
                other => message::error(INTERNAL_ERROR, &other.to_string()),
            });
            let _ = replies.send(message::response(Some(&own_id), &outcome).into()).await;
            this.upgrade()
                .inspect(|inbound| inbound.questions.send_modify(|all| _ = all.remove(&own_id)));
        };
        // Spawned under the lock, so that the task cannot finish before it is inserted.
        self.questions
            .send_modify(|all| _ = all.insert(id, AbortOnDropHandle::new(tokio::spawn(asking))));
    }

    /// A task's first question can be read before the call has handled the news of that task.
    fn ask_once_followed(self: &Arc<Self>, task: String, id: Json, method: String, params: Object) {
        let (this, own_id) = (Arc::downgrade(self), id.clone());
        let waiting = async move {
            tokio::time::sleep(NEW_TASK_WAIT).await;
            let Some(inbound) = this.upgrade() else { return };
            inbound.questions.send_modify(|all| _ = all.remove(&own_id));
            match inbound.tasks.caller_of(&task) {
                Some(caller) => inbound.handle_request(own_id, method, params, Some(&caller)),
                None => inbound.refuse(&own_id, &method, "the client of its task has left"),
            }
        };
        self.questions.send_if_modified(|all| {
            all.len() < MAX_OPEN_QUESTIONS
                && all.insert(id, AbortOnDropHandle::new(tokio::spawn(waiting))).is_none()
        });
    }

    fn refuse(&self, id: &Json, method: &str, reason: &str) {
        let refusal = format!("mcpweave refused `{method}`: {reason}");
        self.log.warn(&refusal);
        self.reply_at_once(id, &Err(message::error(METHOD_NOT_FOUND, &refusal)));
    }

    fn whom_to_ask(
        &self,
        method: &str,
        call: Option<&CallContext>,
    ) -> Result<Vec<CallContext>, String> {
        if self.questions.borrow().len() >= MAX_OPEN_QUESTIONS {
            return Err(format!("{MAX_OPEN_QUESTIONS} requests are open, which is the limit"));
        }
        // A filesystem server would use one client's roots for all clients.
        if method == methods::LIST_ROOTS && !self.callers.private {
            return Err(format!("a shared server gets no client's roots; {REMEDY}"));
        }
        call.map_or_else(|| self.callers.question_recipients(), |call| Ok(vec![call.clone()]))
            .map_err(|error| match error {
                AttributionError::NoCall => format!("it came during no client's call; {REMEDY}"),
                AttributionError::SeveralClients => {
                    format!("it could be meant for any of several clients; {REMEDY}")
                }
            })
    }

    fn reply_at_once(&self, id: &Json, outcome: &Outcome) {
        // The reply is dropped if the server sends requests faster than it reads.
        let _ = self.replies.try_send(message::response(Some(id), outcome).into());
    }
}

/// Asks the client through one of its `calls`. We cannot tell which call the question is about, so
/// all their timeouts pause, and the question moves to the next call if its current one ends.
async fn ask_through_any(calls: Vec<CallContext>, question: Question) -> Result<Object, CallError> {
    let _paused_timeouts: Vec<_> = calls.iter().map(CallContext::pause_timeout).collect();
    let last = calls.len().saturating_sub(1);
    for (index, call) in calls.iter().enumerate() {
        if index == last || !call.cancellation().is_cancelled() {
            match call.ask(question.clone()).await {
                Err(CallError::Cancelled) => {}
                outcome => return outcome,
            }
        }
    }
    Err(CallError::Cancelled)
}
