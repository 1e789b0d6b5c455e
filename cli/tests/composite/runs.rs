//! Runs across processes.

use mcpweave_fixture::{Client, Fixture, Script, Step, eventually};
use serde_json::json;

use crate::support::Home;

/// A gateway for the composite `c`, whose workflow `w` has these steps.
async fn serving(steps: &str) -> (Home, Fixture, Client) {
    let home = Home::new();
    let server =
        Fixture::stdio(Script::new().tool("echo", [Step::Echo]).tool("hang", [Step::Hang]));
    home.add("s", server.entry()).await;
    home.write("w.yaml", format!("name: w\noutputs: {{n: $steps.first.n}}\nsteps:\n{steps}"));
    home.json(&["workflow", "register", "w.yaml"]).await;
    home.create(
        json!({"name": "c", "upstreams": [{"key": "up", "service": "s"}], "workflows": ["w"]}),
    )
    .await;
    let client = home.serve(&["--composite", "c", "--drain", "0"]).await;
    (home, server, client)
}

const HANGING: &str =
    "- {id: first, server: up, tool: echo}\n- {id: second, server: up, tool: hang}";

#[cfg(unix)]
#[tokio::test]
async fn a_paused_run_outlives_its_gateway() {
    let steps = "- {id: first, server: up, tool: echo, args: {n: 7}, type: checkpoint}
- {id: second, server: up, tool: echo}";
    let (home, server, client) = serving(steps).await;
    let id = client.call("w", "{}").await.string("/result/structuredContent/resume_token").unwrap();
    client.process().signal("KILL");
    client.process().wait_exit().await;

    assert_eq!(home.json(&["workflow", "runs", "--paused"]).await["runs"][0]["run_id"], id);
    let resume = ["workflow", "resume", &id, "--json"];
    let (one, other) = tokio::join!(home.run(&resume), home.run(&resume));
    let (won, lost) = if one.code == Some(0) { (one, other) } else { (other, one) };
    assert!(won.stdout.contains(r#""outputs":{"n":7}"#), "{won:?}");
    lost.assert_failed(1, &["not paused"]);
    assert_eq!(server.log().calls("echo").len(), 2);
}

#[cfg(unix)]
#[tokio::test]
async fn a_run_whose_gateway_died_or_stopped_is_interrupted() {
    for signal in ["KILL", "TERM"] {
        let (home, server, client) = serving(HANGING).await;
        client.start_call("w", "{}", None).await;
        server.log().wait_call("hang").await;
        assert_eq!(home.run_statuses().await, ["running"]);
        client.process().signal(signal);
        client.process().wait_exit().await;
        assert_eq!(home.run_statuses().await, ["interrupted"], "{signal}");
    }
}

#[tokio::test]
async fn a_caller_hears_of_each_step_and_can_cancel() {
    let (home, server, client) = serving(HANGING).await;
    let id = client.start_call("w", "{}", Some("7")).await;
    let progress = client.wait_notification("notifications/progress").await.value("/params");
    assert_eq!(
        progress,
        json!({"progress": 1, "total": 2, "message": "first: completed", "progressToken": 7})
    );
    let step = server.log().wait_call("hang").await;
    client.cancel(&id).await;
    server.log().wait_cancelled(&step).await;
    eventually(async || match home.run_statuses().await {
        statuses if statuses == ["cancelled"] => Ok(()),
        statuses => Err(format!("{statuses:?}")),
    })
    .await;
}
