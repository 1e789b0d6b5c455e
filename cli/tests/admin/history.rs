//! Paging through the calls and the audit.

use mcpweave_fixture::{Client, Era, Fixture, Script, Step, eventually};
use serde_json::Value;

use super::support::Admin;
use crate::support::Home;

const CALLS: usize = 130;

/// Returns the `field` of each item on every page of `list`. The next page is given by `cursor`.
async fn all_pages(
    admin: &Admin,
    path: &str,
    cursor: &str,
    list: &str,
    field: &str,
) -> Vec<String> {
    let (mut page, mut all) = (admin.get(path).await, Vec::new());
    loop {
        all.extend(
            page[list]
                .as_array()
                .unwrap()
                .iter()
                .map(|item| item[field].as_str().unwrap().to_owned()),
        );
        let Value::String(next) = &page["next"] else { return all };
        page = admin.get(&format!("{path}&{cursor}={next}")).await;
    }
}

#[tokio::test]
async fn the_pages_have_every_call_once() {
    let names: Vec<_> = (0..CALLS).map(|number| format!("t{number:03}")).collect();
    let script = names.iter().fold(Script::new(), |script, name| script.tool(name, [Step::Echo]));
    let (home, server) = (Home::new(), Fixture::stdio(script));
    home.add("db", server.entry()).await;
    let admin = Admin::serve(&home, &[]).await;
    let client =
        Client::http_with_token(&format!("{}/mcp", admin.origin), Era::Legacy, &admin.token).await;
    let mut expected: Vec<_> = names.iter().map(|name| format!("db_{name}")).collect();
    for name in &expected {
        client.call(name, "{}").await;
    }

    let calls = eventually(async || {
        let calls = all_pages(&admin, "/calls?service=db", "before", "calls", "tool").await;
        if calls.len() >= CALLS { Ok(calls) } else { Err(format!("{calls:?}")) }
    })
    .await;
    let mut events = all_pages(&admin, "/audit?kind=call", "until", "events", "target").await;

    // Events of the same millisecond have no order.
    events.sort();
    assert_eq!(events, expected);
    expected.reverse();
    assert_eq!(calls, expected);
    assert_eq!(admin.get("/activity").await["total"]["calls"], CALLS);
}
