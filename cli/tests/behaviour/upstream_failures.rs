//! A broken service is explained on stderr, and the others go on.

use mcpweave_fixture::{Era, Fixture, Probe, Script, Start, Step};
use serde_json::json;

use crate::support::{Front, Setup, every_front, every_route, front_and_era_pairs};

fn good_script() -> Script {
    Script::new().tool("count", [Step::Count])
}

#[tokio::test]
async fn stray_output_is_skipped_and_logged_under_the_services_name() {
    let script = Script::new()
        .banner("Welcome to the server")
        .banner("")
        .banner(r#"{"level":"info","msg":"warming up"}"#)
        .tool("noisy", [Step::Print("halfway there".into()), Step::Count]);
    every_front(script, async |gateway, upstream| {
        assert_eq!(gateway.call("svc_noisy", "{}").await.text(), "1");

        for line in ["Welcome to the server", "warming up", "halfway there"] {
            gateway.process().wait_stderr(&["svc", line]).await;
        }
        gateway.assert_only_protocol_messages();
        let messages = upstream.log().messages();
        assert!(messages.iter().all(|message| message.error_code().is_none()), "{messages:#?}");
    })
    .await;
}

#[tokio::test]
async fn good_tools_are_served_while_other_services_fail_or_stay_silent() {
    for (front, era) in front_and_era_pairs() {
        let good = Fixture::stdio(good_script());
        let silent = Fixture::stdio(good_script().start(Start::Hang));
        let dying = Fixture::stdio(Script::new().start(Start::Exit("no API key".into(), 37)));
        let refusing =
            Fixture::http(Script::new().start(Start::Exit("down for repairs".into(), 1)));
        let setup = Setup::with_entries(json!({
            "absent": {"command": "mcpweave-no-such-program"},
            "dying": dying.entry(),
            "good": good.entry(),
            "refusing": refusing.entry(),
            "silent": silent.entry(),
        }));
        let gateway = setup.start_wait("1").serve(front, era).await;

        gateway.wait_until_listed("good_count").await;
        assert_eq!(gateway.tool_names().await, ["good_count"]);
        assert_eq!(gateway.call("good_count", "{}").await.text(), "1");

        let process = gateway.process();
        process.wait_stderr(&["absent", "mcpweave-no-such-program"]).await;
        process.wait_stderr(&["dying", "37", "no API key"]).await;
        process.wait_stderr(&["refusing", "503"]).await;
        process.wait_stderr(&["silent"]).await;
    }
}

#[tokio::test]
async fn a_call_does_not_wait_for_another_service_to_start() {
    let (good, silent) =
        (Fixture::stdio(good_script()), Fixture::http(Script::new().start(Start::Hang)));
    // The wait for starting services is longer than this test's deadline.
    let setup = Setup::new(&[("a_silent", &silent), ("good", &good)]);
    let gateway = setup.serve(Front::Stdio, Era::Legacy).await;

    assert_eq!(gateway.call("good_count", "{}").await.text(), "1");
}

#[tokio::test]
async fn a_hung_call_holds_up_no_other() {
    every_route(good_script().tool("hang", [Step::Hang]), async |gateway, upstream| {
        gateway.start_call("svc_hang", "{}", None).await;
        upstream.log().wait_call("hang").await;
        assert_eq!(gateway.call("svc_count", "{}").await.text(), "1");
    })
    .await;
}

#[tokio::test]
async fn a_server_that_dies_in_a_call_fails_every_waiting_call_once() {
    let script = Script::new()
        .tool("hang", [Step::Hang])
        .tool("crash", [Step::Exit("out of memory".into(), 37)]);
    every_route(script, async |gateway, upstream| {
        let waiting = gateway.start_call("svc_hang", "{}", None).await;
        upstream.log().wait_call("hang").await;

        for reply in [gateway.call("svc_crash", "{}").await, gateway.reply(&waiting).await] {
            assert!(reply.is_tool_error() && reply.text().contains("svc"), "{reply:?}");
        }
        assert_eq!(upstream.log().calls("crash").len(), 1);
    })
    .await;
}

#[tokio::test]
async fn a_legacy_server_that_exits_on_the_probe_is_still_served() {
    let upstream = Fixture::stdio(good_script().only(Era::Legacy).probe(Probe::Exit));
    let gateway = Setup::new(&[("svc", &upstream)]).serve(Front::Stdio, Era::Modern).await;

    assert_eq!(gateway.call("svc_count", "{}").await.text(), "1");
}

#[tokio::test]
async fn a_broken_entry_is_named_with_its_file_and_a_fix() {
    let (good, remote) = (Fixture::stdio(good_script()), Fixture::http(good_script()));
    let setup = Setup::with_entries(json!({
        "both": {"command": "server", "url": remote.url(), "headers": {"X-Key": "hunter2"}},
        "good": good.entry(),
        "neither": {"args": ["--verbose"], "env": {"KEY": "hunter2"}},
    }));
    let gateway = setup.serve(Front::Stdio, Era::Legacy).await;

    assert_eq!(gateway.tool_names().await, ["good_count"]);
    for service in ["both", "neither"] {
        gateway.process().wait_stderr(&["servers.json", service, "`command`", "`url`"]).await;
    }
    assert!(!gateway.process().stderr().contains("hunter2"));
}
