use std::sync::{
    Arc, OnceLock, Weak,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use async_trait::async_trait;
use futures_util::future::OptionFuture;
use mcpweave_provider::{Reached, Traffic};
use tokio::{sync::watch, time::Instant};
use tokio_util::sync::CancellationToken;

use super::{
    Host, attempt::Attempt, driver, isolation::Isolation, lost_state::LostStates,
    secrets::SecretsInUse, usage::Usage,
};
use crate::{
    CallContext, CallError, Catalog, Connection, Freshness, Method, Object, Provider, Rate,
    Request, ServiceId, ServiceStatus, Status,
    config::{self, Diagnostic, Entry},
};

/// How long the driver may take to pass on a list that was fetched just now.
const PUBLISHING_WAIT: std::time::Duration = std::time::Duration::from_millis(100);
/// How long a list waits for a starting server whose catalog is cached, but perhaps not the right one.
const FALLBACK_WAIT: std::time::Duration = std::time::Duration::from_secs(3);
/// How long calls in flight may go on with a service's old settings.
const MAX_DRAIN: std::time::Duration = std::time::Duration::from_secs(60 * 60);
pub(super) const STARTING: &str = "still starting";

/// A service's stored settings.
#[derive(Clone, PartialEq)]
pub(crate) struct DesiredConfig {
    pub(crate) generation: u64,
    /// The entry, or the reason why the stored text is not a valid entry.
    pub(crate) entry: Result<Arc<Entry>, String>,
    /// Why the service is off in this session alone.
    pub(crate) off_here: Option<&'static str>,
}

/// One service of a registry. It stays the same object through restarts, updates and deletion, so
/// that route tables and sessions can keep a reference to it. Nothing runs until it is hosted.
pub(crate) struct Service {
    pub(super) this: Weak<Self>,
    pub(super) id: ServiceId,
    /// `id` as it appears in call records.
    pub(super) label: Arc<str>,
    unique_name: OnceLock<String>,
    pub(super) host: Arc<Host>,
    state: watch::Sender<ServiceState>,
    catalog: watch::Sender<Arc<Catalog>>,
    pub(super) usage: Usage,
    pub(super) lost_states: LostStates,
    pub(super) secrets: SecretsInUse,
    /// What the connections of users who signed in have listed.
    pub(super) user_catalog: watch::Sender<Option<Arc<Catalog>>>,
    reported_late: AtomicBool,
    first_awaited: OnceLock<Instant>,
}

struct ServiceState {
    desired: Option<DesiredConfig>,
    hosted: bool,
    /// Whether a caller is waiting for a connection, so that a lazy service has to start.
    demanded: bool,
    /// Cancelled to stop the current supervisor once its settings are out of date.
    run: CancellationToken,
    /// Cancelled once the last supervisor has ended, along with everything that it started.
    run_ended: CancellationToken,
    began: Instant,
    link: Link,
    isolation: Option<Arc<Isolation>>,
    status: Option<ServiceStatus>,
    rate: Option<Arc<Rate>>,
    /// How often a secret has changed.
    renewals: u64,
}

impl ServiceState {
    fn running_entry(&self) -> Option<&Arc<Entry>> {
        let desired = self.desired.as_ref().filter(|it| self.hosted && it.off_here.is_none())?;
        desired.entry.as_ref().ok().filter(|entry| entry.enabled)
    }
}

/// The settings that a connection is made with, and how often their secrets had changed by then.
#[derive(Clone)]
pub(super) struct Version {
    pub(super) entry: Arc<Entry>,
    renewals: u64,
}

/// The state of the service's connection, as a call sees it.
#[derive(Clone)]
pub(super) enum Link {
    Up(Arc<dyn Connection>),
    /// A start is in progress or about to begin, so calls wait for it.
    Starting,
    /// The service is not running, and starts when it is called.
    Idle,
    Down(String),
}

impl Service {
    pub(crate) fn new(id: ServiceId, host: Arc<Host>, desired: Option<DesiredConfig>) -> Arc<Self> {
        let run_ended = CancellationToken::new();
        run_ended.cancel();
        let state = ServiceState {
            desired,
            hosted: false,
            demanded: false,
            run: CancellationToken::new(),
            run_ended,
            began: Instant::now(),
            link: Link::Idle,
            isolation: None,
            status: None,
            rate: None,
            renewals: 0,
        };
        let service = Arc::new_cyclic(|this| Self {
            this: this.clone(),
            label: id.to_string().into(),
            unique_name: OnceLock::new(),
            id,
            host,
            state: watch::Sender::new(state),
            catalog: watch::Sender::new(Arc::new(Catalog::missing(STARTING))),
            usage: Usage::default(),
            lost_states: LostStates::default(),
            secrets: SecretsInUse::default(),
            user_catalog: watch::Sender::new(None),
            reported_late: AtomicBool::new(false),
            first_awaited: OnceLock::new(),
        });
        service.change(|_| true);
        service
    }

    /// Sets the settings, or `None` if the service was deleted. Any change restarts it.
    pub(crate) fn set_desired(&self, desired: Option<DesiredConfig>) {
        self.change(|state| {
            let changed = state.desired != desired;
            // A service that is deleted and added again starts only when it is requested again.
            state.hosted &= desired.is_some();
            state.desired = desired;
            changed
        });
    }

    /// Connects anew with the same settings, while the calls in flight finish on the old connection.
    pub(super) fn renew(&self) {
        self.change(|state| {
            state.renewals += 1;
            true
        });
    }

    /// Returns whether the service goes on with other settings or secrets than `version` has.
    pub(super) fn has_successor(&self, version: &Version) -> bool {
        let state = self.state.borrow();
        state
            .running_entry()
            .is_some_and(|it| *it != version.entry || state.renewals != version.renewals)
    }

    /// Resolves once `is_awaited` holds for the entry that the service runs with, if it runs.
    pub(super) async fn until_entry(&self, is_awaited: impl Fn(Option<&Entry>) -> bool) {
        let _ = self
            .state
            .subscribe()
            .wait_for(|state| is_awaited(state.running_entry().map(|it| &**it)))
            .await;
    }

    pub(super) fn rate(&self) -> Option<Arc<Rate>> {
        self.state.borrow().rate.clone()
    }

    /// Starts or stops running the service in this process.
    pub(crate) fn set_hosted(&self, hosted: bool) {
        self.change(|state| std::mem::replace(&mut state.hosted, hosted) != hosted);
    }

    /// Starts the service even if it is lazy, provided that this process is to run it at all.
    pub(crate) fn wake_if_hosted(&self) {
        self.state.send_if_modified(|state| {
            state.hosted
                && !matches!(state.link, Link::Up(_) | Link::Down(_))
                && !std::mem::replace(&mut state.demanded, true)
        });
    }

    pub(super) fn is_demanded(&self) -> bool {
        self.state.borrow().demanded
    }

    pub(super) async fn demanded(&self) {
        let _ = self.state.subscribe().wait_for(|state| state.demanded).await;
    }

    /// Hides the connection from new calls unless it is in use. Returns whether it did so.
    pub(super) fn try_set_idle(&self, run: &CancellationToken) -> bool {
        self.state.send_if_modified(|state| {
            let uses = self.usage.calls.total() + self.usage.subscriptions.total();
            let unused = !run.is_cancelled() && uses == 0;
            if unused {
                state.link = Link::Idle;
            }
            unused
        })
    }

    pub(crate) fn id(&self) -> &ServiceId {
        &self.id
    }

    /// Returns a name that no other service has. Two inline upstreams can have the same label.
    pub(super) fn unique_name(&self) -> &str {
        self.unique_name.get_or_init(|| {
            serde_json::json!([self.label, self.id.inline, self.id.project]).to_string()
        })
    }

    pub(crate) fn exists(&self) -> bool {
        self.state.borrow().desired.is_some()
    }

    /// Returns the catalog in this process, or else the one that any gateway last cached.
    pub(crate) async fn last_catalog(&self) -> Arc<Catalog> {
        let current = self.current_catalog();
        let entry = self.state.borrow().desired.as_ref().and_then(|it| it.entry.clone().ok());
        let Some(entry) = entry.filter(|_| current.missing.is_some()) else { return current };
        let cached = Attempt::cached_catalog(self, &entry).await;
        cached.map_or(current, |cached| Arc::new(self.screened(&entry, cached)))
    }

    /// Returns the entry, with the catalog if that was built for this entry and not an earlier one.
    pub(super) fn published(&self) -> Option<(Arc<Entry>, Option<Arc<Catalog>>)> {
        let state = self.state.borrow();
        let is_current = state.status.as_ref().is_some_and(|status| status.tools.is_some());
        Some((
            state.desired.as_ref()?.entry.clone().ok()?,
            is_current.then(|| self.current_catalog()),
        ))
    }

    /// Returns the problems with the service's variables and settings, without starting it.
    pub(crate) async fn examine(&self, offline: bool) -> Vec<Diagnostic> {
        let Some((entry, _)) = self.published() else { return Vec::new() };
        let placeholders = entry.placeholders();
        let entry = match Attempt::resolve(self, &entry).await {
            Ok(entry) => entry,
            Err(problem) => return vec![problem],
        };
        let Some(connector) = self.host.connector(entry.endpoint.kind()) else { return Vec::new() };
        let (mut findings, log) = (
            connector.examine(&self.id, &entry, offline).await,
            Attempt::log(self, entry.redactor()),
        );
        findings.iter_mut().for_each(|found| found.message = log.clean(&found.message));
        [findings, placeholders].concat()
    }

    /// Returns the status in this process, or `None` if the service is not hosted here.
    pub(crate) fn status(&self) -> Option<ServiceStatus> {
        self.state.borrow().status.clone()
    }

    /// Applies `edit`, and replaces the supervisor if `edit` returns `true`.
    fn change(&self, edit: impl FnOnce(&mut ServiceState) -> bool) {
        self.state.send_if_modified(|state| {
            let changed = edit(state);
            if changed {
                self.begin_run(state);
            }
            changed
        });
    }

    fn begin_run(&self, state: &mut ServiceState) {
        state.isolation.take().inspect(|isolation| isolation.retire_all(self));
        state.run.cancel();
        let entry = state.desired.as_ref().and_then(|desired| desired.entry.as_ref().ok());
        if entry.is_some_and(|entry| !entry.forward_headers.is_empty()) {
            self.host.forwards_headers.store(true, SeqCst);
        }
        if entry.is_some_and(|entry| self.runs_for_each_client(entry)) {
            self.host.keeps_client_state.store(true, SeqCst);
        }
        let rate = entry.and_then(|entry| entry.rate);
        if rate != state.rate.as_ref().map(|it| it.limit()) {
            state.rate = rate.map(|calls| Arc::new(Rate::per_minute(calls)));
        }
        self.secrets.versions.lock().clear();
        self.user_catalog.send_replace(None);
        let mut status = ServiceStatus::new(Status::Initializing);
        status.generation = state.desired.as_ref().map_or(0, |desired| desired.generation);
        let off_here = state.desired.as_ref().and_then(|desired| desired.off_here);
        state.link = match state.desired.as_ref().map(|desired| &desired.entry) {
            _ if let Some(reason) = off_here => Link::Down(reason.into()),
            None => Link::Down("it was removed from the registry".into()),
            Some(Err(problem)) => {
                (status.status, status.error) = (Status::Unreachable, Some(problem.clone()));
                Link::Down(problem.clone())
            }
            Some(Ok(entry)) if !entry.enabled => {
                status.status = Status::Disabled;
                Link::Down("it is disabled".into())
            }
            Some(Ok(_)) if !state.hosted => Link::Idle,
            Some(Ok(entry)) => {
                state.run = self.host.stopping.child_token();
                state.began = Instant::now();
                let version = Version { entry: entry.clone(), renewals: state.renewals };
                let client_limit = self
                    .runs_for_each_client(entry)
                    .then_some(self.host.limits.clients_per_service);
                if client_limit.is_some() || entry.is_per_user() {
                    state.isolation =
                        Some(Isolation::new(version.clone(), state.run.clone(), client_limit));
                }
                let previous = std::mem::take(&mut state.run_ended);
                let run = driver::Run {
                    entry: entry.clone(),
                    version,
                    generation: status.generation,
                    stop: state.run.clone(),
                    previous_ended: previous,
                    ended: state.run_ended.clone().drop_guard(),
                };
                if let Some(this) = self.this.upgrade() {
                    self.host.tasks.spawn(driver::supervise(this, run));
                }
                Link::Starting
            }
        };
        if let Link::Down(reason) = &state.link {
            let has_failed = status.error.is_some();
            let mut catalog =
                if has_failed { Catalog::failed(reason) } else { Catalog::missing(reason) };
            catalog.features.lacks_resources = true;
            self.catalog.send_replace(Arc::new(catalog));
        }
        let has_status = state.hosted && state.desired.is_some() && off_here.is_none();
        self.set_status(state, has_status.then_some(status));
    }

    fn set_status(&self, state: &mut ServiceState, status: Option<ServiceStatus>) {
        if state.status != status {
            self.host.monitor.note_status(&self.id, status.as_ref().map(|it| it.status));
            self.host.recorder.status(&self.id, status.clone());
            state.status = status;
        }
    }

    /// Publishes a supervisor's state, unless `run` has been replaced in the meantime.
    pub(super) fn publish(
        &self,
        run: &CancellationToken,
        catalog: &Arc<Catalog>,
        link: Link,
        status: ServiceStatus,
    ) {
        self.state.send_if_modified(|state| {
            if run.is_cancelled() {
                return false;
            }
            if **self.catalog.borrow() != **catalog {
                self.catalog.send_replace(catalog.clone());
            }
            state.demanded &= !matches!(link, Link::Up(_) | Link::Down(_));
            state.link = link;
            self.set_status(state, Some(status));
            true
        });
    }

    /// Returns the connection if it is up and shared by all clients.
    pub(super) fn shared_connection(&self) -> Option<Arc<dyn Connection>> {
        match &*self.state.borrow() {
            ServiceState { link: Link::Up(connection), isolation: None, .. } => {
                Some(connection.clone())
            }
            _ => None,
        }
    }

    /// Waits for a connection other than `dead`, and returns it.
    pub(super) async fn connection(
        &self,
        dead: Option<&Arc<dyn Connection>>,
    ) -> Result<Arc<dyn Connection>, CallError> {
        let is_alive = |connection: &_| dead.is_none_or(|dead| !Arc::ptr_eq(dead, connection));
        let mut state = self.state.subscribe();
        loop {
            let link = state.borrow_and_update().link.clone();
            let reason = match link {
                Link::Up(connection) if is_alive(&connection) => return Ok(connection),
                Link::Down(reason) => reason,
                Link::Up(_) | Link::Starting | Link::Idle => {
                    self.set_hosted(true);
                    self.wake_if_hosted();
                    match self.host.stopping.run_until_cancelled(state.changed()).await {
                        Some(_) => continue,
                        None => "the gateway is stopping".into(),
                    }
                }
            };
            return Err(CallError::Unavailable(reason));
        }
    }

    /// Returns the connections that callers have of their own, if the service runs any.
    pub(super) fn isolation(&self) -> Option<Arc<Isolation>> {
        self.state.borrow().isolation.clone()
    }

    pub(super) fn runs_for_each_client(&self, entry: &Entry) -> bool {
        entry.isolation == config::Isolation::PerClient && self.host.session.client.is_none()
    }

    /// Returns whether the supervised connection holds state that the session's client relies on.
    pub(super) fn holds_clients_state(&self, entry: &Entry) -> bool {
        entry.isolation == config::Isolation::PerClient && self.host.session.client.is_some()
    }

    pub(crate) fn setting<T: Default>(&self, read: impl FnOnce(&Entry) -> T) -> T {
        let state = self.state.borrow();
        state.desired.as_ref().and_then(|it| it.entry.as_deref().ok()).map(read).unwrap_or_default()
    }

    pub(crate) async fn inherits_unnamed_credentials(&self) -> bool {
        let Some(entry) = self.setting(|entry| Some(Arc::new(entry.clone()))) else { return false };
        let inheritance = &self.host.inheritance;
        match (inheritance.split(&entry).await, inheritance.split_as(&entry, true).await) {
            (Ok(here), Ok(shared)) => here.withheld != shared.withheld,
            _ => true,
        }
    }

    pub(super) fn current_catalog(&self) -> Arc<Catalog> {
        self.catalog.borrow().clone()
    }

    /// Returns the current settings, unless the service is off or has been removed.
    pub(super) fn running_entry(&self) -> Option<Arc<Entry>> {
        self.state.borrow().running_entry().cloned()
    }

    /// Resolves once a replaced `connection` has no call in flight, or must not wait for them any more.
    pub(super) fn drain(
        &self,
        connection: Arc<dyn Connection>,
    ) -> impl Future<Output = ()> + use<> {
        let (mut state, stopping) = (self.state.subscribe(), self.host.stopping.clone());
        async move {
            tokio::select! {
            _ = tokio::time::timeout(MAX_DRAIN, connection.drained()) => {}
            _ = state.wait_for(|state| state.running_entry().is_none()) => {}
            () = stopping.cancelled() => {}
            }
        }
    }

    /// Resolves at the next change to the service's state.
    pub(super) fn next_change(&self) -> impl Future<Output = ()> + use<> {
        let mut state = self.state.subscribe();
        async move { _ = state.changed().await }
    }
}

#[async_trait]
impl Provider for Service {
    fn catalog(&self) -> watch::Receiver<Arc<Catalog>> {
        self.catalog.subscribe()
    }

    async fn ready(&self, freshness: Freshness) {
        self.set_hosted(true);
        let mut state = self.state.subscribe();
        let link = state.borrow().link.clone();
        if let Link::Up(connection) = link {
            let (listed, mut own) = (connection.catalog(), self.catalog.subscribe());
            connection.ready(freshness).await;
            if listed.has_changed().unwrap_or(false) {
                let _ = tokio::time::timeout(PUBLISHING_WAIT, own.changed()).await;
            }
        }
        let mut began = state.borrow().began;
        // Nothing is loaded or started before the client speaks, however late that is.
        if self.host.session.starts_on_demand {
            began = began.max(*self.first_awaited.get_or_init(Instant::now));
        }
        let mut left = self.host.limits.start_wait.saturating_sub(began.elapsed());
        let mut earlier_failures = 0;
        if freshness == Freshness::Awake {
            if let ServiceState { link: Link::Idle, status, .. } = &*state.borrow() {
                left = self.host.limits.start_wait;
                earlier_failures = status.as_ref().map_or(0, |status| status.failures);
            }
            self.wake_if_hosted();
        }
        let settled = state.wait_for(|state| {
            let waking = freshness == Freshness::Awake && matches!(state.link, Link::Idle);
            !(waking || matches!(state.link, Link::Starting))
                || state.status.as_ref().is_some_and(|status| {
                    status.failures > earlier_failures
                        || (freshness == Freshness::Cached && status.tools.is_some())
                })
        });
        let has_fallback = async {
            tokio::time::sleep(FALLBACK_WAIT.saturating_sub(began.elapsed())).await;
            (freshness == Freshness::Cached && self.current_catalog().missing.is_none())
                .then_some(())
        };
        let late = tokio::select! {
            settled = tokio::time::timeout(left, settled) => settled.is_err(),
            Some(()) = has_fallback => false,
        };
        if late && !self.reported_late.swap(true, SeqCst) {
            let waited = self.host.limits.start_wait;
            tracing::warn!(
                "{}: {STARTING} after {waited:?}, so lists no longer wait for it",
                self.id
            );
        }
    }

    fn counts_calls(&self) -> bool {
        true
    }

    async fn list_as_caller(&self, context: &CallContext) -> Result<(), CallError> {
        match self.current_catalog().awaits_sign_in {
            true => self.list_as_user(context).await.map_err(|error| self.named_in(error)),
            false => Ok(()),
        }
    }

    async fn request(&self, request: Request, context: &CallContext) -> Result<Object, CallError> {
        if request.method == Method::CallTool && request.trail.is_none() {
            return Box::pin(self.call_as_step(request, context)).await;
        }
        if let Some(trail) = &request.trail {
            let is_listed = self.catalog.borrow().tool(&request.target).is_some();
            trail.reached.get_or_init(|| Reached {
                service: self.label.clone(),
                project: self.id.project.clone(),
                tool: request.target.clone(),
                is_listed,
            });
        }
        self.admit(request, context).await.map_err(|error| self.named_in(error))
    }
}

impl Service {
    /// Makes a call that has no request of its own at a front, such as a workflow's step.
    async fn call_as_step(
        &self,
        request: Request,
        context: &CallContext,
    ) -> Result<Object, CallError> {
        let traffic = context.caller().identity.as_ref().and_then(|it| it.traffic.as_deref());
        let _turn = OptionFuture::from(traffic.map(Traffic::turn)).await;
        // Omit the arguments, since a workflow step's arguments may hold secrets.
        self.host.monitor.watch(self, request, context, false).await
    }

    fn named_in(&self, error: CallError) -> CallError {
        match error {
            CallError::Unavailable(reason) | CallError::NotExecuted(reason) => {
                CallError::Unavailable(format!("{}: {reason}", self.id))
            }
            other => other,
        }
    }
}
