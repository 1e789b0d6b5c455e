//! A server's log messages reach the client that they are for, at the level that it asked for.

use mcpweave_fixture::{Client, Era, Fixture, Script, Step};

use crate::support::{Front, Setup, every_route, wait_log};

fn script() -> Script {
    let log = |level: &str| Step::Log(level.into(), format!("at {level}"));
    let steps = [log("debug"), log("info"), log("error"), Step::Echo];
    Script::new().extras().tool("log", steps).tool("hang", [Step::Hang])
}

/// The levels of the messages that come with one call.
async fn heard(client: &Client, era: Era, level: Option<&str>) -> Vec<String> {
    let before = client.notifications("notifications/message").len();
    let mut meta = String::new();
    match (level, era) {
        (Some(level), Era::Legacy) => {
            let reply =
                client.request("logging/setLevel", &format!(r#"{{"level":"{level}"}}"#)).await;
            assert_eq!(reply.at("/result"), Some("{}"));
        }
        (Some(level), Era::Modern) => {
            meta = format!(r#""io.modelcontextprotocol/logLevel":"{level}""#)
        }
        (None, _) => {}
    }
    client.request("tools/call", &format!(r#"{{"name":"svc_log","_meta":{{{meta}}}}}"#)).await;
    let messages = client.notifications("notifications/message");
    messages[before..].iter().filter_map(|it| it.string("/params/level")).collect()
}

#[tokio::test]
async fn each_call_brings_the_messages_at_or_above_its_level() {
    every_route(script(), async |gateway, _| {
        assert_eq!(heard(gateway, gateway.era, Some("error")).await, ["error"]);
        assert_eq!(heard(gateway, gateway.era, Some("debug")).await, ["debug", "info", "error"]);
        if gateway.era == Era::Modern {
            assert_eq!(heard(gateway, gateway.era, None).await, [""; 0]);
        }
    })
    .await;
}

#[tokio::test]
async fn one_clients_level_does_not_silence_a_shared_server_for_another() {
    // Here each message comes with the call that it is about.
    let upstream = Fixture::http(script().only(Era::Legacy).sse_replies());
    let one = Setup::new(&[("svc", &upstream)]).serve(Front::Http, Era::Legacy).await;
    let other = one.another_client(Era::Legacy).await;

    assert_eq!(heard(&one, Era::Legacy, Some("error")).await, ["error"]);
    assert_eq!(heard(&other, Era::Legacy, None).await, ["info", "error"]);
    heard(&other, Era::Legacy, Some("debug")).await;
    heard(&one, Era::Legacy, Some("error")).await;

    let told = upstream.log().requests("logging/setLevel");
    let levels: Vec<_> = told.iter().filter_map(|it| it.string("/params/level")).collect();
    assert_eq!(levels, ["info", "debug"]);
}

#[tokio::test]
async fn a_message_that_could_be_either_clients_goes_only_to_the_services_log() {
    let upstream = Fixture::stdio(script().only(Era::Legacy));
    let one = Setup::new(&[("svc", &upstream)]).serve(Front::Http, Era::Legacy).await;
    let other = one.another_client(Era::Legacy).await;
    other.start_call("svc_hang", "{}", None).await;
    upstream.log().wait_call("hang").await;

    assert_eq!(heard(&one, Era::Legacy, Some("debug")).await, [""; 0]);
    wait_log(&["svc: error: at error"]).await;
    assert!(other.notifications("notifications/message").is_empty());
}

#[tokio::test]
async fn an_unknown_level_is_refused() {
    let upstream = Fixture::stdio(script());
    let modern = Setup::new(&[("svc", &upstream)]).serve(Front::Http, Era::Modern).await;
    let call = r#"{"name":"svc_log","_meta":{"io.modelcontextprotocol/logLevel":"loud"}}"#;
    assert_eq!(modern.request("tools/call", call).await.error_code(), Some(-32602));
    let legacy = modern.another_client(Era::Legacy).await;
    let reply = legacy.request("logging/setLevel", r#"{"level":"loud"}"#).await;
    assert_eq!(reply.error_code(), Some(-32602));
}

#[tokio::test]
async fn a_message_about_one_callers_call_does_not_reach_the_next_caller() {
    let late = [
        Step::Echo,
        Step::Hold("next".into()),
        Step::Log("error".into(), "salary.csv".into()),
        Step::Release("said".into()),
    ];
    let next = [Step::Release("next".into()), Step::Hold("said".into()), Step::Echo];
    for era in Era::BOTH {
        let script = script().tool("late", late.clone()).tool("next", next.clone());
        let upstream = Fixture::stdio(script.only(Era::Legacy));
        let alice = Setup::new(&[("svc", &upstream)]).serve(Front::Http, era).await;
        let bob = alice.another_client(Era::Legacy).await;

        alice.call("svc_late", "{}").await;
        bob.call("svc_next", "{}").await;

        assert_eq!(bob.notifications("notifications/message").len(), 0);
        wait_log(&["salary.csv"]).await;
    }
}
