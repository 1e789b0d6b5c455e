//! What PostgreSQL and replicas cost, at the gateways and at the database.

use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::future::{join_all, try_join_all};
use mcpweave_fixture::{Era, Postgres, open};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::time::sleep;

use crate::client::{Client, Until};
use crate::load::{IN_FLIGHT, cost};
use crate::report::{Table, percentile};
use crate::running::{Front, Launch, Running};
use crate::subject::mcpweave;
use crate::upstream::{SERVICE, Tool, Upstream};
use crate::usage::{cpu_time, idle_cpu_share, resident_megabytes};

pub(crate) const CPU: &str = "CPU µs a call";
pub(crate) const DATABASES: [&str; 3] =
    ["SQLite", "PostgreSQL", "passed to its holder, both replicas"];
const LOADS: [(&str, usize); 3] =
    [("at rest", 0), ("1 call in flight", 1), ("32 in flight", IN_FLIGHT)];
const SIZES: [(&str, usize, usize); 3] =
    [("1 replica", 1, 0), ("100 replicas", 100, 0), ("1 replica, 100,000 tokens", 1, 100_000)];
const KEY: &str = "0123456789abcdef0123456789abcdef";
const TURNS: usize = 6;
const TURN: Duration = Duration::from_millis(500);
/// PostgreSQL reports its counters up to a second late.
const COUNTED: Duration = Duration::from_secs(5);

/// A registry with the upstream and a token.
struct Registry {
    folder: TempDir,
    url: Option<String>,
    token: String,
}

impl Registry {
    async fn create(url: Option<String>, entry: Value) -> Result<Registry> {
        let mut registry = Registry { folder: TempDir::new()?, url, token: String::new() };
        registry.run(&["add", "--text", &json!({SERVICE: entry}).to_string()]).await?;
        registry.token = registry.run(&["token", "create", "bench"]).await?["token"]
            .as_str()
            .context("no token")?
            .into();
        Ok(registry)
    }

    fn command(&self, arguments: &[&str]) -> Result<Command> {
        let mut command = mcpweave(self.folder.path())?;
        command
            .args(arguments)
            .env("MCPWEAVE_KEY", KEY)
            .envs(self.url.iter().map(|url| ("MCPWEAVE_DB", url)));
        Ok(command)
    }

    async fn run(&self, arguments: &[&str]) -> Result<Value> {
        let output =
            tokio::process::Command::from(self.command(arguments)?).arg("--json").output().await?;
        ensure!(output.status.success(), "{output:?}");
        Ok(serde_json::from_slice(&output.stdout)?)
    }

    async fn serve(&self) -> Result<Running> {
        Launch::new(self.command(&["serve", "--http", "127.0.0.1:0"])?, Front::Http).start().await
    }

    async fn client(&self, gateway: &Running, in_flight: usize) -> Result<Client> {
        Client::connect_as(&gateway.url, Some(&self.token), Era::Legacy, in_flight).await
    }

    /// Returns the statements that the database has run, its CPU seconds, and the bytes of its audit.
    fn database_usage(&self, server: &Postgres) -> Result<[f64; 3]> {
        let select = "SELECT xact_commit + xact_rollback, pg_total_relation_size('mcpweave_events')
            FROM pg_stat_database WHERE datname = current_database()";
        let row = server.execute(self.url.as_deref().context("not PostgreSQL")?, select);
        let (statements, bytes) = row.split_once('|').context("no counters")?;
        let first = fs::read_to_string(server.path("data/postmaster.pid"))?;
        let first = first.lines().next().unwrap_or_default();
        let children = fs::read_to_string(format!("/proc/{first}/task/{first}/children"))?;
        let cpu: Duration =
            children.split_whitespace().filter_map(|pid| cpu_time(pid.parse().ok()?).ok()).sum();
        Ok([statements.parse()?, cpu.as_secs_f64(), bytes.parse()?])
    }

    /// Returns what `work` gives, and the growth of the database's usage each second during it.
    async fn counting<T>(
        &self,
        server: &Postgres,
        work: impl Future<Output = Result<T>>,
    ) -> Result<(T, [f64; 3])> {
        let (before, began) = (self.database_usage(server)?, Instant::now());
        let outcome = work.await?;
        let (after, seconds) = (self.database_usage(server)?, began.elapsed().as_secs_f64());
        Ok((outcome, std::array::from_fn(|index| (after[index] - before[index]) / seconds)))
    }
}

