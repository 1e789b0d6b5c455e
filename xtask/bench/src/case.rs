//! The loads that subjects are compared under, and the figures that each yields.

use std::time::{Duration, Instant};

use anyhow::Result;
use mcpweave_fixture::Era;

use crate::client::{Client, Until};
use crate::load::{IN_FLIGHT, cost, steady};
use crate::report::{Figure, percentile};
use crate::running::{Launch, Running};
use crate::subject::Route;
use crate::upstream::{Tool, Upstream};
use crate::usage::{peak_resident_megabytes, resident_megabytes};

pub(crate) const IDLE_RSS: &str = "Idle RSS MB";
pub(crate) const START: &str = "Start to first list, ms";
const LARGE_CALLS: u64 = 4;
const SETTLE: Duration = Duration::from_millis(300);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Case {
    Concurrent(Route, Era),
    Sequential(Era),
    Large(Tool),
    Start,
}

pub(crate) const CASES: [Case; 12] = [
    Case::Concurrent(Route::HttpToStdio, Era::Legacy),
    Case::Concurrent(Route::HttpToStdio, Era::Modern),
    Case::Concurrent(Route::HttpToHttp, Era::Legacy),
    Case::Concurrent(Route::HttpToHttp, Era::Modern),
    Case::Concurrent(Route::StdioToStdio, Era::Legacy),
    Case::Concurrent(Route::StdioToStdio, Era::Modern),
    Case::Concurrent(Route::HttpToGraphql, Era::Legacy),
    Case::Sequential(Era::Legacy),
    Case::Sequential(Era::Modern),
    Case::Large(Tool::Rows),
    Case::Large(Tool::Text),
    // Last, so that the gateway has a catalog cached.
    Case::Start,
];

pub(crate) fn cpu_label(route: Route, era: Era) -> String {
    let route = match route {
        Route::HttpToStdio => "HTTP to stdio",
        Route::HttpToHttp => "HTTP to HTTP",
        Route::StdioToStdio => "stdio to stdio",
        Route::HttpToGraphql => "HTTP to GraphQL",
    };
    format!("CPU µs a call, {route}, {:.4}", era.version())
}

pub(crate) fn added_label(percent: u8, era: Era) -> String {
    format!("Added p{percent} µs, {:.4}", era.version())
}

pub(crate) fn large_labels(tool: Tool) -> [String; 2] {
    ["CPU ms", "peak RSS growth MB"].map(|what| format!("5 MB of {}: {what}", tool.name()))
}

impl Case {
    pub(crate) fn route_and_era(self) -> (Route, Era) {
        match self {
            Case::Concurrent(route, era) => (route, era),
            Case::Sequential(era) => (Route::HttpToStdio, era),
            Case::Large(_) | Case::Start => (Route::HttpToStdio, Era::Legacy),
        }
    }

    /// Runs on a fresh process, so that no case inherits another's memory.
    pub(crate) async fn measure(self, launch: Launch, upstream: &Upstream) -> Result<Vec<Figure>> {
        let ((route, era), started) = (self.route_and_era(), Instant::now());
        let mut subject = launch.start().await?;
        let in_flight = if matches!(self, Case::Concurrent(..)) { IN_FLIGHT } else { 1 };
        let mut client = [Client::connect(&mut subject, era, in_flight).await?];
        if era == Era::Legacy && route != Route::HttpToGraphql {
            client[0].wait_for_tools(1).await?;
        }
        match self {
            Case::Concurrent(..) => {
                let tool = if route == Route::HttpToGraphql { Tool::Graphql } else { Tool::Echo };
                Ok(vec![(
                    cpu_label(route, era),
                    steady(subject.pid, &mut client, tool).await?.cpu_us,
                )])
            }
            Case::Sequential(_) => sequential(&subject, &mut client, era, upstream).await,
            Case::Large(tool) => large(&subject, &mut client, tool).await,
            Case::Start => {
                let start = started.elapsed().as_secs_f64() * 1e3;
                client[0].call(Tool::Echo, Until::Calls(1)).await?;
                tokio::time::sleep(SETTLE).await;
                Ok(vec![(IDLE_RSS.into(), resident_megabytes(subject.pid)?), (START.into(), start)])
            }
        }
    }
}

async fn sequential(
    subject: &Running,
    client: &mut [Client],
    era: Era,
    upstream: &Upstream,
) -> Result<Vec<Figure>> {
    let relayed = steady(subject.pid, client, Tool::Echo).await?.latencies_us;
    let mut server = upstream.alone().start().await?;
    let mut alone = [Client::connect(&mut server, era, 1).await?];
    cost(server.pid, &mut alone, Tool::Echo, Until::Calls(500)).await?;
    let direct = cost(server.pid, &mut alone, Tool::Echo, Until::Calls(4_000)).await?.latencies_us;
    let added = |percent| {
        let rank = f64::from(percent) / 100.0;
        (added_label(percent, era), percentile(&relayed, rank) - percentile(&direct, rank))
    };
    Ok(vec![added(50), added(99)])
}

async fn large(subject: &Running, client: &mut [Client], tool: Tool) -> Result<Vec<Figure>> {
    client[0].call(Tool::Echo, Until::Calls(1)).await?;
    let before = resident_megabytes(subject.pid)?;
    client[0].call(tool, Until::Calls(1)).await?;
    let cpu = cost(subject.pid, client, tool, Until::Calls(LARGE_CALLS)).await?.cpu_us / 1e3;
    let growth = peak_resident_megabytes(subject.pid)? - before;
    Ok(large_labels(tool).into_iter().zip([cpu, growth]).collect())
}
