//! Gives each client, or each user, their own connection to a service that must not be shared.
//!
//! The supervised connection still supplies the catalog and the status, but receives no calls.

use std::{
    cmp::Reverse,
    future::pending,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use futures_util::{FutureExt, future::OptionFuture};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, Semaphore, watch},
    time::{Instant, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{Service, attempt::Attempt, driver::PROBE_TIMEOUT, service::Version};
use crate::{
    CallContext, CallError, Caller, CallerHeaders, ClientSession, Connection, Failure, Identity,
    LoginState, Method, Object, Request, config::Entry, is_within_share,
};

/// How many users of a `per_user` service are connected at once. Each has only an HTTP session.
const MAX_USERS: usize = 1_000;

/// The connections of one version of a service's settings.
pub(super) struct Isolation {
    version: Version,
    /// Whether a connection belongs to a client and holds its state, and not to a user.
    is_per_client: bool,
    limit: usize,
    stop: CancellationToken,
    slots: Mutex<Vec<Arc<Slot>>>,
    /// Unlike `slots`, this counts the processes that are still stopping.
    permits: Semaphore,
}

#[derive(Clone)]
pub(super) enum Owner {
    Session(ClientSession),
    /// A token, or all the clients of one user.
    Token(Arc<str>),
    /// One request, which may lead to many calls or subscriptions at once.
    Request(Option<Arc<dyn CallerHeaders>>),
}

struct Slot {
    owner: Owner,
    /// Whose share the slot counts against.
    identity: Option<Arc<Identity>>,
    /// Whether the owner has to be told when the connection has ended.
    keeps_state: bool,
    connection: watch::Sender<Option<Result<Arc<dyn Connection>, Failure>>>,
    /// The number of leases, and when the last one ended.
    leases: watch::Sender<(usize, Instant)>,
    timed_out: Notify,
    retired: CancellationToken,
    /// Whether the owner has called this connection and has not yet been told that it ended.
    has_state: AtomicBool,
}

/// Keeps a client's connection from being closed as idle.
pub(super) struct Lease(Arc<Slot>);

impl Owner {
    fn of(caller: &Caller) -> Self {
        let lasting =
            caller.session.clone().map(Self::Session).or(caller.token.clone().map(Self::Token));
        lasting.unwrap_or_else(|| Self::Request(caller.headers.clone()))
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Session(one), Self::Session(other)) => one == other,
            (Self::Token(one), Self::Token(other)) => one == other,
            (Self::Request(Some(one)), Self::Request(Some(other))) => Arc::ptr_eq(one, other),
            _ => false,
        }
    }

    fn outlives_request(&self) -> bool {
        !matches!(self, Self::Request(_))
    }

    pub(super) fn may_return(&self) -> bool {
        self.outlives_request() && !matches!(self, Self::Session(session) if session.has_ended())
    }
}

impl Service {
    /// Returns the caller's own connection, once it has started, if the caller must not share one.
    pub(super) async fn own_connection(
        &self,
        method: Method,
        context: &CallContext,
    ) -> Result<Option<Lease>, CallError> {
        let user = self.login_user(context.caller())?;
        if user.is_none() && !self.setting(|entry| self.runs_for_each_client(entry)) {
            return Ok(None);
        }
        self.set_hosted(true);
        if user.is_none() && self.current_catalog().missing.is_some() {
            self.connection(None).await?;
        }
        let mut has_signed_in = false;
        loop {
            let Some((this, isolation)) = self.this.upgrade().zip(self.isolation()) else {
                // The service is off, or its entry has changed meanwhile.
                self.connection(None).await?;
                return Box::pin(self.own_connection(method, context)).await;
            };
            if let Some(user) = user.filter(|_| !isolation.has_slot_of(context.caller())) {
                let entry = self.entry_for(user).await?;
                if self.login_state(&entry).await? == LoginState::Missing {
                    self.sign_in(&entry, context).await?;
                    has_signed_in = true;
                }
            }
            if let Some(record) = &context.caller().state_record
                && isolation.is_per_client
                && relies_on_state(method)
                && !record.note_state(self.unique_name()).await
            {
                let cause = "the gateway that ran it for you has stopped".into();
                return Err(CallError::StateLost { service: self.id.to_string(), cause });
            }
            let lease = isolation.lease(this, method, context)?;
            let Err(failure) = lease.connection().await else { return Ok(Some(lease)) };
            match user {
                // The service has been changed or restarted, and the call has not been sent.
                _ if self.isolation().is_none_or(|now| !Arc::ptr_eq(&now, &isolation)) => {}
                Some(user)
                    if failure.needs_login && !std::mem::replace(&mut has_signed_in, true) =>
                {
                    self.sign_in(&self.entry_for(user).await?, context).await?;
                }
                _ => return Err(CallError::Unavailable(failure.reason)),
            }
        }
    }
}

