//! What is remembered from one command to the next of the era that a server speaks.

use mcpweave_fixture::{Era, Fixture, Probe, Script, Step};
use serde_json::json;

use crate::support::Setup;

fn script() -> Script {
    Script::new().tool("report", [Step::Report])
}

#[tokio::test]
async fn a_server_that_exits_on_the_probe_meets_it_once_and_one_that_refuses_it_each_time() {
    for (probe, expected) in [(Probe::Exit, 1), (Probe::Answer, 3)] {
        let upstream = Fixture::stdio(script().only(Era::Legacy).probe(probe));
        let setup = Setup::new(&[("svc", &upstream)]);
        for _ in 0..3 {
            assert_eq!(setup.run(&["call", "svc_report"]).await.code, Some(0));
        }
        assert_eq!(upstream.log().requests("server/discover").len(), expected);
    }
}

#[tokio::test]
async fn a_server_that_is_silent_on_the_probe_meets_it_once() {
    let silent = script().only(Era::Legacy).probe(Probe::Silent);
    let (local, remote) = (Fixture::stdio(silent.clone()), Fixture::http(silent));
    let setup = Setup::new(&[("local", &local), ("remote", &remote)]);
    for _ in 0..2 {
        let outcome = setup.run(&["tools", "--start-wait", "100"]).await;
        assert!(
            outcome.stdout.contains("local_") && outcome.stdout.contains("remote_"),
            "{outcome:?}"
        );
    }
    for server in [local, remote] {
        assert_eq!(server.log().requests("server/discover").len(), 1);
        assert_eq!(server.log().requests("initialize").len(), 2);
    }
}

#[tokio::test]
async fn a_remembered_server_that_has_moved_on_is_probed_again() {
    let upstream = Fixture::stdio(script().only(Era::Legacy).probe(Probe::Exit));
    let setup = Setup::new(&[("svc", &upstream)]);
    setup.run(&["call", "svc_report"]).await;
    let upgraded = Fixture::stdio(script().only(Era::Modern));
    std::fs::copy(upgraded.script_path(), upstream.script_path()).unwrap();

    let outcome = setup.run(&["call", "svc_report"]).await;
    assert!(outcome.stdout.contains(r#""era":"modern""#), "{outcome:?}");
}

#[tokio::test]
async fn an_entry_can_ask_for_the_legacy_era() {
    for upstream in [Fixture::stdio(script()), Fixture::http(script())] {
        let setup = Setup::with_settings(&upstream, json!({"era": "legacy"}));
        assert!(setup.run(&["call", "svc_report"]).await.stdout.contains(r#""era":"legacy""#));
        assert!(upstream.log().requests("server/discover").is_empty());
    }
}
