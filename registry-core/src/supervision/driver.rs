//! Runs the state machine's effects, and turns what happens to the service into its events.

use std::{
    future::pending,
    sync::{Arc, atomic::Ordering::SeqCst},
    time::{Duration, SystemTime},
};

use futures_util::FutureExt;
use tokio::{
    sync::watch,
    time::{Instant, sleep_until, timeout, timeout_at},
};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{
    Service,
    attempt::Attempt,
    client_cache::ClientCache,
    machine::{Effect, Event, State},
    per_user::add_missing,
    service::{Link, STARTING, Version},
};
use crate::{
    Catalog, Connection, Failure, ListKind, ServiceLog, ServiceStatus, Status, Withheld,
    config::Entry,
};

pub(super) const PROBE_TIMEOUT: Duration = Duration::from_secs(10);
/// After a lost connection, calls wait for the retry if it is due within this time.
const MAX_AWAITED_RETRY_DELAY: Duration = Duration::from_secs(2);
const ONLY_USERS: &str =
    "each user signs in to it as themselves; to call it from here, run `mcpweave login` for it";
/// The longest wait that a server can ask for.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(60 * 60);
/// How long a start waits for a stdio client's first message, which normally comes at once.
const CLIENT_WAIT: Duration = Duration::from_secs(1);
/// How many of a server's repaired definitions are named in its log.
const LOGGED_DEFINITIONS: usize = 10;

/// The supervision of one version of a service's settings.
pub(super) struct Run {
    pub(super) entry: Arc<Entry>,
    pub(super) version: Version,
    pub(super) generation: u64,
    pub(super) stop: CancellationToken,
    pub(super) previous_ended: CancellationToken,
    pub(super) ended: DropGuard,
}

pub(super) async fn supervise(service: Arc<Service>, run: Run) {
    let mut driver = Driver {
        log: Attempt::log(&service, run.entry.redactor()),
        service: &service,
        run: &run,
        state: State::Idle,
        connection: None,
        closed: run.previous_ended.clone(),
        fingerprint: None,
        client_cache: None,
        cached: None,
        awaited: None,
        last_worked: None,
        client_due: Instant::now() + CLIENT_WAIT,
        linger: None,
        resources_vary: false,
        listed: None,
        screen_changes: service.host.screen.as_ref().map(|screen| screen.changes()),
        catalog: Arc::new(Catalog::missing(STARTING)),
        warnings: Vec::new(),
        failure: None,
        last_loss: None,
        lost_just_now: false,
        last_attempt: Instant::now(),
        retries_for_call: false,
        timer: Instant::now(),
        running_since: Instant::now(),
        only_listing: false,
        lacks_client: false,
        lists_through_users: false,
    };
    run.stop.run_until_cancelled(driver.drive()).await;
    driver.drain_beside_successor();
    driver.disconnect();
    driver.closed.cancelled().await;
    drop(run.ended);
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Awaited {
    /// The client has not said what it can do, so it is not known which catalog applies.
    Client,
    /// The cached catalog may be wrong, and is served only if the start is slow or fails.
    LiveCatalog,
    /// The catalog is that of the previous settings, and is served only until the start ends.
    NewSettings,
}

pub(super) struct Driver<'a> {
    pub(super) service: &'a Service,
    pub(super) run: &'a Run,
    state: State,
    log: ServiceLog,
    connection: Option<Arc<dyn Connection>>,
    /// Cancelled once the previous connection has closed. Two processes of one service could
    /// compete for a port or a file.
    closed: CancellationToken,
    fingerprint: Option<String>,
    /// Where the catalog is cached for the session's client, if there is one.
    pub(super) client_cache: Option<ClientCache>,
    /// The catalog that was last read from there, unless the server has changed since.
    pub(super) cached: Option<Arc<Catalog>>,
    /// What list requests have to wait for, although no start is under way or a catalog is at hand.
    pub(super) awaited: Option<Awaited>,
    pub(super) last_worked: Option<SystemTime>,
    /// The time from which a start no longer waits for the session's client.
    pub(super) client_due: Instant,
    /// How long the server stays up without a call, if it was started only for the cache.
    pub(super) linger: Option<Duration>,
    /// See [`Listing::resources_vary`](super::client_cache::Listing::resources_vary).
    pub(super) resources_vary: bool,
    /// The full catalog that the service last listed. `catalog` is the part that is served.
    pub(super) listed: Option<Arc<Catalog>>,
    /// Notified when the screen's decisions may have changed.
    screen_changes: Option<watch::Receiver<()>>,
    pub(super) catalog: Arc<Catalog>,
    /// The catalog warnings that have already been logged.
    warnings: Vec<String>,
    /// The last failure, with what the service had printed by then.
    pub(super) failure: Option<(Failure, Vec<String>)>,
    /// Like `failure`, for the last lost connection. It is kept until a new one passes a probe.
    last_loss: Option<(Failure, Vec<String>)>,
    lost_just_now: bool,
    pub(super) last_attempt: Instant,
    /// Whether a call ends the wait for the next retry.
    pub(super) retries_for_call: bool,
    /// When the next probe or retry is due.
    pub(super) timer: Instant,
    pub(super) running_since: Instant,
    /// Whether this connection was made only to fetch the catalog, with no call waiting for it.
    pub(super) only_listing: bool,
    /// Whether this connection was made before the session's client had introduced itself.
    lacks_client: bool,
    /// Whether the service has no connection of its own, since only its users are signed in.
    pub(super) lists_through_users: bool,
}