impl Isolation {
    /// `client_limit` is set if each client has a connection, and not only each user.
    pub(super) fn new(
        version: Version,
        stop: CancellationToken,
        client_limit: Option<usize>,
    ) -> Arc<Self> {
        let (is_per_client, limit) = (client_limit.is_some(), client_limit.unwrap_or(MAX_USERS));
        let permits = Semaphore::new(limit.min(Semaphore::MAX_PERMITS));
        Arc::new(Self { version, is_per_client, limit, stop, slots: Mutex::default(), permits })
    }

    fn owner_of(&self, caller: &Caller) -> Owner {
        match caller.identity.as_ref().filter(|_| !self.is_per_client) {
            Some(user) => Owner::Token(user.key.clone()),
            None => Owner::of(caller),
        }
    }

    fn has_slot_of(&self, caller: &Caller) -> bool {
        let owner = self.owner_of(caller);
        self.slots.lock().iter().any(|slot| slot.owner.is(&owner) && !slot.retired.is_cancelled())
    }

    /// Ends an idle connection, if the caller could not have a new one otherwise.
    fn make_room(
        &self,
        slots: &[Arc<Slot>],
        service: &Service,
        caller: &Caller,
    ) -> Result<(), CallError> {
        const UNIT: &str = "clients of its own";
        let key_of = |slot: &Slot| slot.identity.as_ref().map(|it| it.key.clone());
        let held_by = |key: &Option<Arc<str>>| {
            slots.iter().filter(|it| key.is_some() && key_of(it) == *key).count()
        };
        let own_key = caller.identity.as_ref().map(|it| it.key.clone());
        let (holds, limit) = (held_by(&own_key), self.limit);
        if is_within_share(holds, limit.saturating_sub(slots.len())) {
            return Ok(());
        }
        // Most clients never say that they have left. Only a caller who has no connection may end
        // another's, and takes it from whoever has the most.
        let idle = slots
            .iter()
            .filter(|it| it.leases.borrow().0 == 0 && (holds == 0 || key_of(it) == own_key));
        let evicted =
            idle.min_by_key(|it| (Reverse(held_by(&key_of(it)).max(1)), it.leases.borrow().1));
        let Some(evicted) = evicted else {
            return Err(if holds == 0 {
                service.busy(limit, UNIT)
            } else {
                service.over_share(holds, UNIT)
            });
        };
        let cause = match holds {
            0 => format!("it runs for {limit} clients at most, and you had been idle longest"),
            _ => format!(
                "it may run for {holds} of your clients now, and this one had been idle longest"
            ),
        };
        evicted.retire(service, &cause);
        Ok(())
    }

    /// Ends all the connections, since the service's settings have changed.
    pub(super) fn retire_all(&self, service: &Service) {
        let cause = "the service was changed or restarted";
        self.slots.lock().iter().for_each(|slot| slot.retire(service, cause));
    }

