//! Starts, shares and ends the pool's servers.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use mcpweave_process::CodeVersion;
use mcpweave_provider::{ConnectContext, Connection, Connector, Failure, ServiceId, ServiceLog};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, watch},
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;

use crate::{
    PoolStatus, ProcessStatus,
    launch::Identity,
    message::{Attach, Outbox, ToGateway, terminated},
};

/// A server that has not answered a probe for this long is ended once it has no call in flight.
const MAX_SILENCE: Duration = Duration::from_secs(15);
/// The same for a server that no session is using, when a new one arrives.
const MAX_SILENCE_WHILE_UNUSED: Duration = Duration::from_millis(500);

pub(super) struct Processes {
    connector: Box<dyn Connector>,
    /// The latest process of each launch. It stays here until it has exited.
    table: watch::Sender<HashMap<Identity, Arc<Process>>>,
    pub(super) stopping: CancellationToken,
}

pub(super) struct Process {
    service: String,
    state: watch::Sender<State>,
    /// The session that gets the server's output. If all got it, it would be logged several times.
    last_caller: AtomicUsize,
    pub(super) calls_in_flight: AtomicUsize,
    /// Notified when there is a reason to check that the server still answers.
    pub(super) check_due: Notify,
    /// When the probe that is still unanswered was sent.
    silent_since: Mutex<Option<Instant>>,
    code_version: CodeVersion,
    exited: CancellationToken,
}

#[derive(Default)]
struct State {
    sessions: Vec<(usize, Outbox)>,
    sessions_so_far: usize,
    /// The generation of each service's settings, as of the first session that used it here.
    generations: HashMap<ServiceId, u64>,
    idle_timeout: Duration,
    connection: Option<Arc<dyn Connection>>,
    /// Set once the process takes no more sessions or calls.
    end: Option<Failure>,
}

/// One session's use of a process, which ends when this is dropped.
pub(super) struct Lease {
    pub(super) process: Arc<Process>,
    pub(super) runs_old_code: bool,
    session: usize,
}

impl Lease {
    pub(super) fn note_call(&self) {
        self.process.last_caller.store(self.session, SeqCst);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.process.state.send_modify(|it| it.sessions.retain(|(id, _)| *id != self.session));
    }
}

impl Processes {
    pub(super) fn new(connector: Box<dyn Connector>) -> Self {
        Self { connector, table: watch::Sender::default(), stopping: CancellationToken::new() }
    }

    /// Joins the process of the requested launch, which is started if need be.
    pub(super) fn attach(self: &Arc<Self>, request: Attach, outbox: &Outbox) -> Lease {
        let code_version = request.launch.code_version();
        let fresh = Arc::new(Process::new(request.service.to_string(), code_version));
        let mut lease = None;
        self.table.send_modify(|table| {
            let identity = request.launch.identity.clone();
            lease = table.get(&identity).and_then(|it| it.join(&request, code_version, outbox));
            if lease.is_none() {
                lease = fresh.join(&request, code_version, outbox);
                let previous = table.insert(identity, fresh.clone());
                tokio::spawn(self.clone().run(fresh.clone(), request, previous));
            }
        });
        lease.unwrap_or(Lease { process: fresh, runs_old_code: false, session: 0 })
    }

    async fn run(
        self: Arc<Self>,
        process: Arc<Process>,
        request: Attach,
        previous: Option<Arc<Process>>,
    ) {
        let (entry, receiver) = (request.launch.to_entry(), Arc::downgrade(&process));
        let sink = Box::new(move |line: &str| _ = receiver.upgrade().inspect(|it| it.output(line)));
        let log = ServiceLog::with_sink(process.service.clone(), entry.redactor(), sink);
        let mut context = ConnectContext::new(log);
        context.memo = request.memo;
        // Two processes of one server could compete for a port or a file.
        if let Some(previous) = previous {
            previous.exited.cancelled().await;
        }
        let running = async {
            let connection = self.connector.connect(&entry, &context).await?;
            process.state.send_modify(|state| state.connection = Some(connection.clone()));
            Err::<(), _>(tokio::select! {
                failure = connection.lost() => failure,
                failure = process.hung(&*connection) => failure,
            })
        };
        tokio::select! {
            biased;
            _ = process.ended() => {}
            () = self.stopping.cancelled() => process.end(terminated("the pool was stopped")),
            () = process.end_when_unused() => {}
            Err(failure) = running => process.end(failure),
        }
        let connection = process.state.borrow().connection.clone();
        if let Some(connection) = connection {
            connection.close().await;
        }
        process.state.send_modify(|state| state.connection = None);
        process.exited.cancel();
        self.table.send_modify(|table| table.retain(|_, other| !Arc::ptr_eq(other, &process)));
    }

    pub(super) async fn all_ended(&self) {
        let _ = self.table.subscribe().wait_for(HashMap::is_empty).await;
    }

