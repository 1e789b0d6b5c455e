use serde_json::json;

use super::support::{Gateway, assert_refused, assert_says};

#[tokio::test(start_paused = true)]
async fn a_chain_passes_results_on_and_ends_with_the_last() {
    let gateway = Gateway::new().await;
    let client = gateway
        .serve(
            "chains:
- name: daily
  steps:
  - {upstream: up, tool: echo, input: {rows: [{id: 7}]}}
  - {upstream: up, tool: echo, input: {id: $prev.rows.0.id}}
  - upstream: up
    tool: echo
    input: {all: $prev., first: '$step[0].rows', bare: $prev, deep: [$prev.id], cost: '$5 ${params.x}'}",
        )
        .await;
    assert_eq!(client.tools().await, ["daily"]);
    assert_eq!(
        client.call("daily", json!({})).await,
        json!({"all": {"id": 7}, "first": [{"id": 7}], "bare": "$prev", "deep": ["$prev.id"], "cost": "$5 ${params.x}"})
    );
}

#[tokio::test(start_paused = true)]
async fn the_first_failure_stops_a_chain_and_is_named() {
    let gateway = Gateway::new().await;
    let chain =
        "chains: [{name: x, steps: [{upstream: up, tool: fail}, {upstream: up, tool: echo}]}]";
    assert_says(gateway.serve(chain).await.failure("x", json!({})).await, &["step 0 (up, fail)"]);
    assert_eq!(gateway.servers.calls(), ["a.fail"]);
}

#[tokio::test(start_paused = true)]
async fn a_chain_is_checked_when_it_is_added() {
    let gateway = Gateway::new().await;
    gateway.serve("").await;
    for (steps, word) in [
        (json!([]), "from 1 to 200"),
        (json!([{"upstream": "up", "tool": "t", "if": true}]), "`if`"),
        (json!([{"upstream": "b", "tool": "t"}]), "no upstream `b`"),
        (json!([{"upstream": "up", "tool": "t", "input": {"x": "$step[0]"}}]), "no earlier step"),
    ] {
        assert_refused(
            gateway.composites.add_chain("c", json!({"name": "x", "steps": steps})).await,
            &[word],
        );
    }
}
