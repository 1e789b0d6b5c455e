//! Attributes a server's message to a caller when the transport does not say whose it is.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use mcpweave_registry_core::{CallContext, ClientSession};
use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};

/// A server may continue a cancelled call, and need not say when it has stopped.
const ABANDONED_CALL_TTL: Duration = Duration::from_secs(30);
const MAX_ABANDONED: usize = 1_024;

pub(super) struct Callers {
    /// Whether the connection belongs to a single client.
    pub(super) private: bool,
    state: Mutex<State>,
    emptied: Notify,
}

#[derive(Default)]
struct State {
    /// The calls in flight by id, so the newest is last.
    open: BTreeMap<u64, Call>,
    abandoned: VecDeque<Abandoned>,
    clients_seen: ClientsSeen,
}

struct Call {
    context: CallContext,
    may_log: bool,
    is_task: bool,
}

struct Abandoned {
    id: u64,
    session: Option<ClientSession>,
    when: Instant,
}

/// The clients that have used the connection so far.
#[derive(Default)]
enum ClientsSeen {
    #[default]
    Nobody,
    One(Box<CallContext>),
    Several,
}

/// Why a message cannot be attributed to a single caller.
#[derive(Debug, PartialEq)]
pub(super) enum AttributionError {
    NoCall,
    SeveralClients,
}

impl Callers {
    pub(super) fn new(owner: Option<CallContext>) -> Self {
        let private = owner.is_some();
        let state = State {
            clients_seen: owner.map(Box::new).map_or(ClientsSeen::Nobody, ClientsSeen::One),
            ..State::default()
        };
        Self { private, state: Mutex::new(state), emptied: Notify::new() }
    }

    pub(super) fn enter(&self, id: u64, context: &CallContext, may_log: bool) -> OpenCall<'_> {
        let call = Call { context: context.clone(), may_log, is_task: false };
        let mut state = self.state.lock();
        state.open.insert(id, call);
        match &state.clients_seen {
            ClientsSeen::Nobody => state.clients_seen = ClientsSeen::One(context.clone().into()),
            ClientsSeen::One(first) if !self.private && !is_same_client(first, context) => {
                state.clients_seen = ClientsSeen::Several;
            }
            _ => {}
        }
        OpenCall { callers: self, id, answered: false }
    }

    /// Returns the call `id`, unless it has ended. A call stays open while its task runs.
    pub(super) fn call(&self, id: u64) -> Option<CallContext> {
        self.state.lock().open.get(&id).map(|call| call.context.clone())
    }

    /// Records the answer to an abandoned call, which shows that the server has finished it.
    pub(super) fn note_late_answer(&self, id: u64) {
        self.state.lock().abandoned.retain(|call| call.id != id);
    }

    /// Returns the calls that a question may be about, newest first. All are from the same client.
    pub(super) fn question_recipients(&self) -> Result<Vec<CallContext>, AttributionError> {
        let state = self.state.lock();
        // A task's questions name their task, and it could stand in the way of others for hours.
        let has_only_tasks = state.open.values().all(|call| call.is_task);
        let open = state
            .open
            .values()
            .rev()
            .filter(|call| has_only_tasks || !call.is_task)
            .map(|call| &call.context);
        let Some(newest) = open.clone().next() else {
            return match &state.clients_seen {
                ClientsSeen::One(owner) if self.private => Ok(vec![CallContext::clone(owner)]),
                _ => Err(AttributionError::NoCall),
            };
        };
        let abandoned = state.abandoned.iter().filter(|it| it.when.elapsed() < ABANDONED_CALL_TTL);
        let others = open.clone().skip(1).map(|it| &it.caller().session);
        if self.private
            || others.chain(abandoned.map(|it| &it.session)).all(|it| is_same_session(it, newest))
        {
            Ok(open.cloned().collect())
        } else {
            Err(AttributionError::SeveralClients)
        }
    }

    /// Returns the caller who should get a log message. Once several clients have called, no one
    /// does, since the message may be about a call that ended long ago.
    pub(super) fn log_recipient(&self) -> Option<CallContext> {
        self.sole_recipient(|may_log| may_log)
    }

    /// Like `log_recipient`. `takes_it` is told whether a call has asked for logs.
    pub(super) fn sole_recipient(&self, takes_it: fn(bool) -> bool) -> Option<CallContext> {
        let state = self.state.lock();
        let ClientsSeen::One(only) = &state.clients_seen else { return None };
        let newest = state.open.values().rev().find(|call| takes_it(call.may_log));
        Some(newest.map_or(&**only, |call| &call.context).clone())
    }

    pub(super) fn is_idle(&self) -> bool {
        self.state.lock().open.is_empty()
    }

    pub(super) fn has_had_several_clients(&self) -> bool {
        matches!(self.state.lock().clients_seen, ClientsSeen::Several)
    }

    /// Resolves once no call is in flight.
    pub(super) async fn drained(&self) {
        loop {
            let emptied = self.emptied.notified();
            if self.state.lock().open.is_empty() {
                return;
            }
            emptied.await;
        }
    }
}

