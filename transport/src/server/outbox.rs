//! Carries notifications and questions from a running request back to its client.

use std::{
    sync::Arc,
    task::{Context, Waker},
    time::Duration,
};

use async_trait::async_trait;
use bytes::Bytes;
use mcpweave_jsonrpc::message;
use mcpweave_registry_core::{CallError, CallerChannel, Json, LogLevel, Notice, Object, Question};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, SetOnce, oneshot},
    time::timeout,
};

use super::{
    backlog::{Backlog, Priority, Queue},
    questions,
    session::Session,
};
use crate::protocol::{hop, methods};

pub(super) struct Outbox {
    backlog: Arc<Backlog>,
    input_wait: Duration,
    /// Set only for a legacy client, which can get requests, and messages after a call has ended.
    session: Option<Arc<Session>>,
    /// `None` if the client has no way to answer a question.
    capabilities: Option<Json>,
    state: Mutex<State>,
    abandoned: Notify,
    disconnected: SetOnce<()>,
}

/// The notifications that a client has asked for. A modern client asks again on each retry.
#[derive(Default)]
pub(super) struct Interest {
    pub(super) progress_token: Option<Json>,
    pub(super) log_level: Option<LogLevel>,
}

#[derive(Default)]
struct State {
    interest: Interest,
    queue: Queue,
    waker: Option<Waker>,
    ended: bool,
    /// The questions for a modern client, by key.
    open: Vec<(String, Json, oneshot::Sender<Object>)>,
    /// The capabilities that a question needed and a modern client had not declared.
    missing: Object,
    /// Set if the request was refused for its caller's rate.
    retry_after: Option<Duration>,
}

impl State {
    fn wake(&mut self) {
        if let Some(waker) = self.waker.take() {
            waker.wake();
        }
    }
}

impl Outbox {
    pub(super) fn new(
        backlog: Arc<Backlog>,
        input_wait: Duration,
        session: Option<Arc<Session>>,
        capabilities: Option<Json>,
        interest: Interest,
    ) -> Arc<Self> {
        let state = Mutex::new(State { interest, ..State::default() });
        Arc::new(Self {
            backlog,
            input_wait,
            session,
            capabilities,
            state,
            abandoned: Notify::new(),
            disconnected: SetOnce::new(),
        })
    }

    /// Queues a message, and returns whether there was room for it.
    pub(super) fn push(&self, message: Vec<u8>, priority: Priority) -> bool {
        let mut state = self.state.lock();
        if state.ended {
            return self.session.as_ref().is_some_and(|session| session.send(message, priority));
        }
        state.wake();
        state.queue.push(message, priority, Some(&self.backlog))
    }

    /// Has `cx` woken by [`wake`](Self::wake).
    pub(super) fn watch(&self, cx: &Context<'_>) {
        self.state.lock().waker = Some(cx.waker().clone());
    }

    /// Has the request's exchange polled again.
    pub(super) fn wake(&self) {
        self.state.lock().wake();
    }

    /// Returns the next message, if any. `cx` is woken when a message or a question arrives.
    pub(super) fn pop(&self, cx: &Context<'_>) -> Option<Bytes> {
        let mut state = self.state.lock();
        state.waker = (!state.ended).then(|| cx.waker().clone());
        state.queue.pop()
    }

    /// Marks the work as finished or abandoned. Returns the capabilities that the client lacked.
    pub(super) fn end(&self, abandoned: bool) -> Object {
        let mut state = self.state.lock();
        (state.ended, state.waker) = (true, None);
        state.open.clear();
        if abandoned {
            state.queue = Queue::default();
            self.abandoned.notify_waiters();
        }
        std::mem::take(&mut state.missing)
    }

    pub(super) fn note_disconnect(&self) {
        let _ = self.disconnected.set(());
    }

    pub(super) fn note_over_rate(&self, wait: Duration) {
        self.state.lock().retry_after = Some(wait);
    }

    pub(super) fn retry_after(&self) -> Option<Duration> {
        self.state.lock().retry_after
    }

    pub(super) fn has_questions(&self) -> bool {
        let mut state = self.state.lock();
        state.open.retain(|(_, _, asker)| !asker.is_closed());
        !state.open.is_empty()
    }

