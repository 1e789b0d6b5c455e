//! One relayed request, as the messages that its client is to get, in order.

use std::{collections::VecDeque, sync::Arc, task::Poll};

use async_trait::async_trait;
use futures_util::{FutureExt, future::BoxFuture, task::AtomicWaker};
use mcpweave_registry_core::{
    CallContext, CallError, CallerChannel, Freshness, Json, Object, Provider,
};
use parking_lot::Mutex;

use super::{
    relayed::{Job, Relayed},
    reply,
    session::Session,
};
use crate::wire::{
    hop::{self, Era},
    message::{self, Outcome},
    methods,
};

/// What may wait for a slow client. Later progress is dropped, since waiting for this client would
/// hold up every other that shares the server.
const MAX_QUEUED_BYTES: usize = 1024 * 1024;

/// Dropping it cancels the request.
pub(super) struct Exchange {
    id: Json,
    outbox: Arc<Outbox>,
    work: Option<BoxFuture<'static, Option<Outcome>>>,
    outcome: Option<Outcome>,
}

pub(super) enum Outgoing {
    /// Progress, or a question.
    Interim(Vec<u8>),
    Answer {
        message: Vec<u8>,
        error_code: Option<i32>,
    },
}

impl Outgoing {
    pub(super) fn into_message(self) -> Vec<u8> {
        let (Self::Interim(message) | Self::Answer { message, .. }) = self;
        message
    }
}

impl Exchange {
    pub(super) fn begin(
        provider: Arc<dyn Provider>,
        request: Relayed,
        session: Option<&Arc<Session>>,
    ) -> Self {
        let Relayed { id, era, caller, progress_token, meta, job, .. } = request;
        let outbox = Arc::new(Outbox {
            queue: Mutex::default(),
            waker: AtomicWaker::new(),
            progress_token,
            asked_through: session.filter(|_| era == Era::Legacy).cloned(),
        });
        let context =
            CallContext::new().with_caller(caller).with_meta(meta).with_channel(outbox.clone());
        // Now, not when the work first runs: a cancellation may be the very next message.
        let open_call = session.map(|session| session.begin_call(&id, context.cancellation()));
        let work = async move {
            let _open_call = open_call;
            let cancellation = context.cancellation();
            let _tells_spawned_work_when_dropped = cancellation.drop_guard_ref();
            match job {
                Job::Refuse { error, .. } => Some(Err(error)),
                Job::List(list) => {
                    cancellation.run_until_cancelled(provider.ready(Freshness::Cached)).await?;
                    let catalog = provider.catalog().borrow().clone();
                    Some(reply::list(era, list, &catalog))
                }
                Job::Call(request) => {
                    let method = request.method;
                    let calling =
                        cancellation.run_until_cancelled(provider.request(request, &context));
                    reply::call(era, method, calling.await?)
                }
            }
        };
        Self { id, outbox, work: Some(work.boxed()), outcome: None }
    }

    pub(super) fn is_running(&self) -> bool {
        self.work.is_some()
    }

    /// `None` after the answer, or in its place if the request was cancelled. Cancel safe.
    pub(super) async fn next(&mut self) -> Option<Outgoing> {
        std::future::poll_fn(|cx| {
            if let Some(Poll::Ready(outcome)) = self.work.as_mut().map(|work| work.poll_unpin(cx)) {
                (self.work, self.outcome) = (None, outcome);
            }
            self.outbox.waker.register(cx.waker());
            if let Some(message) = self.outbox.pop() {
                return Poll::Ready(Some(Outgoing::Interim(message)));
            }
            if self.is_running() {
                return Poll::Pending;
            }
            Poll::Ready(self.outcome.take().map(|outcome| Outgoing::Answer {
                message: message::response(Some(&self.id), &outcome),
                error_code: outcome.err().as_ref().and_then(message::error_code),
            }))
        })
        .await
    }
}

struct Outbox {
    /// The messages, and their total size.
    queue: Mutex<(VecDeque<Vec<u8>>, usize)>,
    waker: AtomicWaker,
    progress_token: Option<Json>,
    /// Only a legacy client takes requests.
    asked_through: Option<Arc<Session>>,
}

impl Outbox {
    fn push(&self, message: Vec<u8>) -> bool {
        let (messages, bytes) = &mut *self.queue.lock();
        let has_room = *bytes < MAX_QUEUED_BYTES;
        if has_room {
            *bytes += message.len();
            messages.push_back(message);
            self.waker.wake();
        }
        has_room
    }

    fn pop(&self) -> Option<Vec<u8>> {
        let (messages, bytes) = &mut *self.queue.lock();
        messages.pop_front().inspect(|message| *bytes -= message.len())
    }
}

#[async_trait]
impl CallerChannel for Outbox {
    fn wants_progress(&self) -> bool {
        self.progress_token.is_some()
    }

    fn progress(&self, params: Object) {
        if let Some(token) = &self.progress_token {
            let params = params.with(hop::PROGRESS_TOKEN, token.clone());
            self.push(message::notification(methods::PROGRESS, &params));
        }
    }

    async fn ask(&self, method: &str, params: Object) -> Result<Object, CallError> {
        let unable = || CallError::cannot_answer(method);
        let capability = method.split('/').next().unwrap_or(method);
        let session = self.asked_through.as_ref().ok_or_else(unable)?;
        let declared = session.capabilities().and_then(Json::to_object).unwrap_or_default();
        declared.get(capability).ok_or_else(unable)?;
        let mut question = session.begin_question();
        if !self.push(message::request(&question.id, method, &params)) {
            return Err(unable());
        }
        (&mut question.answer).await.map_err(|_| unable())?.map_err(CallError::Refused)
    }
}
