//! A gateway's connection to a server in the pool.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use async_trait::async_trait;
use mcpweave_json::Object;
use mcpweave_jsonrpc::lines::write_lines;
use mcpweave_provider::{
    CallContext, CallError, Catalog, Connection, Failure, Freshness, Method, Notice, Provider,
    Question, Request, ServiceLog,
};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, oneshot, watch},
    time::timeout,
};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    control::Greeted,
    message::{Call, Inbox, Outbox, Outcome, ToGateway, ToPool, terminated},
};

/// How long calls in flight may continue once the connection is closing.
const DRAIN: Duration = Duration::from_secs(5);

pub(crate) struct PooledConnection {
    shared: Arc<Shared>,
    next_id: AtomicU64,
    runs_old_code: bool,
    task: AbortOnDropHandle<()>,
}

struct Shared {
    outbox: Outbox,
    log: ServiceLog,
    catalog: watch::Sender<Arc<Catalog>>,
    loss: watch::Sender<Option<Failure>>,
    requests: Mutex<Requests>,
    request_ended: Notify,
}

#[derive(Default)]
struct Requests {
    open: HashMap<u64, Waiter>,
    /// Gets the notices that come after their call has ended.
    first_caller: Option<CallContext>,
}

struct Waiter {
    reply: oneshot::Sender<Outcome>,
    /// `None` for a probe or the like.
    caller: Option<CallContext>,
    delays_closing: bool,
    /// Set once the call has become a task, which has no timeout.
    paused_timeout: Option<Box<dyn Send>>,
}

/// Cancels a request at the pool if it is dropped without an answer.
struct OpenRequest<'a>(&'a Shared, u64);

impl Drop for OpenRequest<'_> {
    fn drop(&mut self) {
        let unanswered = self.0.requests.lock().open.remove(&self.1);
        if let Some(waiter) = unanswered {
            let is_left = waiter.caller.is_some_and(|caller| caller.leaves_task_running());
            self.0.outbox.offer(if is_left {
                ToPool::Leave(self.1)
            } else {
                ToPool::Cancel(self.1)
            });
        }
        self.0.request_ended.notify_waiters();
    }
}

impl PooledConnection {
    pub(crate) fn new(
        pool: Greeted,
        catalog: Arc<Catalog>,
        runs_old_code: bool,
        log: ServiceLog,
    ) -> Self {
        let (outbox, keep_open, lines) = Outbox::new();
        let (catalog, loss) = (watch::Sender::new(catalog), watch::Sender::new(None));
        let (requests, request_ended) = Default::default();
        let shared = Arc::new(Shared { outbox, log, catalog, loss, requests, request_ended });
        let reader = shared.clone();
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            let _keep_open = keep_open;
            // After a failed write, the pool's last messages can still be read.
            let writing = async {
                let _ = write_lines(pool.output, lines).await;
                std::future::pending().await
            };
            let failure = tokio::select! {
                biased;
                failure = reader.read(pool.inbox) => failure,
                failure = writing => failure,
            };
            reader.lose(failure);
        }));
        Self { shared, next_id: AtomicU64::new(0), runs_old_code, task }
    }

    async fn exchange(
        &self,
        message: impl FnOnce(u64) -> ToPool,
        caller: Option<&CallContext>,
        delays_closing: bool,
    ) -> Result<Object, CallError> {
        let (id, (reply, answer)) = (self.next_id.fetch_add(1, Relaxed), oneshot::channel());
        {
            let mut requests = self.shared.requests.lock();
            if let Some(loss) = &*self.shared.loss.borrow() {
                return Err(CallError::NotExecuted(loss.reason.clone()));
            }
            if requests.first_caller.is_none() {
                requests.first_caller = caller.cloned();
            }
            requests.open.insert(
                id,
                Waiter { reply, caller: caller.cloned(), delays_closing, paused_timeout: None },
            );
        }
        let _open = OpenRequest(&self.shared, id);
        self.shared.outbox.send(message(id)).await;
        match answer.await {
            Ok(outcome) => outcome.into(),
            Err(_) => Err(CallError::unanswered(self.lost().await)),
        }
    }

    async fn check(&self, message: fn(u64) -> ToPool) -> Result<(), Failure> {
        let outcome = self.exchange(message, None, false).await;
        outcome.map(drop).map_err(|error| Failure::new(error.to_string()))
    }
}

