//! A server's question reaches the client whose call it serves, and no other, in any pair of eras.

use std::time::Duration;

use mcpweave_fixture::{Client, Era, Fixture, Script, Step};
use serde_json::json;

use crate::support::{ACCEPT, ASKABLE, ELICIT, Front, Setup, ask, every_route, wait_log};

const SAMPLE: &str = "sampling/createMessage";

fn script() -> Script {
    Script::new()
        .tool("elicit", [ask(ELICIT)])
        .tool("sample", [ask(SAMPLE)])
        .tool("release", [Step::Release("gate".into()), Step::Echo])
        .tool("hang", [Step::Hang])
}

#[tokio::test]
async fn a_question_and_its_answer_pass_unchanged() {
    every_route(script(), async |gateway, _| {
        for (tool, method) in [("svc_elicit", ELICIT), ("svc_sample", SAMPLE)] {
            let (question, reply) = gateway.call_answering(tool, ACCEPT).await;
            assert!(question.is(method), "{question:?}");
            assert_eq!(question.at("/params"), Some(r#"{"message":"Which?","unknown":1e400}"#));
            assert_eq!(reply.text(), ACCEPT);
        }
    })
    .await;
}

#[tokio::test]
async fn a_legacy_call_runs_once_however_often_a_modern_client_has_to_be_asked() {
    let upstream = Fixture::stdio(script().only(Era::Legacy));
    let setup = Setup::new(&[("svc", &upstream)]).offering(ASKABLE);
    let gateway = setup.serve(Front::Http, Era::Modern).await;

    let first = gateway.call("svc_elicit", "{}").await;
    let second = gateway.request("tools/call", &Client::retry("svc_elicit", &first, "7")).await;
    assert_eq!(second.at("/result/inputRequests"), first.at("/result/inputRequests"));
    let last = gateway.request("tools/call", &Client::retry("svc_elicit", &second, ACCEPT)).await;

    assert_eq!(last.text(), ACCEPT);
    assert_eq!(upstream.log().calls("elicit").len(), 1);
}

#[tokio::test]
async fn a_shared_stdio_servers_question_is_refused_if_it_could_be_for_either_client() {
    for era in Era::BOTH {
        let upstream = Fixture::stdio(script().only(Era::Legacy));
        let one = Setup::new(&[("svc", &upstream)]).offering(ASKABLE).serve(Front::Http, era).await;
        let other = one.another_client(era).await;
        other.start_call("svc_hang", "{}", None).await;
        upstream.log().wait_call("hang").await;

        let refusal = one.call("svc_elicit", "{}").await.text();

        assert!(refusal.contains("isolation: per-client"), "{refusal}");
        wait_log(&["svc", ELICIT, "isolation: per-client"]).await;
        assert!(other.notifications(ELICIT).is_empty());
    }
}

#[tokio::test]
async fn on_its_calls_own_stream_a_question_needs_no_guess() {
    for era in Era::BOTH {
        let upstream = Fixture::http(script().only(Era::Legacy));
        let one = Setup::new(&[("svc", &upstream)]).offering(ASKABLE).serve(Front::Http, era).await;
        let other = one.another_client(Era::Legacy).await;
        other.start_call("svc_hang", "{}", None).await;
        upstream.log().wait_call("hang").await;

        assert_eq!(one.call_answering("svc_elicit", ACCEPT).await.1.text(), ACCEPT);
        assert!(other.notifications(ELICIT).is_empty());
    }
}

#[tokio::test]
async fn several_calls_of_one_client_are_no_reason_to_refuse() {
    for era in Era::BOTH {
        let upstream = Fixture::stdio(script().only(Era::Legacy));
        let setup = Setup::new(&[("svc", &upstream)]).offering(ASKABLE);
        let gateway = setup.serve(Front::Stdio, era).await;
        gateway.start_call("svc_hang", "{}", None).await;
        upstream.log().wait_call("hang").await;

        assert_eq!(gateway.call_answering("svc_elicit", ACCEPT).await.1.text(), ACCEPT);
    }
}

#[tokio::test]
async fn a_client_is_not_asked_what_it_cannot_answer() {
    let question = json!({"jsonrpc": "2.0", "id": 9, "method": SAMPLE, "params": {}}).to_string();
    let fails = [Step::Print(question), Step::Hold("gate".into()), Step::Error(1, "no".into())];
    let upstream = Fixture::stdio(script().tool("fails", fails).only(Era::Legacy));
    let gateway = Setup::new(&[("svc", &upstream)]).serve(Front::Stdio, Era::Modern).await;

    let call = gateway.start_call("svc_fails", "{}", None).await;
    upstream.log().wait_for("refusal", |it| it.answers("9") && it.at("/error").is_some()).await;
    gateway.call("svc_release", "{}").await;
    let reply = gateway.reply(&call).await;
    assert_eq!(reply.error_code(), Some(-32021));
    assert_eq!(reply.value("/error/data"), json!({"requiredCapabilities": {"sampling": {}}}));

    // A server that makes do without has its result passed on.
    assert!(gateway.call("svc_sample", "{}").await.text().contains("cannot answer"));

    let upstream = Fixture::stdio(script().only(Era::Modern));
    let gateway = Setup::new(&[("svc", &upstream)]).serve(Front::Stdio, Era::Legacy).await;
    let reply = gateway.call("svc_elicit", "{}").await;
    assert!(reply.is_tool_error() && reply.text().contains("cannot answer"), "{reply:?}");
}

#[tokio::test]
async fn a_question_that_is_never_answered_ends_at_the_limit() {
    for era in Era::BOTH {
        let upstream = Fixture::stdio(script().only(Era::Legacy));
        let setup = Setup::new(&[("svc", &upstream)])
            .options(|it| it.input_wait = Duration::from_millis(50));
        let gateway = setup.offering(ASKABLE).serve(Front::Stdio, era).await;

        gateway.start_call("svc_elicit", "{}", None).await;

        let refusal = upstream.log().wait_for("refusal", |it| it.at("/error").is_some()).await;
        assert!(refusal.raw().contains("did not answer"), "{refusal:?}");
    }
}

#[tokio::test]
async fn a_cancelled_call_withdraws_its_question_on_both_sides() {
    let upstream = Fixture::stdio(script().only(Era::Legacy));
    let setup = Setup::new(&[("svc", &upstream)]).offering(ASKABLE);
    let gateway = setup.serve(Front::Stdio, Era::Legacy).await;
    let call = gateway.start_call("svc_elicit", "{}", None).await;
    let question = gateway.wait_notification(ELICIT).await;

    gateway.cancel(&call).await;

    let withdrawal = gateway.wait_notification("notifications/cancelled").await;
    assert_eq!(withdrawal.at("/params/requestId"), question.id());
    upstream.log().wait_for("refusal", |it| it.at("/error").is_some()).await;
}

#[tokio::test]
async fn a_modern_server_that_asks_too_much_at_once_meets_a_limit() {
    let many = json!({"resultType": "input_required", "inputRequests": (0..65).map(|n| {
        (n.to_string(), json!({"method": ELICIT}))
    }).collect::<serde_json::Map<_, _>>()});
    let upstream = Fixture::stdio(Script::new().tool("many", [Step::Raw(many.to_string())]));
    let setup = Setup::new(&[("svc", &upstream)]).offering(ASKABLE);
    let reply = setup.serve(Front::Stdio, Era::Legacy).await.call("svc_many", "{}").await;
    assert!(reply.is_tool_error() && reply.text().contains("limit of 64"), "{reply:?}");
}

#[tokio::test]
async fn a_question_moves_on_if_the_newer_call_that_carried_it_ends() {
    for era in Era::BOTH {
        let script = script().tool("later", [Step::Hold("gate".into()), ask(ELICIT)]);
        let upstream = Fixture::stdio(script.only(Era::Legacy));
        let setup = Setup::new(&[("svc", &upstream)]).offering(ASKABLE);
        let gateway = setup.serve(Front::Stdio, era).await;
        let releasing = async {
            upstream.log().wait_call("later").await;
            gateway.call("svc_release", "{}").await;
        };
        let ((_, reply), ()) = tokio::join!(gateway.call_answering("svc_later", ACCEPT), releasing);
        assert_eq!(reply.text(), ACCEPT);
    }
}

const BY_URL: &str = r#"{"mode":"url","url":"https://example.com","elicitationId":"e"}"#;

#[tokio::test]
async fn word_that_an_elicitation_is_complete_goes_to_whoever_was_sent_there() {
    const COMPLETE: &str = "notifications/elicitation/complete";
    let word = json!({"jsonrpc": "2.0", "method": COMPLETE, "params": {"elicitationId": "e"}});
    let script = Script::new().tool("send", [Step::Ask(ELICIT.into(), BY_URL.into())]);
    let script = script.tool("complete", [Step::Print(word.to_string()), Step::Echo]);
    let upstream = Fixture::stdio(script.only(Era::Legacy));
    let setup = Setup::new(&[("svc", &upstream)]).offering(r#"{"elicitation":{"url":{}}}"#);
    let one = setup.serve(Front::Http, Era::Legacy).await;
    let other = one.another_client(Era::Legacy).await;
    one.listen().await;
    one.call_answering("svc_send", ACCEPT).await;

    other.call("svc_complete", "{}").await;

    one.wait_notification(COMPLETE).await;
    assert!(other.notifications(COMPLETE).is_empty());
}
