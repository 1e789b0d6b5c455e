//! Starts and stops a server's process, together with the processes that it starts.

use std::{
    env,
    ffi::{OsStr, OsString},
    io,
    path::{Path, PathBuf},
    process::{ExitStatus, Stdio},
    time::Duration,
};

use mcpweave_config::{Diagnostic, Local, closest};
use process_wrap::tokio::{ChildWrapper, CommandWrap};
use tokio::{
    process::{ChildStderr, ChildStdin, ChildStdout},
    time::timeout,
};

use crate::environment::same_variable;

const GRACE_AFTER_SIGNAL: Duration = Duration::from_secs(2);

/// A running server. Dropping it kills the server and every process that the server has started.
pub struct Process {
    child: Box<dyn ChildWrapper>,
    #[cfg(unix)]
    tree: crate::watchdog::Tree,
}

/// The standard streams of a server.
pub struct Pipes {
    /// The server's input. Closing it asks the server to exit.
    pub stdin: ChildStdin,
    /// The server's output.
    pub stdout: ChildStdout,
    /// The server's log.
    pub stderr: ChildStderr,
}

/// Finds the executable that `local` would run.
pub fn locate(local: &Local) -> Result<PathBuf, Diagnostic> {
    let folder = Path::new(local.cwd.as_deref().unwrap_or("."));
    if !folder.is_dir() {
        let message = format!("the folder `{}` to run it in does not exist", folder.display());
        return Err(Diagnostic::error(message).with_fix("create it, or set `cwd` to another"));
    }
    let own_path = local.env.iter().find(|(name, _)| same_variable(name.as_ref(), "PATH"));
    let path = own_path.map(|(_, path)| path.expose().into()).or_else(|| env::var_os("PATH"));
    // Unlike the system's own search, this finds `npx.cmd` for `npx` on Windows.
    which::which_in(&local.command, path.as_ref(), folder).map_err(|_| {
        let command = &local.command;
        if folder.join(command).is_file() && Path::new(command).components().count() > 1 {
            Diagnostic::error(format!("`{command}` is not executable"))
                .with_fix("make it so, or put its interpreter in `command` and it in `args`")
        } else {
            let similar = similar_program(command, &path.unwrap_or_default());
            let suggestion =
                similar.map(|meant| format!("; did you mean `{meant}`?")).unwrap_or_default();
            Diagnostic::error(format!("the program `{command}` was not found"))
                .with_fix(format!("install it, or give its full path in `command`{suggestion}"))
        }
    })
}

fn similar_program(typed: &str, path: &OsStr) -> Option<String> {
    let files = env::split_paths(path).filter_map(|folder| folder.read_dir().ok()).flatten();
    let names: Vec<_> =
        files.filter_map(|file| file.ok()?.file_name().into_string().ok()).collect();
    closest(typed, names.iter().map(String::as_str)).filter(|it| *it != typed).map(str::to_owned)
}

impl Process {
    /// How long a process may take to exit by itself once its input has ended.
    pub const USUAL_GRACE: Duration = Duration::from_secs(1);

    /// Starts `program` with the arguments, folder and variables of `local`, on top of `inherited`.
    pub fn spawn(
        program: &Path,
        local: &Local,
        inherited: impl Iterator<Item = (OsString, OsString)>,
    ) -> io::Result<(Self, Pipes)> {
        let mut command = CommandWrap::with_new(program, |command| {
            command.args(&local.args).env_clear().envs(inherited);
            command.envs(local.env.iter().map(|(name, value)| (name, value.expose())));
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
            if let Some(folder) = &local.cwd {
                command.current_dir(folder);
            }
        });
        #[cfg(unix)]
        let tree = crate::watchdog::Tree::new();
        #[cfg(unix)]
        command
            .wrap(process_wrap::tokio::ProcessGroup::leader())
            .command_mut()
            .envs([tree.variable()]);
        // Windows closes the job object, which ends its processes, however this process ends.
        #[cfg(windows)]
        command.wrap(process_wrap::tokio::KillOnDrop).wrap(process_wrap::tokio::JobObject);

        let mut process = Self {
            child: command.spawn()?,
            #[cfg(unix)]
            tree,
        };
        #[cfg(unix)]
        if let Some(group) = process.child.id() {
            process.tree.set_group(group);
        }
        let child = &mut process.child;
        match (child.stdin().take(), child.stdout().take(), child.stderr().take()) {
            (Some(stdin), Some(stdout), Some(stderr)) => {
                Ok((process, Pipes { stdin, stdout, stderr }))
            }
            _ => Err(io::Error::other("its standard streams were not piped")),
        }
    }

    /// Waits for the process itself to exit, but not for its children.
    pub async fn exit(&mut self) -> io::Result<ExitStatus> {
        self.child.inner_mut().wait().await
    }

    /// Returns the id of the process, until it has exited.
    pub fn id(&self) -> Option<u32> {
        self.child.id()
    }

    /// Stops a process whose input has been closed. It has `grace` to exit before it gets a signal.
    /// Returns its status if it exited by itself.
    pub async fn stop_after(mut self, grace: Duration) -> Option<ExitStatus> {
        let status = timeout(grace, self.exit()).await.ok().and_then(Result::ok);
        #[cfg(unix)]
        {
            const SIGTERM: i32 = 15;
            let _ = self.child.signal(SIGTERM);
        }
        if timeout(GRACE_AFTER_SIGNAL, self.exit()).await.is_err() {
            let _ = self.child.start_kill();
            let _ = timeout(GRACE_AFTER_SIGNAL, self.exit()).await;
        }
        status
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // This fails if the group is already empty, which is fine.
        let _ = self.child.start_kill();
    }
}
