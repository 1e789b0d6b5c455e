//! Measures the gateway beside a bare relay and its peers. `cargo xtask bench` runs this.

mod api;
mod case;
mod catalog;
mod chart;
mod client;
mod crowds;
mod dashboard;
mod link;
mod load;
mod openapi;
mod page;
mod pauses;
mod python;
mod registry;
#[cfg(unix)]
mod replicas;
mod report;
mod results;
mod running;
mod scale;
mod search;
mod sessions;
mod subject;
mod targets;
mod team;
mod upstream;
mod usage;
mod workflow;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};
use tokio::time::timeout;

use crate::case::CASES;
use crate::report::Table;
use crate::subject::Subject;
use crate::upstream::Upstream;

const DEADLINE: Duration = Duration::from_secs(600);

#[derive(Parser)]
#[command(name = "cargo xtask bench")]
struct Arguments {
    /// How often everything is measured
    #[arg(default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
    /// Only these parts, without writing to the manual. Only `openapi` and `python` bring the peers
    #[arg(long, value_delimiter = ',')]
    only: Vec<Part>,
    #[arg(long, hide = true)]
    peers: Option<PathBuf>,
    #[arg(long, hide = true)]
    page: Option<PathBuf>,
    #[arg(long, hide = true)]
    servers: Option<PathBuf>,
    #[arg(long, hide = true)]
    github: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Part {
    Relay,
    Scale,
    Endurance,
    Search,
    Workflows,
    Registry,
    Sessions,
    Pauses,
    Results,
    Crowds,
    Openapi,
    Team,
    Dashboard,
    Python,
    #[cfg(unix)]
    Replicas,
}

#[derive(Default)]
struct Tables {
    compared: Table,
    scale: Table,
    endurance: Table,
    search: Table,
    steps: Table,
    items: Table,
    registry: Table,
    sessions: Table,
    hops: Table,
    pauses: Table,
    results: Table,
    floods: Table,
    crowds: Table,
    starts: Table,
    threads: Table,
    openapi: Table,
    credentials: Table,
    callers: Table,
    pages: Table,
    python: Table,
    databases: Table,
    database_loads: Table,
    replicas: Table,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let arguments = Arguments::parse();
    usage::allow_many_files()?;
    let (upstream, mut tables) = (Upstream::prepare().await?, Tables::default());
    let parts = if arguments.only.is_empty() { Part::value_variants() } else { &arguments.only };
    for round in 0..usize::from(arguments.rounds) {
        eprintln!("round {} of {}", round + 1, arguments.rounds);
        for &part in parts {
            let measured = timeout(DEADLINE, tables.measure(part, round, &arguments, &upstream));
            measured.await.map_err(Into::into).flatten().with_context(|| format!("in {part:?}"))?;
        }
    }
    let figures = tables.figures(arguments.rounds)?;
    print!("\n{figures}");
    arguments
        .page
        .map_or(Ok(()), |file| page::write(&file, &figures, &chart::svg(&tables.compared)))
}

impl Tables {
    async fn measure(
        &mut self,
        part: Part,
        round: usize,
        arguments: &Arguments,
        upstream: &Upstream,
    ) -> Result<()> {
        match part {
            Part::Relay => self.compare(round, arguments, upstream).await,
            Part::Scale => scale::measure(upstream, &mut self.scale).await,
            // It is about a trend, which one long run shows.
            Part::Endurance if round > 0 => Ok(()),
            Part::Endurance => scale::endure(upstream, &mut self.endurance).await,
            Part::Search => search::measure(upstream, &mut self.search).await,
            Part::Workflows => {
                workflow::measure_steps(upstream, &mut self.steps).await?;
                workflow::measure_items(upstream, &mut self.items).await
            }
            Part::Registry => registry::measure(upstream, &mut self.registry).await,
            // Nearly all of it is waiting, and its figures hardly vary.
            Part::Pauses if round > 0 => Ok(()),
            Part::Pauses => pauses::measure(upstream, &mut self.pauses).await,
            Part::Results => results::measure(upstream, round == 0, &mut self.results).await,
            Part::Crowds => {
                crowds::measure_floods(upstream, &mut self.floods).await?;
                if round == 0 {
                    crowds::measure_crowds(upstream, &mut self.crowds).await?;
                }
                crowds::measure_threads(upstream, &mut self.threads).await?;
                crowds::measure_starts(upstream, &mut self.starts).await
            }
            Part::Openapi => {
                let given = arguments.github.as_deref().zip(arguments.peers.as_deref());
                let (spec, peers) = given.context("run `cargo xtask bench`")?;
                openapi::measure(spec, peers, upstream, &mut self.openapi).await
            }
            Part::Python => {
                let peers = arguments.peers.as_deref().context("run `cargo xtask bench`")?;
                python::measure(peers, upstream, &mut self.python).await
            }
            Part::Dashboard => dashboard::measure(upstream, &mut self.pages).await,
            Part::Team => team::measure(upstream, &mut self.credentials, &mut self.callers).await,
            #[cfg(unix)]
            Part::Replicas => {
                if round == 0 {
                    replicas::measure_sizes(upstream, &mut self.replicas).await?;
                }
                replicas::measure(upstream, &mut self.databases, &mut self.database_loads).await
            }
            Part::Sessions => {
                let servers = arguments.servers.as_deref().context("run `cargo xtask bench`")?;
                sessions::measure(servers, &mut self.sessions).await?;
                sessions::measure_latency(upstream, &mut self.hops).await
            }
        }
    }

