//! Drives a run from start to end, and records it in the journal.

use std::{
    collections::HashMap,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, SystemTime},
};

use mcpweave_registry_core::{
    CallContext, CallError, Caller, ClientSession, Object, Registry,
    approvals::ApprovalRequest,
    config::Diagnostic,
    storage::{RunQuery, RunRecord},
};
use mcpweave_workflow::{
    End, Options,
    engine::{self, Progress, RunContext, State},
};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use super::{
    BoundWorkflow, Paused, Run, RunStatus, Safeguards,
    initiator::Initiator,
    paused_limits::{self, MAX_PAUSED},
    recorder::{BATCH_INTERVAL, Recorder},
};
use crate::{Error, Settings, Subject};

pub(crate) struct Runner {
    registry: Registry,
    options: Options,
    recorder: Arc<Recorder>,
    stopping: AtomicBool,
    /// The session under which per-client services keep a run's state, for each run paused here.
    sessions: Mutex<HashMap<String, Option<ClientSession>>>,
    _writer: AbortOnDropHandle<()>,
}

/// A run in progress. If it is dropped, it is recorded as cancelled.
struct ActiveRun<'r> {
    runner: &'r Runner,
    run: Run,
    state: State,
}

impl Runner {
    pub(crate) fn new(registry: Registry, settings: Settings) -> Self {
        let recorder = Arc::new(Recorder::new(registry.journal().clone()));
        let writer = AbortOnDropHandle::new(tokio::spawn(recorder.clone().write_forever()));
        let mut options = Options::default();
        (options.allowed_env, options.max_items) = (settings.allowed_env, settings.max_items);
        Self {
            registry,
            options,
            recorder,
            stopping: AtomicBool::new(false),
            sessions: Mutex::default(),
            _writer: writer,
        }
    }

    /// From now on, records a dropped run as interrupted instead of cancelled by its caller.
    pub(crate) fn begin_stopping(&self) {
        self.stopping.store(true, Relaxed);
    }

    pub(crate) async fn flush(&self) {
        let _ = self.recorder.flush(None).await;
    }

    /// Starts a run. One that cannot start is returned as failed, with no steps.
    pub(crate) async fn start(
        &self,
        bound: &BoundWorkflow,
        composite: Option<&str>,
        params: Object,
        context: &CallContext,
    ) -> Run {
        let workflow = &bound.program.workflow_set.root;
        let mut run = Run::begin(workflow, composite, self.registry.config_file());
        run.caller = context.caller().name.as_deref().map(Into::into);
        let shared = RunContext::new(&bound.program, &self.options, context);
        let mut prepared =
            shared.and_then(|shared| Ok((shared, workflow.params.complete(params)?)));
        if let Some((approver, (_, params))) = bound.approver.zip(prepared.as_ref().ok()) {
            let request = ApprovalRequest::new(&workflow.name, Some(params), approver);
            if let Err(refusal) = Box::pin(self.registry.approvals().obtain(request, context)).await
            {
                prepared = Err(refusal.to_string());
            }
        }
        match prepared {
            Ok((shared, params)) => {
                let active = ActiveRun { runner: self, run, state: State::new(params) };
                let is_recorded = self.recorder.should_wait();
                if is_recorded {
                    self.recorder.write_soon(active.run.to_record()).await;
                }
                active.execute(bound, &shared, context, is_recorded).await
            }
            Err(reason) => {
                run.end(RunStatus::Failed, Some(reason));
                self.record(&run).await;
                run
            }
        }
    }

    /// Returns a paused run with its state, both as stored text and parsed.
    pub(crate) async fn find_paused(&self, id: &str) -> Result<(Run, String, Paused), Error> {
        let stored = self.registry.journal().paused_state(id).await?;
        let run = self.find(id).await?;
        let Some(stored) = stored.filter(|_| run.status == RunStatus::Paused) else {
            return Err(Error::NotPaused { run: run.run_id, status: run.status });
        };
        let paused = serde_json::from_str(&stored)
            .map_err(|error| Error::invalid(format!("the run's state cannot be read: {error}")))?;
        Ok((run, stored, paused))
    }

