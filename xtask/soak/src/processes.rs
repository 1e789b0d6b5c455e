//! The processes that descend from the soak. No other is ever signalled.

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use nix::sys::prctl::set_child_subreaper;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::{Pid, getpgrp, getpid};
use procfs::process::{Process, Stat, all_processes};
use tokio::time::sleep;

const POLL: Duration = Duration::from_millis(200);

/// Makes orphans the soak's children, so that none escapes a count. Dropping it kills them all.
pub(crate) struct Custody(());

impl Custody {
    pub(crate) fn take() -> Result<Custody> {
        set_child_subreaper(true)?;
        Ok(Custody(()))
    }

    /// Does for orphans what init would. Returns only with an error.
    pub(crate) async fn reap_orphans(&self) -> Result<()> {
        loop {
            // Those in the soak's own group are its own children, for which tokio waits.
            let is_orphan = |stat: &&Stat| is_ended_child(stat) && stat.pgrp != getpgrp().as_raw();
            family()?.iter().filter(is_orphan).for_each(reap);
            sleep(POLL).await;
        }
    }
}

impl Drop for Custody {
    fn drop(&mut self) {
        // In rounds, since a process may start another before it is killed.
        for _ in 0..50 {
            let family = family().unwrap_or_default();
            if family.is_empty() {
                return;
            }
            family.iter().for_each(|stat| _ = signal(stat.pid, Signal::SIGKILL));
            thread::sleep(POLL);
            family.iter().for_each(reap);
        }
    }
}

/// The id and command line of each descendant. One that the gateway has not reaped counts.
pub(crate) fn list() -> Result<Vec<String>> {
    let describe = |stat: &Stat| format!("{} {} {}", stat.pid, stat.state, words(stat).join(" "));
    Ok(family()?.iter().filter(|stat| !is_ended_child(stat)).map(describe).collect())
}

/// Returns those that are left at the deadline.
pub(crate) async fn wait_until_none(deadline: Duration) -> Result<Vec<String>> {
    let started = Instant::now();
    while !list()?.is_empty() && started.elapsed() < deadline {
        sleep(POLL).await;
    }
    list()
}

/// The descendants that were given this argument, such as a script's servers and their wrappers.
pub(crate) fn given(argument: impl AsRef<Path>) -> Result<Vec<i32>> {
    let has_it = |stat: &&Stat| words(stat).iter().any(|word| Path::new(word) == argument.as_ref());
    Ok(family()?.iter().filter(has_it).map(|stat| stat.pid).collect())
}

/// Whether the process was still there.
pub(crate) fn signal(pid: i32, signal: Signal) -> bool {
    kill(Pid::from_raw(pid), signal).is_ok()
}

fn family() -> Result<Vec<Stat>> {
    let mut others: Vec<Stat> = all_processes()?.filter_map(|p| p.ok()?.stat().ok()).collect();
    let (mut family, mut parents) = (Vec::new(), vec![getpid().as_raw()]);
    while let Some(parent) = parents.pop() {
        for child in others.extract_if(.., |stat| stat.ppid == parent) {
            parents.push(child.pid);
            family.push(child);
        }
    }
    Ok(family)
}

fn words(stat: &Stat) -> Vec<String> {
    Process::new(stat.pid).and_then(|process| process.cmdline()).unwrap_or_default()
}

fn is_ended_child(stat: &Stat) -> bool {
    stat.state == 'Z' && stat.ppid == getpid().as_raw()
}

fn reap(stat: &Stat) {
    let _ = waitpid(Pid::from_raw(stat.pid), Some(WaitPidFlag::WNOHANG));
}
