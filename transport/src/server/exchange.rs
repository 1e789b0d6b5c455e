//! Turns one relayed request into the ordered stream of messages for its client.

use std::{
    pin::{Pin, pin},
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use futures_util::{FutureExt, Stream, future::BoxFuture};
use mcpweave_auth::Principal;
use mcpweave_jsonrpc::message::{self, INTERNAL_ERROR, Outcome};
use mcpweave_registry_core::{
    CallContext, CallerChannel, Json, Object, Provider, SpanDetails, TaskPreference,
};
use tokio::time::{Sleep, sleep};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Common,
    backlog::{Backlog, Charge, SMALL_ANSWER_BYTES, client_key},
    interruption::JobKind,
    job::{Job, JobContext},
    outbox::{Interest, Outbox},
    relayed::RelayedRequest,
    reply,
    retries::{Binding, ResumedState},
    session::{OpenCall, Session},
    tasks::{self, Owner, TaskChannel},
};
use crate::protocol::hop::{self, Era};

/// How long to wait for more questions, so that a modern client gets concurrent ones together.
const GATHER_QUESTIONS_FOR: Duration = Duration::from_millis(20);

/// A stream that ends after the answer, or without one if the request is cancelled. Dropping it
/// cancels the request.
pub(super) struct Exchange {
    id: Json,
    common: Arc<Common>,
    pub(super) outbox: Arc<Outbox>,
    running: Option<RunningJob>,
    /// Set if the client can retry the call with input.
    binding: Option<Binding>,
    gathering: Option<Pin<Box<Sleep>>>,
    outcome: Option<ChargedOutcome>,
    /// Whose share of the backlog the answer counts against, if the front has several clients.
    client: Option<Arc<str>>,
    _open_call: Option<OpenCall>,
}

pub(super) enum Outgoing {
    /// A notification, or a request from the server.
    Interim(Bytes),
    Answer {
        message: Bytes,
        error_code: Option<i32>,
        /// Set if the request was refused for its caller's rate.
        retry_after: Option<Duration>,
    },
}

/// The messages that answer one request or batch.
pub(super) trait Messages: Stream<Item = Outgoing> + Unpin + Send + 'static {
    /// Records that the client has stopped reading them, although it has not cancelled.
    fn note_disconnect(&self);
}

impl Messages for Exchange {
    fn note_disconnect(&self) {
        self.outbox.note_disconnect();
    }
}

impl Outgoing {
    pub(super) fn into_message(self) -> Bytes {
        let (Self::Interim(message) | Self::Answer { message, .. }) = self;
        message
    }
}

/// A job in progress, which a modern client may resume in a later exchange.
pub(super) struct RunningJob {
    /// `None` once the job has finished.
    work: Option<BoxFuture<'static, Option<ChargedOutcome>>>,
    has_own_task: bool,
    outbox: Arc<Outbox>,
    context: CallContext,
    /// Set if the client takes a task in place of the result.
    task_channel: Option<Arc<TaskChannel>>,
}

impl RunningJob {
    fn begin(
        job: Job,
        job_context: JobContext,
        context: CallContext,
        principal: Option<Arc<Principal>>,
        client: Option<Arc<str>>,
    ) -> Self {
        let (outbox, own_context) = (job_context.outbox.clone(), context.clone());
        let work = async move {
            let (cancellation, common, era) =
                (context.cancellation(), job_context.common.clone(), job_context.era);
            let _tells_spawned_work_when_dropped = cancellation.cancel_on_drop();
            let kind = JobKind::of(&job);
            let _work = (kind != JobKind::Listen).then(|| common.begin_work());
            let mut interruption = pin!(kind.interruption(common.expiry(), principal.as_deref()));
            let outcome = tokio::select! {
                biased;
                outcome = cancellation.unless_cancelled(job.run(job_context, &context)) => {
                    // A revoked token's session is cancelled as well, and its call is still answered.
                    outcome.flatten().or_else(|| kind.answer(era, (&mut interruption).now_or_never()?))
                }
                reason = &mut interruption => kind.answer(era, reason),
            };
            Some(charge_outcome(outcome?, &common.backlog, client.as_ref()))
        };
        Self {
            work: Some(work.boxed()),
            has_own_task: false,
            outbox,
            context: own_context,
            task_channel: None,
        }
    }

    /// Moves the work to its own task, so that it continues while no one polls it.
    pub(super) fn run_unattended(&mut self) {
        if !std::mem::replace(&mut self.has_own_task, true) {
            let task = self.work.take().map(|work| AbortOnDropHandle::new(tokio::spawn(work)));
            self.work = task.map(|task| task.map(|outcome| outcome.ok().flatten()).boxed());
        }
    }
}

