//! A shell that outlives this process for a moment, to end the servers that it leaves behind.
//!
//! A killed process cannot clean up, but the shell sees its pipe close. Every Unix has a shell, so
//! this also works when the crate is a library in someone else's program.

use std::{
    collections::HashSet,
    io::{self, Write},
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    sync::{
        LazyLock,
        atomic::{AtomicU64, Ordering},
    },
    time::{SystemTime, UNIX_EPOCH},
};

use parking_lot::Mutex;

/// A process that leaves its group, as a daemon does, still has this in its environment.
const VARIABLE: &str = "MCP_PROCESS_TREE";

static WATCHDOG: LazyLock<Watchdog> = LazyLock::new(|| {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    let id = format!("{}.{}.", std::process::id(), now.as_nanos());
    Watchdog { id, next_tree_number: AtomicU64::new(0), state: Mutex::default() }
});

struct Watchdog {
    id: String,
    next_tree_number: AtomicU64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    shell: Option<Child>,
    groups: HashSet<u32>,
    has_warned: bool,
}

/// The processes of one server. Dropping it ends those that have left the server's group.
pub(crate) struct Tree {
    number: u64,
    group: u32,
}

impl Tree {
    /// Call this before the server starts, and add [`variable`](Self::variable) to its environment.
    pub(crate) fn new() -> Self {
        WATCHDOG.state.lock().send("");
        Self { number: WATCHDOG.next_tree_number.fetch_add(1, Ordering::Relaxed), group: 0 }
    }

    pub(crate) fn variable(&self) -> (&'static str, String) {
        (VARIABLE, format!("{}{}.", WATCHDOG.id, self.number))
    }

    pub(crate) fn set_group(&mut self, group: u32) {
        self.group = group;
        let mut state = WATCHDOG.state.lock();
        state.send(&format!("watch {group}"));
        state.groups.insert(group);
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        let mut state = WATCHDOG.state.lock();
        if state.groups.remove(&self.group) {
            state.send(&format!("sweep {} {}", self.group, self.number));
        }
    }
}

impl State {
    fn send(&mut self, line: &str) {
        let sent = self.write(line).or_else(|_| self.start().and_then(|()| self.write(line)));
        if let Err(error) = sent
            && !std::mem::replace(&mut self.has_warned, true)
        {
            tracing::warn!("cannot run /bin/sh, so servers would outlive a SIGKILL: {error}");
        }
    }

    fn write(&mut self, line: &str) -> io::Result<()> {
        let input = self.shell.as_mut().and_then(|shell| shell.stdin.as_mut());
        input.ok_or(io::ErrorKind::BrokenPipe)?.write_all(format!("{line}\n").as_bytes())
    }

    fn start(&mut self) -> io::Result<()> {
        if let Some(mut dead) = self.shell.take() {
            let _ = dead.kill().and_then(|()| dead.wait());
        }
        let mut shell = Command::new("/bin/sh");
        // As an argument, the script would fill the screen of whoever lists processes.
        shell.env("SCRIPT", include_str!("watchdog.sh")).args([
            "-c",
            r#"eval "$SCRIPT""#,
            "watchdog",
        ]);
        shell.arg(format!("{VARIABLE}={}", WATCHDOG.id));
        // It has its own process group and no marker variable, so it survives whatever kills us.
        shell.process_group(0).env_remove(VARIABLE).current_dir("/");
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        self.shell = Some(shell.spawn()?);
        self.groups.clone().iter().try_for_each(|group| self.write(&format!("watch {group}")))
    }
}
