//! Many calls over one pair of message streams, as stdio and HTTP+SSE have them.

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use bytes::Bytes;
use mcpweave_registry_core::{CallContext, CallError, Failure, Json, Object, ServiceLog};
use parking_lot::Mutex;
use rmcp::{RoleClient, model::ServerJsonRpcMessage};
use tokio::sync::{mpsc, oneshot};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{Loss, Outbound, Wire, invalid_reply, relay_id};
use crate::wire::{
    hop,
    message::{self, METHOD_NOT_FOUND, Message},
    methods, salvage,
    typed::TypedEnd,
};

/// Room for as many calls as a service takes by default, and a cancellation of each.
const QUEUED_MESSAGES: usize = 2_048;

pub(super) struct Duplex {
    outgoing: mpsc::Sender<Vec<u8>>,
    /// `None` once the far end is lost.
    waiting: Mutex<Option<HashMap<u64, Waiter>>>,
    loss: Loss,
    log: ServiceLog,
}

struct Waiter {
    reply: oneshot::Sender<Result<Object, CallError>>,
    progress: Option<CallContext>,
}

/// The parts of a new duplex.
pub(super) struct Ends {
    /// For rmcp.
    pub(super) typed: TypedEnd<RoleClient>,
    /// To pass to [`Duplex::receive`]. Dropping it tells rmcp that the server is gone.
    pub(super) to_typed: mpsc::Sender<ServerJsonRpcMessage>,
    /// What is to be sent to the server.
    pub(super) outgoing: mpsc::Receiver<Vec<u8>>,
}

impl Duplex {
    pub(super) fn new(log: ServiceLog) -> (Self, Ends) {
        let (sender, outgoing) = mpsc::channel(QUEUED_MESSAGES);
        let (typed, to_typed) = TypedEnd::new(sender.clone());
        let waiting = Mutex::new(Some(HashMap::new()));
        let duplex = Self { outgoing: sender, waiting, loss: Loss::default(), log };
        (duplex, Ends { typed, to_typed, outgoing })
    }

    async fn exchange(
        &self,
        request: Outbound<'_>,
        context: &CallContext,
    ) -> Result<Object, CallError> {
        let (reply, answer) = oneshot::channel();
        let waiter = Waiter { reply, progress: context.wants_progress().then(|| context.clone()) };
        if let Ok(room) = self.outgoing.reserve().await {
            if let Some(waiting) = &mut *self.waiting.lock() {
                waiting.insert(request.id, waiter);
            }
            let _cancel = CancelUnanswered { duplex: self, id: request.id };
            room.send(request.message);
            tokio::select! {
                biased;
                Ok(outcome) = answer => return outcome,
                _ = self.loss.wait() => {}
            }
        }
        Err(CallError::Unavailable(self.loss.wait().await.reason))
    }

    /// Takes one message from the server.
    pub(super) async fn receive(&self, text: Bytes, to_typed: &mpsc::Sender<ServerJsonRpcMessage>) {
        let request_id = match Message::parse(&text) {
            Ok(Message::Response { id: Some(id), outcome }) if relay_id(&id).is_some() => {
                self.answer(&id, outcome.map_err(CallError::Refused));
                return;
            }
            Ok(Message::Notification { method, params }) if method == methods::PROGRESS => {
                return self.progress(params);
            }
            Ok(Message::Request { id, .. }) => Some(id),
            Ok(_) => None,
            Err(malformed) => {
                return self.receive_unreadable(&text, &text, invalid_reply(&malformed.reason));
            }
        };
        match (serde_json::from_slice(&text), request_id) {
            (Ok(typed), _) => _ = to_typed.send(typed).await,
            (Err(_), Some(id)) => {
                let refusal = Err(message::error(METHOD_NOT_FOUND, "the request is not supported"));
                let _ = self.outgoing.try_send(message::response(Some(&id), &refusal));
            }
            (Err(error), None) => self.log.warn(format_args!("skipped a message: {error}")),
        }
    }

    /// Takes the two ends of something that is no message: a broken reply, or mere output.
    pub(super) fn receive_unreadable(&self, start: &[u8], end: &[u8], error: CallError) {
        let failed = salvage::id(start, end).is_some_and(|id| self.answer(&id, Err(error)));
        if !failed {
            self.log.output(&String::from_utf8_lossy(start));
        }
    }

    /// Fails every call, now and later.
    pub(super) fn lose(&self, failure: Failure) {
        self.loss.declare(failure);
        self.waiting.lock().take();
    }

    fn take_waiter(&self, id: u64) -> Option<Waiter> {
        self.waiting.lock().as_mut()?.remove(&id)
    }

    /// Ends the call of that id, if it is waiting, and says whether it was.
    pub(super) fn answer(&self, id: &Json, outcome: Result<Object, CallError>) -> bool {
        let waiter = relay_id(id).and_then(|id| self.take_waiter(id));
        waiter.map(|waiter| waiter.reply.send(outcome)).is_some()
    }

    fn progress(&self, params: Object) {
        let id = params.get(hop::PROGRESS_TOKEN).and_then(relay_id);
        let context = id.and_then(|id| self.waiting.lock().as_ref()?.get(&id)?.progress.clone());
        if let Some(context) = context {
            context.progress(params);
        }
    }
}

struct CancelUnanswered<'a> {
    duplex: &'a Duplex,
    id: u64,
}

impl Drop for CancelUnanswered<'_> {
    fn drop(&mut self) {
        if self.duplex.take_waiter(self.id).is_some() {
            // A server whose input is this far behind would not see the cancellation in time.
            let _ = self.duplex.outgoing.try_send(super::cancellation(self.id));
        }
    }
}

/// A duplex with the task that moves its messages. Dropping it aborts that task.
pub(super) struct DuplexWire {
    duplex: Arc<Duplex>,
    stop: CancellationToken,
    _pump: AbortOnDropHandle<()>,
}

impl DuplexWire {
    /// `pump` has to end with [`Duplex::lose`], soon after its token is cancelled at the latest.
    pub(super) fn start<F: Future<Output = ()> + Send + 'static>(
        duplex: Duplex,
        pump: impl FnOnce(Arc<Duplex>, CancellationToken) -> F,
    ) -> Arc<Self> {
        let (duplex, stop) = (Arc::new(duplex), CancellationToken::new());
        let pump = AbortOnDropHandle::new(tokio::spawn(pump(duplex.clone(), stop.clone())));
        Arc::new(Self { duplex, stop, _pump: pump })
    }
}

#[async_trait]
impl Wire for DuplexWire {
    async fn exchange(
        &self,
        request: Outbound<'_>,
        context: &CallContext,
    ) -> Result<Object, CallError> {
        self.duplex.exchange(request, context).await
    }

    fn loss(&self) -> &Loss {
        &self.duplex.loss
    }

    async fn close(&self) {
        self.stop.cancel();
        self.duplex.loss.wait().await;
    }
}
