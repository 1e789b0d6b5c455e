//! No server outlives the gateway.

use mcpweave_fixture::{Era, Fixture, Script, Start, Step, binary, eventually, is_running};
use serde_json::json;

use crate::support::{Front, Gateway, Setup};

/// Stops a gateway whose servers all ignore the end of their input: one started directly, one
/// under a wrapper script and in mid-call, and one that never finished starting.
async fn assert_stops_its_servers(front: Front, stop: impl AsyncFn(&Gateway)) {
    let script = Script::new().tool("hang", [Step::Hang]).ignore_end_of_input();
    let direct = Fixture::stdio(script.clone());
    let wrapped = Fixture::stdio(script.clone());
    let starting = Fixture::stdio(script.start(Start::Hang));
    // The trailing command keeps the shell from replacing itself with the server.
    let wrapper = json!(["-c", r#""$0" "$1"; exit"#, binary(), wrapped.script_path()]);
    let setup = Setup::with_entries(json!({
        "direct": direct.entry(),
        "starting": starting.entry(),
        "wrapped": {"command": "sh", "args": wrapper},
    }));
    let gateway = setup.start_wait("0").serve(front, Era::Legacy).await;
    gateway.wait_until_listed("direct_hang").await;
    gateway.wait_until_listed("wrapped_hang").await;
    starting.log().wait_for("greeting", |_| true).await;
    gateway.listen().await;
    gateway.start_call("wrapped_hang", "{}", None).await;
    wrapped.log().wait_call("hang").await;

    stop(&gateway).await;

    assert_eq!(gateway.process().wait_exit().await.code(), Some(0));
    for pid in [direct, wrapped, starting].iter().flat_map(|server| server.log().pids()) {
        eventually(async || if is_running(pid) { Err(format!("{pid} lives on")) } else { Ok(()) })
            .await;
    }
}

#[tokio::test]
async fn the_end_of_input_stops_a_stdio_gateway() {
    assert_stops_its_servers(Front::Stdio, async |gateway| gateway.close_input().await).await;
}

#[tokio::test]
async fn sigterm_stops_a_stdio_gateway() {
    assert_stops_its_servers(Front::Stdio, async |gateway| gateway.process().signal("TERM")).await;
}

#[tokio::test]
async fn sigterm_stops_an_http_gateway() {
    assert_stops_its_servers(Front::Http, async |gateway| gateway.process().signal("TERM")).await;
}

#[tokio::test]
async fn sigint_stops_a_stdio_gateway() {
    assert_stops_its_servers(Front::Stdio, async |gateway| gateway.process().signal("INT")).await;
}

#[tokio::test]
async fn sigint_stops_an_http_gateway() {
    assert_stops_its_servers(Front::Http, async |gateway| gateway.process().signal("INT")).await;
}

#[tokio::test]
async fn a_command_stops_what_it_started() {
    let upstream = Fixture::stdio(Script::new().tool("echo", [Step::Echo]).ignore_end_of_input());

    let outcome = Setup::new(&[("svc", &upstream)]).run(&["call", "svc_echo"]).await;

    assert_eq!(outcome.code, Some(0), "{outcome:?}");
    assert_eq!(upstream.log().pids().into_iter().map(is_running).collect::<Vec<_>>(), [false]);
}
