use mcpweave_registry_core::{CallError, Change, Error, Status};
use serde_json::json;

use crate::fake::{World, add, names, pass, status, who};

#[tokio::test(start_paused = true)]
async fn agents_share_an_attached_service_and_keep_private_ones_apart() {
    let world = World::default();
    let weave = world.gateway().await;
    let (store, first, second) = (weave.for_store(), weave.for_agent("1"), weave.for_agent("2"));
    add(&store, "shared", "global").await;
    add(&store, "db", "global db").await;
    first.add_service("shared").await.unwrap();
    second.add_service(json!(["shared"])).await.unwrap();
    add(&first, "db", "first db").await;
    add(&first, "notes", "first notes").await;
    add(&second, "db", "second db").await;

    for (scope, db) in [(&store, "global db"), (&first, "first db"), (&second, "second db")] {
        assert_eq!(who(scope, "db").await.unwrap(), db);
        assert_eq!(who(scope, "shared").await.unwrap(), "global");
    }
    assert_eq!(world.starts("global").len(), 1);
    for other in [&store, &second] {
        assert_eq!(names(other).await, ["db", "shared"]);
        let outcome = who(other, "notes").await;
        assert!(matches!(outcome, Err(Error::Call(CallError::NotFound { .. }))), "{outcome:?}");
        other.get_service_info("notes").await.unwrap_err();
        other.logs(Some("notes"), None, 1).await.unwrap_err();
    }
}

#[tokio::test(start_paused = true)]
async fn an_agent_may_look_at_a_global_service_but_not_call_or_change_it() {
    let weave = World::default().gateway().await;
    let (store, agent) = (weave.for_store(), weave.for_agent("1"));
    add(&store, "a", "global").await;
    store.wait_service("a").await.unwrap();

    assert_eq!(status(&agent, "a").await, Status::Healthy);
    assert_eq!(agent.get_service_info("a").await.unwrap().tools.len(), 2);
    who(&agent, "a").await.unwrap_err();
    agent.delete_service("a").await.unwrap_err();
    agent.restart_service("a").await.unwrap_err();

    agent.add_service("a").await.unwrap();
    assert!(matches!(
        agent.patch_service("a", json!({"fake": "mine"})).await,
        Err(Error::Shared(_))
    ));
    assert!(matches!(agent.disable_service("a").await, Err(Error::Shared(_))));
    let again = agent.add_service(agent.show_config_with_secrets().await.unwrap()).await.unwrap();
    assert_eq!(again.services[0].1, Change::Unchanged);
    agent.delete_service("a").await.unwrap();
    assert_eq!(who(&store, "a").await.unwrap(), "global");
}

#[tokio::test(start_paused = true)]
async fn deleting_a_service_in_use_says_who_uses_it() {
    let world = World::default();
    let weave = world.gateway().await;
    add(&weave.for_store(), "a", "global").await;
    for agent in ["coder", "analyst"] {
        weave.for_agent(agent).add_service("a").await.unwrap();
    }
    add(&weave.for_agent("other"), "a", "private").await;

    let error = weave.for_store().delete_service("a").await.unwrap_err();
    assert_eq!(error.to_string(), "`a` is in use by agent analyst, agent coder");
    assert_eq!(who(&weave.for_agent("coder"), "a").await.unwrap(), "global");

    assert_eq!(weave.for_store().force_delete_service("a").await.unwrap(), ["analyst", "coder"]);
    pass(1.0).await;
    assert_eq!((world.running("global"), world.running("private")), (0, 1));
    assert!(weave.for_agent("coder").list_tools().await.unwrap().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_reset_clears_one_agent_or_everything() {
    let weave = World::default().command().await;
    let scopes = [weave.for_store(), weave.for_agent("1"), weave.for_agent("2")];
    for scope in &scopes {
        add(scope, "a", "x").await;
    }
    assert_eq!(scopes[1].reset_config().await.unwrap(), 1);
    assert_eq!((names(&scopes[0]).await.len(), names(&scopes[2]).await.len()), (1, 1));
    assert_eq!(scopes[0].reset_config().await.unwrap(), 2);
    assert!(names(&scopes[2]).await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn both_agent_formats_of_mcpstore_become_scopes() {
    let weave = World::default().gateway().await;
    let config = json!({"mcpServers": {
        "notes_byagent_1": {"fake": "private"},
        "maps": {"fake": "shared", "_mcpstore": {"scopes": {"store": {}, "agents": {"1": {}, "2": {}}}}},
    }});
    weave.for_agent("2").add_service(config.clone()).await.unwrap_err();
    weave.for_store().add_service(config.clone()).await.unwrap();
    assert_eq!(names(&weave.for_store()).await, ["maps"]);
    assert_eq!(names(&weave.for_agent("1")).await, ["maps", "notes"]);
    assert_eq!(who(&weave.for_agent("2"), "maps").await.unwrap(), "shared");

    let again = weave.for_store().add_service(config).await.unwrap().services;
    assert!(again.iter().all(|(_, change)| *change == Change::Unchanged), "{again:?}");
}