    /// Leases the caller's own connection for a request of this `method`, starting it if needed.
    fn lease(
        self: &Arc<Self>,
        service: Arc<Service>,
        method: Method,
        context: &CallContext,
    ) -> Result<Lease, CallError> {
        let owner = self.owner_of(context.caller());
        let mut slots = self.slots.lock();
        slots.retain(|slot| !slot.retired.is_cancelled());
        if relies_on_state(method)
            && let Some(cause) = service.lost_states.take(&owner)
        {
            return Err(CallError::StateLost { service: service.id.to_string(), cause });
        }
        if let Some(slot) = slots.iter().find(|slot| slot.owner.is(&owner)) {
            slot.leases.send_modify(|(leases, _)| *leases += 1);
            return Ok(Lease(slot.clone()));
        }
        self.make_room(&slots, &service, context.caller())?;
        let slot = Arc::new(Slot {
            owner,
            identity: context.caller().identity.clone(),
            keeps_state: self.is_per_client,
            connection: watch::Sender::new(None),
            leases: watch::Sender::new((1, Instant::now())),
            timed_out: Notify::new(),
            retired: self.stop.child_token(),
            has_state: AtomicBool::new(false),
        });
        slots.push(slot.clone());
        let tasks = service.host.tasks.clone();
        tasks.spawn(self.clone().run_slot(service, slot.clone(), context.clone()));
        Ok(Lease(slot))
    }

    async fn run_slot(self: Arc<Self>, service: Arc<Service>, slot: Arc<Slot>, first: CallContext) {
        let mut open = None;
        let life = async {
            let permit = self.permits.acquire().await;
            let (connection, login) = match self.connect(&service, first).await {
                Ok(connected) => connected,
                Err(failure) => return slot.fail(failure),
            };
            open = Some((connection.clone(), permit));
            slot.connection.send_replace(Some(Ok(connection.clone())));
            let cause = tokio::select! {
            failure = connection.lost() => failure.reason,
            () = slot.stalled(&*connection) => "it stopped answering".into(),
            Some(()) = OptionFuture::from(login.as_ref().map(|it| follow_user(&service, it, &*connection))) => {
            "you were signed out".into()
            }
            };
            let _no_new_lease = self.slots.lock();
            slot.retire(&service, &cause);
        };
        tokio::select! {
            () = life => {}
            () = self.abandoned(&service, &slot) => {}
            () = slot.retired.cancelled() => {}
        }
        slot.fail(Failure::new("it was stopped"));
        self.slots.lock().retain(|other| !Arc::ptr_eq(other, &slot));
        if let Some((connection, _permit)) = open {
            // A restart is meant for a process that is stuck, and not for the users' calls in flight.
            let is_restarted = service.isolation().is_some_and(|now| !Arc::ptr_eq(&now, &self));
            if service.has_successor(&self.version) || is_restarted && !self.is_per_client {
                service.drain(connection.clone()).await;
            }
            connection.close().await;
        }
    }

    /// Returns the connection, and the entry with its user if it has a user's login.
    async fn connect(
        &self,
        service: &Service,
        first: CallContext,
    ) -> Result<(Arc<dyn Connection>, Option<Entry>), Failure> {
        let mut attempt = Attempt::prepare(service, &self.version.entry).await?;
        let user = first
            .caller()
            .identity
            .as_ref()
            .filter(|_| first.caller().is_remote && attempt.entry.is_per_user());
        user.inspect(|user| attempt.entry.sign_in_as(user.as_login_user()));
        let (login, mut context) = (user.map(|_| attempt.entry.clone()), attempt.context());
        // A user's clients may differ in what they can do, so theirs is offered what a shared one is.
        (context.memo, context.owner) =
            (service.current_catalog().memo.clone(), self.is_per_client.then_some(first));
        let mut connected = attempt.connect(&context).await;
        if let Err(failure) = &mut connected {
            failure.reason = context.log.clean(&failure.reason);
        }
        Ok((connected?, login))
    }

