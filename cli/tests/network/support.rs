use mcpweave_fixture::{Client, Era, Fixture, Script, Step};
use serde_json::Value;

use crate::support::Home;

pub(super) fn script() -> Script {
    Script::new()
        .tool("count", [Step::Count])
        .tool("slow", [Step::Hold("go".into()), Step::Text("done".into())])
        .tool("release", [Step::Release("go".into()), Step::Text("released".into())])
}

pub(super) fn legacy_server() -> Fixture {
    Fixture::http(script().only(Era::Legacy))
}

/// A stdio gateway whose service `s` has this entry, and has been listed.
pub(super) async fn gateway(entry: Value) -> (Home, Client) {
    let home = Home::new();
    home.add("s", entry).await;
    let client = home.serve(&[]).await;
    assert!(!client.tool_names().await.is_empty(), "{}", client.process().stderr());
    (home, client)
}

pub(super) async fn count(client: &Client) -> String {
    client.call("s_count", "{}").await.text()
}

/// Why a service with this entry cannot be called.
pub(super) async fn failure(entry: Value) -> String {
    let home = Home::new();
    home.add("s", entry).await;
    let outcome = home.run(&["call", "s_count"]).await;
    assert_eq!(outcome.code, Some(1), "{outcome:?}");
    outcome.stderr
}
