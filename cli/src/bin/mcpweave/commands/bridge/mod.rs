//! Serves the library's verbs to the Python package, as lines of JSON on stdin and stdout.
//!
//! A request is `{"id", "agent", "project", "folder", "verb": {NAME: PARAMETERS}}`, and one without a
//! verb cancels the request of that id. A reply is `{"id", "result", "warnings"}` or `{"id", "error":
//! {"kind", "message"}}`. The reply with id 0 says whether the registry has opened. The two sides are
//! released together, so this format may change.

mod composites;
mod reply;
mod services;

use std::{
    collections::HashMap,
    env,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::Result;
use clap::Args;
use mcpweave::{Options, Weave};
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
pub(crate) struct Bridge {}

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
        let weave = match app.open_as_library(Options::default()).await {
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
                let Header { id } = serde_json::from_str(&line)?;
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
        if let Some(folder) = self.folder {
            env::set_current_dir(folder)?;
        }
        let scope = match (self.agent, self.project) {
            (Some(agent), _) => weave.for_agent(agent),
            (_, Some(folder)) => weave.for_project(folder),
            _ => weave.for_store(),
        };
        match self.verb {
            Some(Verb::Service(verb)) => verb.run(weave, &scope).await,
            Some(Verb::Composite(verb)) => verb.run(weave).await,
            Some(Verb::Workflow(verb)) => verb.run(&weave.workflows()).await,
            None => Reply::of(()),
        }
    }
}
