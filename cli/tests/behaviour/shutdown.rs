//! No server outlives the gateway.

use std::fs;

use mcpweave_fixture::{Era, Fixture, Script, Start, Step, binary, is_running, wait_gone};
use serde_json::json;

use crate::support::{Front, Gateway, Setup, until_tools};

/// Does something to a gateway whose servers all ignore the end of their input, after which none of
/// their processes may be left. One is started directly, one never finishes starting, and one is in
/// mid-call under a wrapper script that ignores SIGTERM and has started a daemon.
async fn assert_ends_all_processes(front: Front, end: impl AsyncFn(&Gateway)) {
    let script = Script::new().tool("hang", [Step::Hang]).ignore_end_of_input();
    let direct = Fixture::stdio(script.clone());
    let wrapped = Fixture::stdio(script.clone());
    let starting = Fixture::stdio(script.start(Start::Hang));
    let pid_file = tempfile::NamedTempFile::new().unwrap();
    let leave_group = if cfg!(target_os = "linux") { "setsid" } else { "" };
    // The trailing command keeps the shell from replacing itself with the server.
    let wrapper = format!(
        r#"trap "" TERM; ({leave_group} sleep 120 >&- 2>&- & echo $! >"$2"); "$0" "$1"; exit"#
    );
    let setup = Setup::with_entries(json!({
        "direct": direct.entry(),
        "starting": starting.entry(),
        "wrapped": {"command": "sh", "args": ["-c", wrapper, binary(), wrapped.script_path(), pid_file.path()]},
    }));
    let gateway = setup.start_wait("0").flags(&["--drain", "0.1"]).serve(front, Era::Legacy).await;
    gateway.wait_until_listed("direct_hang").await;
    gateway.wait_until_listed("wrapped_hang").await;
    starting.log().wait_for("greeting", |_| true).await;
    gateway.listen().await;
    gateway.start_call("wrapped_hang", "{}", None).await;
    wrapped.log().wait_call("hang").await;
    let daemon = fs::read_to_string(&pid_file).unwrap().trim().parse().unwrap();
    assert!(is_running(daemon));

    end(&gateway).await;

    for pid in [direct, wrapped, starting].iter().flat_map(|it| it.log().pids()).chain([daemon]) {
        wait_gone(pid).await;
    }
}

async fn assert_stops_its_servers(front: Front, stop: impl AsyncFn(&Gateway)) {
    assert_ends_all_processes(front, async |gateway| {
        stop(gateway).await;
        assert_eq!(gateway.process().wait_exit().await.code(), Some(0));
    })
    .await;
}

#[tokio::test]
async fn sigkill_leaves_no_process_behind() {
    assert_ends_all_processes(Front::Http, async |gateway| gateway.process().signal("KILL")).await;
}

#[tokio::test]
async fn removing_a_service_leaves_no_process_behind() {
    let other = Fixture::http(Script::new());
    let remove = async |gateway: &Gateway| gateway.setup.rewrite(json!({"other": other.entry()}));
    assert_ends_all_processes(Front::Stdio, remove).await;
}

#[tokio::test]
async fn a_call_in_flight_is_answered_though_the_gateway_stops_or_its_service_goes() {
    for (front, stops) in [(Front::Stdio, true), (Front::Http, true), (Front::Http, false)] {
        let (folder, other) = (tempfile::tempdir().unwrap(), Fixture::http(Script::new()));
        let file = folder.path().join("go");
        let steps = [Step::WaitFor(file.clone()), Step::Echo];
        let upstream = Fixture::stdio(Script::new().tool("slow", steps));
        let setup = Setup::new(&[("svc", &upstream)]).flags(&["--drain", "100"]);
        let gateway = setup.serve(front, Era::Modern).await;
        let call = gateway.start_call("svc_slow", "{}", None).await;
        upstream.log().wait_call("slow").await;
        let stream = gateway.send("subscriptions/listen", r#"{"notifications":{}}"#).await;
        gateway.wait_notification("notifications/subscriptions/acknowledged").await;

        if stops {
            gateway.process().signal("TERM");
            match front {
                Front::Stdio => _ = gateway.reply(&stream).await,
                Front::Http => _ = gateway.process().wait_stderr(&["stopping"]).await,
            }
        } else {
            gateway.setup.rewrite(json!({"other": other.entry()}));
            until_tools(&gateway, &[]).await;
        }
        fs::write(file, "").unwrap();

        assert_eq!(gateway.reply(&call).await.text(), "{}");
        wait_gone(upstream.log().pids()[0]).await;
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
