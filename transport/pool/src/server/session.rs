//! Relays one gateway's requests to a pooled server, and the server's messages back.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
};

use async_trait::async_trait;
use futures_util::{
    FutureExt, StreamExt,
    future::{AbortHandle, Abortable},
    stream::FuturesUnordered,
};
use mcpweave_json::Object;
use mcpweave_provider::{
    CallContext, CallError, Caller, CallerChannel, Catalog, ClientSession, Connection, Failure,
    Freshness, LogLevel, Method, Notice, Question, Request, TaskPreference,
};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::processes::{Lease, Process};
use crate::message::{Call, Inbox, Outbox, Outcome, ToGateway, ToPool};

struct Session {
    lease: Lease,
    connection: Arc<dyn Connection>,
    client: ClientSession,
    gateway: Arc<Gateway>,
    sent_catalog: Mutex<Option<Arc<Catalog>>>,
    /// The calls in flight whose client may have been given a task.
    task_calls: Mutex<HashMap<u64, CallContext>>,
}

/// The way back to a gateway. A server's connection may keep it for longer than the session lasts.
struct Gateway {
    outbox: Outbox,
    next_question: AtomicU64,
    /// `None` once the session has ended.
    questions: Mutex<Option<HashMap<u64, oneshot::Sender<Outcome>>>>,
}

/// Serves the gateway until it leaves or the process ends.
pub(super) async fn run(lease: Lease, mut inbox: Inbox, outbox: &Outbox) {
    let started = tokio::select! {
        started = lease.process.started() => started,
        _ = inbox.next::<ToPool>() => return,
    };
    let connection = match started {
        Ok(connection) => connection,
        Err(failure) => return outbox.send(ToGateway::Lost(failure.into())).await,
    };
    outbox.send(ToGateway::Started { runs_old_code: lease.runs_old_code }).await;
    let gateway = Arc::new(Gateway {
        outbox: outbox.clone(),
        next_question: AtomicU64::new(0),
        questions: Mutex::new(Some(HashMap::new())),
    });
    let (client, sent_catalog, task_calls) = Default::default();
    let session = Session { lease, connection, client, gateway, sent_catalog, task_calls };
    session.connection.ready(Freshness::Cached).await;
    session.send_catalog().await;
    let end = session.relay(inbox).await;
    session.gateway.questions.lock().take();
    session.client.end();
    if let Some(failure) = end {
        outbox.send(ToGateway::Lost(failure.into())).await;
    }
}

impl Session {
    /// Returns why the process has ended, or `None` if the gateway has left.
    async fn relay(&self, mut inbox: Inbox) -> Option<Failure> {
        let (mut requests, mut handles) = (FuturesUnordered::new(), HashMap::new());
        let (mut ended, mut end) = (std::pin::pin!(self.lease.process.ended()), None);
        let mut catalogs = std::pin::pin!(self.follow_catalog());
        while end.is_none() || !requests.is_empty() {
            let message = tokio::select! {
                biased;
                Some(id) = requests.next() => {
                    handles.remove(&id);
                    self.task_calls.lock().remove(&id);
                    continue;
                }
                failure = &mut ended, if end.is_none() => {
                    end = Some(failure);
                    continue;
                }
                message = inbox.next() => match message {
                    Some(message) => message,
                    None => {
                        self.task_calls.lock().values().for_each(CallContext::leave_task_running);
                        return None;
                    }
                },
                () = &mut catalogs => return None,
            };
            match message {
                ToPool::Call(id, _) | ToPool::Probe(id) | ToPool::ConfirmTools(id) => {
                    let (handle, registration) = AbortHandle::new_pair();
                    let answering =
                        Abortable::new(self.answer(id, message, end.clone()), registration);
                    requests.push(answering.map(move |_| id));
                    handles.insert(id, handle);
                }
                ToPool::Cancel(id) => handles.get(&id).into_iter().for_each(AbortHandle::abort),
                ToPool::Leave(id) => {
                    self.task_calls.lock().get(&id).inspect(|call| call.leave_task_running());
                    handles.get(&id).into_iter().for_each(AbortHandle::abort);
                }
                ToPool::Refresh => self.connection.ready(Freshness::Cached).await,
                ToPool::Answer(id, outcome) => {
                    self.gateway.take_question(id).map(|reply| reply.send(outcome));
                }
                ToPool::Attach(_) | ToPool::Status | ToPool::Stop => return None,
            }
        }
        end
    }

    async fn answer(&self, id: u64, request: ToPool, end: Option<Failure>) {
        let as_outcome = |checked: Result<(), Failure>| {
            checked.map(|()| Object::new()).map_err(|it| CallError::Unavailable(it.reason))
        };
        let outcome = match (request, end) {
            (_, Some(end)) => Err(CallError::NotExecuted(end.reason)),
            (ToPool::Call(_, call), None) => self.call(id, call).await,
            (ToPool::ConfirmTools(_), None) => {
                let confirmed = self.connection.confirm_tools().await;
                self.send_catalog().await;
                as_outcome(confirmed)
            }
            (_, None) => {
                let probe = Unanswered::new(&self.lease.process, false);
                as_outcome(probe.answered(self.connection.probe().await))
            }
        };
        // `Lost` fails the call instead. The gateway must know of it before it sends the next call.
        let has_died = || self.connection.lost().now_or_never().is_some();
        if !(matches!(outcome, Err(CallError::Unavailable(_))) && has_died()) {
            self.gateway.outbox.send(ToGateway::Done(id, outcome.into())).await;
        }
    }

