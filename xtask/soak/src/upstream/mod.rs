//! An upstream: its files, its entry in the registry and, if it is remote, its process.

mod kinds;
pub(crate) mod serve;
pub(crate) mod tools;

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::Result;
use mcpweave_fixture::Process;
use serde_json::{Value, json};
use tokio::net::TcpSocket;

use self::kinds::Transport;
pub(crate) use self::kinds::{KINDS, Kind};

/// The second line keeps the shell from replacing itself with the server.
const WRAPPER: &str = "\"$@\"\nexit $?\n";

pub(crate) struct Upstream {
    pub(crate) kind: &'static Kind,
    pub(crate) script: PathBuf,
    pub(crate) log: PathBuf,
    program: PathBuf,
    wrapper: PathBuf,
    remote: Option<Remote>,
}

struct Remote {
    path: &'static str,
    port: u16,
    /// Keeps the port while the server is dead, so that the gateway never reaches a stranger there.
    _reservation: TcpSocket,
    process: RefCell<Option<Process>>,
}

impl Upstream {
    pub(crate) async fn prepare(kind: &'static Kind, folder: &Path) -> Result<Upstream> {
        let file = |extension| folder.join(kind.name).with_extension(extension);
        let remote = match kind.transport {
            Transport::Http | Transport::HttpStreaming => Some(Remote::reserve("/mcp")?),
            Transport::Sse => Some(Remote::reserve(serve::SSE_PATH)?),
            _ => None,
        };
        let (script, log, wrapper) = (file("json"), file("log"), folder.join("wrapper.sh"));
        let mut content = serde_json::to_value(tools::script(kind))?;
        content["log"] = json!(log);
        fs::write(&script, content.to_string())?;
        fs::write(&wrapper, WRAPPER)?;

        let upstream =
            Upstream { kind, script, log, program: env::current_exe()?, wrapper, remote };
        upstream.start_remote().await;
        Ok(upstream)
    }

    pub(crate) fn entry(&self) -> Value {
        let Upstream { program, script, wrapper, .. } = self;
        match (&self.remote, self.kind.transport) {
            (Some(Remote { port, path, .. }), _) => {
                json!({"url": format!("http://127.0.0.1:{port}{path}")})
            }
            (None, Transport::Wrapped | Transport::Stubborn) => {
                json!({"command": "sh", "args": [wrapper, program, "--stdio", script]})
            }
            (None, Transport::PerClient) => json!({
                "command": [program, "--stdio", script],
                "isolation": "per-client",
                "idle_timeout_ms": 500,
            }),
            (None, _) => json!({"command": [program, "--stdio", script]}),
        }
    }

    /// Whether the soak runs it. The gateway runs the others.
    pub(crate) fn is_remote(&self) -> bool {
        self.remote.is_some()
    }

    pub(crate) async fn start_remote(&self) {
        let Some(remote) = &self.remote else { return };
        let mut command = Command::new(&self.program);
        command.arg("--http").arg(&self.script).arg(remote.path).arg(remote.port.to_string());
        let process = Process::spawn(command);
        process.wait_url().await;
        remote.process.replace(Some(process));
    }

    pub(crate) async fn kill_remote(&self) {
        if let Some(process) = self.remote.as_ref().and_then(|remote| remote.process.take()) {
            process.signal("KILL");
            process.wait_exit().await;
        }
    }
}

impl Remote {
    fn reserve(path: &'static str) -> Result<Remote> {
        let socket = serve::bind_shared(0)?;
        let port = socket.local_addr()?.port();
        Ok(Remote { path, port, _reservation: socket, process: RefCell::default() })
    }
}
