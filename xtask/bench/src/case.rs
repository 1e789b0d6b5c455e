//! The loads, and the figures that each yields.

use std::time::Duration;

use anyhow::Result;
use mcpweave_fixture::{Era, Process};

use crate::client::Client;
use crate::report::{Figure, percentile};
use crate::subject::Subject;
use crate::upstream::{Tool, Upstream};
use crate::usage::{cpu_time, peak_resident_megabytes, resident_megabytes};

pub(crate) const WARM_UP_CALLS: u64 = 500;
const SEQUENTIAL_CALLS: u64 = 4_000;
const CONCURRENT_CALLS: u64 = 12_000;
pub(crate) const IN_FLIGHT: usize = 32;
const LARGE_CALLS: u64 = 8;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Case {
    Sequential(Era),
    Concurrent(Era),
    Idle,
    Large(Tool),
    /// With this many calls in flight.
    Graphql(Era, usize),
}

pub(crate) const CASES: [Case; 10] = [
    Case::Concurrent(Era::Legacy),
    Case::Concurrent(Era::Modern),
    Case::Sequential(Era::Legacy),
    Case::Sequential(Era::Modern),
    Case::Idle,
    Case::Large(Tool::Text),
    Case::Large(Tool::Rows),
    Case::Graphql(Era::Legacy, IN_FLIGHT),
    Case::Graphql(Era::Modern, IN_FLIGHT),
    Case::Graphql(Era::Legacy, 1),
];

impl Case {
    /// Runs on a fresh process, so that no case inherits another's memory.
    pub(crate) async fn measure(
        self,
        subject: &Subject,
        upstream: &Upstream,
    ) -> Result<Vec<Figure>> {
        let is_graphql = matches!(self, Case::Graphql(..));
        let launch = if is_graphql { subject.for_graphql } else { subject.for_stdio };
        let process = Process::spawn(launch(upstream)?);
        let (pid, url) = (process.pid(), process.wait_url().await);
        match self {
            Case::Sequential(era) => sequential(pid, &url, era, upstream).await,
            Case::Concurrent(era) => concurrent(pid, &url, era, Tool::Echo, IN_FLIGHT).await,
            Case::Graphql(era, in_flight) => {
                concurrent(pid, &url, era, Tool::Graphql, in_flight).await
            }
            Case::Idle => idle(pid, &url).await,
            Case::Large(tool) => large(pid, &url, tool).await,
        }
    }
}

async fn sequential(pid: u32, url: &str, era: Era, upstream: &Upstream) -> Result<Vec<Figure>> {
    let direct = upstream.direct_latencies(era, WARM_UP_CALLS + SEQUENTIAL_CALLS).await?;
    let direct = microseconds(&direct[WARM_UP_CALLS as usize..]);

    let mut client = Client::connect(url, era, 1).await?;
    client.call(Tool::Echo, WARM_UP_CALLS).await?;
    let (cpu, relayed) = cpu_per_call(pid, &mut client, Tool::Echo, SEQUENTIAL_CALLS).await?;
    let relayed = microseconds(&relayed);

    let added = |rank| percentile(&relayed, rank) - percentile(&direct, rank);
    let client = era.version();
    Ok(vec![
        (format!("CPU µs a call, 1 in flight, {client} client"), cpu * 1e6),
        (format!("Added p50 µs, {client} client"), added(0.5)),
        (format!("Added p99 µs, {client} client"), added(0.99)),
    ])
}

async fn concurrent(
    pid: u32,
    url: &str,
    era: Era,
    tool: Tool,
    in_flight: usize,
) -> Result<Vec<Figure>> {
    let mut client = Client::connect(url, era, in_flight).await?;
    client.call(tool, WARM_UP_CALLS).await?;
    let (cpu, _) = cpu_per_call(pid, &mut client, tool, CONCURRENT_CALLS).await?;
    let call = if matches!(tool, Tool::Graphql) { "forge call" } else { "call" };
    Ok(vec![(
        format!("CPU µs a {call}, {in_flight} in flight, {} client", era.version()),
        cpu * 1e6,
    )])
}

async fn idle(pid: u32, url: &str) -> Result<Vec<Figure>> {
    let mut client = Client::connect(url, Era::Legacy, 1).await?;
    client.call(Tool::Echo, 1).await?;
    Ok(vec![("Idle RSS MB".to_owned(), resident_megabytes(pid)?)])
}

async fn large(pid: u32, url: &str, tool: Tool) -> Result<Vec<Figure>> {
    let mut client = Client::connect(url, Era::Legacy, 1).await?;
    client.call(tool, 1).await?;
    let (cpu, _) = cpu_per_call(pid, &mut client, tool, LARGE_CALLS).await?;
    Ok(vec![
        (format!("5 MB of {}: CPU ms a call", tool.name()), cpu * 1e3),
        (format!("5 MB of {}: peak RSS MB", tool.name()), peak_resident_megabytes(pid)?),
    ])
}

/// The subject's CPU seconds for each call, and the time that each took.
pub(crate) async fn cpu_per_call(
    pid: u32,
    client: &mut Client,
    tool: Tool,
    count: u64,
) -> Result<(f64, Vec<Duration>)> {
    let before = cpu_time(pid)?;
    let latencies = client.call(tool, count).await?;
    Ok(((cpu_time(pid)? - before).as_secs_f64() / count as f64, latencies))
}

fn microseconds(times: &[Duration]) -> Vec<f64> {
    times.iter().map(|time| time.as_secs_f64() * 1e6).collect()
}
