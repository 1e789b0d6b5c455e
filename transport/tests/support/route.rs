//! Running one check over many routes. A failing test's output ends with the route that failed.

use mcpweave_fixture::{Era, Fixture, Script};

use super::{ASKABLE, Front, Gateway, Setup};

pub(crate) fn front_and_era_pairs() -> impl Iterator<Item = (Front, Era)> {
    [Front::Stdio, Front::Http]
        .into_iter()
        .flat_map(|front| Era::BOTH.map(|era| (front, era)))
        .inspect(|(front, era)| println!("{era:?} client, {front:?} front"))
}

/// Serves `script` over stdio as the service `svc`, to each kind of client.
pub(crate) async fn every_front(script: Script, check: impl AsyncFn(&Gateway, &Fixture)) {
    for (front, era) in front_and_era_pairs() {
        let upstream = Fixture::stdio(script.clone());
        check(&Setup::new(&[("svc", &upstream)]).serve(front, era).await, &upstream).await;
    }
}

/// Serves `script` as the service `svc`, from each kind of upstream to each kind of client.
pub(crate) async fn every_route(script: Script, check: impl AsyncFn(&Gateway, &Fixture)) {
    type Start = fn(Script) -> Fixture;
    let upstreams: [(&str, Start); 3] = [
        ("stdio", Fixture::stdio),
        ("HTTP with JSON replies", Fixture::http),
        ("HTTP with event streams", |script| Fixture::http(script.sse_replies())),
    ];
    for (front, era) in front_and_era_pairs() {
        for upstream_era in Era::BOTH {
            for (transport, start) in upstreams {
                println!("  {upstream_era:?} upstream on {transport}");
                let upstream = start(script.clone().only(upstream_era));
                let setup = Setup::new(&[("svc", &upstream)]).offering(ASKABLE);
                check(&setup.serve(front, era).await, &upstream).await;
            }
        }
    }
}
