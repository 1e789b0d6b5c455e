//! Each side is spoken to in its own era, and gets results in a form that it takes.

use mcpweave_fixture::{Era, Fixture, Probe, Script, Step, Tool};
use serde_json::json;

use crate::support::{Front, Setup};

fn script() -> Script {
    Script::new().tool("report", [Step::Report])
}

#[tokio::test]
async fn no_one_is_downgraded_by_a_neighbour() {
    let (old, new) = (Fixture::stdio(script().only(Era::Legacy)), Fixture::stdio(script()));
    let legacy = Setup::new(&[("old", &old), ("new", &new)]).serve(Front::Http, Era::Legacy).await;
    let modern = legacy.another_client(Era::Modern).await;
    for (client, result_type) in [(&*legacy, None), (&modern, Some(r#""complete""#))] {
        for (tool, era) in [("old_report", "legacy"), ("new_report", "modern")] {
            let reply = client.call(tool, "{}").await;
            assert_eq!(reply.value("/result/structuredContent/era"), era);
            assert_eq!(reply.at("/result/resultType"), result_type);
        }
    }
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

#[tokio::test]
async fn structured_content_that_is_no_object_is_wrapped_for_a_legacy_client() {
    let tool = r#"{"name":"rows","inputSchema":{"type":"object"},"outputSchema":{"type":"array"}}"#;
    let result = Step::Raw(r#"{"content":[],"structuredContent":[1]}"#.into());
    let upstream = Fixture::stdio(Script::new().raw_tool(tool, [result]));
    let legacy = Setup::new(&[("svc", &upstream)]).serve(Front::Http, Era::Legacy).await;
    let modern = legacy.another_client(Era::Modern).await;
    for (client, schema, content) in
        [(&*legacy, None, r#"{"result":[1]}"#), (&modern, Some(r#"{"type":"array"}"#), "[1]")]
    {
        assert_eq!(
            client.request("tools/list", "{}").await.at("/result/tools/0/outputSchema"),
            schema
        );
        assert_eq!(
            client.call("svc_rows", "{}").await.at("/result/structuredContent"),
            Some(content)
        );
    }
}

#[tokio::test]
async fn a_modern_list_that_is_not_announced_is_fetched_again_once_it_has_expired() {
    let add = [Step::AddTool(Tool::new("new", [Step::Echo])), Step::Echo];
    let upstream = Fixture::stdio(Script::new().unannounced().tool("add", add));
    let gateway = Setup::new(&[("svc", &upstream)]).serve(Front::Stdio, Era::Modern).await;
    gateway.call("svc_add", "{}").await;
    gateway.wait_until_listed("svc_new").await;
}
