//! What the relay path keeps for one client: its calls in flight, and our questions to it.

use std::{
    collections::HashMap,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
};

use mcpweave_registry_core::{Json, Object};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::wire::{
    message::{Message, Outcome},
    methods,
};

pub(super) struct Session {
    pub(super) id: Arc<str>,
    /// Set by a legacy client's `initialize`.
    capabilities: OnceLock<Json>,
    calls: Mutex<HashMap<Json, CancellationToken>>,
    questions: Mutex<HashMap<Json, oneshot::Sender<Outcome>>>,
    questions_asked: AtomicU64,
}

impl Session {
    pub(super) fn new(id: Arc<str>) -> Self {
        Self {
            id,
            capabilities: OnceLock::new(),
            calls: Mutex::default(),
            questions: Mutex::default(),
            questions_asked: AtomicU64::new(0),
        }
    }

    /// Takes note of the parameters of `initialize`.
    pub(super) fn initialize(&self, params: &Object) {
        // A copy, so that the buffer which the request was read into can go.
        let declared = params.get_object("capabilities").unwrap_or_default();
        self.capabilities.get_or_init(|| Json::from(&declared));
    }

    /// `None` before `initialize`.
    pub(super) fn capabilities(&self) -> Option<&Json> {
        self.capabilities.get()
    }

    pub(super) fn begin_call(self: &Arc<Self>, id: &Json, cancel: &CancellationToken) -> OpenCall {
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

    /// Acts on a cancellation of a relayed call, or an answer to our question. Says if it was one.
    pub(super) fn takes(&self, message: &Message) -> bool {
        match message {
            Message::Notification { method, params } if method == methods::CANCELLED => {
                let call = params.get("requestId").and_then(|id| self.calls.lock().remove(id));
                call.map(|call| call.cancel()).is_some()
            }
            Message::Response { id: Some(id), outcome } => {
                let asker = self.questions.lock().remove(id);
                asker.map(|asker| asker.send(outcome.clone())).is_some()
            }
            _ => false,
        }
    }

    pub(super) fn cancel_calls(&self) {
        std::mem::take(&mut *self.calls.lock()).values().for_each(CancellationToken::cancel);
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
    fn drop(&mut self) {
        self.session.questions.lock().remove(&self.id);
    }
}
