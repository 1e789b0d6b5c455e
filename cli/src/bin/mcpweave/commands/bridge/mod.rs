//! Serves the library's verbs to the Python package, as lines of JSON on stdin and stdout.
//!
//! A request is `{"id", "agent", "project", "folder", "verb": {NAME: PARAMETERS}}`, and one without a
//! verb cancels the request of that id. A reply is `{"id", "result", "warnings"}` or `{"id", "error":
//! {"kind", "message"}}`. The reply with id 0 says whether the registry has opened. The two sides are
//! released together, so this format may change.

mod composites;
mod document;
mod reply;
mod services;

use std::{
    collections::HashMap,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::Result;
use clap::Args;
use mcpweave::{CallContext, Caller, Options, SurfaceId, Weave};
use serde::Deserialize;
use tokio::{
    sync::mpsc,
    task::{AbortHandle, JoinSet},
};

use self::{
    composites::{CompositeVerb, WorkflowVerb},
    reply::Reply,
    services::ServiceVerb,
};
use crate::{app::App, signals::Stop};

const QUEUED_REQUESTS: usize = 64;

#[derive(Args)]
pub(crate) struct Bridge {
    /// Withhold tools that are new or changed since `mcpweave lock`
    #[arg(long)]
    locked: bool,
}

#[derive(Deserialize)]
struct Request {
    agent: Option<String>,
    project: Option<PathBuf>,
    /// The caller's current folder, against which a config's relative paths are resolved.
    folder: Option<PathBuf>,
    verb: Option<Verb>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Verb {
    Service(ServiceVerb),
    Composite(CompositeVerb),
    Workflow(WorkflowVerb),
}

#[derive(Deserialize)]
struct Header {
    id: u64,
}

impl Bridge {
    pub(crate) async fn run(self, app: &App, stop: Stop) -> Result<ExitCode> {
        let mut options = Options::default();
        // A Python program's environment has the keys of its models, which are no server's business.
        (options.shared, options.has_only_operator, options.locked) = (true, true, self.locked);
        let weave = match app.open_as_library(options).await {
            Ok(weave) => weave,
            Err(error) => return Ok(send(0, Err(error)).map(|()| ExitCode::FAILURE)?),
        };
        send(
            0,
            Reply::of(env!("CARGO_PKG_VERSION")).map(|it| it.warning_of(weave.upgrade_notes())),
        )?;
        let served = stop.interrupt(serve(weave)).await;
        weave.composites().begin_shutdown();
        served.unwrap_or(Ok(())).map(|()| ExitCode::SUCCESS)
    }
}

fn send(id: u64, outcome: Result<Reply>) -> io::Result<()> {
    io::stdout().lock().write_all(reply::line(id, outcome).as_bytes())
}

/// Returns once the input ends, as it does however the Python process exits.
async fn serve(weave: &Weave) -> Result<()> {
    let (sender, mut lines) = mpsc::channel(QUEUED_REQUESTS);
    std::thread::spawn(move || {
        io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.blocking_send(line))
    });
    let (mut tasks, mut running) = (JoinSet::new(), HashMap::<u64, AbortHandle>::new());
    loop {
        tokio::select! {
            line = lines.recv() => {
                let Some(line) = line else { return Ok(()) };
                // Ctrl-C in Python can cut a line short. Nobody waits for its answer then.
                let Ok(Header { id }) = serde_json::from_str(&line) else { continue };
                match serde_json::from_str::<Request>(&line) {
                    Err(error) => send(id, Err(error.into()))?,
                    Ok(Request { verb: None, .. }) => running.remove(&id).iter().for_each(AbortHandle::abort),
                    Ok(request) => {
                        let weave = weave.clone();
                        running.insert(id, tasks.spawn(async move { (id, request.answer(&weave).await) }));
                    }
                }
            }
            Some(ended) = tasks.join_next() => match ended {
                Ok((id, outcome)) => {
                    running.remove(&id);
                    send(id, outcome)?;
                }
                Err(error) if error.is_cancelled() => {}
                Err(error) => return Err(error.into()),
            }
        }
    }
}

impl Request {
    async fn answer(self, weave: &Weave) -> Result<Reply> {
        // The program may have just run a command. If the database cannot be read, calls go on as before.
        let _ = weave.catch_up().await;
        let folder = self.folder.unwrap_or_else(|| ".".into());
        let mut caller = Caller::default();
        caller.name = Some("Python".into());
        caller.surface =
            self.agent.clone().and_then(|id| SurfaceId::Agent(id).route()).map(Into::into);
        let context = CallContext::new().with_caller(caller);
        let scope = match (self.agent, self.project) {
            (Some(agent), _) => weave.for_agent(agent),
            (_, Some(folder)) => weave.for_project(folder),
            _ => weave.for_store(),
        };
        match self.verb {
            Some(Verb::Service(verb)) => {
                verb.run(weave, &scope.with_base_dir(&folder), &folder, context).await
            }
            Some(Verb::Composite(verb)) => {
                verb.run(&weave.composites().with_base_dir(folder)).await
            }
            Some(Verb::Workflow(verb)) => verb.run(&weave.workflows(), &context).await,
            None => Reply::of(()),
        }
    }
}
