//! What the gateway holds while it is at rest.

use std::time::{Duration, Instant};
use std::{cmp, fmt};

use anyhow::{Context, Result, ensure};
use procfs::process::Process;
use tokio::time::sleep;

use crate::gateway::Gateway;
use crate::processes;

/// Freed memory that the allocator may keep. It is the same for a run of any length.
pub(crate) const ALLOWANCE_KIB: u64 = 24 * 1024;
/// Two windows outlast an abandoned call and the idle process or connection that it leaves.
const WINDOW: Duration = Duration::from_secs(2);
const SETTLE_DEADLINE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(250);

pub(crate) struct Levels {
    memory_kib: u64,
    tasks: u64,
    descriptors: Vec<String>,
    processes: Vec<String>,
}

impl Levels {
    /// Waits until two windows in a row have the same lowest counts.
    pub(crate) async fn at_rest(gateway: &Gateway) -> Result<Levels> {
        let started = Instant::now();
        let mut earlier = Levels::lowest_in_window(gateway).await?;
        loop {
            let later = Levels::lowest_in_window(gateway).await?;
            if later.counts() == earlier.counts() {
                return Ok(later);
            }
            ensure!(started.elapsed() < SETTLE_DEADLINE, "no rest: {earlier}, and then {later}");
            earlier = later;
        }
    }

    /// Returns the levels at rest, once none is above this one or the deadline has passed.
    pub(crate) async fn wait_for_return(&self, gateway: &Gateway) -> Result<Levels> {
        let started = Instant::now();
        loop {
            let now = Levels::at_rest(gateway).await?;
            if now.excess_over(self).is_empty() || started.elapsed() > SETTLE_DEADLINE {
                return Ok(now);
            }
        }
    }

    /// The counts never hold still, since each health probe takes a task and a connection.
    async fn lowest_in_window(gateway: &Gateway) -> Result<Levels> {
        let started = Instant::now();
        let mut lowest = Levels::measure(gateway).await?;
        while started.elapsed() < WINDOW {
            sleep(POLL).await;
            let now = Levels::measure(gateway).await?;
            lowest = cmp::min_by_key(now, lowest, |levels| levels.counts().iter().sum::<u64>());
        }
        Ok(lowest)
    }

    async fn measure(gateway: &Gateway) -> Result<Levels> {
        let process = Process::new(gateway.pid())?;
        // Unlike RSS, this leaves out the program's own pages, which load as new code first runs.
        let memory_kib = process.status()?.rssanon.context("the gateway has ended")?;
        let open = process.fd()?.flatten();
        let descriptors = open.map(|open| format!("{} {:?}", open.fd, open.target)).collect();
        let processes = processes::list()?;
        // Last, so that its connection is not among the descriptors.
        let tasks = gateway.tasks().await?;
        Ok(Levels { memory_kib, tasks, descriptors, processes })
    }

    fn counts(&self) -> [u64; 3] {
        [self.tasks, self.descriptors.len() as u64, self.processes.len() as u64]
    }

    pub(crate) fn excess_over(&self, start: &Levels) -> Vec<String> {
        let mut excess = Vec::new();
        if self.memory_kib > start.memory_kib + ALLOWANCE_KIB {
            excess.push(format!("{} KiB more memory", self.memory_kib - start.memory_kib));
        }
        if self.tasks > start.tasks {
            excess.push(format!("{} more tasks", self.tasks - start.tasks));
        }
        for (what, now, then) in [
            ("descriptors", &self.descriptors, &start.descriptors),
            ("processes", &self.processes, &start.processes),
        ] {
            if now.len() > then.len() {
                excess.push(format!("{} more {what}, among {now:#?}", now.len() - then.len()));
            }
        }
        excess
    }
}

impl fmt::Display for Levels {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let [tasks, descriptors, processes] = self.counts();
        let memory = self.memory_kib as f64 / 1024.0;
        write!(
            formatter,
            "{memory:.1} MiB, {descriptors} descriptors, {tasks} tasks, {processes} processes"
        )
    }
}
