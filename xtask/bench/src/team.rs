//! What a team's access control costs, and what one caller's flood does to another.

use std::time::Duration;

use anyhow::{Result, anyhow};
use mcpweave_fixture::{AuthServer, Era, SigningKey};
use serde_json::json;
use tempfile::TempDir;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use crate::client::{Client, Until};
use crate::load::{IN_FLIGHT, cost};
use crate::report::{Table, percentile};
use crate::running::{Front, Running};
use crate::subject::{run, serve};
use crate::upstream::{SERVICE, Tool, Upstream};

pub(crate) const CPU: &str = "CPU µs a call";
pub(crate) const CREDENTIALS: [&str; 3] =
    ["no token", "a token with a rate", "a JWT with a grant and a rate"];
pub(crate) const P99: &str = "Another caller's p99 µs";
pub(crate) const FLOOD_COLUMNS: [&str; 2] = ["quiet", "during the flood"];

const AUDIENCE: &str = "bench";
/// High enough never to refuse a call.
const RATE: &str = "100000000";
const FLOOD_IN_FLIGHT: usize = 256;
/// The cases take turns this often, so that drift in the machine favours none.
const TURNS: usize = 6;
const TURN: Duration = Duration::from_millis(500);

pub(crate) async fn measure(
    upstream: &Upstream,
    costs: &mut Table,
    floods: &mut Table,
) -> Result<()> {
    let (open_folder, folder) = (TempDir::new()?, TempDir::new()?);
    let (provider, key) = (AuthServer::start().await, SigningKey::new("key"));
    provider.publish_keys(&[key.public()]);
    let jwt = |user: &str| {
        key.sign(&json!({"iss": provider.issuer(), "aud": AUDIENCE, "sub": user, "groups": ["team"], "exp": u32::MAX}))
    };
    run(folder.path(), &["grant", "group:team", "--all", "--rate", RATE]).await?;
    let created = run(folder.path(), &["token", "create", "bench", "--rate", RATE]).await?;
    let token = created["token"].as_str().map(str::to_owned);

    let config = json!({"mcpServers": {SERVICE: upstream.entry(&upstream.script)}});
    let open = serve(open_folder.path(), Some(&config), Front::Http)?.start().await?;
    let mut launch = serve(folder.path(), Some(&config), Front::Http)?;
    launch.command.args(["--oidc-issuer", provider.issuer(), "--audience", AUDIENCE]);
    let locked = launch.start().await?;

    let mut cases = Vec::new();
    for (gateway, token) in [(&open, None), (&locked, token), (&locked, Some(jwt("first")))] {
        let client =
            Client::connect_as(&gateway.url, token.as_deref(), Era::Legacy, IN_FLIGHT).await?;
        cases.push((gateway.pid, [client], Vec::new()));
    }
    for _ in 0..=TURNS {
        for (pid, client, times) in &mut cases {
            times.push(cost(*pid, client, Tool::Echo, Until::after(TURN)).await?.cpu_us);
        }
    }
    for (column, (.., times)) in CREDENTIALS.into_iter().zip(cases) {
        // The first turn is a warm-up.
        costs.add(column, [(CPU.to_owned(), percentile(&times[1..], 0.5))]);
    }
    measure_flood(&locked, &jwt("quiet"), &jwt("flooder"), floods).await
}

async fn measure_flood(
    gateway: &Running,
    token: &str,
    flooders_token: &str,
    table: &mut Table,
) -> Result<()> {
    let mut client = [Client::connect_as(&gateway.url, Some(token), Era::Legacy, 1).await?];
    let mut waits = async || {
        anyhow::Ok(
            cost(gateway.pid, &mut client, Tool::Echo, Until::after(TURN)).await?.latencies_us,
        )
    };
    let (mut quiet, mut flooded, mut flood_calls) = (Vec::new(), Vec::new(), 0);
    for _ in 0..TURNS {
        quiet.extend(waits().await?);
        let (url, token) = (gateway.url.clone(), flooders_token.to_owned());
        // On a thread of its own, or the other caller would wait for the load generator.
        let flood = spawn_blocking(move || {
            tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
                let mut flooder =
                    Client::connect_as(&url, Some(&token), Era::Legacy, FLOOD_IN_FLIGHT).await?;
                flooder.call(Tool::Echo, Until::after(TURN * 2)).await
            })
        });
        sleep(TURN / 2).await;
        flooded.extend(waits().await?);
        flood_calls += flood.await.map_err(|error| anyhow!(error))??.len();
    }
    for (column, waits) in FLOOD_COLUMNS.into_iter().zip([quiet, flooded]) {
        table.add(
            column,
            [("Another caller's p50 µs", 0.5), (P99, 0.99)]
                .map(|(label, rank)| (label.to_owned(), percentile(&waits, rank))),
        );
    }
    let rate = flood_calls as f64 / (TURN * 2 * TURNS as u32).as_secs_f64();
    table.add(FLOOD_COLUMNS[1], [("The flooder's calls a second".to_owned(), rate)]);
    Ok(())
}
