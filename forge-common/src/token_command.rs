//! Runs `token_command` and reads the token that it prints.

use std::{collections::BTreeMap, env, io, path::PathBuf, process::Stdio, time::Duration};

use mcpweave_registry_core::config::{Redactor, Secret};
use process_wrap::tokio::{ChildWrapper, CommandWrap};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::Command,
};

const MAX_OUTPUT_BYTES: usize = 64 * 1024;

/// A shell command that prints a token.
#[derive(Clone, PartialEq)]
pub struct TokenCommand {
    /// The command.
    pub line: Secret,
    /// Variables to set for it.
    pub env: BTreeMap<String, Secret>,
    /// Whether it also gets our environment.
    pub passthrough: bool,
    /// Where it runs, if not in the current folder.
    pub folder: Option<PathBuf>,
    /// How long a token is kept, unless it expires sooner.
    pub ttl: Duration,
}

impl TokenCommand {
    /// Runs `line` in the shell with this process's environment, and returns what it printed. An error is
    /// the rest of a sentence that starts with the command's name.
    pub async fn output_of(line: Secret, timeout: Duration) -> Result<Secret, String> {
        run(
            &Self {
                line,
                env: BTreeMap::new(),
                passthrough: true,
                folder: None,
                ttl: Duration::ZERO,
            },
            timeout,
        )
        .await
    }
}

/// Returns the token that the command printed. An error is the rest of a sentence that starts with
/// the command's name.
pub(super) async fn run(command: &TokenCommand, timeout: Duration) -> Result<Secret, String> {
    let child = spawn(command).map_err(|error| format!("could not be started: {error}"))?;
    let mut running = Running { child, finished: false };
    let (stdout, stderr) = (running.child.stdout().take(), running.child.stderr().take());
    let watchdog_stdin = running.child.stdin().take();
    let ending = async {
        let exit = running.child.inner_mut().wait();
        tokio::try_join!(exit, first_bytes(stdout), first_bytes(stderr))
    };
    let ended = tokio::time::timeout(timeout, ending).await.map_err(|_| {
        format!("did not finish within {timeout:?}, its `timeout`, and was stopped")
    })?;
    let (status, printed, error_output) = ended.map_err(|error| format!("failed: {error}"))?;
    running.finished = true;
    if let Some(mut watchdog_stdin) = watchdog_stdin {
        let _ = watchdog_stdin.write_all(b"\n").await;
    }

    if !status.success() {
        let mut redactor = Redactor::default();
        command.env.iter().for_each(|(name, value)| redactor.add_variable(name, value.expose()));
        let error_output = redactor.text(&error_output);
        // 127 is the shell's "command not found", which an empty environment makes common.
        let hint = match status.code() {
            Some(127) if !command.passthrough && !command.env.contains_key("PATH") => {
                "\nit runs without your PATH; set `env_passthrough: true`, or give a full path"
            }
            _ => "",
        };
        let between = if error_output.trim().is_empty() { "" } else { ": " };
        return Err(format!("failed ({status}){between}{:.2000}{hint}", error_output.trim()));
    }
    match printed.trim() {
        _ if printed.len() > MAX_OUTPUT_BYTES => Err("printed more than 64 KiB".into()),
        "" => Err("printed no token".into()),
        token => Ok(token.into()),
    }
}

/// A running command. Dropping it before it finishes kills the command and its child processes.
struct Running {
    child: Box<dyn ChildWrapper>,
    finished: bool,
}

impl Drop for Running {
    fn drop(&mut self) {
        if !self.finished {
            let _ = self.child.start_kill();
        }
    }
}

fn spawn(command: &TokenCommand) -> io::Result<Box<dyn ChildWrapper>> {
    let mut shell = shell(command.line.expose());
    let inherited = env::vars_os().filter(|(name, _)| {
        command.passthrough && !name.as_encoded_bytes().starts_with(b"MCPWEAVE_")
    });
    shell.env_clear().envs(inherited);
    shell.envs(command.env.iter().map(|(name, value)| (name, value.expose())));
    shell.stdout(Stdio::piped()).stderr(Stdio::piped());
    if let Some(folder) = command.folder.as_ref().filter(|folder| folder.is_dir()) {
        shell.current_dir(folder);
    }
    #[cfg(unix)]
    let tree = process_wrap::tokio::ProcessGroup::leader();
    #[cfg(windows)]
    let tree = process_wrap::tokio::JobObject;
    CommandWrap::from(shell).wrap(tree).spawn()
}

/// Builds the shell command. A watchdog reads its standard input: end of file without a line means
/// that we were killed, so the watchdog kills the command's process group.
#[cfg(unix)]
fn shell(line: &str) -> Command {
    const WITH_WATCHDOG: &str = r#"exec 3<&0 </dev/null
        { read -r _ <&3 || kill -s KILL 0; } >/dev/null 2>&1 &
        exec /bin/sh -c "$1" 3<&-"#;
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", WITH_WATCHDOG, "sh", line]).stdin(Stdio::piped());
    shell
}

#[cfg(windows)]
fn shell(line: &str) -> Command {
    let mut shell = Command::new("cmd");
    // Our own standard input may carry a client's MCP messages.
    shell.arg("/C").raw_arg(line).stdin(Stdio::null());
    shell
}

/// Reads to the end, so that the command never blocks, but keeps only one byte past the limit.
async fn first_bytes(pipe: Option<impl AsyncRead + Unpin>) -> io::Result<String> {
    let mut bytes = Vec::new();
    if let Some(mut pipe) = pipe {
        (&mut pipe).take(MAX_OUTPUT_BYTES as u64 + 1).read_to_end(&mut bytes).await?;
        tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await?;
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
