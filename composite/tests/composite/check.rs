//! What `check` finds.

use mcpweave_composite::{CheckOptions, Focus};
use serde_json::json;

use super::support::{Gateway, assert_says};

async fn findings(gateway: &Gateway, options: &CheckOptions) -> String {
    let report = gateway.composites.check(options).await.unwrap();
    report.findings.iter().map(|finding| format!("{finding}\n")).collect()
}

#[tokio::test(start_paused = true)]
async fn every_problem_is_found_in_one_pass() {
    let gateway = Gateway::new().await;
    gateway.add(json!({"c": {"fake": "down"}})).await;
    gateway.serve("tools: [{upstream: up, tool: txet}]").await;
    gateway.register("steps: [{id: s, server: a, tool: echo, args: {owner: me}, retry: 2}]").await;

    let found = findings(&gateway, &CheckOptions::default()).await;

    assert_says(
        found,
        &["not today", "did you mean `text`?", "is a required property", "`retry` does nothing"],
    );
}

#[tokio::test(start_paused = true)]
async fn an_offline_check_takes_the_tools_from_the_lock_and_starts_nothing() {
    let gateway = Gateway::new().await;
    gateway.composites.lock(&Focus::All).await.unwrap();
    gateway.register("steps: [{id: s, server: a, tool: ecoh}]").await;
    let (starts, mut options) = (gateway.servers.starts(), CheckOptions::default());
    options.offline = true;

    assert_says(findings(&gateway.another().await, &options).await, &["did you mean `echo`?"]);
    assert_eq!(gateway.servers.starts(), starts);
}
