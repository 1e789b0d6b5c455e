use mcpweave_fixture::{Fixture, Message, Script, Step, eventually};
use serde_json::{Value, json};

use crate::support::{Home, with};

pub(super) fn script() -> Script {
    let read_only = json!({"name": "read", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": true}});
    Script::new()
        .raw_tool(&read_only.to_string(), [Step::Echo])
        .tool("drop", [Step::Echo])
        .tool("report", [Step::Report])
        .tool("hold", [Step::Hold("go".into()), Step::Report])
        .tool("release", [Step::Release("go".into()), Step::Echo])
}

/// Returns a home with the service `db`, which has these further `settings`.
pub(super) async fn home_with(settings: Value) -> (Home, Fixture) {
    let (home, server) = (Home::new(), Fixture::stdio(script()));
    home.add("db", with(&server, settings)).await;
    (home, server)
}

#[track_caller]
pub(super) fn assert_refused(reply: &Message, words: &str) {
    assert!(reply.is_tool_error() && reply.text().contains(words), "not {words}: {reply:?}");
}

/// Returns the events that `flags` select, each as its actor, target and outcome.
pub(super) async fn events(home: &Home, flags: &[&str]) -> Vec<String> {
    let audit = home.json(&[&["audit"], flags].concat()).await;
    let line = |event: &Value| {
        let actor = if event["actor_kind"] == "operator" {
            "operator"
        } else {
            event["actor"].as_str().unwrap()
        };
        format!(
            "{actor}: {} {}",
            event["target"].as_str().unwrap(),
            event["outcome"].as_str().unwrap()
        )
    };
    audit["events"].as_array().unwrap().iter().map(line).collect()
}

/// Waits until exactly `count` calls wait for an operator, and returns them.
pub(super) async fn until_waiting(home: &Home, count: usize) -> Vec<Value> {
    eventually(async || match home.json(&["approvals"]).await["approvals"].take() {
        Value::Array(all) if all.len() == count => Ok(all),
        other => Err(other.to_string()),
    })
    .await
}