impl Drop for RunningJob {
    fn drop(&mut self) {
        if self.work.take().is_some() {
            self.outbox.end(true);
        }
    }
}

impl Exchange {
    pub(super) fn begin(
        common: &Arc<Common>,
        provider: Arc<dyn Provider>,
        request: RelayedRequest,
        session: Option<&Arc<Session>>,
    ) -> Self {
        let RelayedRequest {
            id,
            era,
            route,
            mut caller,
            principal,
            progress_token,
            meta,
            mut job,
            version,
            ..
        } = request;
        mcpweave_jsonrpc::pacing::note_request();
        if let (Job::List(list), Some(session)) = (&job, session) {
            session.note_listed(list);
        }
        let client = principal.as_ref().map(|it| {
            client_key(
                it,
                session.map(|it| &it.id).or(caller.token.as_ref()).or(caller.name.as_ref()),
            )
        });
        if tracing::enabled!(target: "mcpweave::call", tracing::Level::DEBUG) {
            caller.span_details = Some(Arc::new(SpanDetails {
                request_id: id.as_text().into_owned(),
                protocol_version: version.or_else(|| session?.version()),
                session_id: session.filter(|_| principal.is_some()).map(|it| it.id.clone()),
            }));
        }
        let needs_owner =
            caller.tasks != TaskPreference::Plain || matches!(job, Job::Task(_) | Job::Listen(_));
        let owner = needs_owner.then(|| Box::new(Owner::new(era, &route, &caller)));
        let interest = Interest { progress_token, log_level: caller.log_level };
        let (mut binding, mut held) = (None, None);
        if let (Era::Modern, Job::Call(request)) = (era, &mut job) {
            let token = caller.token.clone();
            let binding = binding.insert(Binding { route, token, request: request.clone() });
            match request
                .params
                .remove(hop::REQUEST_STATE)
                .map(|state| common.retries.open(&state, binding))
            {
                Some(Ok(ResumedState::Upstream(state))) => {
                    request.params.set(hop::REQUEST_STATE, state)
                }
                Some(Ok(ResumedState::Held(call))) => {
                    held = Some((call, request.params.get_object(hop::INPUT_RESPONSES)))
                }
                Some(Err(problem)) => job = Job::invalid(&problem),
                None => {}
            }
        }
        let running = if let Some((call, answers)) = held {
            call.outbox.resume(interest, &answers.unwrap_or_default());
            call
        } else {
            let legacy = if era == Era::Legacy { session.cloned() } else { None };
            // Without a session, a legacy client has no way to answer.
            let capabilities =
                caller.capabilities.clone().filter(|_| legacy.is_some() || binding.is_some());
            let for_task = owner.as_ref().filter(|_| matches!(job, Job::Call(_)));
            let for_task =
                for_task.map(|owner| (Owner::clone(owner), interest.progress_token.clone()));
            let outbox = Outbox::new(
                common.backlog.clone(),
                common.input_wait,
                legacy,
                capabilities,
                interest,
            );
            let task_channel = for_task.map(|(owner, token)| {
                TaskChannel::new(outbox.clone(), owner, common.tag(), token, &mut caller)
            });
            let channel: Arc<dyn CallerChannel> = match &task_channel {
                Some(channel) => channel.clone(),
                None => outbox.clone(),
            };
            let context =
                CallContext::new().with_caller(caller).with_meta(meta).with_channel(channel);
            let job_context =
                JobContext { common: common.clone(), provider, outbox, era, id: id.clone(), owner };
            let mut running =
                RunningJob::begin(job, job_context, context, principal, client.clone());
            running.task_channel = task_channel;
            running
        };
        Self {
            // Registered before the work first runs, since the next message may cancel it.
            _open_call: session
                .map(|session| session.begin_call(&id, running.context.cancellation())),
            id,
            common: common.clone(),
            outbox: running.outbox.clone(),
            running: Some(running),
            binding,
            client,
            gathering: None,
            outcome: None,
        }
    }

