//! Multiplexes calls over one pair of message streams, for stdio and HTTP+SSE.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use async_trait::async_trait;
use bytes::Bytes;
use mcpweave_jsonrpc::{
    message::{self, Message},
    pacing::Pacer,
    salvage,
};
use mcpweave_registry_core::{CallContext, CallError, ConnectContext, Failure, Json, Object};
use parking_lot::Mutex;
use rmcp::{
    RoleClient,
    model::{ClientCapabilities, ServerJsonRpcMessage},
};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{ConnectionLoss, Outbound, Wire, inbound::Inbound, invalid_reply, relay_id};
use crate::protocol::{methods, typed::RmcpTransport};

/// Room for as many calls as a service takes by default, and a cancellation of each.
const QUEUED_MESSAGES: usize = 2_048;
/// Larger calls also count against a byte limit. A message stays queued after its call has timed
/// out, so a server that has stopped reading would otherwise use more and more memory.
const SMALL_CALL_BYTES: usize = 4 * 1024;
const QUEUED_BYTES: u32 = 8 * 1024 * 1024;

pub(super) struct Duplex {
    outgoing: mpsc::Sender<Bytes>,
    room: Arc<Semaphore>,
    /// The calls that await an answer, by id. `None` once the connection is lost.
    waiting: Mutex<Option<BTreeMap<u64, Waiter>>>,
    loss: ConnectionLoss,
    inbound: Arc<Inbound>,
    answers_to_rmcp: AtomicUsize,
    /// The caller headers that the entry wants forwarded, but that this transport cannot carry.
    refused_headers: Vec<String>,
}

