//! The state that the relay path keeps for one client: its calls in flight, our questions to it,
//! its subscriptions, and the notifications that belong to none of its calls.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
};

use bytes::Bytes;
use mcpweave_jsonrpc::message::{self, Message, Outcome};
use mcpweave_registry_core::{Cancellation, ClientSession, Json, LogLevel, Object, Provider};
use parking_lot::Mutex;
use rmcp::transport::common::server_side_http::session_id;
use tokio::sync::{Notify, oneshot};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{
    backlog::{Backlog, Priority, Queue},
    changes::Changes,
    following::Subscription,
    holding::{Holding, Saved},
};
use crate::protocol::{hop, methods};

pub(super) struct Session {
    pub(super) id: Arc<str>,
    pub(super) client: ClientSession,
    /// Set if the session can outlive this process.
    pub(super) holding: Option<Arc<Holding>>,
    pub(super) log_level: Mutex<Option<LogLevel>>,
    /// The resource subscriptions, by URI.
    pub(super) subscriptions: Mutex<HashMap<String, Subscription>>,
    /// Set by a legacy client's `initialize`.
    client_info: OnceLock<ClientInfo>,
    calls: Mutex<HashMap<Json, Cancellation>>,
    questions: Mutex<HashMap<Json, oneshot::Sender<Outcome>>>,

    /// Cancelled at the first question for the client.
    pub(super) asked: CancellationToken,
    notifications: Mutex<Queue>,
    has_notifications: Notify,
    streams: AtomicUsize,
    backlog: Arc<Backlog>,
    /// The task that tells a legacy client of changes to lists.
    announcer: OnceLock<AbortOnDropHandle<()>>,
    /// The `list_changed` methods whose lists the client has not fetched since they changed.
    stale_lists: Mutex<BTreeSet<&'static str>>,
}

struct ClientInfo {
    capabilities: Json,
    version: Option<String>,
    name: Option<Arc<str>>,
}

impl Session {
    pub(super) fn new(id: Arc<str>, backlog: Arc<Backlog>) -> Self {
        let (client, log_level, subscriptions, client_info, calls) = Default::default();
        let (questions, notifications, has_notifications, streams) = Default::default();
        Self {
            id,
            client,
            holding: None,
            log_level,
            subscriptions,
            client_info,
            calls,
            questions,
            asked: CancellationToken::new(),
            notifications,
            has_notifications,
            streams,
            backlog,
            announcer: OnceLock::new(),
            stale_lists: Mutex::default(),
        }
    }

    /// Records the parameters of `initialize`.
    pub(super) fn initialize(&self, params: &Object) {
        self.client_info.get_or_init(|| ClientInfo {
            // Copied, so that the buffer which the request was read into can be freed.
            capabilities: Json::from(&params.get_object("capabilities").unwrap_or_default()),
            name: params.get("clientInfo").and_then(hop::client_name),
            version: params
                .get_str("protocolVersion")
                .filter(|it| hop::Era::of(it).is_some())
                .map(String::from),
        });
    }

    /// Tells the client of each change to `provider`'s lists from now on.
    pub(super) fn announce_list_changes(self: &Arc<Self>, provider: &dyn Provider) {
        let (mut changes, session) = (Changes::from_now(provider), Arc::downgrade(self));
        let announce = async move {
            loop {
                let lists = changes.next().await;
                let Some(session) = session.upgrade() else { return };
                for list in lists {
                    session.stale_lists.lock().insert(list.changed);
                    session.send_list_changed(list.changed);
                }
            }
        };
        self.announcer.get_or_init(|| AbortOnDropHandle::new(tokio::spawn(announce)));
    }

    /// Tells the client that its lists may have changed, until it has fetched them.
    pub(super) fn mark_lists_stale(&self) {
        self.stale_lists.lock().extend(methods::LISTS.iter().map(|list| list.changed));
    }

    /// Records a change of what the client has set up, if the session can outlive this process.
    pub(super) async fn save(&self, edit: impl FnOnce(&mut Saved)) {
        if let Some(holding) = &self.holding {
            holding.change(edit).await;
        }
    }

    /// Records that the client is fetching `list`.
    pub(super) fn note_listed(&self, list: &methods::List) {
        self.stale_lists.lock().remove(list.changed);
    }

