//! A composite in search mode.

use serde_json::json;

use super::support::{Gateway, assert_says};

const MANIFEST: &str = "search: true
listed: [up_text]
tools:
- {upstream: up, tool: '*', exclude: [delete_one]}
- {upstream: up, tool: delete_all, annotations: {destructiveHint: true}}";

#[tokio::test(start_paused = true)]
async fn only_selected_tools_are_found_and_only_listed_ones_are_listed() {
    let gateway = Gateway::new().await;
    let client = gateway.serve(MANIFEST).await;

    let listed =
        ["search_tools", "call_read_tool", "call_tool", "call_destructive_tool", "up_text"];
    assert_eq!(client.tools().await, listed);
    let found = client.call("search_tools", json!({"query": "delete"})).await["tools"].take();
    assert_eq!((&found[0]["name"], found.get(1)), (&json!("up_delete_all"), None));
    assert_says(
        client.failure("call_tool", json!({"name": "up_delete_one"})).await,
        &["unknown tool"],
    );
}

#[tokio::test(start_paused = true)]
async fn a_manifests_annotation_decides_which_call_tool_reaches_a_tool() {
    let gateway = Gateway::new().await;
    let (client, call) = (gateway.serve(MANIFEST).await, json!({"name": "up_delete_all"}));

    assert_says(client.failure("call_tool", call.clone()).await, &["call_destructive_tool"]);
    client.call("call_destructive_tool", call).await;

    assert_eq!(gateway.servers.calls(), ["a.delete_all"]);
}
