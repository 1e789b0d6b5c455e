//! One task's state, and its form in each era.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use mcpweave_jsonrpc::message::{self, INTERNAL_ERROR, Outcome};
use mcpweave_registry_core::{
    CallError, Caller, ClientSession, Json, Object, Question, TaskUpdate,
};
use parking_lot::Mutex;
use rmcp::transport::common::server_side_http::session_id;
use tokio::{
    sync::{oneshot, watch},
    time::Instant,
};

use super::headers::LatestHeaders;
use crate::{
    protocol::{
        hop::{self, Era},
        tasks,
    },
    server::{outbox::Outbox, questions},
};

/// A client's poll costs the server nothing, and its delay adds to that of our own polls.
const LONGEST_POLL_MS: u64 = 1_000;
/// How long a result stays at least, even if the task's lifetime has run out.
const SHORTEST_KEEP: Duration = Duration::from_secs(60);
/// A task that no one has asked about for this long is forgotten, whatever its lifetime.
const MAX_NEGLECT: Duration = Duration::from_secs(24 * 60 * 60);

/// Who may ask about a task.
#[derive(Clone, PartialEq)]
pub(in crate::server) struct Owner {
    pub(super) era: Era,
    route: String,
    token: Option<Arc<str>>,
    /// Set unless a personal token identifies the client, which may then return in a new session.
    pub(super) session: Option<ClientSession>,
}

impl Owner {
    pub(in crate::server) fn new(era: Era, route: &http::Uri, caller: &Caller) -> Self {
        Self {
            era,
            route: route.path().trim_end_matches('/').into(),
            token: caller.token.clone(),
            session: caller.session.clone().filter(|_| !caller.has_personal_token),
        }
    }
}

pub(in crate::server) struct Task {
    /// It is random, since it is all that protects the task of a client with no token or session.
    pub(in crate::server) id: Arc<str>,
    pub(super) owner: Owner,
    pub(super) headers: Option<Arc<LatestHeaders>>,
    created: (SystemTime, Instant),
    pub(super) last_asked: Mutex<Instant>,
    pub(super) state: watch::Sender<State>,
}

pub(super) struct State {
    update: TaskUpdate,
    updated: SystemTime,
    /// The open questions for a modern client, by key.
    questions: Vec<(String, Json, oneshot::Sender<Object>)>,
    /// A key may never be used twice in a task.
    used_keys: HashSet<String>,
    /// How many questions are open, in either era.
    waiting: usize,
    /// The outboxes of a legacy client's open `tasks/result` requests. The last carries the questions.
    pub(super) readers: Vec<Arc<Outbox>>,
    pub(super) end: Option<(End, Instant)>,
    /// Whether the client has had the result.
    pub(super) was_fetched: bool,
}

pub(super) enum End {
    Finished(Outcome),
    Cancelled,
}

impl State {
    pub(super) fn status(&self, era: Era) -> &'static str {
        match self.end.as_ref().map(|(end, _)| end) {
            None if self.waiting > 0 => tasks::INPUT_REQUIRED,
            None => tasks::WORKING,
            Some(End::Cancelled) => tasks::CANCELLED,
            Some(End::Finished(Ok(result)))
                if era == Era::Modern || self.update.has_succeeded || !result.is_error() =>
            {
                tasks::COMPLETED
            }
            Some(End::Finished(_)) => tasks::FAILED,
        }
    }

    pub(super) fn outcome(&self) -> Option<&Outcome> {
        match &self.end {
            Some((End::Finished(outcome), _)) => Some(outcome),
            _ => None,
        }
    }

    fn message(&self) -> Option<String> {
        // A client's SDK may report a failed task without fetching its result.
        let cause = self.outcome().and_then(|outcome| match outcome {
            Ok(result) if result.is_error() => {
                let block = result.get("content")?.items()?.next()?.to_object()?;
                Some(format!("{:.1000}", block.get_str("text")?))
            }
            Ok(_) => None,
            Err(error) => error.get_str("message").map(String::from),
        });
        cause.or(self.update.message.clone())
    }
}