    /// Returns a modern client's `inputRequests`, and stops its notifications until it retries.
    pub(super) fn pause(&self) -> Object {
        let mut state = self.state.lock();
        state.interest = Interest::default();
        state
            .open
            .iter()
            .fold(Object::new(), |all, (key, request, _)| all.with(key, request.clone()))
    }

    /// Applies `inputResponses`. A question that they do not answer stays open.
    pub(super) fn resume(&self, interest: Interest, answers: &Object) {
        let mut state = self.state.lock();
        state.interest = interest;
        for (key, request, asker) in std::mem::take(&mut state.open) {
            match answers.get_object(&key) {
                Some(answer) => _ = asker.send(answer),
                None => state.open.push((key, request, asker)),
            }
        }
    }

    /// Fails unless the client has declared what `question` needs.
    pub(super) fn check_capability(&self, question: &Question) -> Result<(), CallError> {
        let cannot_answer = || CallError::cannot_answer(&question.method);
        let declared = self.capabilities.as_ref().ok_or_else(cannot_answer)?;
        let Some((name, needed)) = questions::missing_capability(question, declared) else {
            return Ok(());
        };
        if self.session.is_none() {
            self.state.lock().missing.set(&name, needed);
        }
        Err(cannot_answer())
    }

    pub(super) async fn ask_without_limit(&self, question: Question) -> Result<Object, CallError> {
        self.check_capability(&question)?;
        let answer = match &self.session {
            Some(session) => self.ask_legacy(session, question).await,
            None => self.ask_modern(question).await.map(Ok),
        };
        answer.ok_or(CallError::Cancelled)?.map_err(CallError::Refused)
    }

    async fn ask_legacy(&self, session: &Session, question: Question) -> Option<message::Outcome> {
        let abandoned = self.abandoned.notified();
        let mut open = session.begin_question();
        let params = questions::legacy_params(&question, &open.id);
        self.push(message::request(&open.id, &question.method, &params), Priority::Needed)
            .then_some(())?;
        tokio::select! {
            answer = &mut open.answer => answer.ok(),
            () = abandoned => None,
            () = session.client.ended() => None,
        }
    }

    async fn ask_modern(&self, question: Question) -> Option<Object> {
        let (asker, answer) = oneshot::channel();
        {
            let mut state = Some(self.state.lock()).filter(|state| !state.ended)?;
            // Several steps of a workflow may use the same key.
            let mut key = question.key.clone();
            while state.open.iter().any(|(taken, ..)| *taken == key) {
                key.push('+');
            }
            state.open.push((key, questions::input_request(question), asker));
            state.wake();
        }
        answer.await.ok()
    }
}

#[async_trait]
impl CallerChannel for Outbox {
    fn wants_progress(&self) -> bool {
        self.state.lock().interest.progress_token.is_some()
    }

    fn progress(&self, params: Object) {
        let token = Some(self.state.lock())
            .filter(|it| !it.ended)
            .and_then(|it| it.interest.progress_token.clone());
        if let Some(token) = token {
            let params = params.with(hop::PROGRESS_TOKEN, token);
            self.push(message::notification(methods::PROGRESS, &params), Priority::Droppable);
        }
    }

    fn notify(&self, notice: Notice) {
        match (notice, &self.session) {
            (Notice::Log(params), session) => {
                let wanted = match session {
                    // Until a legacy client sets a level, it is up to the server to choose one.
                    Some(session) => session.log_level.lock().or(Some(LogLevel::INFO)),
                    None => self.state.lock().interest.log_level,
                };
                let level = params.get_str("level").and_then(|name| LogLevel::named(&name));
                if level.zip(wanted).is_some_and(|(level, wanted)| level >= wanted) {
                    self.push(message::notification(methods::LOG, &params), Priority::Droppable);
                }
            }
            (Notice::Elicited(params), Some(_)) => {
                self.push(message::notification(methods::ELICITED, &params), Priority::Change);
            }
            (Notice::Extension(method, params), _) => {
                self.push(message::notification(&method, &params), Priority::Droppable);
            }
            _ => {}
        }
    }

    async fn caller_left(&self) {
        self.disconnected.wait().await;
    }

    async fn ask(&self, question: Question) -> Result<Object, CallError> {
        let (method, wait) = (question.method.clone(), self.input_wait);
        let late = |_| {
            CallError::Unavailable(format!("the caller did not answer `{method}` within {wait:?}"))
        };
        timeout(wait, self.ask_without_limit(question)).await.map_err(late)?
    }
}