/// Calls without a session are from the same client if they share a personal token, a request, or a
/// program of the local user. Calls that came through no front are the local user's too.
fn is_same_client(one: &CallContext, other: &CallContext) -> bool {
    let (one, other) = (one.caller(), other.caller());
    let is_same_request = || match (&one.headers, &other.headers) {
        (Some(one), Some(other)) => Arc::ptr_eq(one, other),
        (None, None) => one.token == other.token,
        _ => false,
    };
    one.session == other.session
        && (one.session.is_some()
            || one.has_personal_token && one.token == other.token
            || one.is_local_user
                && other.is_local_user
                && one.name == other.name
                && one.token == other.token
            || is_same_request())
}

/// Two calls without a session never match, since they may come from different clients.
fn is_same_session(session: &Option<ClientSession>, context: &CallContext) -> bool {
    session.is_some() && *session == context.caller().session
}

pub(super) struct OpenCall<'a> {
    callers: &'a Callers,
    id: u64,
    answered: bool,
}

impl OpenCall<'_> {
    pub(super) fn note_task(&self) {
        self.callers
            .state
            .lock()
            .open
            .get_mut(&self.id)
            .into_iter()
            .for_each(|call| call.is_task = true);
    }

    pub(super) fn answered(mut self) {
        self.answered = true;
    }
}

impl Drop for OpenCall<'_> {
    fn drop(&mut self) {
        let mut state = self.callers.state.lock();
        let call = state.open.remove(&self.id);
        if let Some(call) = &call
            && !self.answered
            && !call.is_task
        {
            if state.abandoned.len() == MAX_ABANDONED {
                state.abandoned.pop_front();
            }
            let session = call.context.caller().session.clone();
            state.abandoned.push_back(Abandoned { id: self.id, session, when: Instant::now() });
        }
        if state.open.is_empty() {
            self.callers.emptied.notify_waiters();
        }
    }
}

#[cfg(test)]
mod tests {
    use mcpweave_registry_core::Caller;

    use super::*;

    fn client() -> CallContext {
        let mut caller = Caller::default();
        caller.session = Some(ClientSession::default());
        CallContext::new().with_caller(caller)
    }

    fn is(found: Result<Vec<CallContext>, AttributionError>, client: &CallContext) -> bool {
        found.is_ok_and(|found| is_same_session(&found[0].caller().session, client))
    }

    #[tokio::test(start_paused = true)]
    async fn a_cancelled_call_could_be_the_asker_until_it_answers_or_is_long_gone() {
        let (callers, one, other) = (Callers::new(None), client(), client());
        let _open = callers.enter(1, &one, true);
        drop(callers.enter(2, &other, true));
        assert_eq!(callers.question_recipients().unwrap_err(), AttributionError::SeveralClients);
        callers.note_late_answer(2);
        assert!(is(callers.question_recipients(), &one));

        drop(callers.enter(3, &other, true));
        assert_eq!(callers.question_recipients().unwrap_err(), AttributionError::SeveralClients);
        tokio::time::sleep(ABANDONED_CALL_TTL).await;
        assert!(is(callers.question_recipients(), &one));
    }

    #[tokio::test]
    async fn between_calls_only_a_lone_client_is_told_and_only_an_owner_is_asked() {
        let (shared, one) = (Callers::new(None), client());
        shared.enter(1, &one, true).answered();
        assert!(is_same_session(&shared.log_recipient().unwrap().caller().session, &one));
        assert_eq!(shared.question_recipients().unwrap_err(), AttributionError::NoCall);
        shared.enter(2, &client(), true).answered();
        assert!(shared.log_recipient().is_none());
        let _open = shared.enter(3, &one, true);
        assert!(shared.log_recipient().is_none(), "it may be about the other's call");
        assert!(is(Callers::new(Some(one.clone())).question_recipients(), &one));
    }
}
