//! A call after a pause, over TLS and a slow network, beside a client that keeps its connection.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use mcpweave_fixture::network::{Action, Authority, Edge, Relay, Tls};
use mcpweave_fixture::{Era, wire};
use serde_json::json;
use tempfile::TempDir;
use tokio::time::sleep;

use crate::api::QUERY;
use crate::client::{Client, Until};
use crate::report::{Figure, Table, percentile};
use crate::running::Front;
use crate::subject::serve;
use crate::upstream::{SERVICE, Tool, Upstream};

pub(crate) const COLUMNS: [&str; 2] = ["mcpweave", "a client that keeps its connection"];
const ROUND_TRIP: Duration = Duration::from_millis(50);
/// Each pause in seconds, and how many calls follow one.
const PAUSES: [(u64, usize); 2] = [(3, 3), (30, 1)];
const ROUTES: [(Tool, Tls); 4] = [
    (Tool::Echo, Tls::Http2),
    (Tool::Echo, Tls::Http1),
    (Tool::Graphql, Tls::Http2),
    (Tool::Graphql, Tls::Http1),
];

pub(crate) async fn measure(upstream: &Upstream, table: &mut Table) -> Result<()> {
    let authority = Authority::default();
    let cases = ROUTES.iter().flat_map(|&route| COLUMNS.map(|column| (route, column)));
    // They run side by side, each at its own time, since nearly all of it is waiting.
    let runs = cases.zip(0..).map(async |((route, column), turn)| {
        sleep(Duration::from_millis(350) * turn).await;
        anyhow::Ok((column, figures(route, column == COLUMNS[0], upstream, &authority).await?))
    });
    try_join_all(runs).await?.into_iter().for_each(|(column, figures)| table.add(column, figures));
    Ok(())
}

async fn figures(
    (tool, tls): (Tool, Tls),
    is_gateway: bool,
    upstream: &Upstream,
    authority: &Authority,
) -> Result<Vec<Figure>> {
    let is_api = matches!(tool, Tool::Graphql);
    let announce = |_: &_| Action::Forward(vec![("keep-alive", "timeout=75".into())]);
    let edge = Edge::start(
        if is_api { &upstream.api.url } else { &upstream.url },
        Some((authority, tls)),
        announce,
    )
    .await;
    let (relay, ca_file) = (Relay::start(edge.url(), ROUND_TRIP), &authority.files()[0]);
    let name = format!(
        "{} over HTTP/{}",
        if is_api { "GraphQL" } else { "MCP" },
        if tls == Tls::Http2 { 2 } else { 1 }
    );

    if is_gateway {
        let (folder, mut entry) =
            (TempDir::new()?, json!({"url": relay.url(), "ca_file": ca_file}));
        if is_api {
            let api = folder.path().join("api");
            fs::create_dir(&api)?;
            fs::write(api.join("forge.yaml"), entry.to_string())?;
            fs::write(api.join(tool.name()).with_extension("graphql"), QUERY)?;
            entry = json!({"graphql": api});
        }
        let config = json!({"mcpServers": {SERVICE: entry}});
        let mut gateway = serve(folder.path(), Some(&config), Front::Stdio)?.start().await?;
        let mut client = Client::connect(&mut gateway, Era::Legacy, 1).await?;
        return after_pauses(&name, async || client.call(tool, Until::Calls(1)).await.map(drop))
            .await;
    }
    let ca = reqwest::Certificate::from_pem(&fs::read(ca_file)?)?;
    let client = reqwest::Client::builder().tls_certs_only([ca]).no_proxy().build()?;
    let body = match is_api {
        true => json!({"query": QUERY, "variables": {"message": "hello"}}).to_string(),
        false => wire::request(
            Era::Modern,
            "{}",
            "1",
            "tools/call",
            r#"{"name":"echo","arguments":{"message":"hello"}}"#,
        ),
    };
    let call = async || {
        let request = client.post(relay.url()).headers(wire::headers(Era::Modern, None, &body));
        let reply = request.body(body.clone()).send().await?.text().await?;
        ensure!(reply.contains("hello"), "wrong reply: {reply}");
        Ok(())
    };
    after_pauses(&name, call).await
}

async fn after_pauses(
    name: &str,
    mut call: impl AsyncFnMut() -> Result<()>,
) -> Result<Vec<Figure>> {
    call().await?;
    let mut figures = Vec::new();
    for (seconds, count) in PAUSES {
        let mut times = Vec::new();
        for _ in 0..count {
            sleep(Duration::from_secs(seconds)).await;
            let start = Instant::now();
            call().await?;
            times.push(start.elapsed().as_secs_f64() * 1e3);
        }
        figures.push((
            format!("{name}, {seconds} s after the last call, ms"),
            percentile(&times, 0.5),
        ));
    }
    Ok(figures)
}