    /// Resumes a run, or rejects it if `bound` is `None`. It stays paused if it cannot resume here.
    pub(crate) async fn resume(
        &self,
        (mut run, stored, mut paused): (Run, String, Paused),
        bound: Option<&BoundWorkflow>,
        context: &CallContext,
    ) -> Result<Run, Error> {
        let Some(bound) = bound else {
            run.approved_at = None;
            run.end(RunStatus::Failed, Some("it was not approved".into()));
            return self.replace_paused(run.to_record(), stored).await.map(|()| run);
        };
        let own_context = match &paused.starter {
            Some(starter) => starter.context(context, &run.run_id),
            None => Some(context.clone()),
        };
        let Some(mut context) = own_context else {
            if !std::mem::replace(&mut paused.is_approved, true) {
                run.approved_at = Some(SystemTime::now());
                let record = paused_record(&run, &paused).map_err(Error::invalid)?;
                self.replace_paused(record, stored).await?;
            }
            return Ok(run);
        };
        if !paused.stateful.is_empty() {
            let kept = self.sessions.lock().get(&run.run_id).cloned();
            let Some(session) =
                kept.filter(|it| !it.as_ref().is_some_and(ClientSession::has_ended))
            else {
                let services = std::mem::take(&mut paused.stateful).join(", ");
                self.replace_paused(paused_record(&run, &paused).map_err(Error::invalid)?, stored)
                    .await?;
                let problem = format!(
                    "{services} runs per client, and its state for this run is not available here"
                );
                let fix = "resume it again to go on without that, or reject it";
                return Err(Diagnostic::error(problem).with_fix(fix).into());
            };
            let mut caller = context.caller().clone();
            caller.session = session;
            context = context.with_caller(caller);
        }
        let shared =
            RunContext::new(&bound.program, &self.options, &context).map_err(Error::invalid)?;
        (run.status, run.resume_token, run.approved_at) = (RunStatus::Running, None, None);
        let mut record = run.to_record();
        record.gateway = Some(self.recorder.gateway().await?);
        self.replace_paused(record, stored).await?;
        let active = ActiveRun { runner: self, state: paused.state(&run), run };
        Ok(active.execute(bound, &shared, &context, true).await)
    }

    /// Writes `record` unless someone else has changed the run since its state was `stored`.
    async fn replace_paused(&self, record: RunRecord, stored: String) -> Result<(), Error> {
        let id = record.id.clone();
        if self.registry.journal().resume_run(record, stored).await? {
            return Ok(());
        }
        // The caller who resumed it first may have reached the next checkpoint by now.
        let now = self.find(&id).await?.status;
        let status = if now == RunStatus::Paused { RunStatus::Running } else { now };
        Err(Error::NotPaused { run: id, status })
    }

    /// Returns the runs that have been approved and are waiting for their callers.
    pub(crate) async fn approved(&self) -> Result<Vec<Run>, Error> {
        let mut query = RunQuery::last(MAX_PAUSED);
        query.paused = true;
        let mut records = self.registry.journal().runs(&query).await?;
        // This is called often, so skip parsing the other records.
        records.retain(|record| record.summary.contains("approved_at"));
        Ok(records.iter().filter_map(Run::of_record).collect())
    }

    pub(crate) async fn list(&self, query: &RunQuery) -> Result<Vec<Run>, Error> {
        self.flush().await;
        Ok(self.registry.journal().runs(query).await?.iter().filter_map(Run::of_record).collect())
    }

    pub(crate) async fn find(&self, id: &str) -> Result<Run, Error> {
        let mut query = RunQuery::last(1);
        query.id = Some(id.to_owned());
        let found = self.list(&query).await?.pop();
        found.ok_or_else(|| Error::unknown(Subject::Run, id, None::<String>))
    }

    /// Records `run`. A journal error loses the record, but does not fail the run.
    async fn record(&self, run: &Run) {
        if self.recorder.should_wait() {
            self.recorder.write_soon(run.to_record()).await;
        } else {
            self.recorder.push(run.to_record());
        }
    }

