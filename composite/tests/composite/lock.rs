//! Recording the upstreams' tools, and withholding those that change.

use mcpweave_composite::{Change, CheckOptions, Focus};
use serde_json::json;

use super::{
    server::TOOLS,
    support::{Client, Gateway, assert_refused, assert_says},
};

/// A gateway whose lock is older than its servers' `echo`.
async fn upgraded() -> Gateway {
    let gateway = Gateway::new().await;
    let locked = gateway.composites.lock(&Focus::All).await.unwrap();
    assert_eq!((locked.upstreams, locked.tools), (2, 2 * TOOLS.len()));
    gateway.servers.upgrade();
    gateway.another().await
}

#[tokio::test(start_paused = true)]
async fn a_changed_tool_is_withheld_until_it_is_locked_again() {
    let gateway = upgraded().await;
    let locked = gateway.locked().await;
    let client = Client(locked.registry.for_store().serve().await.unwrap());

    assert_eq!(client.tools().await.len(), 2 * (TOOLS.len() - 1));
    assert_says(
        client.try_call("a_echo", json!({})).await.unwrap_err(),
        &["changed since the lock"],
    );
    assert!(gateway.servers.calls().is_empty());

    gateway.composites.lock(&Focus::Services(vec!["a".into()])).await.unwrap();
    client.0.catalog().wait_for(|catalog| catalog.tool("a_echo").is_some()).await.unwrap();
    assert!(client.try_call("b_echo", json!({})).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn check_reports_each_change() {
    let mut options = CheckOptions::default();
    options.locked = true;

    let changes = upgraded().await.composites.check(&options).await.unwrap().changes;

    assert_eq!(Vec::from_iter(changes.iter().map(|drift| drift.change)), [Change::Changed; 2]);
}

#[tokio::test(start_paused = true)]
async fn nothing_is_locked_while_an_upstream_is_down() {
    let gateway = Gateway::new().await;
    gateway.add(json!({"c": {"fake": "down"}})).await;

    assert_refused(
        gateway.composites.lock(&Focus::All).await,
        &["not today", "nothing was locked"],
    );
}
