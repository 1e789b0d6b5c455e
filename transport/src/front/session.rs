//! What the relay path keeps for one client: its calls in flight, our questions to it, its
//! subscriptions, and the news that belongs to none of its calls.

use std::{
    collections::HashMap,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, AtomicUsize, Ordering},
    },
};

use bytes::Bytes;
use mcpweave_registry_core::{Cancellation, ClientSession, Json, LogLevel, Object};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

use super::{
    backlog::{Backlog, Queue, Weight},
    following::Following,
};
use crate::wire::{
    hop,
    message::{Message, Outcome},
    methods,
};

pub(super) struct Session {
    pub(super) id: Arc<str>,
    pub(super) client: ClientSession,
    pub(super) log_level: Mutex<Option<LogLevel>>,
    /// By URI.
    pub(super) subscriptions: Mutex<HashMap<String, Following>>,
    /// Set by a legacy client's `initialize`.
    greeting: OnceLock<Greeting>,
    calls: Mutex<HashMap<Json, Cancellation>>,
    questions: Mutex<HashMap<Json, oneshot::Sender<Outcome>>>,
    questions_asked: AtomicU64,
    news: Mutex<Queue>,
    has_news: Notify,
    streams: AtomicUsize,
    backlog: Arc<Backlog>,
}

struct Greeting {
    capabilities: Json,
    has_batches: bool,
    name: Option<Arc<str>>,
}

impl Session {
    pub(super) fn new(id: Arc<str>, backlog: Arc<Backlog>) -> Self {
        let (client, log_level, subscriptions, greeting, calls) = Default::default();
        let (questions, questions_asked, news, has_news, streams) = Default::default();
        Self {
            id,
            client,
            log_level,
            subscriptions,
            greeting,
            calls,
            questions,
            questions_asked,
            news,
            has_news,
            streams,
            backlog,
        }
    }

    /// Takes note of the parameters of `initialize`.
    pub(super) fn initialize(&self, params: &Object) {
        self.greeting.get_or_init(|| Greeting {
            // A copy, so that the buffer which the request was read into can go.
            capabilities: Json::from(&params.get_object("capabilities").unwrap_or_default()),
            name: params.get("clientInfo").and_then(hop::client_name),
            has_batches: params.get_str("protocolVersion").as_deref() == Some("2025-03-26"),
        });
    }

    /// `None` before `initialize`.
    pub(super) fn capabilities(&self) -> Option<&Json> {
        self.greeting.get().map(|greeting| &greeting.capabilities)
    }

    /// What the client's program calls itself.
    pub(super) fn name(&self) -> Option<Arc<str>> {
        self.greeting.get()?.name.clone()
    }

    pub(super) fn has_batches(&self) -> bool {
        self.greeting.get().is_some_and(|greeting| greeting.has_batches)
    }

    pub(super) fn begin_call(self: &Arc<Self>, id: &Json, cancel: &Cancellation) -> OpenCall {
        self.calls.lock().insert(id.clone(), cancel.clone());
        OpenCall { session: self.clone(), id: id.clone() }
    }

    pub(super) fn begin_question(&self) -> OpenQuestion<'_> {
        // A string, which none of rmcp's ids is.
        let number = self.questions_asked.fetch_add(1, Ordering::Relaxed);
        let id = Json::string(&format!("mcpweave-{number}"));
        let (sender, answer) = oneshot::channel();
        self.questions.lock().insert(id.clone(), sender);
        OpenQuestion { session: self, id, answer }
    }

    /// Acts on a message that is about what is kept here, and says whether it was one.
    pub(super) fn takes(&self, message: &Message) -> bool {
        match message {
            Message::Notification { method, params } if method == methods::CANCELLED => {
                let call = params.get("requestId").and_then(|id| self.calls.lock().remove(id));
                call.inspect(Cancellation::cancel);
            }
            Message::Notification { method, .. } if method == methods::ROOTS_CHANGED => {
                self.client.change_roots();
            }
            Message::Response { id, outcome } => {
                let asker = id.as_ref().and_then(|id| self.questions.lock().remove(id));
                asker.map(|asker| asker.send(outcome.clone()));
            }
            _ => return false,
        }
        true
    }

    /// Sends a message outside any call, and says whether there was room for it.
    pub(super) fn tell(&self, message: Vec<u8>, weight: Weight) -> bool {
        let backlog = Some(&self.backlog).filter(|_| self.streams.load(Ordering::SeqCst) > 0);
        let queued = self.news.lock().push(message, weight, backlog);
        self.has_news.notify_one();
        queued
    }

    pub(super) fn news(self: &Arc<Self>) -> News {
        self.streams.fetch_add(1, Ordering::SeqCst);
        News(self.clone())
    }

    /// The client will send nothing more.
    pub(super) fn give_up_questions(&self) {
        self.questions.lock().clear();
    }

    pub(super) fn end(&self) {
        std::mem::take(&mut *self.calls.lock()).values().for_each(Cancellation::cancel);
        self.give_up_questions();
        self.subscriptions.lock().clear();
        *self.news.lock() = Queue::default();
        self.client.end();
    }
}

/// An open stream for what [`Session::tell`] sends.
pub(super) struct News(Arc<Session>);

impl News {
    /// Cancel safe.
    pub(super) async fn next(&self) -> Bytes {
        loop {
            if let Some(message) = self.0.news.lock().pop() {
                return message;
            }
            self.0.has_news.notified().await;
        }
    }
}

impl Drop for News {
    fn drop(&mut self) {
        if self.0.streams.fetch_sub(1, Ordering::SeqCst) == 1 {
            *self.0.news.lock() = Queue::default();
        }
    }
}

pub(super) struct OpenCall {
    session: Arc<Session>,
    id: Json,
}

impl Drop for OpenCall {
    fn drop(&mut self) {
        self.session.calls.lock().remove(&self.id);
    }
}

pub(super) struct OpenQuestion<'a> {
    session: &'a Session,
    pub(super) id: Json,
    pub(super) answer: oneshot::Receiver<Outcome>,
}

impl Drop for OpenQuestion<'_> {
    /// A question that is no longer waited on is withdrawn, so that the client stops showing it.
    fn drop(&mut self) {
        let unanswered = self.session.questions.lock().remove(&self.id).is_some();
        if unanswered {
            self.session.tell(crate::wire::message::cancellation(self.id.clone()), Weight::Change);
        }
    }
}
