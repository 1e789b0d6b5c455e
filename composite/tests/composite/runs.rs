//! Checkpoints, records, progress and cancellation.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::future::join_all;
use mcpweave_composite::{Error, RunRequest, RunStatus};
use mcpweave_registry_core::{CallContext, CallerChannel, Object};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::support::{Gateway, assert_refused, outputs, run, steps};

const PAUSING: &str = "steps:
- {id: draft, server: a, tool: echo, args: {n: $params.n}, type: checkpoint}
- {id: send, server: a, tool: echo, args: {sent: $steps.draft.n}}
outputs: {sent: $steps.send.sent, n: $params.n}";
const SLOW: &str = "steps: [{id: one, server: a, tool: echo},
    {id: two, server: a, tool: sleep, args: {seconds: 60}}, {id: three, server: a, tool: echo}]";

async fn statuses(gateway: &Gateway) -> Vec<RunStatus> {
    gateway.workflows.runs(None, usize::MAX).await.unwrap().iter().map(|run| run.status).collect()
}

#[tokio::test(start_paused = true)]
async fn a_paused_run_resumes_once_anywhere_and_as_it_began() {
    let gateway = Gateway::new().await;
    gateway.register(PAUSING).await;
    let paused = gateway.run(r#"{"n": 7}"#).await;
    assert_eq!(
        (paused.status, &paused.resume_token),
        (RunStatus::Paused, &Some(paused.run_id.clone()))
    );
    gateway.workflows.update("w", "steps: [{id: other, server: b, tool: fail}]").await.unwrap();
    gateway.register("steps: [{id: other, server: b, tool: fail}]").await;

    let (others, context) =
        ([gateway.another().await, gateway.another().await], CallContext::new());
    let resumed =
        join_all(others.iter().map(|it| it.workflows.resume(&paused.run_id, true, &context))).await;
    let ([Ok(run), Err(Error::NotPaused { .. })] | [Err(Error::NotPaused { .. }), Ok(run)]) =
        &resumed[..]
    else {
        panic!("{resumed:?}");
    };
    assert_eq!((outputs(run), run.version), (json!({"sent": 7, "n": 7}), Some(1)));
    assert_eq!(steps(run), ["draft completed", "send completed"]);
    assert_eq!(gateway.servers.calls(), ["a.echo", "a.echo"]);
    assert_refused(
        gateway.workflows.resume(&paused.run_id, true, &context).await,
        &["is completed"],
    );
}

#[tokio::test(start_paused = true)]
async fn the_limit_on_paused_runs_counts_only_those_of_the_workflow() {
    let (gateway, context) = (Gateway::new().await, CallContext::new());
    gateway.register(PAUSING).await;
    gateway.run(r#"{"n": 1}"#).await;
    let newest = gateway.run(r#"{"n": 2}"#).await.run_id;
    assert_eq!(gateway.run("{}").await.status, RunStatus::Failed);
    gateway.workflows.register("name: other\nsteps: [{id: s, type: checkpoint}]").await.unwrap();
    gateway.workflows.run(RunRequest::new("other", Object::new()), &context).await.unwrap();

    let [run] = gateway.workflows.paused_runs(Some("w"), 1).await.unwrap().try_into().unwrap();
    assert_eq!(run.run_id, newest);
    assert_eq!(gateway.workflows.paused_runs(None, 9).await.unwrap().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_run_that_is_not_approved_fails() {
    let (gateway, context) = (Gateway::new().await, CallContext::new());
    gateway.register(PAUSING).await;
    let id = gateway.run(r#"{"n": 7}"#).await.run_id;
    assert_eq!(
        gateway.workflows.resume(&id, false, &context).await.unwrap().status,
        RunStatus::Failed
    );
    assert_refused(gateway.workflows.resume(&id, true, &context).await, &["is failed"]);
    assert_refused(gateway.workflows.resume("7", true, &context).await, &["no run `7`"]);
    assert_eq!(gateway.servers.calls().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_failure_aborts_continues_or_pauses_and_is_not_tried_again() {
    let yaml = |mode| {
        format!(
            "steps: [{{id: x, server: a, tool: fail, on_failure: {mode}}}, {{id: y, server: a, tool: echo}}]"
        )
    };
    assert_eq!(steps(&run(&yaml("abort"), "{}").await.0), ["x failed"]);
    assert_eq!(outputs(&run(&yaml("continue"), "{}").await.0), json!({}));

    let gateway = Gateway::new().await;
    gateway.register(&yaml("checkpoint")).await;
    let resumed =
        gateway.workflows.resume(&gateway.run("{}").await.run_id, true, &CallContext::new()).await;
    assert_eq!(steps(&resumed.unwrap()), ["x failed", "y completed"]);
    assert_eq!(gateway.servers.calls(), ["a.fail", "a.echo"]);
}

#[tokio::test(start_paused = true)]
async fn a_composites_run_resumes_within_that_composite() {
    let (gateway, context) = (Gateway::new().await, CallContext::new());
    gateway.register(&PAUSING.replace("server: a", "server: up")).await;
    let paused = gateway.serve("workflows: [w]").await.call("w", json!({"n": 1})).await;
    let id = paused["resume_token"].as_str().unwrap();

    gateway.composites.update("c", "workflows: []").await.unwrap();
    assert_refused(gateway.workflows.resume(id, true, &context).await, &["does not embed"]);
    gateway.composites.update("c", "workflows: [w]").await.unwrap();
    assert_eq!(outputs(&gateway.workflows.resume(id, true, &context).await.unwrap())["sent"], 1);
}

#[tokio::test(start_paused = true)]
async fn a_run_that_is_cancelled_or_dropped_goes_no_further() {
    let gateway = Gateway::new().await;
    gateway.register(SLOW).await;
    let context = CallContext::new();
    let cancel = async {
        sleep(Duration::from_secs(1)).await;
        let [run] = gateway.workflows.runs(None, 9).await.unwrap().try_into().unwrap();
        assert_eq!((run.status, steps(&run)), (RunStatus::Running, vec!["one completed".into()]));
        context.cancellation().cancel();
    };
    let (run, ()) =
        tokio::join!(gateway.workflows.run(RunRequest::new("w", Object::new()), &context), cancel);
    assert_eq!(steps(&run.unwrap()), ["one completed"]);

    timeout(Duration::from_secs(1), gateway.run("{}")).await.unwrap_err();
    gateway.composites.begin_shutdown();
    timeout(Duration::from_secs(1), gateway.run("{}")).await.unwrap_err();
    sleep(Duration::from_secs(100)).await;
    assert_eq!(gateway.servers.calls(), ["a.echo", "a.sleep"].repeat(3));
    assert_eq!(
        statuses(&gateway).await,
        [RunStatus::Interrupted, RunStatus::Cancelled, RunStatus::Cancelled]
    );
}

#[tokio::test(start_paused = true)]
async fn a_burst_of_runs_is_recorded_whole_and_without_its_values() {
    let gateway = Gateway::new().await;
    gateway
        .register(
            "steps: [{id: s, server: a, tool: echo, args: $params}]\noutputs: {all: $steps.s}",
        )
        .await;
    join_all((0..500).map(|_| gateway.run(r#"{"v": "hush"}"#))).await;
    assert_eq!(statuses(&gateway).await, [RunStatus::Completed; 500]);
    assert!(!format!("{:?}", gateway.workflows.runs(Some("w"), 5).await.unwrap()).contains("hush"));

    // The start of one that lasts is recorded all the same.
    gateway.register(SLOW).await;
    let look = async {
        sleep(Duration::from_secs(1)).await;
        statuses(&gateway).await[0]
    };
    assert_eq!(tokio::join!(gateway.run("{}"), look).1, RunStatus::Running);
}

#[derive(Default)]
struct Listener(Mutex<Vec<Value>>);

impl CallerChannel for Listener {
    fn wants_progress(&self) -> bool {
        true
    }

    fn progress(&self, params: Object) {
        self.0.lock().unwrap().push(params.to_string().parse().unwrap());
    }
}

#[tokio::test(start_paused = true)]
async fn progress_counts_steps_and_only_grows() {
    let (gateway, listener) = (Gateway::new().await, Arc::new(Listener::default()));
    gateway
        .register(
            "steps: [{id: x, server: a, tool: echo}, {id: y, server: a, tool: echo, for_each: $params.all},
                     {id: z, server: a, tool: echo, when: false}]",
        )
        .await;
    let request = RunRequest::new("w", json!({"all": vec![0; 1_000]}).try_into().unwrap());
    gateway
        .workflows
        .run(request, &CallContext::new().with_channel(listener.clone()))
        .await
        .unwrap();
    let told = listener.0.lock().unwrap();
    assert_eq!(told[0], json!({"progress": 1, "total": 3, "message": "x: completed"}));
    assert_eq!(told[50], json!({"progress": 1.5, "total": 3, "message": "y: 500 of 1000"}));
    assert_eq!(told[101..], [json!({"progress": 3, "total": 3, "message": "z: skipped"})]);
    assert!(told.is_sorted_by(|a, b| a["progress"].as_f64() < b["progress"].as_f64()));
}