struct Queued(Vec<u8>, #[expect(dead_code, reason = "it is held")] OwnedSemaphorePermit);

impl AsRef<[u8]> for Queued {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

type Waiter = oneshot::Sender<Result<Object, CallError>>;

/// The channel ends that belong to a new duplex.
pub(super) struct Ends {
    /// The transport to give to rmcp.
    pub(super) typed: RmcpTransport<RoleClient>,
    /// Pass this to [`Duplex::receive`]. Dropping it tells rmcp that the server is gone.
    pub(super) to_rmcp: mpsc::Sender<ServerJsonRpcMessage>,
    /// The messages to send to the server.
    pub(super) outgoing: mpsc::Receiver<Bytes>,
}

impl Duplex {
    pub(super) fn new(context: &ConnectContext, offered: &ClientCapabilities) -> (Self, Ends) {
        let (sender, outgoing) = mpsc::channel(QUEUED_MESSAGES);
        let (typed, to_rmcp) = RmcpTransport::new(sender.clone());
        let duplex = Self {
            inbound: Inbound::new(context, offered, sender.clone()),
            outgoing: sender,
            room: Arc::new(Semaphore::new(QUEUED_BYTES as usize)),
            waiting: Mutex::new(Some(BTreeMap::new())),
            loss: ConnectionLoss::default(),
            answers_to_rmcp: AtomicUsize::new(0),
            refused_headers: Vec::new(),
        };
        (duplex, Ends { typed, to_rmcp, outgoing })
    }

    /// Refuses calls that have one of these headers, which would run as the service's own user.
    pub(super) fn refusing_headers(self, refused_headers: Vec<String>) -> Self {
        Self { refused_headers, ..self }
    }

    async fn make_room(&self, message: Vec<u8>) -> Option<(Bytes, mpsc::Permit<'_, Bytes>)> {
        let message = if message.len() <= SMALL_CALL_BYTES {
            message.into()
        } else {
            let size = u32::try_from(message.len()).unwrap_or(u32::MAX).min(QUEUED_BYTES);
            Bytes::from_owner(Queued(
                message,
                self.room.clone().acquire_many_owned(size).await.ok()?,
            ))
        };
        Some((message, self.outgoing.reserve().await.ok()?))
    }

    fn check_headers(&self, context: &CallContext) -> Result<(), CallError> {
        if let Some((name, _)) = context.caller().forwarded(&self.refused_headers).next() {
            let reason = format!(
                "the call was not sent, since HTTP+SSE cannot pass on the caller's `{name}`; use \
                 the server's streamable HTTP address, or remove `forward_headers`"
            );
            return Err(CallError::Refused(message::error(message::INVALID_REQUEST, &reason)));
        }
        Ok(())
    }

    async fn exchange(
        &self,
        request: Outbound<'_>,
        context: &CallContext,
    ) -> Result<Object, CallError> {
        self.check_headers(context)?;
        let (waiter, answer) = oneshot::channel();
        if let Some((message, room)) = self.make_room(request.message).await {
            // Once the connection is lost, waiters are dropped, which ends the wait for an answer.
            self.waiting.lock().as_mut().map(|waiting| waiting.insert(request.id, waiter));
            let _cancel = CancelUnanswered { duplex: self, id: request.id };
            room.send(message);
            return match answer.await {
                Ok(outcome) => outcome,
                Err(_) => Err(CallError::unanswered(self.loss.wait().await.reason)),
            };
        }
        context.note_not_sent();
        Err(CallError::Unavailable(self.loss.wait().await.reason))
    }

    /// Handles a line or an event from the server.
    pub(super) async fn receive(
        &self,
        text: Bytes,
        to_rmcp: &mpsc::Sender<ServerJsonRpcMessage>,
        pacer: &mut Pacer,
    ) {
        for text in message::unbatched(text) {
            let (began, message) = (Pacer::now(), Message::read(&text).await);
            let is_awaited =
                matches!(&message, Ok(Message::Response { id: Some(id), .. }) if self.awaits(id));
            if !self.try_handle(message, &text) {
                match serde_json::from_slice(&text) {
                    Ok(typed) => _ = to_rmcp.send(typed).await,
                    Err(error) => self.inbound.log.warn(format_args!("skipped a message: {error}")),
                }
            }
            match is_awaited {
                true => *pacer = Pacer::default(),
                false => pacer.pace(began).await,
            }
        }
    }

    fn awaits(&self, id: &Json) -> bool {
        let waiting = self.waiting.lock();
        relay_id(id).zip(waiting.as_ref()).is_some_and(|(id, waiting)| waiting.contains_key(&id))
    }

    /// Handles a message. Returns `false` if the message is for rmcp.
    fn try_handle(&self, message: Result<Message, message::Malformed>, text: &[u8]) -> bool {
        match message {
            Ok(Message::Response { id: Some(id), outcome }) if relay_id(&id).is_some() => {
                self.answer(&id, outcome.map_err(CallError::Refused));
            }
            Ok(Message::Response { .. }) => {
                self.answers_to_rmcp.fetch_add(1, Relaxed);
                return false;
            }
            Ok(other) => return self.inbound.try_handle(other, None),
            Err(malformed) => self.receive_unreadable(text, text, invalid_reply(&malformed.reason)),
        }
        true
    }

    /// Handles the start and end of text that is not a message: a broken reply, or plain output.
    pub(super) fn receive_unreadable(&self, start: &[u8], end: &[u8], error: CallError) {
        let failed = salvage::id(start, end).is_some_and(|id| self.answer(&id, Err(error)));
        if !failed {
            self.inbound.log.output(&String::from_utf8_lossy(start));
        }
    }

    /// Marks the connection as lost, which fails all current and future calls.
    pub(super) fn lose(&self, failure: Failure) {
        self.loss.record(failure);
        self.waiting.lock().take();
        self.room.close();
        self.inbound.withdraw_questions();
    }

    pub(super) fn has_had_several_clients(&self) -> bool {
        self.inbound.callers.has_had_several_clients()
    }

    fn take_waiter(&self, id: u64) -> Option<Waiter> {
        self.waiting.lock().as_mut()?.remove(&id)
    }

    /// Completes the call with this id, and returns whether it was still waiting.
    pub(super) fn answer(&self, id: &Json, outcome: Result<Object, CallError>) -> bool {
        let Some(id) = relay_id(id) else { return false };
        let waiter = self.take_waiter(id);
        if waiter.is_none() {
            self.inbound.callers.note_late_answer(id);
        }
        waiter.map(|waiter| waiter.send(outcome)).is_some()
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
            let _ = self.duplex.outgoing.try_send(methods::cancellation(self.id.into()).into());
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
    /// `pump` must end by calling [`Duplex::lose`], and do so soon after its token is cancelled.
    pub(super) fn start<F: Future<Output = ()> + Send + 'static>(
        duplex: Duplex,
        pump: impl FnOnce(Arc<Duplex>, CancellationToken) -> F,
    ) -> Arc<Self> {
        let (duplex, stop) = (Arc::new(duplex), CancellationToken::new());
        let pump = AbortOnDropHandle::new(tokio::spawn(pump(duplex.clone(), stop.clone())));
        Arc::new(Self { duplex, stop, _pump: pump })
    }

    pub(super) fn inbound(&self) -> Arc<Inbound> {
        self.duplex.inbound.clone()
    }

    /// How many requests of the handshake the server has answered.
    pub(super) fn answers_to_rmcp(&self) -> usize {
        self.duplex.answers_to_rmcp.load(Relaxed)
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

    async fn notify(
        &self,
        _: &str,
        message: Vec<u8>,
        context: &CallContext,
    ) -> Result<(), CallError> {
        self.duplex.check_headers(context)?;
        let room = self.duplex.make_room(message).await;
        let (message, room) =
            room.ok_or_else(|| CallError::Unavailable(super::stopped().reason))?;
        room.send(message);
        Ok(())
    }

    fn loss(&self) -> &ConnectionLoss {
        &self.duplex.loss
    }

    async fn close(&self) {
        self.stop.cancel();
        self.duplex.loss.wait().await;
    }
}
