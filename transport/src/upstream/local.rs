//! Servers that are started as programs, and spoken to on their standard streams.

use std::{pin::pin, process::ExitStatus, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures_util::{
    FutureExt,
    future::{join, maybe_done},
};
use mcpweave_registry_core::{
    CallContext, CallError, ConnectContext, Connection, Connector, Failure, Object, ServiceLog,
    config::{Diagnostic, Endpoint, Entry, Local},
};
use rmcp::{RoleClient, model::ServerJsonRpcMessage};
use tokio::{
    process::{ChildStderr, ChildStdout},
    sync::mpsc,
    time::timeout,
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{
    Loss, MAX_MESSAGE_BYTES, Outbound, Wire,
    connection::Upstream,
    duplex::{Duplex, Ends},
    process::{self, Process},
    session::{Opening, Session, StaleLists},
    too_large,
};
use crate::wire::{
    lines::{Line, LineReader, write_lines},
    typed::TypedEnd,
};

const MAX_STDERR_LINE_BYTES: usize = 16 * 1024;
/// A process that left its group could hold the pipes open for ever.
const LAST_OUTPUT_WAIT: Duration = Duration::from_millis(200);

/// Starts MCP servers that speak on standard input and output.
#[derive(Debug, Clone)]
pub struct LocalConnector {
    max_message_bytes: usize,
}

impl Default for LocalConnector {
    fn default() -> Self {
        Self { max_message_bytes: MAX_MESSAGE_BYTES }
    }
}

impl LocalConnector {
    /// Sets the size of the largest message that is taken from a server: 64 MiB by default.
    #[must_use]
    pub fn max_message_bytes(self, max_message_bytes: usize) -> Self {
        Self { max_message_bytes }
    }
}

#[async_trait]
impl Connector for LocalConnector {
    fn kind(&self) -> &str {
        "local"
    }

    fn transport(&self, _entry: &Entry) -> &str {
        "stdio"
    }

    fn check(&self, entry: &Entry) -> Vec<Diagnostic> {
        local(entry).and_then(process::locate).err().into_iter().collect()
    }

    async fn connect(
        &self,
        entry: &Entry,
        context: &ConnectContext,
    ) -> Result<Arc<dyn Connection>, Failure> {
        let (local, log) = (local(entry)?, &context.log);
        let mut opening = Opening::Probe;
        loop {
            let (wire, typed) = StdioWire::start(local, log, self.max_message_bytes)?;
            let failure = match Session::open(typed, opening, StaleLists::default()).await {
                Ok(session) => return Upstream::start(wire, session, log).await,
                Err(failure) => failure,
            };
            wire.close().await;
            let exit = wire.loss().get().filter(|_| wire.ended_by_itself.is_cancelled());
            match (exit, opening) {
                // Some older servers exit when the first message is not `initialize`.
                (Some(_), Opening::Probe) => opening = Opening::Initialize,
                (exit, _) => return Err(exit.unwrap_or(failure)),
            }
        }
    }
}

fn local(entry: &Entry) -> Result<&Local, Diagnostic> {
    match &entry.endpoint {
        Endpoint::Local(local) => Ok(local),
        _ => Err(Diagnostic::error("it has no `command`")),
    }
}

struct StdioWire {
    duplex: Arc<Duplex>,
    stop: CancellationToken,
    ended_by_itself: CancellationToken,
    _pump: AbortOnDropHandle<()>,
}

impl StdioWire {
    fn start(
        local: &Local,
        log: &ServiceLog,
        limit: usize,
    ) -> Result<(Arc<Self>, TypedEnd<RoleClient>), Failure> {
        let (mut process, pipes) = Process::spawn(&process::locate(local)?, local)
            .map_err(|error| Failure::new(format!("cannot start `{}`: {error}", local.command)))?;
        let (duplex, Ends { typed, to_typed, outgoing }) = Duplex::new(log.clone());
        let (duplex, log) = (Arc::new(duplex), log.clone());
        let (stop, ended_by_itself) = (CancellationToken::new(), CancellationToken::new());

        let shared = (duplex.clone(), stop.clone(), ended_by_itself.clone());
        let pump = tokio::spawn(async move {
            let (duplex, stop, ended_by_itself) = shared;
            let mut stdout =
                pin!(maybe_done(read_messages(pipes.stdout, limit, &duplex, &to_typed)));
            let mut stderr = pin!(maybe_done(read_log(pipes.stderr, &log)));
            let by_itself = tokio::select! {
                _ = write_lines(pipes.stdin, outgoing) => true,
                () = &mut stdout => true,
                // A server may close its standard error and go on.
                () = (&mut stderr).then(|()| std::future::pending()) => true,
                _ = process.exit() => true,
                () = stop.cancelled() => false,
            };
            // The pipes are read while it stops, or it could block on a full one.
            let mut reading = pin!(join(stdout, stderr));
            let mut stopping = pin!(process.stop());
            let status = tokio::select! {
                _ = &mut reading => stopping.await,
                status = &mut stopping => {
                    let _ = timeout(LAST_OUTPUT_WAIT, reading).await;
                    status
                }
            };
            if by_itself {
                ended_by_itself.cancel();
                duplex.lose(exit_failure(status, &log));
            } else {
                duplex.lose(Failure::new("it was stopped"));
            }
        });
        let wire = Self { duplex, stop, ended_by_itself, _pump: AbortOnDropHandle::new(pump) };
        Ok((Arc::new(wire), typed))
    }
}

async fn read_messages(
    stdout: ChildStdout,
    limit: usize,
    duplex: &Duplex,
    to_typed: &mpsc::Sender<ServerJsonRpcMessage>,
) {
    let mut lines = LineReader::new(stdout, limit);
    while let Ok(Some(line)) = lines.next().await {
        match line {
            Line::Whole(text) => duplex.receive(text, to_typed).await,
            Line::Overlong { start, end } => {
                duplex.receive_unreadable(&start, &end, CallError::Unavailable(too_large(limit)));
            }
        }
    }
}

async fn read_log(stderr: ChildStderr, log: &ServiceLog) {
    let mut lines = LineReader::new(stderr, MAX_STDERR_LINE_BYTES);
    while let Ok(Some(Line::Whole(text) | Line::Overlong { start: text, .. })) = lines.next().await
    {
        log.output(&String::from_utf8_lossy(&text));
    }
}

fn exit_failure(status: Option<ExitStatus>, log: &ServiceLog) -> Failure {
    let exit_code = status.and_then(|status| status.code());
    let mut reason = match (exit_code, status) {
        (Some(code), _) => format!("it exited with code {code}"),
        (None, Some(status)) => format!("it was ended ({status})"),
        (None, None) => "it closed its standard input or output".to_owned(),
    };
    if let Some(line) = log.tail().last() {
        reason = format!("{reason}; its last output: {line}");
    }
    let mut failure = Failure::new(reason);
    failure.exit_code = exit_code;
    failure
}

#[async_trait]
impl Wire for StdioWire {
    async fn exchange(
        &self,
        request: Outbound<'_>,
        context: &CallContext,
    ) -> Result<Object, CallError> {
        self.duplex.exchange(request, context).await
    }

    fn loss(&self) -> &Loss {
        &self.duplex.loss
    }

    async fn close(&self) {
        self.stop.cancel();
        self.duplex.loss.wait().await;
    }
}
