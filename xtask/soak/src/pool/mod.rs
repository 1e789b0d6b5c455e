//! Stdio sessions that share servers, while their gateways, the servers and the pool are killed.

mod session;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use futures_util::future::{try_join, try_join_all};
use mcpweave_fixture::{Era, Script, Step};
use nix::sys::signal::Signal;
use serde_json::{Map, json};
use tokio::time::sleep;

use self::session::Session;
use crate::{gateway, processes, records};

const SESSIONS: usize = 6;
const OWN: &str = "own";
const SERVICES: [(&str, Era); 3] =
    [("legacy", Era::Legacy), ("modern", Era::Modern), (OWN, Era::Legacy)];
const IDLE_TIMEOUT: Duration = Duration::from_secs(1);
/// How long after the last session and the idle timeout a process may be left.
const EXIT_DEADLINE: Duration = Duration::from_secs(15);
/// A service that has failed several times in a row is retried within 30 s.
const RECOVERY_DEADLINE: Duration = Duration::from_secs(60);
const TARGETS: [&str; 4] = ["a gateway", "the pool", "a shared server", "a session's own server"];

/// What the sessions and the faults have in common.
struct Run {
    program: PathBuf,
    folder: PathBuf,
    is_calm: Cell<bool>,
    sessions: Cell<usize>,
    calls: Cell<usize>,
    successes: RefCell<Vec<String>>,
    /// The sessions that each service's processes have answered.
    users: RefCell<HashMap<(&'static str, u64), Vec<usize>>>,
}

pub(crate) async fn soak(program: &Path, folder: &Path, length: Duration, seed: u64) -> Result<()> {
    println!("{SESSIONS} stdio sessions at a time, with the pool, {length:?}");
    let (is_calm, sessions, calls, successes, users) = Default::default();
    let (program, folder) = (program.to_owned(), folder.to_owned());
    let run = Run { program, folder, is_calm, sessions, calls, successes, users };
    run.add_services().await?;

    let mut rng = Rng::with_seed(seed);
    let sessions = try_join_all((0..SESSIONS).map(|_| run.keep_a_session(rng.fork())));
    let (_, kills) = try_join(sessions, run.kill_at_random(length, rng.fork())).await?;
    let closed = Instant::now();
    let left = processes::wait_until_none(IDLE_TIMEOUT + EXIT_DEADLINE).await?;
    ensure!(left.is_empty(), "processes outlived the sessions: {left:#?}");

    let (calls, successes) = (run.calls.get(), run.successes.take());
    println!("{} sessions, {calls} calls, {} succeeded", run.sessions.get(), successes.len());
    println!("killed {kills:?}; the last process left after {:.1?}", closed.elapsed());
    ensure!(successes.len() * 3 >= calls, "under a third of the calls succeeded");
    for (service, _) in SERVICES {
        let users = run.users.borrow();
        let is_shared = users.iter().any(|((name, _), users)| *name == service && users.len() > 1);
        ensure!(is_shared == (service != OWN), "whether `{service}` was shared: {is_shared}");
    }
    let violations =
        records::check(SERVICES.map(|(name, _)| (name, run.file(name, "log"))), successes)?;
    ensure!(violations.is_empty(), "{violations:#?}");
    Ok(())
}

impl Run {
    fn file(&self, service: &str, extension: &str) -> PathBuf {
        self.folder.join(service).with_extension(extension)
    }

    fn command(&self) -> tokio::process::Command {
        let mut command = gateway::command(&self.program, &self.folder);
        command.current_dir(&self.folder);
        command.into()
    }

    async fn add_services(&self) -> Result<()> {
        fs::create_dir(&self.folder)?;
        let mut entries = Map::new();
        for (name, era) in SERVICES {
            let echo = [Step::Progress(2), Step::Text(format!("{name} {{nonce}}"))];
            let script = Script::new().only(era).tool("echo", echo).tool("report", [Step::Report]);
            let mut script = serde_json::to_value(script)?;
            script["log"] = json!(self.file(name, "log"));
            fs::write(self.file(name, "json"), script.to_string())?;
            let entry = json!({
                "command": [env::current_exe()?, "--stdio", self.file(name, "json")],
                "isolation": (name != OWN).then_some("shared"),
                "idle_timeout_sec": IDLE_TIMEOUT.as_secs(),
            });
            entries.insert(name.into(), entry);
        }
        let added =
            self.command().args(["add", "--text", &json!(entries).to_string()]).output().await?;
        ensure!(added.status.success(), "{}", String::from_utf8_lossy(&added.stderr));
        Ok(())
    }

    /// Opens a session whenever the last one was killed. Once the faults have ended, it must reach
    /// every service again.
    async fn keep_a_session(&self, mut rng: Rng) -> Result<()> {
        let mut calm_since = None;
        loop {
            self.sessions.update(|count| count + 1);
            let Some(mut session) = Session::open(self, self.sessions.get()).await? else {
                continue;
            };
            while let Some(all_succeeded) = session.call_every_service(&mut rng).await? {
                if self.is_calm.get() && all_succeeded {
                    return session.close().await;
                }
                if self.is_calm.get() {
                    let waited = calm_since.get_or_insert_with(Instant::now).elapsed();
                    ensure!(waited < RECOVERY_DEADLINE, "a service has not recovered");
                }
                sleep(Duration::from_millis(rng.u64(..40))).await;
            }
        }
    }

    /// Goes on for `length`, and until each kind of process has been killed.
    async fn kill_at_random(
        &self,
        length: Duration,
        mut rng: Rng,
    ) -> Result<BTreeMap<&str, usize>> {
        let (began, mut kills) = (Instant::now(), BTreeMap::new());
        while began.elapsed() < length || kills.len() < TARGETS.len() {
            ensure!(began.elapsed() < length + RECOVERY_DEADLINE, "only these ran: {kills:?}");
            sleep(Duration::from_millis(rng.u64(200..900))).await;
            let shared = rng.choice(["legacy", "modern"]).context("no service")?;
            let arguments =
                ["serve".into(), "pool".into(), self.file(shared, "json"), self.file(OWN, "json")];
            let kind = rng.usize(..TARGETS.len());
            if let Some(pid) = rng.choice(processes::given(&arguments[kind])?)
                && processes::signal(pid, Signal::SIGKILL)
            {
                *kills.entry(TARGETS[kind]).or_default() += 1;
            }
        }
        // A gateway that was killed just now must not pass for one that failed to close.
        sleep(Duration::from_millis(500)).await;
        self.is_calm.set(true);
        Ok(kills)
    }
}
