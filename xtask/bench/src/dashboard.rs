//! How long the dashboard's pages take with many tools and records, beside a hundredth of them.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use mcpweave_fixture::Era;
use serde_json::{Map, json};
use tempfile::TempDir;

use crate::catalog;
use crate::client::{Client, Until};
use crate::load::IN_FLIGHT;
use crate::report::{Table, percentile};
use crate::running::{Front, Running};
use crate::subject::{run, serve, write_config};
use crate::upstream::{SERVICE, Tool, Upstream, write_script};

/// Each size with its numbers of tools and of calls.
pub(crate) const SIZES: [(&str, u64, u64); 2] = [
    ("100 tools, 10,000 calls", 100, 10_000),
    ("10,000 tools, 1,000,000 calls", 10_000, 1_000_000),
];
pub(crate) const FIRST: &str = "The first list of tools, ms";
const SERVICES: u64 = 2;
const REQUESTS: usize = 41;

fn pages() -> [(&'static str, String); 13] {
    [
        ("Overview", String::new()),
        ("Services", "/services".into()),
        ("One service", format!("/services/{SERVICE}")),
        ("Tools", "/tools".into()),
        ("Tools by cost", "/tools?sort=cost&page=2".into()),
        ("A search for tools", "/tools?q=get+or+list+or+create+or+update+hkok".into()),
        ("One tool", format!("/tools/{SERVICE}_{}", Tool::Echo.name())),
        ("A composite's picker", "/composites/picked".into()),
        ("Calls", "/calls".into()),
        ("Calls, none matching", "/calls?caller=nobody".into()),
        ("Audit", "/audit".into()),
        ("Audit, none matching", "/audit?caller=nobody".into()),
        ("Logs", "/logs".into()),
    ]
}

struct Site {
    gateway: Running,
    token: String,
    http: reqwest::Client,
    _folder: TempDir,
}

impl Site {
    async fn start(upstream: &Upstream, tools: u64, calls: u64) -> Result<Site> {
        let folder = TempDir::new()?;
        let path = |file: std::path::PathBuf| file.to_string_lossy().into_owned();
        let entry =
            upstream.entry(&write_script(folder.path(), &catalog::script(tools / SERVICES))?);
        let names =
            [SERVICE.to_owned()].into_iter().chain((1..SERVICES).map(|it| format!("other{it}")));
        let config = json!({"mcpServers": Map::from_iter(names.map(|name| (name, entry.clone())))});
        run(folder.path(), &["add", "--file", &path(write_config(folder.path(), &config)?)])
            .await?;
        let picked = json!({
            "name": "picked",
            "upstreams": [{"key": SERVICE, "service": SERVICE}],
            "tools": [{"upstream": SERVICE, "tool": Tool::Echo.name()}],
        });
        run(folder.path(), &["composite", "create", &path(write_config(folder.path(), &picked)?)])
            .await?;
        // The default limit would keep only a part of the records.
        run(folder.path(), &["config", "retention", "1GiB"]).await?;
        let created = run(folder.path(), &["token", "create", "bench", "--all", "--admin"]).await?;
        let token = created["token"].as_str().context("there is no token")?.to_owned();

        let mut launch = serve(folder.path(), None, Front::Http)?;
        launch.command.arg("--admin");
        let gateway = launch.start().await?;
        let mut client =
            Client::connect_as(&gateway.url, Some(&token), Era::Legacy, IN_FLIGHT).await?;
        client.wait_for_tools(tools as usize).await?;
        client.call(Tool::Echo, Until::Calls(calls)).await?;
        Ok(Site {
            gateway,
            token,
            http: reqwest::Client::builder().no_proxy().build()?,
            _folder: folder,
        })
    }

    async fn milliseconds_for(&self, page: &str) -> Result<f64> {
        let (url, began) = (self.gateway.url.replace("/mcp", "/ui") + page, Instant::now());
        let response =
            self.http.get(url).bearer_auth(&self.token).send().await?.error_for_status()?;
        ensure!(response.text().await?.contains("</main>"), "{page} is not a page");
        Ok(began.elapsed().as_secs_f64() * 1e3)
    }
}

pub(crate) async fn measure(upstream: &Upstream, table: &mut Table) -> Result<()> {
    let mut sites = Vec::new();
    for (column, tools, calls) in SIZES {
        let site = Site::start(upstream, tools, calls).await?;
        table.add(column, [(FIRST.to_owned(), site.milliseconds_for("/tools").await?)]);
        sites.push((column, site));
    }
    for (label, page) in pages() {
        let mut times = vec![Vec::new(); sites.len()];
        // The sizes take turns, so that drift in the machine favours neither.
        for _ in 0..REQUESTS {
            for ((_, site), times) in sites.iter().zip(&mut times) {
                times.push(site.milliseconds_for(&page).await?);
            }
        }
        for ((column, _), times) in sites.iter().zip(times) {
            table.add(column, [(format!("{label}, µs"), percentile(&times, 0.5) * 1e3)]);
        }
    }
    Ok(())
}