impl Driver<'_> {
    async fn drive(&mut self) {
        if self.load_cached_catalog().await {
            self.keep_last_catalog();
            self.handle(Event::Demand);
        }
        loop {
            self.publish();
            let event = self.next_event().await;
            self.handle(event);
        }
    }

    /// While a service starts with new settings, calls to its tools wait instead of being unknown.
    fn keep_last_catalog(&mut self) {
        let last = self.service.current_catalog();
        if self.catalog.missing.is_some() && last.missing.is_none() {
            let mut last = Catalog::clone(&last);
            (last.memo, last.withheld) = (self.catalog.memo.clone(), Vec::new());
            (self.listed, self.awaited) = (Some(Arc::new(last)), Some(Awaited::NewSettings));
            self.screen();
        }
    }

    fn handle(&mut self, event: Event) {
        let (state, effects) = self.state.next(event);
        self.lost_just_now = false;
        for effect in effects {
            match effect {
                // `next_event` connects in the state that accompanies this effect.
                Effect::Connect => {}
                Effect::Disconnect => self.disconnect(),
                Effect::ProbeAfter(delay) => self.timer = Instant::now() + delay,
                Effect::RetryAfter(delay) => {
                    let asked = self.failure.as_ref().and_then(|(failure, _)| failure.retry_after);
                    let delay = delay.max(asked.unwrap_or_default().min(MAX_RETRY_AFTER));
                    self.timer = Instant::now() + delay;
                    self.lost_just_now = matches!(self.state, State::Running { .. })
                        && delay <= MAX_AWAITED_RETRY_DELAY;
                }
            }
        }
        self.state = state;
    }

    async fn next_event(&mut self) -> Event {
        let outcome = match (self.state, self.connection.clone()) {
            (_, Some(connection)) => self.watch(&*connection).await,
            (State::Idle, None) => {
                self.rest().await;
                Ok(Event::Demand)
            }
            (State::Waiting { .. }, None) => {
                self.wait_for_retry().await;
                Ok(Event::RetryDue)
            }
            (_, None) => {
                self.last_attempt = Instant::now();
                self.connect().await
            }
        };
        outcome.unwrap_or_else(|failure| {
            // A restart would undo `pool stop`. The next call starts the pool again.
            let is_pooled = self.connection.as_ref().is_some_and(|it| it.is_pooled());
            if is_pooled && failure.was_terminated && self.rests() {
                self.log.note(&failure);
                return Event::Unused;
            }
            self.note(failure);
            if let Some((failure, _)) = self.failure.as_ref().filter(|_| self.connection.is_some())
            {
                self.service.lost_states.note_end(&failure.reason);
            }
            self.last_loss = if self.connection.is_some() { self.failure.clone() } else { None };
            Event::Failed { jitter: fastrand::f64() }
        })
    }

    /// Applies the screen's changes until `end`, while there is no connection to watch.
    pub(super) async fn screening_until<T>(&mut self, end: impl Future<Output = T>) -> T {
        let mut end = std::pin::pin!(end);
        loop {
            tokio::select! {
                outcome = &mut end => return outcome,
                () = next_screen_change(&mut self.screen_changes) => {}
            }
            self.screen();
            self.publish();
        }
    }

    async fn connect(&mut self) -> Result<Event, Failure> {
        self.closed.cancelled().await;
        let attempt = Attempt::prepare(self.service, &self.run.entry).await?;
        let mut context = attempt.context();
        self.log = context.log.clone();
        context.memo = self.catalog.memo.clone();
        context.generation = self.run.generation;
        if let Some(client) = attempt.owner() {
            context.owner = timeout_at(self.client_due, client.context()).await.ok().flatten();
            self.lacks_client = context.owner.is_none();
        }
        if self.failure.is_none() && !context.withheld_variables.is_empty() {
            self.log.note(format_args!(
                "not passing on {}; if it needs one, add that to its `env_vars`",
                context.withheld_variables.join(", ")
            ));
        }
        // Only a running gateway has users. A command that took their lists would pass old ones as live.
        let has_users = attempt.entry.is_per_user()
            && self.service.host.session.client.is_none()
            && !self.service.host.is_transient;
        let connection = loop {
            match attempt.connect(&context).await {
                Err(failure) if failure.needs_login && has_users => {
                    Box::pin(self.list_through_users(&attempt)).await
                }
                connected => break self.connection.insert(connected?),
            }
        };
        let (live, runs_old_code) =
            (connection.catalog().borrow().clone(), connection.runs_old_code());
        self.resources_vary |= self
            .cached
            .as_ref()
            .is_some_and(|it| it.list(ListKind::Resources) != live.list(ListKind::Resources));
        self.fingerprint = Some(attempt.fingerprint());
        let has_client = self.service.host.session.client.is_some() && !self.lacks_client;
        self.client_cache = (has_client && !runs_old_code).then(|| {
            ClientCache::new(self.service, &attempt, context.owner.as_ref(), self.run.generation)
        });
        self.listed.take_if(|_| self.awaited == Some(Awaited::NewSettings));
        (self.awaited, self.last_worked) = (None, Some(SystemTime::now()));
        self.running_since = Instant::now();
        self.only_listing = !self.service.is_demanded();
        if self.failure.take().is_some() {
            self.log.warn("it is running again");
        }
        self.adopt_catalog(false);
        Ok(Event::Connected)
    }

    async fn watch(&mut self, connection: &dyn Connection) -> Result<Event, Failure> {
        let mut catalog = connection.catalog();
        // The catalog may have changed between the last adoption and this subscription.
        catalog.mark_changed();
        let (due, mut screen_changes) = (self.timer, self.screen_changes.clone());
        let mut probe = std::pin::pin!(async {
            sleep_until(due).await;
            let silent = || Err(Failure::new(format!("no answer within {PROBE_TIMEOUT:?}")));
            timeout(PROBE_TIMEOUT, connection.probe()).await.unwrap_or_else(|_| silent())
        });
        let mut user_catalog = self.service.user_catalog.subscribe();
        let late_client = self.service.host.session.client.as_ref().filter(|_| self.lacks_client);
        let answer = loop {
            tokio::select! {
                biased;
                failure = connection.lost() => return Err(failure),
                answer = &mut probe => break answer,
                () = self.unused() => return Ok(Event::Unused),
                Some(_) = async { late_client?.context().await } => return Ok(Event::ClientIntroduced),
                Ok(()) = catalog.changed() => {
                    let is_in_use = self.service.usage.has_had_call(self.running_since);
                    self.adopt_catalog(is_in_use && !connection.is_pooled());
                }
                Ok(()) = user_catalog.changed() => self.screen(),
                () = next_screen_change(&mut screen_changes) => {
                    self.screen_changes = screen_changes.clone();
                    self.screen();
                }
            }
            self.publish();
        };
        let usage = &self.service.usage;
        let Err(failure) = answer else {
            (self.failure, self.last_loss) = (None, None);
            usage.timed_out.store(false, SeqCst);
            return Ok(Event::ProbeAnswered);
        };
        self.note(Failure::new(format!("the health probe failed: {failure}")));
        let busy = usage.calls.total() > 0 && !usage.timed_out.load(SeqCst);
        Ok(Event::ProbeMissed { busy })
    }

    /// Lets calls in flight finish on the old connection, while one with the new settings takes over.
    fn drain_beside_successor(&mut self) {
        let has_successor = self.service.has_successor(&self.run.version);
        let is_busy = |it: &mut Arc<dyn Connection>| it.drained().now_or_never().is_none();
        let Some(connection) = self.connection.take_if(|it| has_successor && is_busy(it)) else {
            return;
        };
        let draining = self.service.drain(connection.clone());
        self.service.host.tasks.spawn(async move {
            draining.await;
            connection.close().await;
        });
    }

    fn disconnect(&mut self) {
        if let Some(connection) = self.connection.take() {
            self.closed = CancellationToken::new();
            let closed = self.closed.clone().drop_guard();
            self.service.host.tasks.spawn(async move {
                connection.close().await;
                drop(closed);
            });
        }
    }

    /// `may_be_session_state` means that one of this session's calls could have caused the change.
    fn adopt_catalog(&mut self, may_be_session_state: bool) {
        let (Some(connection), Some(fingerprint)) = (&self.connection, &self.fingerprint) else {
            return;
        };
        let listed = connection.catalog().borrow().clone();
        if self.listed.as_ref().is_some_and(|known| Arc::ptr_eq(known, &listed)) {
            return;
        }
        let is_known = self.client_cache.is_none() && self.listed.as_ref() == Some(&listed);
        // Another session's process would not have what this session has switched on or created.
        if may_be_session_state
            && self.rests()
            && self.cached.as_ref() != Some(&listed)
            && let Some(cache) = &self.client_cache
        {
            cache.clear();
        } else if !is_known && let Ok(text) = serde_json::to_string(&*listed) {
            self.service.host.recorder.memo(fingerprint.clone(), text);
            self.client_cache.iter().for_each(|cache| cache.store(&listed, self.resources_vary));
        }
        self.listed = Some(listed);
        self.screen();
    }

    pub(super) fn screen(&mut self) {
        let Some(listed) = &self.listed else { return };
        let mut listed = Catalog::clone(listed);
        self.service
            .user_catalog
            .borrow()
            .iter()
            .for_each(|of_users| add_missing(&mut listed, of_users));
        let catalog = self.service.screened(&self.run.entry, listed);
        // A cached catalog may be out of date, so it causes no warnings.
        if self.connection.is_some() || self.lists_through_users {
            let withheld =
                if self.serves_all() { Withheld::summary(&catalog.withheld) } else { None };
            let in_filter =
                catalog.filter_warnings.iter().map(|it| format!("in its tool filter, {it}"));
            let mended = &catalog.definition_warnings;
            let more = mended.get(LOGGED_DEFINITIONS..).filter(|more| !more.is_empty());
            let more =
                more.map(|it| format!("and {} more, which `mcpweave check` lists", it.len()));
            let mended =
                mended.iter().take(LOGGED_DEFINITIONS).map(ToString::to_string).chain(more);
            let warnings = in_filter.chain(mended).chain(withheld).collect();
            let logged = std::mem::replace(&mut self.warnings, warnings);
            self.warnings.iter().filter(|it| !logged.contains(it)).for_each(|it| self.log.warn(it));
        }
        self.catalog = Arc::new(catalog);
    }

    fn note(&mut self, mut failure: Failure) {
        failure.reason = self.log.clean(&failure.reason);
        if self.failure.as_ref().is_none_or(|(last, _)| *last != failure) {
            match &self.service.host.source {
                Some(file) => self.log.warn(format_args!("{failure} (in {file})")),
                None => self.log.warn(&failure),
            }
        }
        if self.catalog.missing.is_some() || self.awaited == Some(Awaited::NewSettings) {
            self.listed = None;
            self.catalog = Arc::new(Catalog::failed(&failure.reason));
        }
        self.failure = Some((failure, self.log.tail()));
    }

    /// Returns `false` for an inline upstream: only its manifests know which of its tools are used.
    fn serves_all(&self) -> bool {
        self.service.id.inline.is_none()
    }

    pub(super) fn publish(&self) {
        let mut status = ServiceStatus::new(if self.lists_through_users {
            Status::Idle
        } else {
            self.state.status()
        });
        status.generation = self.run.generation;
        status.failures = self.state.failures();
        status.protocol = self.catalog.protocol.clone();
        status.last_worked = self.last_worked;
        let known = self.catalog.missing.is_none() && self.awaited.is_none();
        status.tools = known.then(|| self.catalog.list(ListKind::Tools).len());
        if let Some((failure, tail)) = &self.failure {
            status.error = Some(failure.reason.clone());
            (status.exit_code, status.stderr) = (failure.exit_code, tail.clone());
            if failure.needs_login && self.connection.is_none() {
                status.status = Status::NeedsLogin;
            }
        } else if let Some((loss, tail)) = &self.last_loss {
            status.restarted_after = Some(loss.reason.clone());
            (status.exit_code, status.stderr) = (loss.exit_code, tail.clone());
        }
        let last_end = self.failure.as_ref().or(self.last_loss.as_ref());
        status.was_terminated = last_end.is_some_and(|(it, _)| it.was_terminated);
        status.withheld = self.catalog.withheld.clone();
        if self.serves_all() {
            status.warn_of_withheld();
        }
        let link = match (&self.connection, self.state) {
            (Some(connection), _) => Link::Up(connection.clone()),
            (None, _) if self.lists_through_users => Link::Down(ONLY_USERS.into()),
            (None, State::Idle) if self.awaited.is_none() => Link::Idle,
            (None, State::Waiting { .. }) if self.retries_for_call => Link::Idle,
            (None, State::Waiting { .. }) if !self.lost_just_now => {
                Link::Down(status.error.clone().unwrap_or_default())
            }
            (None, _) => Link::Starting,
        };
        self.service.publish(&self.run.stop, &self.catalog, link, status);
    }
}

async fn next_screen_change(screen_changes: &mut Option<watch::Receiver<()>>) {
    let Some(screen_changes) = screen_changes else { return pending().await };
    if screen_changes.changed().await.is_err() {
        pending().await
    }
}
