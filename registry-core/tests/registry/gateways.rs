//! Several registries on one store, as several processes on one database are.

use std::time::Duration;

use mcpweave_registry_core::{Error, Freshness, ListKind, Status, Wait};
use serde_json::json;
use tokio::time::Instant;

use crate::fake::{World, add, pass, status, who};

#[tokio::test(start_paused = true)]
async fn a_gateway_restarts_only_what_changed() {
    let world = World::default();
    let (gateway, command) = (world.gateway().await, world.command().await.for_store());
    gateway.for_store().serve().await.unwrap();
    for name in ["same", "changed", "removed"] {
        add(&command, name, name).await;
    }
    pass(1.0).await;
    command.update_service("same", json!({"fake": "same"})).await.unwrap();
    command.update_service("changed", json!({"fake": "new"})).await.unwrap();
    command.delete_service("removed").await.unwrap();
    pass(1.0).await;

    assert_eq!(["same", "changed", "new", "removed"].map(|it| world.running(it)), [1, 0, 1, 0]);
    assert_eq!(world.starts("same").len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_wait_is_never_satisfied_by_the_state_before_an_update() {
    let world = World::default();
    world.servers().refusing.insert("broken".into());
    let (gateway, command) = (world.gateway().await, world.command().await.for_store());
    add(&gateway.for_store(), "a", "good").await;
    pass(1.0).await;

    for scope in [command, gateway.for_store()] {
        scope.update_service("a", json!({"fake": "good"})).await.unwrap();
        scope.wait_service("a").await.unwrap();
        scope.update_service("a", json!({"fake": "broken"})).await.unwrap();
        let error = scope.wait_service("a").await.unwrap_err();
        assert!(matches!(error, Error::WaitTimedOut { .. }));
        assert_eq!(error.to_string(), "a is reconnecting after 30s: not today");
        let failing = Wait::new("a").statuses([Status::Unreachable, Status::Reconnecting]);
        scope.wait_service(failing).await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn a_wait_leaves_the_start_to_a_gateway_and_does_it_itself_only_without_one() {
    let world = World::default();
    let (gateway, command) = (world.gateway().await, world.command().await.for_store());
    gateway.for_store().serve().await.unwrap();
    pass(1.0).await;
    add(&command, "a", "x").await;
    command.wait_service("a").await.unwrap();
    assert_eq!(world.starts("x").len(), 1);

    gateway.shutdown().await;
    assert_eq!(status(&command, "a").await, Status::Disconnected);
    command.wait_service("a").await.unwrap();
    assert_eq!((world.starts("x").len(), world.running("x")), (2, 1));
}

#[tokio::test(start_paused = true)]
async fn status_is_the_worst_of_all_gateways_and_a_wait_needs_them_all() {
    let world = World::default();
    let (well, ill) = (world.gateway().await, world.gateway().await);
    let command = world.command().await.for_store();
    add(&well.for_store(), "a", "x").await;
    pass(1.0).await;
    world.servers().refusing.insert("x".into());
    ill.for_store().serve().await.unwrap();
    pass(1.0).await;

    assert_eq!(status(&command, "a").await, Status::Reconnecting);
    command.wait_service("a").await.unwrap_err();
    ill.shutdown().await;
    assert_eq!(status(&command, "a").await, Status::Healthy);
}

#[tokio::test(start_paused = true)]
async fn a_later_gateway_lists_at_once_and_a_call_waits_for_the_start() {
    let world = World::default();
    let first = world.gateway().await;
    add(&first.for_store(), "a", "x").await;
    who(&first.for_store(), "a").await.unwrap();
    first.shutdown().await;
    world.servers().never_starting.insert("x".into());

    let (store, start) = (world.gateway().await.for_store(), Instant::now());
    let surface = store.serve().await.unwrap();
    surface.ready(Freshness::Cached).await;
    assert_eq!(surface.catalog().borrow().list(ListKind::Tools).len(), 2);
    assert!(start.elapsed().is_zero());
    who(&store, "a").await.unwrap_err();
    assert_eq!(start.elapsed(), Duration::from_secs(120));
}

#[tokio::test(start_paused = true)]
async fn a_gateway_for_one_agent_runs_only_what_that_agent_has() {
    let world = World::default();
    let (gateway, command) = (world.gateway().await, world.command().await);
    gateway.for_agent("1").serve().await.unwrap();
    add(&command.for_store(), "a", "x").await;
    pass(1.0).await;
    assert_eq!(world.running("x"), 0);
    command.for_agent("1").add_service("a").await.unwrap();
    pass(1.0).await;
    assert_eq!(world.running("x"), 1);
    command.for_agent("1").delete_service("a").await.unwrap();
    pass(1.0).await;
    assert_eq!(
        (world.running("x"), status(&command.for_store(), "a").await),
        (0, Status::Disconnected)
    );
}

#[tokio::test(start_paused = true)]
async fn dropping_a_registry_stops_its_services() {
    let world = World::default();
    let store = world.gateway().await.for_store();
    add(&store, "a", "x").await;
    who(&store, "a").await.unwrap();
    drop(store);
    pass(1.0).await;
    assert_eq!(world.running("x"), 0);
}