    async fn pause(
        &self,
        run: &Run,
        bound: &BoundWorkflow,
        state: &State,
        caller: &Caller,
    ) -> Result<(), String> {
        let mut query = RunQuery::last(MAX_PAUSED);
        query.paused = true;
        let others =
            self.registry.journal().runs(&query).await.map_err(|error| error.to_string())?;
        let starter = Initiator::new(caller, bound, &run.run_id);
        let paused = Paused::new(bound, state, starter, Safeguards::of(&self.registry, bound));
        let record = paused_record(run, &paused)?;
        paused_limits::check(&record, &others)?;
        if !paused.stateful.is_empty() {
            let mut sessions = self.sessions.lock();
            sessions.retain(|id, _| others.iter().any(|other| other.id == *id));
            sessions.insert(run.run_id.clone(), caller.session.clone());
        }
        self.recorder.flush(Some(record)).await
    }
}

fn paused_record(run: &Run, paused: &Paused) -> Result<RunRecord, String> {
    let mut record = run.to_record();
    record.state = Some(serde_json::to_string(paused).map_err(|error| error.to_string())?);
    Ok(record)
}

impl ActiveRun<'_> {
    async fn execute(
        mut self,
        bound: &BoundWorkflow,
        shared: &RunContext,
        context: &CallContext,
        is_recorded: bool,
    ) -> Run {
        let progress = Progress::new(
            context,
            bound.program.workflow_set.root.steps.len(),
            self.state.reports.len(),
        );
        let work = async { Ok(self.steps(bound, shared, &progress, is_recorded).await) };
        let end = context.bound(Duration::MAX, work).await;
        let mut outputs = None;
        match end {
            Ok(End::Completed(given)) => {
                outputs = Some(given);
                self.end(RunStatus::Completed, None);
            }
            Ok(End::Failed(reason)) => self.end(RunStatus::Failed, Some(reason)),
            Ok(End::Paused) => {
                let mut paused = Run { steps: self.state.reports.clone(), ..self.run.clone() };
                paused.end(RunStatus::Paused, None);
                match Box::pin(self.runner.pause(&paused, bound, &self.state, context.caller()))
                    .await
                {
                    Ok(()) => {
                        self.run.status = RunStatus::Paused;
                        return paused;
                    }
                    Err(reason) => {
                        self.end(RunStatus::Failed, Some(format!("cannot pause: {reason}")))
                    }
                }
            }
            Err(CallError::Cancelled) => self.abandon(),
            Err(error) => self.end(RunStatus::Failed, Some(error.to_string())),
        }
        self.runner.record(&self.run).await;
        Run { outputs, steps: std::mem::take(&mut self.run.steps), ..self.run.clone() }
    }

    /// Runs the remaining steps, and records their progress in the journal if they take a while.
    async fn steps(
        &mut self,
        bound: &BoundWorkflow,
        shared: &RunContext,
        progress: &Progress<'_>,
        mut is_recorded: bool,
    ) -> End {
        let mut due = pin!(sleep(BATCH_INTERVAL));
        loop {
            let end = {
                let mut stage =
                    pin!(engine::advance(&bound.program, &mut self.state, shared, progress));
                tokio::select! {
                    biased;
                    end = &mut stage => end,
                    () = &mut due, if !is_recorded => {
                        self.runner.recorder.push(self.run.to_record());
                        is_recorded = true;
                        stage.await
                    }
                }
            };
            if let Some(end) = end {
                return end;
            }
            self.run.steps.extend_from_slice(&self.state.reports[self.run.steps.len()..]);
            if std::mem::replace(&mut is_recorded, false) {
                due.as_mut().reset(Instant::now() + BATCH_INTERVAL);
            }
        }
    }

    fn end(&mut self, status: RunStatus, error: Option<String>) {
        self.run.steps = std::mem::take(&mut self.state.reports);
        self.run.end(status, error);
    }

    fn abandon(&mut self) {
        let is_stopping = self.runner.stopping.load(Relaxed);
        self.end(if is_stopping { RunStatus::Interrupted } else { RunStatus::Cancelled }, None);
    }
}

impl Drop for ActiveRun<'_> {
    fn drop(&mut self) {
        if self.run.status == RunStatus::Running {
            self.abandon();
            self.runner.recorder.push(self.run.to_record());
        }
    }
}