    pub(super) fn status(&self) -> PoolStatus {
        let describe = |(identity, process): (&Identity, &Arc<Process>)| {
            let state = process.state.borrow();
            ProcessStatus {
                service: process.service.clone(),
                pid: state.connection.as_ref().and_then(|it| it.process_id()),
                folder: identity.folder.clone(),
                sessions: state.sessions.len(),
            }
        };
        let mut processes: Vec<_> = self.table.borrow().iter().map(describe).collect();
        processes.sort_by_key(|it| (it.service.clone(), it.folder.clone(), it.pid));
        PoolStatus { pid: Some(std::process::id()), processes }
    }
}

impl Process {
    fn new(service: String, code_version: CodeVersion) -> Self {
        let (state, last_caller, calls_in_flight, check_due, silent_since, exited) =
            Default::default();
        Self {
            service,
            state,
            last_caller,
            calls_in_flight,
            check_due,
            silent_since,
            code_version,
            exited,
        }
    }

    /// Returns `None` if the process is ending, or has to be replaced.
    fn join(
        self: &Arc<Self>,
        request: &Attach,
        code_version: CodeVersion,
        outbox: &Outbox,
    ) -> Option<Lease> {
        let runs_old_code = code_version != self.code_version;
        let is_silent =
            self.silent_since.lock().is_some_and(|it| it.elapsed() > MAX_SILENCE_WHILE_UNUSED);
        let mut session = None;
        self.state.send_modify(|state| {
            let known =
                *state.generations.entry(request.service.clone()).or_insert(request.generation);
            // A server may itself write the files around it, so those do not disturb its sessions.
            if known < request.generation
                || code_version.program != self.code_version.program
                || state.sessions.is_empty() && (runs_old_code || is_silent)
            {
                state.end.get_or_insert_with(|| terminated("the service was changed or restarted"));
            }
            if state.end.is_none() {
                state.sessions_so_far += 1;
                state.sessions.push((state.sessions_so_far, outbox.clone()));
                state.idle_timeout = request.idle_timeout;
                session = Some(state.sessions_so_far);
            }
        });
        session.map(|session| Lease { process: self.clone(), runs_old_code, session })
    }

    fn end(&self, cause: Failure) {
        self.state.send_modify(|state| _ = state.end.get_or_insert(cause));
    }

    /// A start that no one waits for any more is given up at once.
    async fn end_when_unused(&self) {
        let mut states = self.state.subscribe();
        loop {
            let unused = states.wait_for(|state| state.sessions.is_empty()).await;
            let Ok(idle_timeout) = unused.map(|it| it.connection.as_ref().map(|_| it.idle_timeout))
            else {
                return;
            };
            tokio::select! {
                _ = states.changed() => continue,
                () = sleep(idle_timeout.unwrap_or_default()) => {}
            }
            let has_ended = self.state.send_if_modified(|state| {
                state.sessions.is_empty()
                    && state.end.replace(terminated("it was unused")).is_none()
            });
            if has_ended {
                return;
            }
        }
    }

    /// Waits for the process to start.
    pub(super) async fn started(&self) -> Result<Arc<dyn Connection>, Failure> {
        let mut states = self.state.subscribe();
        let settled = states.wait_for(|it| it.connection.is_some() || it.end.is_some()).await;
        let connection =
            settled.ok().filter(|it| it.end.is_none()).and_then(|it| it.connection.clone());
        match connection {
            Some(connection) => Ok(connection),
            None => Err(self.ended().await),
        }
    }

    /// Resolves once the process takes no more calls.
    pub(super) async fn ended(&self) -> Failure {
        let mut states = self.state.subscribe();
        let end = states.wait_for(|it| it.end.is_some()).await.ok().and_then(|it| it.end.clone());
        end.unwrap_or_else(|| terminated("the pool was stopped"))
    }

    /// Resolves once the server has stopped answering. A gateway cannot restart such a server, since
    /// it would only join it again.
    async fn hung(&self, connection: &dyn Connection) -> Failure {
        loop {
            self.check_due.notified().await;
            *self.silent_since.lock() = Some(Instant::now());
            let silent_and_idle = async {
                sleep(MAX_SILENCE).await;
                while self.calls_in_flight.load(SeqCst) > 0 {
                    sleep(MAX_SILENCE_WHILE_UNUSED).await;
                }
            };
            tokio::select! {
                _ = connection.probe() => *self.silent_since.lock() = None,
                () = silent_and_idle => {
                    return Failure::new(format!("it did not answer a health probe within {MAX_SILENCE:?}"));
                }
            }
        }
    }

    fn output(&self, line: &str) {
        let (state, last_caller) = (self.state.borrow(), self.last_caller.load(SeqCst));
        let receiver = state.sessions.iter().find(|(id, _)| *id == last_caller);
        if let Some((_, outbox)) = receiver.or(state.sessions.first()) {
            outbox.offer(ToGateway::Output(line.to_owned()));
        }
    }
}
