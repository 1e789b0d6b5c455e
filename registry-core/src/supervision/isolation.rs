//! A connection for each client, for a service that is not to be shared.
//!
//! The supervised connection goes on giving the catalog and the status, and gets no calls.

use std::{future::pending, sync::Arc};

use parking_lot::Mutex;
use tokio::{
    sync::{Notify, Semaphore, watch},
    time::{Instant, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{Service, attempt::Attempt, driver::PROBE_TIMEOUT};
use crate::{
    CallContext, CallError, Caller, CallerHeaders, ClientSession, Connection, Failure, Object,
    Request, config::Entry,
};

/// The connections of one version of a service's settings.
pub(super) struct Isolation {
    entry: Arc<Entry>,
    stop: CancellationToken,
    slots: Mutex<Vec<Arc<Slot>>>,
    /// Unlike `slots`, this counts the processes that are still stopping.
    places: Semaphore,
}

enum Owner {
    Session(ClientSession),
    Token(Arc<str>),
    /// One request, which may lead to many calls or subscriptions at once.
    Request(Option<Arc<dyn CallerHeaders>>),
}

struct Slot {
    owner: Owner,
    connection: watch::Sender<Option<Result<Arc<dyn Connection>, String>>>,
    /// How many leases there are, and when the last one ended.
    leases: watch::Sender<(usize, Instant)>,
    timed_out: Notify,
    retired: CancellationToken,
}

/// Keeps a client's connection from being closed as idle.
pub(super) struct Lease(Arc<Slot>);

impl Owner {
    fn of(caller: &Caller) -> Self {
        let lasting =
            caller.session.clone().map(Self::Session).or(caller.token.clone().map(Self::Token));
        lasting.unwrap_or_else(|| Self::Request(caller.headers.clone()))
    }

    fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Session(one), Self::Session(other)) => one == other,
            (Self::Token(one), Self::Token(other)) => one == other,
            (Self::Request(Some(one)), Self::Request(Some(other))) => Arc::ptr_eq(one, other),
            _ => false,
        }
    }

    fn comes_again(&self) -> bool {
        !matches!(self, Self::Request(_))
    }
}

impl Isolation {
    pub(super) fn new(entry: Arc<Entry>, stop: CancellationToken, limit: usize) -> Arc<Self> {
        let places = Semaphore::new(limit.min(Semaphore::MAX_PERMITS));
        Arc::new(Self { entry, stop, slots: Mutex::default(), places })
    }

    /// The caller's own connection, which is started if need be.
    pub(super) fn lease(
        self: &Arc<Self>,
        service: Arc<Service>,
        context: &CallContext,
    ) -> Result<Lease, CallError> {
        let owner = Owner::of(context.caller());
        let mut slots = self.slots.lock();
        slots.retain(|slot| !slot.retired.is_cancelled());
        if let Some(slot) = slots.iter().find(|slot| slot.owner.is(&owner)) {
            slot.leases.send_modify(|(leases, _)| *leases += 1);
            return Ok(Lease(slot.clone()));
        }
        let limit = service.host.limits.clients_per_service;
        if slots.len() >= limit {
            // Most clients leave without a word, so the one that has been idle longest makes room.
            let idle = slots.iter().filter(|slot| slot.leases.borrow().0 == 0);
            let longest = idle.min_by_key(|slot| slot.leases.borrow().1);
            longest.ok_or_else(|| service.busy(limit, "clients of its own"))?.retired.cancel();
        }
        let slot = Arc::new(Slot {
            owner,
            connection: watch::Sender::new(None),
            leases: watch::Sender::new((1, Instant::now())),
            timed_out: Notify::new(),
            retired: self.stop.child_token(),
        });
        slots.push(slot.clone());
        let tasks = service.host.tasks.clone();
        tasks.spawn(self.clone().keep(service, slot.clone(), context.clone()));
        Ok(Lease(slot))
    }

    async fn keep(self: Arc<Self>, service: Arc<Service>, slot: Arc<Slot>, first: CallContext) {
        let mut open = None;
        let life = async {
            let place = self.places.acquire().await;
            let connection = self.connect(&service, first).await;
            open = connection.clone().ok().map(|connection| (connection, place));
            let Ok(connection) = connection.map_err(|failure| slot.fail(failure.reason)) else {
                return;
            };
            slot.connection.send_replace(Some(Ok(connection.clone())));
            tokio::select! {
                _ = connection.lost() => {}
                () = slot.stalled(&*connection) => {}
            }
        };
        tokio::select! {
            () = life => {}
            () = self.unwanted(&service, &slot) => {}
            () = slot.retired.cancelled() => {}
        }
        slot.fail("it was stopped".into());
        self.slots.lock().retain(|other| !Arc::ptr_eq(other, &slot));
        if let Some((connection, _place)) = open {
            connection.close().await;
        }
    }

    async fn connect(
        &self,
        service: &Service,
        owner: CallContext,
    ) -> Result<Arc<dyn Connection>, Failure> {
        let attempt = Attempt::prepare(service, &self.entry).await?;
        let mut context = attempt.context();
        (context.memo, context.owner) = (service.current_catalog().memo.clone(), Some(owner));
        let connected = attempt.connect(&context).await;
        connected.map_err(|failure| Failure::new(context.log.clean(&failure.reason)))
    }

    /// Resolves once the slot's client is gone, or has not used it for too long.
    async fn unwanted(&self, service: &Service, slot: &Slot) {
        let allowed = self.entry.idle_timeout.unwrap_or(service.host.limits.idle_timeout);
        let idle = async {
            let mut leases = slot.leases.subscribe();
            loop {
                let _ = leases.wait_for(|(leases, _)| *leases == 0).await;
                if !slot.owner.comes_again() || timeout(allowed, leases.changed()).await.is_err() {
                    let _no_new_lease = self.slots.lock();
                    if slot.leases.borrow().0 == 0 {
                        return slot.retired.cancel();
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

impl Slot {
    /// Ends the wait for a connection, if that is still going on.
    fn fail(&self, reason: String) {
        self.retired.cancel();
        self.connection.send_modify(|outcome| _ = outcome.get_or_insert(Err(reason)));
    }

    /// Resolves once neither a call nor the probe after it got an answer.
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
    pub(super) async fn started(&self) -> Result<Arc<dyn Connection>, CallError> {
        let mut connection = self.0.connection.subscribe();
        let outcome = connection.wait_for(Option::is_some).await.ok().and_then(|it| it.clone());
        outcome.ok_or(CallError::Cancelled)?.map_err(CallError::Unavailable)
    }

    pub(super) async fn request(
        &self,
        request: Request,
        context: &CallContext,
    ) -> Result<Object, CallError> {
        let mut caller = context.caller().clone();
        // A call that came again would find another process, which knows nothing of its question.
        caller.retries &= self.0.owner.comes_again();
        let outcome =
            self.started().await?.request(request, &context.clone().with_caller(caller)).await;
        if let Err(CallError::TurnedAway(_)) = outcome {
            self.0.retired.cancel();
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