    async fn compare(
        &mut self,
        round: usize,
        arguments: &Arguments,
        upstream: &Upstream,
    ) -> Result<()> {
        // Subjects take turns going first, so that drift in the machine favours none.
        let mut subjects = [Subject::OURS, Subject::PEERS].concat();
        let first = round % subjects.len();
        subjects.rotate_left(first);
        for case in CASES {
            let (route, era) = case.route_and_era();
            for subject in &subjects {
                let Some(launch) =
                    subject.launch(route, era, upstream, arguments.peers.as_deref())?
                else {
                    continue;
                };
                let figures = case.measure(launch, upstream).await;
                let figures = figures.with_context(|| format!("{} in {case:?}", subject.name()))?;
                self.compared.add(subject.name(), figures);
            }
        }
        Ok(())
    }

    fn figures(&self, rounds: u8) -> Result<String> {
        let mut text =
            format!("The median (least–most) of {rounds} rounds, on {}.\n\n", usage::machine()?);
        for (title, table) in [
            ("Beside the floor and the peers", &self.compared),
            ("With 100 tools in each upstream", &self.scale),
            ("Over one long run", &self.endurance),
            ("Among 10,000 tools", &self.search),
            ("Workflow steps", &self.steps),
            ("One `for_each`", &self.items),
            ("The registry", &self.registry),
            ("Three sessions with four npm servers", &self.sessions),
            ("A call on stdio", &self.hops),
            ("After a pause, over TLS with a 50 ms round trip", &self.pauses),
            ("Large results", &self.results),
            ("While a server floods", &self.floods),
            ("Many clients", &self.crowds),
            ("Many services", &self.starts),
            ("Threads", &self.threads),
            ("GitHub's REST API as tools", &self.openapi),
            ("With access control", &self.credentials),
            ("While a caller floods", &self.callers),
            ("On PostgreSQL", &self.databases),
            ("What one replica costs the database", &self.database_loads),
            ("Many replicas, many tokens", &self.replicas),
            ("The dashboard's pages", &self.pages),
            ("From Python", &self.python),
        ] {
            if !table.is_empty() {
                text += &format!("### {title}\n\n{table}\n");
            }
        }
        Ok(format!("{text}### Targets\n\n{}\n", targets::table(self)))
    }
}