    async fn call(&self, id: u64, call: Call) -> Result<Object, CallError> {
        let mut caller = Caller::default();
        (caller.session, caller.capabilities) = (Some(self.client.clone()), call.capabilities);
        (caller.retries, caller.tasks) = (call.retries, call.tasks);
        caller.has_one_service = call.has_one_service;
        caller.log_level = call.log_level.as_deref().and_then(LogLevel::named);
        let channel = Channel {
            gateway: self.gateway.clone(),
            call: id,
            wants_progress: call.wants_progress,
            is_task: AtomicBool::new(false),
        };
        let context = CallContext::new().with_caller(caller).with_meta(call.meta);
        let context = context.with_channel(Arc::new(channel));
        let mut request = Request::new(call.method, call.target, call.params);
        request.secrets = call.secrets.into_iter().map(Into::into).collect();

        let _ends_call = context.cancellation().cancel_on_drop();
        if call.method == Method::Subscribe {
            return self.connection.request(request, &context).await;
        }
        if call.tasks != TaskPreference::Plain {
            self.task_calls.lock().insert(id, context.clone());
        }
        self.lease.note_call();
        let call = Unanswered::new(&self.lease.process, true);
        call.answered(self.connection.request(request, &context).await)
    }

    async fn follow_catalog(&self) {
        let mut catalogs = self.connection.catalog();
        loop {
            self.send_catalog().await;
            if catalogs.changed().await.is_err() {
                return;
            }
        }
    }

    /// Sends the catalog, unless the gateway has it already.
    async fn send_catalog(&self) {
        let catalog = self.connection.catalog().borrow().clone();
        let sent = self.sent_catalog.lock().replace(catalog.clone());
        if !sent.is_some_and(|sent| Arc::ptr_eq(&sent, &catalog)) {
            self.gateway.outbox.send(ToGateway::Catalog(catalog)).await;
        }
    }
}

/// A request that the server owes an answer to. If it is given up, the server may be hanging.
struct Unanswered<'a> {
    process: &'a Process,
    is_call: bool,
    was_answered: bool,
}

impl<'a> Unanswered<'a> {
    fn new(process: &'a Process, is_call: bool) -> Self {
        process.calls_in_flight.fetch_add(usize::from(is_call), SeqCst);
        Self { process, is_call, was_answered: false }
    }

    fn answered<T>(mut self, answer: T) -> T {
        self.was_answered = true;
        answer
    }
}

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        self.process.calls_in_flight.fetch_sub(usize::from(self.is_call), SeqCst);
        if !self.was_answered {
            self.process.check_due.notify_one();
        }
    }
}

impl Gateway {
    fn take_question(&self, id: u64) -> Option<oneshot::Sender<Outcome>> {
        self.questions.lock().as_mut()?.remove(&id)
    }
}

/// Reaches the caller of one call.
struct Channel {
    gateway: Arc<Gateway>,
    call: u64,
    wants_progress: bool,
    is_task: AtomicBool,
}

/// Withdraws a question if it is dropped without an answer.
struct OpenQuestion<'a>(&'a Gateway, u64);

impl Drop for OpenQuestion<'_> {
    fn drop(&mut self) {
        if self.0.take_question(self.1).is_some() {
            self.0.outbox.offer(ToGateway::Withdraw(self.1));
        }
    }
}

#[async_trait]
impl CallerChannel for Channel {
    fn wants_progress(&self) -> bool {
        self.wants_progress
    }

    fn progress(&self, params: Object) {
        self.gateway.outbox.offer(ToGateway::Progress(self.call, params));
    }

    fn notify(&self, notice: Notice) {
        // The first news of a task is not repeated, and without it the client gets no task.
        match matches!(notice, Notice::Task(_)) && !self.is_task.swap(true, SeqCst) {
            true => self.gateway.outbox.send_soon(ToGateway::Notice(self.call, notice)),
            false => self.gateway.outbox.offer(ToGateway::Notice(self.call, notice)),
        }
    }

    async fn ask(&self, question: Question) -> Result<Object, CallError> {
        let Question { key, method, params, .. } = question;
        let (id, (reply, answer)) =
            (self.gateway.next_question.fetch_add(1, SeqCst), oneshot::channel());
        self.gateway.questions.lock().as_mut().ok_or(CallError::Cancelled)?.insert(id, reply);
        let _open = OpenQuestion(&self.gateway, id);
        self.gateway.outbox.send(ToGateway::Ask { id, call: self.call, key, method, params }).await;
        answer.await.map_or(Err(CallError::Cancelled), Into::into)
    }
}
