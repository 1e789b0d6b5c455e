use std::time::Duration;

use mcpweave_registry_core::{CallError, Error, Limits, Status, Wait};
use serde_json::json;
use tokio::time::Instant;

use crate::fake::{World, add, pass, status, who};

#[tokio::test(start_paused = true)]
async fn a_failing_service_is_retried_ever_more_slowly_and_never_given_up() {
    let world = World::default();
    world.servers().refusing.insert("x".into());
    let store = world.gateway().await.for_store();
    add(&store, "a", "x").await;
    pass(3600.0).await;

    let failing = store.get_service_status("a").await.unwrap();
    assert_eq!(
        (failing.status, failing.error.as_deref()),
        (Status::Unreachable, Some("not today"))
    );
    let gaps: Vec<_> =
        world.starts("x").windows(2).map(|pair| (pair[1] - pair[0]).as_secs_f64()).collect();
    assert!(gaps[0] <= 0.26 && (2.0..=4.01).contains(&gaps[4]), "{gaps:?}");
    assert!(gaps[10..].iter().all(|gap| (30.0..=60.01).contains(gap)), "{gaps:?}");
    assert!(gaps[10..].iter().any(|gap| *gap != gaps[10]), "{gaps:?}");

    world.servers().refusing.clear();
    let healthy =
        store.wait_service(Wait::new("a").timeout(Duration::from_secs(61))).await.unwrap();
    assert_eq!(healthy.error, None);
}

#[tokio::test(start_paused = true)]
async fn a_call_reaches_a_remote_server_as_soon_as_it_is_back() {
    let (world, url) = (World::default(), "https://example.com/mcp");
    world.servers().refusing.insert(url.into());
    let store = world.gateway().await.for_store();
    store.add_service(json!({"name": "a", "url": url})).await.unwrap();
    pass(600.0).await;
    let before = world.starts(url).len();
    for _ in 0..50 {
        assert!(who(&store, "a").await.unwrap_err().to_string().contains("not today"));
        pass(0.1).await;
    }
    assert!((2..=6).contains(&(world.starts(url).len() - before)), "at most one try a second");

    world.servers().refusing.clear();
    pass(1.1).await;
    assert_eq!(who(&store, "a").await.unwrap(), url);
}

#[tokio::test(start_paused = true)]
async fn a_restart_carries_no_failure_over() {
    let world = World::default();
    world.servers().refusing.insert("x".into());
    let store = world.gateway().await.for_store();
    add(&store, "a", "x").await;
    pass(600.0).await;
    store.restart_service("a").await.unwrap();
    pass(0.1).await;
    let restarted = store.get_service_status("a").await.unwrap();
    assert_eq!((restarted.status, restarted.failures), (Status::Reconnecting, 1));
}

#[tokio::test(start_paused = true)]
async fn a_call_right_after_a_crash_waits_for_the_new_start() {
    let world = World::default();
    let store = world.gateway().await.for_store();
    add(&store, "a", "x").await;
    store.wait_service("a").await.unwrap();
    world.crash("x");
    pass(0.01).await;
    assert_eq!(status(&store, "a").await, Status::Reconnecting);
    assert_eq!(who(&store, "a").await.unwrap(), "x");
}

