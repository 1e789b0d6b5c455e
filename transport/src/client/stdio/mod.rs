//! Starts local servers as child processes, and talks to them over stdio.

use std::{pin::pin, process::ExitStatus, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures_util::{
    FutureExt,
    future::{join, maybe_done},
};
use mcpweave_jsonrpc::{
    lines::{Line, LineReader, write_lines},
    pacing::Pacer,
};
use mcpweave_process::{Process, cause_of_exit, code_version, inherited_variables, locate};
use mcpweave_registry_core::{
    CallError, ConnectContext, Connection, Connector, Failure, ServiceLog,
    config::{Diagnostic, Endpoint, Entry, Local},
};
use rmcp::{
    RoleClient,
    model::{ClientCapabilities, ServerJsonRpcMessage},
};
use tokio::{
    process::{ChildStderr, ChildStdout},
    sync::mpsc,
    time::timeout,
};

use super::{
    MAX_MESSAGE_BYTES, Wire,
    connection::{Opened, Upstream},
    duplex::{Duplex, DuplexWire, Ends},
    opening::HandshakeMode,
    session::{Session, capabilities},
    too_large,
};
use crate::protocol::typed::RmcpTransport;

const MAX_STDERR_LINE_BYTES: usize = 16 * 1024;
/// A process that left its group could hold the pipes open forever.
const LAST_OUTPUT_WAIT: Duration = Duration::from_millis(200);
/// How long the official SDKs let a server finish its work once its input has ended.
const OWN_SERVERS_GRACE: Duration = Duration::from_secs(2);

/// Starts MCP servers that speak on standard input and output.
#[derive(Debug, Clone)]
pub struct LocalConnector {
    max_message_bytes: usize,
    variables: Vec<(String, String)>,
}

impl Default for LocalConnector {
    fn default() -> Self {
        Self { max_message_bytes: MAX_MESSAGE_BYTES, variables: Vec::new() }
    }
}

impl LocalConnector {
    /// Sets the size of the largest message that is accepted from a server: 64 MiB by default.
    #[must_use]
    pub fn max_message_bytes(self, max_message_bytes: usize) -> Self {
        Self { max_message_bytes, ..self }
    }

    /// Gives every server this environment variable, whatever else it inherits.
    #[must_use]
    pub fn variable(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.variables.push((name.into(), value.into()));
        self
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
        local(entry).and_then(locate).err().into_iter().collect()
    }

    fn code_version(&self, entry: &Entry) -> Option<String> {
        local(entry).ok().map(|local| code_version(local).to_string())
    }

    async fn connect(
        &self,
        entry: &Entry,
        context: &ConnectContext,
    ) -> Result<Arc<dyn Connection>, Failure> {
        let (local, mut mode) = (local(entry)?, HandshakeMode::first(entry, context));
        let offered = capabilities(entry, context);
        let (mut exited_on_probe, mut failed_as_remembered) = (false, false);
        loop {
            let Started { wire, typed, process_id } = start(local, context, &offered, self)?;
            let failure = match Session::open(typed, mode, offered.clone()).await {
                Ok(session) => {
                    // A server that was only slow to start has answered the probe too.
                    let silent = mode == HandshakeMode::Probe && wire.answers_to_rmcp() == 1;
                    let memo = mode.memo(exited_on_probe || silent, &session.server, context);
                    let opened =
                        Opened { inbound: wire.inbound(), wire, session, memo, process_id };
                    return Ok(Upstream::start(opened, context).await?);
                }
                Err(failure) => failure,
            };
            wire.close().await;
            let exit = wire.loss().get().filter(|loss| *loss != super::stopped());
            mode = match (exit, mode) {
                // Some older servers exit when the first message is not `initialize`.
                (Some(_), HandshakeMode::Probe) if !failed_as_remembered => {
                    exited_on_probe = true;
                    HandshakeMode::Initialize
                }
                // The server may now support only the modern era.
                (_, HandshakeMode::Remembered) => {
                    failed_as_remembered = true;
                    HandshakeMode::Probe
                }
                (exit, _) => return Err(exit.unwrap_or(failure)),
            };
        }
    }
}

fn local(entry: &Entry) -> Result<&Local, Diagnostic> {
    match &entry.endpoint {
        Endpoint::Local(local) => Ok(local),
        _ => Err(Diagnostic::error("it has no `command`")),
    }
}

struct Started {
    wire: Arc<DuplexWire>,
    typed: RmcpTransport<RoleClient>,
    process_id: Option<u32>,
}

fn start(
    local: &Local,
    context: &ConnectContext,
    offered: &ClientCapabilities,
    connector: &LocalConnector,
) -> Result<Started, Failure> {
    let log = context.log.clone();
    log.clear_tail();
    let limit = connector.max_message_bytes;
    let grace = if context.owner.is_some() { OWN_SERVERS_GRACE } else { Process::USUAL_GRACE };
    let added = connector.variables.iter().map(|(name, value)| (name.into(), value.into()));
    let variables = inherited_variables(local, &context.withheld_variables).chain(added);
    let (mut process, pipes) = Process::spawn(&locate(local)?, local, variables)
        .map_err(|error| Failure::new(format!("cannot start `{}`: {error}", local.command)))?;
    let process_id = process.id();
    let (duplex, Ends { typed, to_rmcp, outgoing }) = Duplex::new(context, offered);
    let wire = DuplexWire::start(duplex, move |duplex, stop| async move {
        let mut stdout = pin!(maybe_done(read_messages(pipes.stdout, limit, &duplex, &to_rmcp)));
        let mut stderr = pin!(maybe_done(read_log(pipes.stderr, &log)));
        let by_itself = tokio::select! {
            _ = write_lines(pipes.stdin, outgoing) => true,
            () = &mut stdout => true,
            // A server may close its standard error and keep running.
            () = (&mut stderr).then(|()| std::future::pending()) => true,
            _ = process.exit() => true,
            () = stop.cancelled() => false,
        };
        // Keep reading while the process stops, or it could block on a full pipe.
        let mut reading = pin!(join(stdout, stderr));
        let mut stopping = pin!(process.stop_after(grace));
        let status = tokio::select! {
            _ = &mut reading => stopping.await,
            status = &mut stopping => {
                let _ = timeout(LAST_OUTPUT_WAIT, reading).await;
                status
            }
        };
        // Every caller sees the reason, and the output may be about another client's call.
        let output = if duplex.has_had_several_clients() { Vec::new() } else { log.tail() };
        duplex.lose(if by_itself { exit_failure(status, &output) } else { super::stopped() });
    });
    Ok(Started { wire, typed, process_id })
}

async fn read_messages(
    stdout: ChildStdout,
    limit: usize,
    duplex: &Duplex,
    to_rmcp: &mpsc::Sender<ServerJsonRpcMessage>,
) {
    let (mut lines, mut pacer) = (LineReader::new(stdout, limit), Pacer::default());
    while let Ok(Some(line)) = lines.next().await {
        match line {
            Line::Whole(text) => duplex.receive(text, to_rmcp, &mut pacer).await,
            Line::Overlong { start, end } => {
                duplex.receive_unreadable(&start, &end, CallError::Unavailable(too_large(limit)));
            }
        }
    }
}

async fn read_log(stderr: ChildStderr, log: &ServiceLog) {
    let (mut lines, mut pacer) = (LineReader::new(stderr, MAX_STDERR_LINE_BYTES), Pacer::default());
    while let Ok(Some(Line::Whole(text) | Line::Overlong { start: text, .. })) = lines.next().await
    {
        let began = Pacer::now();
        log.output(&String::from_utf8_lossy(&text));
        pacer.pace(began).await;
    }
}

fn exit_failure(status: Option<ExitStatus>, output: &[String]) -> Failure {
    let exit_code = status.and_then(|status| status.code());
    let mut reason = match (exit_code, status) {
        (Some(code), _) => format!("it exited with code {code}"),
        (None, Some(status)) => format!("it was ended ({status})"),
        (None, None) => "it closed its standard input or output".to_owned(),
    };
    if let Some(line) = cause_of_exit(output) {
        reason = format!("{reason}; its last output: {line}");
    }
    let mut failure = Failure::new(reason);
    failure.exit_code = exit_code;
    #[cfg(unix)]
    {
        // SIGHUP, SIGINT and SIGTERM. A shell or `npx` reports each as 128 plus its number.
        let signal = status.and_then(|it| std::os::unix::process::ExitStatusExt::signal(&it));
        failure.was_terminated =
            matches!(signal.or(exit_code.map(|it| it - 128)), Some(1 | 2 | 15));
    }
    failure
}
