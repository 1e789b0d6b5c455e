//! What is done to the upstreams.

use std::slice;
use std::time::{Duration, Instant};

use anyhow::Result;
use fastrand::Rng;
use futures_util::future::join_all;
use nix::sys::signal::Signal;
use serde_json::json;
use tokio::time::sleep;

use crate::gateway::CALL_TIMEOUT;
use crate::pace::pause;
use crate::processes::{given, signal};
use crate::stage::Stage;
use crate::tally::Tally;
use crate::upstream::Upstream;

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) enum Fault {
    Kill,
    Stall,
    Patch,
    Restart,
    Disable,
    Remove,
}

pub(crate) const SIGNALS: &[Fault] = &[Fault::Kill, Fault::Stall];
pub(crate) const CHANGES: &[Fault] = &[Fault::Patch, Fault::Restart, Fault::Disable, Fault::Remove];

/// A gateway follows a change within this time, and may miss one that is undone sooner.
const NOTICE: Duration = Duration::from_millis(500);

/// Each upstream is in one lane of signals and one of changes, so it may be changed while stalled.
pub(crate) async fn inflict_all(
    stage: &Stage,
    tally: &Tally,
    end: Instant,
    mut rng: Rng,
) -> Result<()> {
    let signalled = stage.upstreams.chunks(7).map(|victims| (SIGNALS, victims));
    let changed = stage.upstreams.chunks(10).map(|victims| (CHANGES, victims));
    let lanes = signalled.chain(changed).map(|(faults, victims)| {
        Lane { stage, tally, faults, victims, rng: rng.fork() }.run_until(end)
    });
    join_all(lanes).await.into_iter().collect()
}

/// Faults that follow one another.
struct Lane<'a> {
    stage: &'a Stage,
    tally: &'a Tally,
    faults: &'a [Fault],
    victims: &'a [Upstream],
    rng: Rng,
}

impl Lane<'_> {
    /// Deals whole shuffled decks, so that every kind comes up however slow the machine is.
    async fn run_until(mut self, end: Instant) -> Result<()> {
        while Instant::now() < end {
            let mut deck = self.faults.to_vec();
            self.rng.shuffle(&mut deck);
            for fault in deck {
                let victim = &self.victims[self.rng.usize(..self.victims.len())];
                if inflict(fault, victim, self.stage, &mut self.rng.fork()).await? {
                    self.tally.fault(fault);
                }
                self.stage.pace.rest(&mut self.rng, 600).await;
            }
        }
        Ok(())
    }
}

/// Inflicts a fault and undoes it. A signal finds nobody if the service is between two starts.
async fn inflict(fault: Fault, victim: &Upstream, stage: &Stage, rng: &mut Rng) -> Result<bool> {
    let (gateway, name) = (&stage.gateway, victim.kind.name);
    match fault {
        Fault::Kill if victim.is_remote() => {
            victim.kill_remote().await;
            pause(rng, 1000).await;
            victim.start_remote().await;
        }
        Fault::Kill => {
            let chosen = rng.choice(given(&victim.script)?);
            return Ok(chosen.is_some_and(|pid| signal(pid, Signal::SIGKILL)));
        }
        Fault::Stall => {
            let signal_all = |kind| -> Result<usize> {
                Ok(given(&victim.script)?.into_iter().filter(|&pid| signal(pid, kind)).count())
            };
            let stopped = signal_all(Signal::SIGSTOP)?;
            // Half of the stalls outlast a call, whose answer then comes too late.
            pause(rng, 2 * CALL_TIMEOUT.as_secs() * 1000).await;
            signal_all(Signal::SIGCONT)?;
            return Ok(stopped > 0);
        }
        Fault::Patch => {
            let key = if victim.is_remote() { "headers" } else { "env" };
            let patch = json!({key: {"REVISION": rng.u32(..).to_string()}});
            gateway.cli(&["patch", name, &patch.to_string()]).await?;
        }
        Fault::Restart => drop(gateway.cli(&["restart", name]).await?),
        Fault::Disable => {
            gateway.cli(&["disable", name]).await?;
            sleep(NOTICE).await;
            pause(rng, 500).await;
            gateway.cli(&["enable", name]).await?;
        }
        Fault::Remove => {
            gateway.cli(&["remove", name]).await?;
            sleep(NOTICE).await;
            pause(rng, 500).await;
            gateway.add(slice::from_ref(victim)).await?;
        }
    }
    Ok(true)
}