    /// Resolves once the slot's client is gone, or has not used it for too long.
    async fn abandoned(&self, service: &Service, slot: &Slot) {
        // A session signals its own end, so by default no idle timeout discards its state.
        let by_default = match slot.owner {
            Owner::Session(_) => Duration::MAX,
            _ => service.host.limits.idle_timeout,
        };
        let allowed = self.version.entry.idle_timeout.unwrap_or(by_default);
        let idle = async {
            let mut leases = slot.leases.subscribe();
            loop {
                let _ = leases.wait_for(|(leases, _)| *leases == 0).await;
                if !slot.owner.outlives_request()
                    || timeout(allowed, leases.changed()).await.is_err()
                {
                    let _no_new_lease = self.slots.lock();
                    if slot.leases.borrow().0 == 0 {
                        return slot.retire(service, &super::lost_state::idle_cause(allowed));
                    }
                }
            }
        };
        let gone = async {
            match &slot.owner {
                Owner::Session(session) => session.ended().await,
                _ => pending().await,
            }
        };
        tokio::select! {
            () = idle => {}
            () = gone => {}
        }
    }
}

/// Subscriptions are renewed in the background, so no client would see an error about lost state there.
fn relies_on_state(method: Method) -> bool {
    matches!(method, Method::CallTool | Method::GetPrompt | Method::ReadResource)
}

/// Passes on what a user's connection lists, and resolves once that user has been signed out.
async fn follow_user(service: &Service, entry: &Entry, connection: &dyn Connection) {
    let (mut catalog, mut store) = (connection.catalog(), service.host.database.signal());
    catalog.mark_changed();
    loop {
        tokio::select! {
        Ok(()) = catalog.changed() => service.note_user_catalog(&catalog.borrow().clone()),
        Ok(()) = store.changed() => if matches!(service.login_state(entry).await, Ok(LoginState::Missing)) {
        return;
        },
        else => return pending().await,
        }
    }
}

impl Slot {
    /// Ends the connection. If it held state, the owner's next call fails with `cause`.
    fn retire(&self, service: &Service, cause: &str) {
        if self.has_state.swap(false, SeqCst) && self.keeps_state {
            service.lost_states.add(self.owner.clone(), cause.to_owned());
        }
        self.retired.cancel();
    }

    /// Fails the calls that are still waiting for the connection to start.
    fn fail(&self, failure: Failure) {
        self.retired.cancel();
        self.connection.send_modify(|outcome| _ = outcome.get_or_insert(Err(failure)));
    }

    /// Resolves once a call has timed out and the probe after it has failed too.
    async fn stalled(&self, connection: &dyn Connection) {
        loop {
            self.timed_out.notified().await;
            if !matches!(timeout(PROBE_TIMEOUT, connection.probe()).await, Ok(Ok(()))) {
                return;
            }
        }
    }
}

impl Lease {
    async fn connection(&self) -> Result<Arc<dyn Connection>, Failure> {
        let mut connection = self.0.connection.subscribe();
        let outcome = connection.wait_for(Option::is_some).await.ok().and_then(|it| it.clone());
        outcome.unwrap_or_else(|| Err(Failure::new("it was stopped")))
    }

    pub(super) async fn started(&self) -> Result<Arc<dyn Connection>, CallError> {
        self.connection().await.map_err(|failure| CallError::Unavailable(failure.reason))
    }

    pub(super) async fn request(
        &self,
        service: &Service,
        request: Request,
        context: &CallContext,
    ) -> Result<Object, CallError> {
        let mut caller = context.caller().clone();
        // A retry would reach a new process, which knows nothing of the pending input request.
        caller.retries &= self.0.owner.outlives_request();
        let (slot, connection) = (&self.0, self.started().await?);
        let is_call = request.method != Method::Subscribe;
        let had_state = slot.has_state.fetch_or(is_call, SeqCst);
        let outcome = connection.request(request, &context.clone().with_caller(caller)).await;
        match &outcome {
            Err(CallError::NotExecuted(cause)) => {
                slot.retire(service, cause);
                if !had_state && is_call {
                    service.lost_states.take(&slot.owner);
                }
            }
            // This error already tells the owner that the process has ended.
            Err(CallError::Unavailable(_))
                if is_call && connection.lost().now_or_never().is_some() =>
            {
                slot.retire(service, "");
                service.lost_states.take(&slot.owner);
            }
            _ => {}
        }
        outcome
    }

    pub(super) fn note_timeout(&self) {
        self.0.timed_out.notify_one();
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.leases.send_modify(|leases| *leases = (leases.0 - 1, Instant::now()));
    }
}