    fn send_list_changed(&self, method: &str) {
        self.send(message::notification(method, &Object::new()), Priority::Change);
    }

    /// Returns the client's capabilities, or `None` before `initialize`.
    pub(super) fn capabilities(&self) -> Option<&Json> {
        self.client_info.get().map(|client_info| &client_info.capabilities)
    }

    /// Returns the name from the client's `clientInfo`.
    pub(super) fn name(&self) -> Option<Arc<str>> {
        self.client_info.get()?.name.clone()
    }

    pub(super) fn has_batches(&self) -> bool {
        self.client_info
            .get()
            .is_some_and(|client_info| client_info.version.as_deref() == Some("2025-03-26"))
    }

    /// Returns the revision that the client has asked for, if it is a known one.
    pub(super) fn version(&self) -> Option<String> {
        self.client_info.get()?.version.clone()
    }

    pub(super) fn begin_call(self: &Arc<Self>, id: &Json, cancel: &Cancellation) -> OpenCall {
        self.calls.lock().insert(id.clone(), cancel.clone());
        OpenCall { session: self.clone(), id: id.clone() }
    }

    pub(super) fn begin_question(&self) -> OpenQuestion<'_> {
        // The id is random, so that a late answer to an earlier gateway's question is not taken for it.
        let id = Json::string(&format!("mcpweave-{}", session_id()));
        self.asked.cancel();
        let (sender, answer) = oneshot::channel();
        self.questions.lock().insert(id.clone(), sender);
        OpenQuestion { session: self, id, answer }
    }

    pub(super) fn has_calls(&self) -> bool {
        !self.calls.lock().is_empty()
    }

    /// Returns whether `message` cancels a call, or answers a question, that is not in this process.
    pub(super) fn is_about_unknown(&self, message: &Message) -> bool {
        match message {
            Message::Notification { method, params } if method == methods::CANCELLED => {
                params.get("requestId").is_some_and(|id| !self.calls.lock().contains_key(id))
            }
            Message::Response { id: Some(id), .. } => !self.questions.lock().contains_key(id),
            _ => false,
        }
    }

    /// Handles a cancellation, a change of roots or a response. Returns `false` for anything else.
    pub(super) fn try_handle(&self, message: &Message) -> bool {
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

    /// Queues a message outside any call, and returns whether there was room for it.
    pub(super) fn send(&self, message: Vec<u8>, priority: Priority) -> bool {
        let backlog = (self.streams.load(Ordering::SeqCst) > 0).then_some(&self.backlog);
        let queued = self.notifications.lock().push(message, priority, backlog);
        self.has_notifications.notify_one();
        queued
    }

    pub(super) fn notifications(self: &Arc<Self>) -> Notifications {
        self.streams.fetch_add(1, Ordering::SeqCst);
        // An earlier announcement may have been lost with a broken stream, or for lack of room.
        let stale = self.stale_lists.lock().clone();
        stale.into_iter().for_each(|method| self.send_list_changed(method));
        Notifications(self.clone())
    }

    /// Abandons the open questions, because the client will send nothing more.
    pub(super) fn abandon_questions(&self) {
        self.questions.lock().clear();
    }

    pub(super) fn end(&self) {
        std::mem::take(&mut *self.calls.lock()).values().for_each(Cancellation::cancel);
        self.abandon_questions();
        self.subscriptions.lock().clear();
        *self.notifications.lock() = Queue::default();
        self.client.end();
    }
}

/// An open stream of the messages that [`Session::send`] queues.
pub(super) struct Notifications(Arc<Session>);

impl Notifications {
    /// Waits for the next message. Cancel safe.
    pub(super) async fn next(&self) -> Bytes {
        loop {
            if let Some(message) = self.0.notifications.lock().pop() {
                return message;
            }
            self.0.has_notifications.notified().await;
        }
    }
}

impl Drop for Notifications {
    fn drop(&mut self) {
        if self.0.streams.fetch_sub(1, Ordering::SeqCst) == 1 {
            *self.0.notifications.lock() = Queue::default();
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
            self.session.send(methods::cancellation(self.id.clone()), Priority::Change);
        }
    }
}
