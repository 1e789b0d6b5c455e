//! Many clients use one upstream, and none affects another.

use mcpweave_fixture::{Client, Era, Fixture, Script, Step};
use serde_json::json;

use crate::support::{Front, Setup, front_and_era_pairs};

fn progress_totals(client: &Client) -> Vec<f64> {
    let mut progress = client.received();
    progress.retain(|message| message.is("notifications/progress"));
    assert!(progress.iter().all(|message| message.at("/params/progressToken") == Some("1")));
    progress.iter().filter_map(|message| message.value("/params/total").as_f64()).collect()
}

#[tokio::test]
async fn clients_with_the_same_id_and_token_each_get_only_their_own() {
    let script = Script::new()
        .tool("first", [Step::Hold("gate".into()), Step::Progress(2), Step::Echo])
        .tool("second", [Step::Progress(3), Step::Echo, Step::Release("gate".into())]);
    let era_pairs = Era::BOTH.into_iter().flat_map(|one| Era::BOTH.map(|other| (one, other)));
    for (one_era, other_era) in era_pairs {
        for start in [Fixture::stdio, Fixture::http] {
            let upstream = start(script.clone().only(one_era));
            let one = Setup::new(&[("svc", &upstream)]).serve(Front::Http, one_era).await;
            let other = one.another_client(other_era).await;

            assert_eq!(one.start_call("svc_first", r#"{"from":1}"#, Some("1")).await, "1");
            upstream.log().wait_call("first").await;
            assert_eq!(other.start_call("svc_second", r#"{"from":2}"#, Some("1")).await, "1");

            assert_eq!(other.reply("1").await.text(), r#"{"from":2}"#);
            assert_eq!(one.reply("1").await.text(), r#"{"from":1}"#);
            assert_eq!(progress_totals(&one), [2.0; 2]);
            assert_eq!(progress_totals(&other), [3.0; 3]);
        }
    }
}

#[tokio::test]
async fn one_process_serves_every_client() {
    let upstream = Fixture::stdio(Script::new().tool("count", [Step::Count]));
    let gateway = Setup::new(&[("svc", &upstream)]).serve(Front::Http, Era::Legacy).await;

    for (era, count) in [(Era::Legacy, "1"), (Era::Modern, "2"), (Era::Legacy, "3")] {
        assert_eq!(gateway.another_client(era).await.call("svc_count", "{}").await.text(), count);
    }
    assert_eq!(upstream.log().pids().len(), 1);
}

#[tokio::test]
async fn a_clients_roots_are_never_offered_upstream() {
    for (front, era) in front_and_era_pairs() {
        for upstream_era in Era::BOTH {
            let script = Script::new().tool("count", [Step::Count]).prompt("p", "text");
            let upstream = Fixture::stdio(script.only(upstream_era));
            let setup = Setup::new(&[("svc", &upstream)]);
            let gateway =
                setup.offering(r#"{"roots":{"listChanged":true}}"#).serve(front, era).await;

            if era == Era::Legacy {
                gateway.notify("notifications/roots/list_changed", "{}").await;
            }
            gateway.request("prompts/get", r#"{"name":"svc_p"}"#).await;
            assert_eq!(gateway.call("svc_count", "{}").await.text(), "1");

            for message in upstream.log().messages() {
                assert!(!message.raw().contains("roots"), "{message:?}");
            }
        }
    }
}

#[tokio::test]
async fn an_upstream_that_asks_for_roots_anyway_gets_none() {
    let ask = Step::Ask("roots/list".into(), "{}".into());
    for front in [Front::Stdio, Front::Http] {
        let upstream = Fixture::stdio(Script::new().only(Era::Legacy).tool("ask", [ask.clone()]));
        let setup = Setup::new(&[("svc", &upstream)]).offering(r#"{"roots":{}}"#);
        let gateway = setup.serve(front, Era::Legacy).await;

        // Had the question been passed on, this would wait for an answer that never comes.
        let answer = gateway.call("svc_ask", "{}").await.text();

        // An empty list is no refusal: a filesystem server may take it as its allowed folders.
        assert!(answer.contains(r#""code""#), "{answer}");
    }
}

#[tokio::test]
async fn an_entrys_settings_reach_its_server_and_a_clients_headers_do_not() {
    let script = Script::new().tool("report", [Step::Report]);
    let (local, remote) = (Fixture::stdio(script.clone()), Fixture::http(script));
    let folder = tempfile::tempdir().unwrap();
    let (mut local_entry, mut remote_entry) = (local.entry(), remote.entry());
    local_entry["env"] = json!({"GREETING": "hello"});
    local_entry["cwd"] = json!(folder.path());
    remote_entry["headers"] = json!({"X-Api-Key": "for the server"});
    let setup = Setup::with_entries(json!({"local": local_entry, "remote": remote_entry}));
    let gateway = setup.serve(Front::Http, Era::Modern).await;

    let report = gateway.call("local_report", "{}").await.value("/result/structuredContent");
    assert_eq!(report["env"]["GREETING"], "hello");
    assert_eq!(report["cwd"], json!(folder.path().canonicalize().unwrap()));

    let call = gateway.envelope("2", "tools/call", r#"{"name":"remote_report"}"#);
    gateway.post(&call, &[("authorization", "Bearer for the gateway")]).await;
    let received = &remote.log().calls("report")[0];
    assert_eq!(received.header("x-api-key"), Some("for the server"));
    assert_eq!(received.header("authorization"), None);
}