    fn poll_work(&mut self, cx: &mut Context<'_>) {
        let Some(running) = &mut self.running else { return };
        // Registered before the check for a task, whose news comes from another thread.
        running.task_channel.iter().for_each(|_| self.outbox.watch(cx));
        let polled = running.work.as_mut().map_or(Poll::Pending, |work| work.poll_unpin(cx));
        let task =
            running.task_channel.as_ref().and_then(|it| Some((it.task()?.clone(), it.clone())));
        if let Some((task, channel)) = task {
            let work = match (polled, running.work.take()) {
                (Poll::Ready(outcome), _) => std::future::ready(outcome).boxed(),
                (Poll::Pending, work) => work.unwrap_or_else(|| std::future::ready(None).boxed()),
            };
            // A task's result has a limit of its own, and so does not count as unread.
            let work = work.map(|outcome| outcome.map(|(outcome, _charge)| outcome)).boxed();
            let call = tasks::Call { context: running.context.clone(), work };
            (self.running, self.outcome) = (None, Some((Ok(task.announcement()), None)));
            self.outbox.end(false);
            self.common.tasks.adopt(task, call, channel, self.common.end_of_tasks());
        } else if let Poll::Ready(outcome) = polled {
            running.work = None;
            self.running = None;
            let missing = self.outbox.end(outcome.is_none());
            self.outcome =
                outcome.map(|(outcome, charge)| (self.for_retry(outcome, &missing), charge));
        }
    }

    /// Adds what a modern client needs for a retry: missing capabilities, or the sealed state.
    fn for_retry(&self, outcome: Outcome, missing_capabilities: &Object) -> Outcome {
        let Some(binding) = &self.binding else { return outcome };
        let mut result = reply::map_missing_capability(missing_capabilities, outcome)?;
        if let Some(state) = result.get(hop::REQUEST_STATE).filter(|_| hop::needs_input(&result)) {
            let sealed = self.common.retries.seal(state, binding).map_err(|it| internal(&it))?;
            result.set(hop::REQUEST_STATE, sealed);
        }
        Ok(result)
    }

    /// Resolves to `input_required` if the job has questions, and holds the job for the retry.
    fn poll_questions(&mut self, cx: &mut Context<'_>) -> Poll<Outcome> {
        let Some(binding) = self.binding.as_ref().filter(|_| self.outbox.has_questions()) else {
            self.gathering = None;
            return Poll::Pending;
        };
        ready!(
            self.gathering
                .get_or_insert_with(|| Box::pin(sleep(GATHER_QUESTIONS_FOR)))
                .poll_unpin(cx)
        );
        let (questions, Some(running)) = (self.outbox.pause(), self.running.take()) else {
            return Poll::Pending;
        };
        let state = self.common.retries.hold(running, binding).map_err(|it| internal(&it));
        Poll::Ready(
            state.map(|state| reply::input_required(&questions).with(hop::REQUEST_STATE, state)),
        )
    }

    fn answer(&self, outcome: Outcome) -> Outgoing {
        let message = message::response(Some(&self.id), &outcome);
        Outgoing::Answer {
            message: if message.len() > SMALL_ANSWER_BYTES {
                self.common.backlog.count(message, self.client.as_ref())
            } else {
                message.into()
            },
            retry_after: outcome.is_err().then(|| self.outbox.retry_after()).flatten(),
            error_code: outcome.err().as_ref().and_then(message::error_code),
        }
    }

    /// Lets the work continue, and time out, even while the client is not reading.
    pub(super) fn run_unattended(&mut self) {
        self.running.iter_mut().for_each(RunningJob::run_unattended);
    }
}

/// An outcome that counts against the backlog as soon as it is ready.
type ChargedOutcome = (Outcome, Option<Charge>);

fn charge_outcome(
    outcome: Outcome,
    backlog: &Arc<Backlog>,
    client: Option<&Arc<str>>,
) -> ChargedOutcome {
    match outcome.as_ref().map_or_else(Object::text_len, Object::text_len) {
        ..=SMALL_ANSWER_BYTES => (outcome, None),
        size if backlog.is_full_for(client) => {
            let reason = format!(
                "the gateway is busy: the request ran, but its answer of {size} bytes was dropped, \
                 since too much is unread: the limit is {} bytes, and half of that for one client",
                backlog.limit
            );
            (Err(internal(&reason)), None)
        }
        size => (outcome, Some(backlog.charge(size, client))),
    }
}

fn internal(reason: &str) -> Object {
    message::error(INTERNAL_ERROR, reason)
}

impl Stream for Exchange {
    type Item = Outgoing;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Outgoing>> {
        self.poll_work(cx);
        // After `input_required`, the outbox belongs to the next exchange.
        if (self.running.is_some() || self.outcome.is_some())
            && let Some(message) = self.outbox.pop(cx)
        {
            self.run_unattended();
            return Poll::Ready(Some(Outgoing::Interim(message)));
        }
        let outcome = match self.running {
            Some(_) => Some((ready!(self.poll_questions(cx)), None)),
            None => self.outcome.take(),
        };
        Poll::Ready(outcome.map(|(outcome, _charge)| self.answer(outcome)))
    }
}