/// Counts a question as open until it is dropped.
struct OpenQuestion<'a>(&'a Task);

impl Drop for OpenQuestion<'_> {
    fn drop(&mut self) {
        self.0.change(|state| {
            state.waiting -= 1;
            state.questions.retain(|(_, _, asker)| !asker.is_closed());
        });
    }
}

impl Task {
    /// `tag` names this gateway.
    pub(super) fn new(
        tag: &str,
        owner: Owner,
        headers: Option<Arc<LatestHeaders>>,
        update: TaskUpdate,
    ) -> Self {
        let (now, (questions, used_keys, waiting, readers, end, was_fetched)) =
            (SystemTime::now(), Default::default());
        let state = State {
            update,
            updated: now,
            questions,
            used_keys,
            waiting,
            readers,
            end,
            was_fetched,
        };
        Self {
            id: format!("{tag}{}", session_id()).into(),
            owner,
            headers,
            created: (now, Instant::now()),
            last_asked: Mutex::new(Instant::now()),
            state: watch::Sender::new(state),
        }
    }

    /// Applies `edit`, unless the task has ended.
    fn change(&self, edit: impl FnOnce(&mut State)) {
        self.state.send_if_modified(|state| {
            let is_open = state.end.is_none();
            if is_open {
                edit(state);
                state.updated = SystemTime::now();
            }
            is_open
        });
    }

    pub(super) fn update(&self, update: TaskUpdate) {
        self.change(|state| state.update = update);
    }

    /// Ends the task with the call's outcome, or as cancelled if there is none.
    pub(super) fn finish(&self, outcome: Option<Outcome>) {
        self.change(|state| {
            let end = match outcome.filter(|_| !state.update.was_cancelled) {
                Some(Ok(result)) if hop::needs_input(&result) => {
                    let reason =
                        "the server asks for input, but its task has ended; call the tool again";
                    End::Finished(Err(
                        message::error(INTERNAL_ERROR, reason).with("data", Json::from(&result))
                    ))
                }
                Some(outcome) => End::Finished(outcome),
                None => End::Cancelled,
            };
            state.end = Some((end, Instant::now()));
            state.questions.clear();
        });
    }

    pub(super) async fn ended(&self) {
        let _ = self.state.subscribe().wait_for(|state| state.end.is_some()).await;
    }

    /// Resolves once the task may be forgotten.
    pub(super) async fn expired(&self) {
        let neglected = async {
            loop {
                let due = *self.last_asked.lock() + MAX_NEGLECT;
                if due <= Instant::now() {
                    return;
                }
                tokio::time::sleep_until(due).await;
            }
        };
        let outlived = async {
            self.ended().await;
            let ttl =
                self.state.borrow().update.ttl_ms.map_or(Duration::MAX, Duration::from_millis);
            tokio::time::sleep(ttl.saturating_sub(self.created.1.elapsed()).max(SHORTEST_KEEP))
                .await;
        };
        tokio::select! {
            () = neglected => {}
            () = outlived => {}
        }
    }

    /// Returns the fields that every message about the task has.
    pub(super) fn summary(&self) -> Object {
        let (state, era) = (self.state.borrow(), self.owner.era);
        let time = |time| Json::string(&humantime::format_rfc3339_millis(time).to_string());
        let [ttl, poll] = tasks::time_fields(era);
        let poll_ms =
            state.update.poll_ms.map_or(LONGEST_POLL_MS, |it| it.clamp(1, LONGEST_POLL_MS));
        let summary = Object::new()
            .with(tasks::ID, Json::string(&self.id))
            .with(tasks::STATUS, Json::string(state.status(era)))
            .with("createdAt", time(self.created.0))
            .with("lastUpdatedAt", time(state.updated))
            .with(ttl, serde_json::json!(state.update.ttl_ms).into())
            .with(poll, poll_ms.into());
        state
            .message()
            .iter()
            .fold(summary, |summary, text| summary.with(tasks::MESSAGE, Json::string(text)))
    }

