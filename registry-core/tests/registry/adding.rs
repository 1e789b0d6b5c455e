use mcpweave_registry_core::{Change, Error, NewServices, Status};
use serde_json::json;
use tokio::time::Instant;

use crate::fake::{World, add, names, pass, status, who};

#[tokio::test(start_paused = true)]
async fn adding_starts_the_service_and_does_not_wait_for_it() {
    let world = World::default();
    world.servers().never_starting.insert("slow".into());
    let (store, start) = (world.gateway().await.for_store(), Instant::now());
    add(&store, "a", "slow").await;
    assert!(start.elapsed().is_zero());
    pass(1.0).await;
    assert_eq!((world.starts("slow").len(), status(&store, "a").await), (1, Status::Initializing));
}

#[tokio::test(start_paused = true)]
async fn a_batch_with_errors_adds_nothing_and_names_each() {
    let store = World::default().gateway().await.for_store();
    let config = json!({"good": {"fake": "x"}, "both": {"command": "a", "url": "http://localhost"}, "none": {"args": ["a"]}});
    let Err(Error::Config(problems)) = store.add_service(config).await else { panic!() };
    let named: Vec<_> = problems.iter().filter_map(|problem| problem.service.as_deref()).collect();
    assert_eq!(named, ["both", "none"]);
    assert!(names(&store).await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn an_equal_entry_changes_nothing_and_a_differing_one_needs_replace() {
    let world = World::default();
    let store = world.gateway().await.for_store();
    let changes = async |new: NewServices| -> Vec<Change> {
        store.add_service(new).await.unwrap().services.iter().map(|(_, change)| *change).collect()
    };
    assert_eq!(changes(r#"{"a": {"fake": "one", "x": 1, "y": 2}}"#.into()).await, [Change::Added]);
    store.wait_service("a").await.unwrap();
    assert_eq!(
        changes(r#"{"a": {"y": 2, "x": 1, "fake": "one"}}"#.into()).await,
        [Change::Unchanged]
    );

    let other = NewServices::new(json!({"b": {"fake": "new"}, "a": {"fake": "two", "x": 1}}));
    let error = store.add_service(other.clone()).await.unwrap_err();
    assert_eq!(error.to_string(), "`a` exists already, and differs in `fake`, `y`");
    let other = other.replace(true);
    assert_eq!(changes(other.clone().dry_run(true)).await, [Change::Added, Change::Replaced]);
    pass(1.0).await;
    assert_eq!((names(&store).await, world.starts("one").len()), (vec!["a".to_owned()], 1));

    changes(other).await;
    assert_eq!(who(&store, "a").await.unwrap(), "two");
    assert_eq!(world.running("one"), 0);
}

#[tokio::test(start_paused = true)]
async fn a_patch_merges_under_any_clients_spelling_and_an_update_replaces() {
    let store = World::default().command().await.for_store();
    let headers = json!({"A": "1", "B": "2"});
    let url = "http://localhost/mcp";
    let entry = json!({"url": url, "headers": headers, "enabled": false, "call_timeout_sec": 9});
    store.add_service(json!({"a": entry})).await.unwrap();
    let stored = async || store.show_config_with_secrets().await.unwrap()["mcpServers"]["a"].take();

    let patch = json!({"http_headers": {"A": null, "C": "3"}, "disabled": false, "timeout": 5});
    store.patch_service("a", patch).await.unwrap();
    let patched = json!({"url": url, "headers": {"B": "2", "C": "3"}, "call_timeout_ms": 5000});
    assert_eq!(stored().await, patched);

    store.patch_service("a", json!({"command": "x"})).await.unwrap_err();
    store.update_service("a", store.show_config().await.unwrap()).await.unwrap_err();
    assert_eq!(stored().await, patched);

    store.update_service("a", json!({"url": url})).await.unwrap();
    assert_eq!(stored().await, json!({"url": url}));
}

#[tokio::test(start_paused = true)]
async fn every_verb_refuses_an_unknown_name_and_suggests_a_known_one() {
    let store = World::default().command().await.for_store();
    add(&store, "weather", "x").await;
    let errors = [
        store.wait_service("wether").await.err(),
        store.update_service("wether", json!({"fake": "y"})).await.err(),
        store.patch_service("wether", json!({})).await.err(),
        store.delete_service("wether").await.err(),
        store.restart_service("wether").await.err(),
        store.disable_service("wether").await.err(),
        store.get_service_info("wether").await.err(),
        store.get_service_status("wether").await.err(),
        store.logs(Some("wether"), None, 1).await.err(),
    ];
    for error in errors {
        let expected = "there is no service `wether`; did you mean `weather`?";
        assert_eq!(error.unwrap().to_string(), expected);
    }
}
