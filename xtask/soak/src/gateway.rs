//! The gateway under test, and its command line.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use mcpweave_fixture::{DEADLINE, Process, open};
use serde_json::{Map, Value, json};
use tokio::time::{sleep, timeout};

use crate::upstream::{KINDS, Upstream};

pub(crate) const CALL_TIMEOUT: Duration = Duration::from_secs(2);
pub(crate) const START_WAIT: Duration = Duration::from_secs(1);
pub(crate) const START_TIMEOUT: Duration = Duration::from_secs(3);
const INPUT_WAIT: Duration = Duration::from_secs(1);
/// A service that failed ten times in a row is tried about once a minute.
const RECOVERY_DEADLINE: Duration = Duration::from_secs(120);

pub(crate) struct Gateway {
    pub(crate) url: String,
    process: Process,
    program: PathBuf,
    folder: PathBuf,
}

impl Gateway {
    pub(crate) async fn start(program: &Path, folder: &Path, threads: u8) -> Gateway {
        let mut serve = command(program, folder);
        serve.args(["serve", "--http", "127.0.0.1:0", "--threads", &threads.to_string()]);
        for (flag, limit) in [
            ("--call-timeout", CALL_TIMEOUT),
            ("--start-timeout", START_TIMEOUT),
            ("--start-wait", START_WAIT),
            ("--input-wait", INPUT_WAIT),
        ] {
            serve.arg(flag).arg(limit.as_secs().to_string());
        }
        // By default allocators keep freed buffers, and resident memory would only show the peak load.
        serve.env("MIMALLOC_PURGE_DELAY", "0");
        serve.env("MALLOC_MMAP_THRESHOLD_", "4096").env("MALLOC_TRIM_THRESHOLD_", "4096");
        serve.env("MALLOC_TOP_PAD_", "0");
        let process = Process::spawn(serve);
        let url = process.wait_url().await;
        Gateway { url, process, program: program.into(), folder: folder.into() }
    }

    pub(crate) fn pid(&self) -> i32 {
        self.process.pid().cast_signed()
    }

    pub(crate) fn log(&self) -> String {
        self.process.stderr()
    }

    /// Runs a command on the gateway's database, and returns what it prints.
    pub(crate) async fn cli(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        let mut cli = tokio::process::Command::from(command(&self.program, &self.folder));
        let output = cli.args(arguments).stdin(Stdio::null()).kill_on_drop(true).output();
        let output = timeout(DEADLINE, output).await;
        let output = output.with_context(|| format!("{arguments:?} did not end"))??;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "{arguments:?} failed: {complaint}");
        Ok(output.stdout)
    }

    pub(crate) async fn add(&self, upstreams: &[Upstream]) -> Result<()> {
        let entry = |upstream: &Upstream| (upstream.kind.name.to_owned(), upstream.entry());
        let config = json!({"mcpServers": upstreams.iter().map(entry).collect::<Map<_, _>>()});
        self.cli(&["add", "--text", &config.to_string()]).await.map(drop)
    }

    /// Waits for every service to recover unaided: a restart could free what has leaked.
    pub(crate) async fn wait_healthy(&self) -> Result<()> {
        let started = Instant::now();
        loop {
            let report: Value = serde_json::from_slice(&self.cli(&["status", "--json"]).await?)?;
            let services = KINDS.iter().map(|kind| (kind.name, &report["services"][kind.name]));
            let mut ailing = services.filter(|(_, service)| service["status"] != "healthy");
            let Some((name, service)) = ailing.next() else { return Ok(()) };
            ensure!(started.elapsed() < RECOVERY_DEADLINE, "{name} is not healthy: {service}");
            sleep(Duration::from_millis(250)).await;
        }
    }

    pub(crate) async fn tasks(&self) -> Result<u64> {
        let metrics =
            open("GET", &self.url.replace("/mcp", "/metrics"), &[], "").await.text().await;
        let count = metrics.lines().find_map(|line| line.strip_prefix("mcpweave_tasks "));
        Ok(count.context("/metrics has no mcpweave_tasks")?.parse()?)
    }

    pub(crate) async fn stop(&self) -> Result<()> {
        self.process.signal("TERM");
        let status = self.process.wait_exit().await;
        ensure!(status.success(), "the gateway ended with {status}");
        Ok(())
    }
}

pub(crate) fn command(program: &Path, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.env("MCPWEAVE_DB", folder.join("soak.db"));
    command.env_remove("MCPWEAVE_TOKEN").env_remove("MCPWEAVE_POOL").env_remove("COMPOSITE");
    command
}