    /// Returns the result of the call that has become this task.
    pub(in crate::server) fn announcement(&self) -> Object {
        let result = match self.owner.era {
            Era::Legacy => Object::new().with(tasks::TASK, Json::from(&self.summary())),
            Era::Modern => self.summary().with(hop::RESULT_TYPE, Json::string(tasks::TASK)),
        };
        let meta = self.state.borrow().update.meta.clone();
        if meta.is_empty() { result } else { result.with(hop::META, Json::from(&meta)) }
    }

    /// Returns the summary with the questions or the outcome, for a modern client.
    pub(super) fn details(&self) -> Object {
        let mut details = self.summary();
        self.state.send_if_modified(|state| {
            match state.outcome() {
                Some(Ok(result)) => details.set("result", Json::from(result)),
                Some(Err(error)) => details.set("error", Json::from(error)),
                None if state.waiting > 0 => {
                    let add = |all: Object, (key, request, _): &(String, Json, _)| {
                        all.with(key, request.clone())
                    };
                    details.set(
                        hop::INPUT_REQUESTS,
                        Json::from(&state.questions.iter().fold(Object::new(), add)),
                    );
                }
                None => {}
            }
            state.was_fetched |= state.end.is_some();
            false
        });
        details
    }

    /// Returns the details now and after each change.
    pub(in crate::server) fn states(self: Arc<Self>) -> BoxStream<'static, Object> {
        let mut changes = self.state.subscribe();
        changes.mark_changed();
        let states = stream::unfold((self, changes), async |(task, mut changes)| {
            changes.changed().await.ok()?;
            Some((task.details(), (task, changes)))
        });
        states.boxed()
    }

    /// Calls `on_change` after each change, until the task has ended.
    pub(super) async fn follow(&self, mut on_change: impl FnMut()) {
        let mut states = self.state.subscribe();
        loop {
            let has_ended = states.borrow_and_update().end.is_some();
            on_change();
            if has_ended || states.changed().await.is_err() {
                return;
            }
        }
    }

    /// Applies a modern client's `inputResponses`. Those that answer no open question are ignored.
    pub(super) fn answer(&self, answers: &Object) {
        self.change(|state| {
            for (key, request, asker) in std::mem::take(&mut state.questions) {
                match answers.get_object(&key) {
                    Some(answer) => _ = asker.send(answer),
                    None => state.questions.push((key, request, asker)),
                }
            }
        });
    }

    pub(super) async fn ask_modern(&self, question: Question) -> Result<Object, CallError> {
        // The guard is dropped last, so that it finds the question's channel closed.
        let _open = OpenQuestion(self);
        let (asker, answer) = oneshot::channel();
        self.change(|state| {
            let mut key = question.key.clone();
            while !state.used_keys.insert(key.clone()) {
                key = format!("{}-{}", question.key, state.used_keys.len() + key.len());
            }
            state.questions.push((key, questions::input_request(question), asker));
            state.waiting += 1;
        });
        answer.await.map_err(|_| CallError::Cancelled)
    }

    /// Waits for the client to open `tasks/result`, and asks there.
    pub(super) async fn ask_legacy(&self, mut question: Question) -> Result<Object, CallError> {
        let _open = OpenQuestion(self);
        self.change(|state| state.waiting += 1);
        question.params = tasks::related_to(&self.id, question.params);
        let (mut states, mut tried) = (self.state.subscribe(), None::<Arc<Outbox>>);
        loop {
            let is_new =
                |reader: &Arc<Outbox>| tried.as_ref().is_none_or(|it| !Arc::ptr_eq(it, reader));
            let ready = states
                .wait_for(|it| it.end.is_some() || it.readers.last().is_some_and(is_new))
                .await;
            let reader =
                ready.ok().filter(|it| it.end.is_none()).and_then(|it| it.readers.last().cloned());
            let reader = tried.insert(reader.ok_or(CallError::Cancelled)?);
            match reader.ask_without_limit(question.clone()).await {
                Err(CallError::Cancelled) => {}
                outcome => {
                    return outcome.map(|mut answer| {
                        hop::strip(&mut answer);
                        answer
                    });
                }
            }
        }
    }
}
