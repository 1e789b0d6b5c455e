//! Conditions, loops, parallel steps, timeouts and retries.

use mcpweave_workflow::RunStatus;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::support::{assert_says, engine, outputs, run, run_in, steps};

#[tokio::test(start_paused = true)]
async fn conditions() {
    let params =
        r#"{"n": 2, "zero": 0.0, "none": [ ], "id": 9007199254740993, "day": "2026-02-01"}"#;
    for (when, holds) in [
        ("$params.n", true),
        ("$params.zero", false),
        ("$params.none", false),
        ("$params.absent", false),
        ("$steps.says", false),
        ("{not: $params.absent}", true),
        ("{equals: [$params.n, 2.0]}", true),
        ("{equals: [$params.n, '2']}", false),
        ("{equals: [$params.id, 9007199254740992]}", false),
        ("{equals: [$steps.says, false]}", true),
        ("{equals: [$status.says, completed]}", true),
        ("{equals: [{a: 1, b: [2]}, {b: [$params.n], a: 1}]}", true),
        ("{greater: [10, $params.n]}", true),
        ("{less: [$params.day, '2026-10-01']}", true),
        ("{less: [$params.absent, 1]}", false),
        ("{all: [true, $params.zero]}", false),
        ("{any: [false, $params.n]}", true),
    ] {
        let yaml = format!(
            "steps:\n- {{id: says, server: a, tool: text, args: {{text: 'false'}}}}
- {{id: s, server: b, tool: echo, when: {when}}}\noutputs: {{s: $steps.s, all: $params}}"
        );
        let (run, servers) = run(&yaml, params).await;
        assert_eq!(outputs(&run)["s"], if holds { json!({}) } else { Value::Null }, "{when}");
        assert_eq!(servers.calls().len(), 1 + usize::from(holds), "{when}");
    }
}

#[tokio::test(start_paused = true)]
async fn items_run_at_most_so_many_at_once_and_keep_their_order() {
    let yaml = "steps:
- {id: s, server: a, tool: sleep, for_each: $params.items, concurrency: 2,
   when: $item, args: {seconds: $item, at: $index}}
outputs: {all: $steps.s}";
    let start = Instant::now();
    let (run, _) = run(yaml, r#"{"items": [5, 1, 0, 2, 4]}"#).await;
    assert_eq!(start.elapsed().as_secs(), 1 + 2 + 4);
    let order: Vec<_> =
        outputs(&run)["all"].as_array().unwrap().iter().map(|it| it["at"].clone()).collect();
    assert_eq!(order, [0, 1, 3, 4]);
}

#[tokio::test(start_paused = true)]
async fn a_failed_item_stops_the_rest_unless_the_step_continues() {
    let yaml = |mode| {
        format!(
            "steps: [{{id: s, server: a, tool: echo, for_each: [0, 1, 0], args: {{fail: $item}}, on_failure: {mode}}}]
outputs: {{all: $steps.s}}"
        )
    };
    let (aborted, servers) = run(&yaml("abort"), "{}").await;
    assert_says(aborted.error.unwrap(), &["item 1"]);
    assert_eq!(servers.calls().len(), 2);

    let (continued, _) = run(&yaml("continue"), "{}").await;
    assert_eq!(outputs(&continued)["all"], json!([{"fail": 0}, null, {"fail": 0}]));
    assert_eq!(steps(&continued), ["s failed"]);

    // A resumed run goes on with the next step, so no item may be left.
    let (paused, servers) = run(&yaml("checkpoint"), "{}").await;
    assert_eq!((paused.status, servers.calls().len()), (RunStatus::Paused, 3));
}

#[tokio::test(start_paused = true)]
async fn too_many_items_are_refused_before_any_call() {
    let yaml = "steps: [{id: s, server: a, tool: echo, for_each: $params.items, concurrency: 50}]";
    let with = |count| json!({"items": vec![0; count]}).to_string();
    let (refused, servers) = run(yaml, &with(10_001)).await;
    assert_says(refused.error.unwrap(), &["10001", "limit of 10000"]);
    assert!(servers.calls().is_empty());
    assert_eq!(run(yaml, &with(10_000)).await.1.calls().len(), 10_000);
    assert_eq!(run(yaml, &with(0)).await.0.status, RunStatus::Completed);
    assert_says(run(yaml, r#"{"items": {"a": 1}}"#).await.0.error.unwrap(), &["not a list"]);
}

#[tokio::test(start_paused = true)]
async fn only_steps_that_ask_for_it_run_together() {
    let yaml = "steps:
- {id: first, server: a, tool: sleep, args: {seconds: 1}}
- {id: slow, server: a, tool: sleep, args: {seconds: 20}, parallel: true}
- {id: quick, server: b, tool: sleep, args: {seconds: 10}, parallel: true}
- {id: last, server: a, tool: sleep, args: {seconds: $steps.quick.seconds}}";
    let start = Instant::now();
    let (run, _) = run(yaml, "{}").await;
    assert_eq!(start.elapsed().as_secs(), 1 + 20 + 10);
    assert_eq!(
        steps(&run),
        ["first completed", "slow completed", "quick completed", "last completed"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_call_is_repeated_only_as_often_as_the_step_says() {
    let yaml =
        |more| format!("steps: [{{id: s, server: a, tool: flaky, args: {{failures: 2}}, {more}}}]");
    for (more, status, calls, seconds) in [
        ("", RunStatus::Failed, 1, 0),
        ("retry: 1", RunStatus::Failed, 1, 0),
        ("retry: 1, idempotent: true", RunStatus::Failed, 2, 0),
        ("retry: 5, retry_delay: 2s, idempotent: true", RunStatus::Completed, 3, 2 + 4),
    ] {
        let start = Instant::now();
        let (run, servers) = run(&yaml(more), "{}").await;
        assert_eq!(
            (run.status, servers.calls().len(), start.elapsed().as_secs()),
            (status, calls, seconds)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_timeout_is_for_each_attempt() {
    let yaml = "steps: [{id: s, server: a, tool: sleep, args: {seconds: 60}, timeout: 1.5, retry: 1, retry_delay: 0, idempotent: true}]";
    let start = Instant::now();
    let (run, _) = run(yaml, "{}").await;
    assert_says(run.error.unwrap(), &["no answer within 1.5s", "2 attempts"]);
    assert_eq!(start.elapsed().as_secs(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_runs_only_once_a_person_has_approved() {
    let yaml = "steps: [{id: s, server: a, tool: sleep, args: {approval_seconds: 101, seconds: 60}, timeout: 2}]";
    let start = Instant::now();
    assert_says(run(yaml, "{}").await.0.error.unwrap(), &["no answer within 2s"]);
    assert_eq!(start.elapsed().as_secs(), 103);
}

#[tokio::test(start_paused = true)]
async fn a_step_can_be_another_workflow() {
    let (mut engine, _) = engine();
    let inner = "name: inner\nparams: {m: 1}
steps: [{id: s, server: b, tool: echo, args: $params}]\noutputs: {got: $steps.s}";
    engine.add_workflow(inner).unwrap();
    let outer = "steps: [{id: s, workflow: inner, for_each: [5, 6], args: {n: $item}}]\noutputs: {all: $steps.s}";
    let all = json!([{"got": {"n": 5, "m": 1}}, {"got": {"n": 6, "m": 1}}]);
    assert_eq!(outputs(&run_in(engine, outer, "{}").await)["all"], all);
}