impl Shared {
    /// Handles the pool's messages, and returns why they have ended.
    async fn read(&self, mut inbox: Inbox) -> Failure {
        let mut questions = HashMap::<u64, AbortOnDropHandle<()>>::new();
        while let Some(message) = inbox.next().await {
            match message {
                ToGateway::Done(id, outcome) => {
                    if let Some(waiter) = self.requests.lock().open.remove(&id) {
                        let _ = waiter.reply.send(outcome);
                    }
                }
                ToGateway::Progress(id, params) => {
                    self.caller_of(id).inspect(|caller| caller.progress(params));
                }
                ToGateway::Notice(id, notice) => self.notify(id, notice),
                ToGateway::Ask { id, call, key, method, params } => {
                    let (caller, outbox) = (self.caller_of(call), self.outbox.clone());
                    let asking = tokio::spawn(async move {
                        let answer = match caller {
                            Some(caller) => caller.ask(Question::new(key, method, params)).await,
                            None => Err(CallError::Cancelled),
                        };
                        outbox.send(ToPool::Answer(id, answer.into())).await;
                    });
                    questions.retain(|_, asking| !asking.is_finished());
                    questions.insert(id, AbortOnDropHandle::new(asking));
                }
                ToGateway::Withdraw(id) => _ = questions.remove(&id),
                ToGateway::Catalog(catalog) => _ = self.catalog.send_replace(catalog),
                ToGateway::Output(line) => self.log.output(&line),
                ToGateway::Lost(loss) => return loss.into(),
                ToGateway::Hello(_) | ToGateway::Status(_) | ToGateway::Started { .. } => {}
            }
        }
        terminated("the pool has ended")
    }

    fn caller_of(&self, id: u64) -> Option<CallContext> {
        self.requests.lock().open.get(&id)?.caller.clone()
    }

    fn notify(&self, id: u64, notice: Notice) {
        let outlives_call =
            matches!(notice, Notice::Log(_) | Notice::Elicited(_) | Notice::Extension(..));
        let first_caller = || self.requests.lock().first_caller.clone().filter(|_| outlives_call);
        let Some(caller) = self.caller_of(id).or_else(first_caller) else { return };
        caller.notify(match notice {
            Notice::Log(params) => Notice::Log(self.log.masked(params)),
            Notice::Task(mut update) => {
                if let Some(waiter) = self.requests.lock().open.get_mut(&id) {
                    waiter.paused_timeout = Some(Box::new(caller.pause_timeout()));
                }
                update.message = update.message.map(|text| self.log.clean(&text));
                Notice::Task(update)
            }
            other => other,
        });
    }

    fn lose(&self, failure: Failure) {
        let mut requests = self.requests.lock();
        self.loss.send_if_modified(|loss| loss.is_none() && loss.replace(failure).is_none());
        requests.open.clear();
    }

    async fn drained(&self) {
        loop {
            let ended = self.request_ended.notified();
            if !self.requests.lock().open.values().any(|waiter| waiter.delays_closing) {
                return;
            }
            ended.await;
        }
    }
}

#[async_trait]
impl Provider for PooledConnection {
    fn catalog(&self) -> watch::Receiver<Arc<Catalog>> {
        self.shared.catalog.subscribe()
    }

    async fn ready(&self, freshness: Freshness) {
        if freshness != Freshness::Awake {
            self.shared.outbox.offer(ToPool::Refresh);
        }
    }

    async fn request(&self, request: Request, context: &CallContext) -> Result<Object, CallError> {
        let (log, caller) = (&self.shared.log, context.caller());
        let Request { method, target, params, secrets, .. } = request;
        secrets.iter().for_each(|secret| log.hide(secret));
        let call = Call {
            method,
            target,
            params,
            secrets: secrets.iter().map(|secret| secret.expose().to_owned()).collect(),
            meta: context.meta().clone(),
            capabilities: caller.capabilities.clone(),
            log_level: caller.log_level.map(|level| level.name().to_owned()),
            retries: caller.retries,
            tasks: caller.tasks,
            has_one_service: caller.has_one_service,
            wants_progress: context.wants_progress(),
        };
        let message = |id| ToPool::Call(id, call);
        // Only the gateway knows which of the entry's values came from secret variables.
        match self.exchange(message, Some(context), method != Method::Subscribe).await {
            Ok(result) if result.is_error() => Ok(log.masked(result)),
            Err(CallError::Refused(error)) => Err(CallError::Refused(log.masked(error))),
            Err(CallError::Unavailable(reason)) => Err(CallError::Unavailable(log.clean(&reason))),
            outcome => outcome,
        }
    }
}

#[async_trait]
impl Connection for PooledConnection {
    async fn probe(&self) -> Result<(), Failure> {
        self.check(ToPool::Probe).await
    }

    async fn confirm_tools(&self) -> Result<(), Failure> {
        self.check(ToPool::ConfirmTools).await
    }

    fn is_pooled(&self) -> bool {
        true
    }

    fn runs_old_code(&self) -> bool {
        self.runs_old_code
    }

    async fn lost(&self) -> Failure {
        let mut loss = self.shared.loss.subscribe();
        let known = loss.wait_for(Option::is_some).await.ok().and_then(|loss| loss.clone());
        known.unwrap_or_else(|| terminated("the pool has ended"))
    }

    async fn drained(&self) {
        self.shared.drained().await;
    }

    async fn close(&self) {
        let _ = timeout(DRAIN, self.shared.drained()).await;
        self.task.abort();
        self.shared.lose(terminated("it was stopped"));
    }
}