pub(crate) async fn measure(
    upstream: &Upstream,
    costs: &mut Table,
    loads: &mut Table,
) -> Result<()> {
    let (server, entry) = (Postgres::start(), upstream.entry(&upstream.script));
    let (file, shared) = (
        Registry::create(None, entry.clone()).await?,
        Registry::create(Some(server.database()), entry).await?,
    );
    let (alone, holder) = (file.serve().await?, shared.serve().await?);
    for (column, in_flight) in LOADS {
        let mut client = [shared.client(&holder, in_flight.max(1)).await?];
        let mut work = async |time| match in_flight {
            0 => {
                sleep(time).await;
                Ok(0)
            }
            _ => Ok(cost(holder.pid, &mut client, Tool::Echo, Until::after(time))
                .await?
                .latencies_us
                .len()),
        };
        work(COUNTED / 2).await?;
        let (calls, [statements, cpu, bytes]) = shared.counting(&server, work(COUNTED)).await?;
        let calls = calls as f64 / COUNTED.as_secs_f64();
        let figures = [
            ("Calls a second", calls),
            ("Statements a second", statements),
            ("The database's CPU, ms a second", cpu * 1e3),
        ];
        let of_audit = (in_flight > 0).then(|| ("Bytes of audit a call", bytes / calls));
        loads.add(
            column,
            figures.into_iter().chain(of_audit).map(|(label, value)| (label.to_owned(), value)),
        );
    }

    let other = shared.serve().await?;
    let mut moved = shared.client(&holder, IN_FLIGHT).await?;
    moved.move_to(&other.url).await?;
    let mut cases = [
        (alone.pid, None, [file.client(&alone, IN_FLIGHT).await?], Vec::new()),
        (holder.pid, None, [shared.client(&holder, IN_FLIGHT).await?], Vec::new()),
        (holder.pid, Some(other.pid), [moved], Vec::new()),
    ];
    for _ in 0..=TURNS {
        for (pid, passer, client, times) in &mut cases {
            let passers_cpu = || passer.map_or(Ok(Duration::ZERO), cpu_time);
            let before = passers_cpu()?;
            let own = cost(*pid, client, Tool::Echo, Until::after(TURN)).await?;
            times.push(
                own.cpu_us
                    + (passers_cpu()? - before).as_secs_f64() * 1e6 / own.latencies_us.len() as f64,
            );
        }
    }
    for (column, (.., times)) in DATABASES.into_iter().zip(cases) {
        // The first turn is a warm-up.
        costs.add(column, [(CPU.to_owned(), percentile(&times[1..], 0.5))]);
    }
    Ok(())
}

pub(crate) async fn measure_sizes(upstream: &Upstream, table: &mut Table) -> Result<()> {
    let server = Postgres::start();
    for (column, count, tokens) in SIZES {
        let url = server.database();
        let registry = Registry::create(Some(url.clone()), json!({"url": upstream.url})).await?;
        let copies = format!(
            r#"INSERT INTO mcpweave_documents
               SELECT kind, owner, n::text::bytea, generation,
                   (encode(body, 'escape')::jsonb || jsonb_build_object('sha256', md5(n::text)))::text::bytea
               FROM mcpweave_documents, generate_series(1, {tokens}) n WHERE kind = 'token' AND name = 'bench'"#
        );
        server.execute(&url, &copies);
        let mut replicas = Vec::new();
        for _ in 0..count {
            replicas.push(registry.serve().await?);
        }
        let bearer = format!("Bearer {}", registry.token);
        let until_metrics = async |replica: &Running, is_awaited: &dyn Fn(&str) -> bool| {
            let url = replica.url.replace("/mcp", "/metrics");
            while !is_awaited(
                &open("GET", &url, &[("authorization", &bearer)], "").await.text().await,
            ) {
                sleep(Duration::from_millis(20)).await;
            }
        };
        let all_linked = format!("mcpweave_other_replicas {}\n", count - 1);
        for replica in &replicas {
            until_metrics(replica, &|text| text.contains(&all_linked)).await;
        }
        let pids: Vec<_> = replicas.iter().map(|it| it.pid).collect();
        let (share, [statements, cpu, _]) =
            registry.counting(&server, idle_cpu_share(&pids)).await?;
        let memory = resident_megabytes(pids[0])?;

        let began = Instant::now();
        let refusing = async {
            join_all(
                replicas.iter().map(|it| until_metrics(it, &|text| text.contains("not valid"))),
            )
            .await;
            began.elapsed()
        };
        let (revoked, waited) = tokio::join!(registry.run(&["token", "revoke", "bench"]), refusing);
        revoked?;
        let figures = [
            ("A replica's RSS MB", memory),
            ("A replica's CPU at rest, ms a second", share * 1e3),
            ("Statements a second", statements),
            ("The database's CPU, ms a second", cpu * 1e3),
            ("A revocation reaches all, ms", waited.as_secs_f64() * 1e3),
        ];
        table.add(column, figures.map(|(label, value)| (label.to_owned(), value)));
        try_join_all(replicas.iter_mut().map(|it| it.child.kill())).await?;
    }
    Ok(())
}
