//! A `requestState` is good for one request of one caller, for a while.

use std::time::Duration;

use mcpweave_fixture::{Client, Era, Fixture, Message, Script, Step, eventually};
use mcpweave_transport::FrontOptions;

use crate::support::{ACCEPT, ASKABLE, ELICIT, Front, Gateway, Setup, ask};

async fn start(era: Era, change: fn(&mut FrontOptions)) -> (Gateway, Fixture) {
    let script = Script::new().tool("ask", [ask(ELICIT)]).tool("other", [Step::Echo]);
    let upstream = Fixture::http(script.only(era));
    let setup = Setup::new(&[("svc", &upstream)]).offering(ASKABLE).options(change);
    (setup.serve(Front::Http, Era::Modern).await, upstream)
}

async fn call_as(gateway: &Gateway, token: &str, params: &str) -> Message {
    let call = gateway.envelope("1", "tools/call", params);
    gateway.post(&call, &[("authorization", token)]).await.messages.remove(0)
}

#[tokio::test]
async fn a_state_is_refused_if_anything_about_it_differs() {
    for era in Era::BOTH {
        let (gateway, upstream) = start(era, |_| {}).await;
        let first = call_as(&gateway, "Bearer one", r#"{"name":"svc_ask"}"#).await;
        let state = first.string("/result/requestState").unwrap();
        let retry = Client::retry("svc_ask", &first, ACCEPT);

        for (token, params) in [
            ("Bearer two", retry.clone()),
            ("Bearer one", retry.replace(&state, &format!("{state}A"))),
            ("Bearer one", retry.replace(&state, "asked")),
            ("Bearer one", retry.replace("svc_ask", "svc_other")),
            ("Bearer one", retry.replacen('{', r#"{"arguments":{"more":1},"#, 1)),
        ] {
            let reply = call_as(&gateway, token, &params).await;
            assert_eq!(reply.error_code(), Some(-32602), "{params}: {reply:?}");
        }
        assert_eq!(upstream.log().requests("tools/call").len(), 1);

        assert_eq!(call_as(&gateway, "Bearer one", &retry).await.text(), ACCEPT);
        if era == Era::Modern {
            assert_eq!(
                upstream.log().calls("ask")[1].string("/params/requestState").unwrap(),
                "asked"
            );
        } else {
            assert_eq!(call_as(&gateway, "Bearer one", &retry).await.error_code(), Some(-32602));
        }
    }
}

#[tokio::test]
async fn a_state_expires() {
    let (gateway, _upstream) =
        start(Era::Modern, |it| it.input_wait = Duration::from_millis(50)).await;
    let retry = Client::retry("svc_ask", &gateway.call("svc_ask", "{}").await, ACCEPT);
    eventually(async || match gateway.request("tools/call", &retry).await {
        reply if reply.raw().contains("expired") => Ok(()),
        reply => Err(format!("{reply:?}")),
    })
    .await;
}

#[tokio::test]
async fn a_legacy_client_cannot_bring_a_state_of_its_own() {
    let (gateway, upstream) = start(Era::Modern, |_| {}).await;
    let client = gateway.another_client(Era::Legacy).await;
    client.request("tools/call", r#"{"name":"svc_other","requestState":"asked"}"#).await;
    assert_eq!(upstream.log().calls("other")[0].at("/params/requestState"), None);
}
