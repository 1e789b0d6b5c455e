//! The phases of a run.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use fastrand::Rng;
use futures_util::future::{join, join_all};
use tempfile::TempDir;
use tokio::signal::unix::{SignalKind, signal};

use crate::client::{self, CLIENTS};
use crate::levels::{ALLOWANCE_KIB, Levels};
use crate::processes::{self, Custody};
use crate::stage::Stage;
use crate::tally::Tally;
use crate::upstream::KINDS;
use crate::{faults, pool, records};

const WARM_UP: Duration = Duration::from_secs(5);
/// A short run on a slow machine may miss something rare by chance.
const EXTENSION: Duration = Duration::from_secs(10);
const MOST_EXTENSIONS: usize = 3;

pub(crate) async fn soak(gateway: &Path, length: Duration, seed: u64) -> Result<()> {
    println!("{CLIENTS} clients, {} upstreams, {length:?}, seed {seed}", KINDS.len());
    let folder = TempDir::with_prefix("mcpweave-soak-")?;
    let custody = Custody::take()?;
    let both_parts = async {
        stage_and_check(gateway, folder.path(), length, seed).await?;
        pool::soak(gateway, &folder.path().join("pool"), length / 2, seed).await
    };
    let outcome = tokio::select! {
        outcome = both_parts => outcome,
        outcome = custody.reap_orphans() => outcome,
        outcome = interruption() => return outcome,
    };
    outcome.with_context(|| format!("seed {seed} failed; see {}", folder.keep().display()))
}

async fn interruption() -> Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    tokio::select! {
        _ = tokio::signal::ctrl_c() => {}
        _ = terminate.recv() => {}
    }
    bail!("interrupted")
}

async fn stage_and_check(gateway: &Path, folder: &Path, length: Duration, seed: u64) -> Result<()> {
    let stage = Stage::start(gateway, folder, if seed.is_multiple_of(2) { 2 } else { 1 }).await?;
    let tally = Tally::default();
    let outcome = run_phases(&stage, &tally, length, &mut Rng::with_seed(seed)).await;
    if let Err(error) = outcome {
        tally.violation(format!("{error:#}"));
    }

    let log = stage.gateway.log();
    for line in log.lines().filter(|line| line.contains("panicked")) {
        tally.violation(format!("the gateway's log has: {line}"));
    }
    fs::write(folder.join("gateway.log"), log)?;
    tally.verdict()
}

async fn run_phases(stage: &Stage, tally: &Tally, length: Duration, rng: &mut Rng) -> Result<()> {
    stage.gateway.wait_healthy().await?;
    let warm_up = Tally::default();
    client::drive_all(stage, &warm_up, Instant::now() + WARM_UP, rng.fork()).await;
    warm_up.verdict().context("in the warm-up")?;
    let start = Levels::at_rest(&stage.gateway).await?;
    println!("start: {start}");

    storm(stage, tally, length, rng).await?;
    for _ in 0..MOST_EXTENSIONS {
        let Some(gap) = tally.gaps().pop() else { break };
        println!("going on for {EXTENSION:?}, since {gap}");
        storm(stage, tally, EXTENSION, rng).await?;
    }
    print!("{tally}");
    tally.gaps().into_iter().for_each(|gap| tally.violation(gap));

    let calm = Instant::now();
    stage.gateway.wait_healthy().await?;
    println!("every service was healthy after {:.1?}", calm.elapsed());
    let rest = start.wait_for_return(&stage.gateway).await?;
    println!("end: {rest}");
    println!(
        "a leak of {} bytes a call would have shown",
        ALLOWANCE_KIB * 1024 / tally.calls().max(1) + 1
    );
    for excess in rest.excess_over(&start) {
        tally.violation(format!("at the end, the gateway has {excess}"));
    }
    let probes = stage.upstreams.iter().map(|upstream| client::probe(stage, upstream.kind));
    for error in join_all(probes).await.into_iter().filter_map(Result::err) {
        tally.violation(format!("{error:#}"));
    }

    let stopped = stop(stage).await;
    let logs = stage.upstreams.iter().map(|upstream| (upstream.kind.name, upstream.log.clone()));
    records::check(logs, tally.successes())?.into_iter().for_each(|found| tally.violation(found));
    stopped
}

async fn storm(stage: &Stage, tally: &Tally, length: Duration, rng: &mut Rng) -> Result<()> {
    let end = Instant::now() + length;
    let clients = client::drive_all(stage, tally, end, rng.fork());
    join(clients, faults::inflict_all(stage, tally, end, rng.fork())).await.1
}

async fn stop(stage: &Stage) -> Result<()> {
    stage.gateway.stop().await?;
    for upstream in &stage.upstreams {
        upstream.kill_remote().await;
    }
    let left = processes::wait_until_none(Duration::from_secs(10)).await?;
    ensure!(left.is_empty(), "processes outlived the gateway: {left:#?}");
    Ok(())
}