#[tokio::test(start_paused = true)]
async fn a_start_that_never_ends_times_out_and_holds_no_other_up() {
    let world = World::default();
    world.servers().never_starting.insert("slow".into());
    let (store, start) = (world.gateway().await.for_store(), Instant::now());
    add(&store, "a", "slow").await;
    add(&store, "b", "quick").await;
    assert_eq!(who(&store, "b").await.unwrap(), "quick");
    assert!(start.elapsed().is_zero());
    assert_eq!(store.list_tools().await.unwrap().len(), 2);
    assert_eq!(start.elapsed(), Duration::from_secs(5));
    pass(115.1).await;
    let error = store.get_service_status("a").await.unwrap().error.unwrap();
    assert!(error.starts_with("it did not start within 120s"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn missed_probes_restart_a_server_unless_it_is_busy_with_a_call() {
    let world = World::default();
    world.servers().deaf_to_probes.extend(["idle".into(), "busy".into()]);
    let store = world.gateway().await.for_store();
    add(&store, "a", "idle").await;
    add(&store, "b", "busy").await;
    let checks = async {
        pass(26.0).await;
        assert_eq!(status(&store, "a").await, Status::Warning);
        pass(15.0).await;
        assert_eq!((world.starts("idle").len(), world.running("idle")), (2, 1));
        pass(60.0).await;
        assert_eq!((world.starts("busy").len(), status(&store, "b").await), (1, Status::Warning));
    };
    let (outcome, ()) = tokio::join!(store.call_tool("b_hang", json!({})), checks);
    assert!(matches!(outcome, Err(Error::Call(CallError::TimedOut(_)))), "{outcome:?}");
    pass(15.0).await;
    assert_eq!(world.starts("busy").len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_lazy_service_runs_once_to_list_and_then_only_for_calls() {
    let world = World::default();
    let first = world.gateway().await;
    first.for_store().add_service(json!({"a": {"fake": "x", "lazy": true}})).await.unwrap();
    pass(2.0).await;
    assert_eq!((world.running("x"), status(&first.for_store(), "a").await), (0, Status::Idle));
    first.shutdown().await;

    let store = world.gateway().await.for_store();
    assert_eq!(store.list_tools().await.unwrap().len(), 2);
    assert_eq!(world.starts("x").len(), 1);
    for _ in 0..3 {
        who(&store, "a").await.unwrap();
        pass(299.0).await;
    }
    assert_eq!((world.starts("x").len(), status(&store, "a").await), (2, Status::Healthy));
    pass(2.0).await;
    assert_eq!((world.running("x"), status(&store, "a").await), (0, Status::Idle));
}

#[tokio::test(start_paused = true)]
async fn a_disabled_service_stops_and_serves_nothing_until_it_is_enabled() {
    let world = World::default();
    let store = world.gateway().await.for_store();
    add(&store, "a", "x").await;
    who(&store, "a").await.unwrap();
    store.disable_service("a").await.unwrap();
    assert!(store.list_tools().await.unwrap().is_empty());
    let error = who(&store, "a").await.unwrap_err().to_string();
    assert_eq!(error, "unknown tool `a_who`; a: it is disabled");
    pass(1.0).await;
    assert_eq!((world.running("x"), status(&store, "a").await), (0, Status::Disabled));
    store.enable_service("a").await.unwrap();
    assert_eq!(who(&store, "a").await.unwrap(), "x");
}

#[tokio::test(start_paused = true)]
async fn a_filtered_tool_cannot_be_called_even_on_the_service_itself() {
    use mcpweave_registry_core::{CallContext, Request};

    let store = World::default().gateway().await.for_store();
    store.add_service(json!({"a": {"fake": "x", "excludeTools": ["who"]}})).await.unwrap();
    who(&store, "a").await.unwrap_err();
    let alone = store.serve_service("a").await.unwrap();
    for spelling in ["who", "WHO"] {
        let outcome = alone
            .request(Request::call_tool(spelling, json!({}).into()), &CallContext::new())
            .await;
        assert!(matches!(outcome, Err(CallError::NotFound { .. })), "{outcome:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn calls_past_the_limit_are_refused_at_once() {
    let mut limits = Limits::default();
    limits.calls_per_service = 1;
    let store = World::default().builder().limits(limits).open().await.unwrap().for_store();
    add(&store, "a", "x").await;
    let second = async {
        pass(1.0).await;
        who(&store, "a").await
    };
    let (_, refused) = tokio::join!(store.call_tool("a_hang", json!({})), second);
    assert!(matches!(refused, Err(Error::Call(CallError::Busy { limit: 1, .. }))), "{refused:?}");
    who(&store, "a").await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_call_does_not_wait_through_restart_after_restart() {
    let world = World::default();
    let scope = world.gateway().await.for_store();
    add(&scope, "a", "slow").await;
    who(&scope, "a").await.unwrap();
    world.servers().never_starting.insert("slow".into());
    scope.restart_service("a").await.unwrap();

    let restarting = async {
        loop {
            pass(100.0).await;
            scope.restart_service("a").await.unwrap();
        }
    };
    let error = tokio::select! {
        outcome = who(&scope, "a") => outcome.unwrap_err(),
        () = restarting => unreachable!(),
        () = pass(130.0) => panic!("the call still waits"),
    };
    assert!(error.to_string().contains("still starting after 121s"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_call_that_waits_for_its_own_process_outlasts_a_restart() {
    let world = World::default();
    let store = world.gateway().await.for_store();
    store.add_service(json!({"name": "a", "fake": "x", "isolation": "per-client"})).await.unwrap();
    store.wait_service("a").await.unwrap();
    world.servers().never_starting.insert("x".into());
    let restarting = async {
        pass(1.0).await;
        world.servers().never_starting.clear();
        store.restart_service("a").await.unwrap();
    };

    let (answer, ()) = tokio::join!(who(&store, "a"), restarting);

    assert_eq!(answer.unwrap(), "x");
}
