//! Updates to a resource reach those who have subscribed to it, in any pair of eras.

use mcpweave_fixture::{Client, Era, Fixture, Script, Step, eventually};
use serde_json::json;

use crate::support::{Front, Setup, every_route};

const UPDATED: &str = "notifications/resources/updated";

fn script() -> Script {
    let touch = |uri: &str| [Step::Touch(uri.into()), Step::Echo];
    let script = Script::new().extras().resource("note://a", "a").resource("note://ab", "ab");
    script
        .tool("touch", touch("note://a"))
        .tool("touch_part", touch("note://a/part"))
        .tool("touch_other", touch("note://ab"))
        .tool("crash", [Step::Exit("bye".into(), 1)])
        .tool("forget", [Step::ForgetSessions, Step::Echo])
}

fn updates(client: &Client) -> Vec<String> {
    client.notifications(UPDATED).iter().filter_map(|it| it.string("/params/uri")).collect()
}

async fn wait_update(client: &Client, uri: &str) {
    client.wait_for(uri, |it| it.is(UPDATED) && it.string("/params/uri").unwrap() == uri).await;
}

#[tokio::test]
async fn a_subscriber_hears_of_its_resource_and_its_parts_and_of_no_other() {
    every_route(script(), async |gateway, upstream| {
        gateway.listen().await;
        let id = gateway.subscribe("note://a").await;
        upstream.log().wait_listening().await;
        for tool in ["svc_touch_other", "svc_touch", "svc_touch_part"] {
            gateway.call(tool, "{}").await;
        }
        wait_update(gateway, "note://a/part").await;
        assert_eq!(updates(gateway), ["note://a", "note://a/part"]);
        let tag = format!(r#"{{"io.modelcontextprotocol/subscriptionId":{id}}}"#);
        let expected = (gateway.era == Era::Modern).then_some(&*tag);
        assert_eq!(gateway.notifications(UPDATED)[0].at("/params/_meta"), expected);
    })
    .await;
}

#[tokio::test]
async fn a_server_is_asked_once_and_let_go_when_the_last_subscriber_leaves() {
    let upstream = Fixture::stdio(script().only(Era::Legacy));
    let modern = Setup::new(&[("svc", &upstream)]).serve(Front::Http, Era::Modern).await;
    let (legacy, gone) =
        (modern.another_client(Era::Legacy).await, modern.another_client(Era::Legacy).await);
    let stream = modern.subscribe("note://a").await;
    legacy.subscribe("note://a").await;
    gone.subscribe("note://a").await;

    legacy.request("resources/unsubscribe", r#"{"uri":"note://a"}"#).await;
    gone.end_session().await;
    modern.call("svc_touch", "{}").await;
    wait_update(&modern, "note://a").await;
    assert!(upstream.log().requests("resources/unsubscribe").is_empty());

    modern.cancel(&stream).await;
    upstream.log().wait_for("the end", |it| it.is("resources/unsubscribe")).await;
    assert_eq!(upstream.log().requests("resources/subscribe").len(), 1);
}

#[tokio::test]
async fn a_subscription_outlasts_a_crash_and_says_that_something_may_have_been_missed() {
    for era in Era::BOTH {
        let upstream = Fixture::stdio(script().only(era));
        let gateway = Setup::new(&[("svc", &upstream)]).serve(Front::Stdio, Era::Legacy).await;
        gateway.subscribe("note://a").await;

        gateway.call("svc_crash", "{}").await;
        wait_update(&gateway, "note://a").await;
        gateway.call("svc_touch_part", "{}").await;
        wait_update(&gateway, "note://a/part").await;
    }
}

#[tokio::test]
async fn a_new_upstream_session_is_subscribed_anew() {
    let upstream = Fixture::http(script().only(Era::Legacy));
    let gateway = Setup::new(&[("svc", &upstream)]).serve(Front::Stdio, Era::Modern).await;
    gateway.subscribe("note://a").await;
    gateway.call("svc_forget", "{}").await;
    gateway.call("svc_touch_other", "{}").await;
    eventually(async || match upstream.log().requests("resources/subscribe").len() {
        2 => Ok(()),
        count => Err(format!("{count} subscriptions")),
    })
    .await;
}

#[tokio::test]
async fn what_cannot_be_followed_is_refused() {
    let (rich, plain) =
        (Fixture::stdio(script()), Fixture::stdio(Script::new().resource("still://x", "")));
    let legacy = Setup::new(&[("a", &rich), ("b", &plain)]).serve(Front::Http, Era::Legacy).await;
    for (uri, code) in [("still://x", -32602), ("none://x", -32002)] {
        let reply = legacy.request("resources/subscribe", &json!({"uri": uri}).to_string()).await;
        assert_eq!(reply.error_code(), Some(code), "{reply:?}");
    }

    let modern = legacy.another_client(Era::Modern).await;
    let filter = json!({"resourceSubscriptions": ["still://x", "note://a", "none://x"]});
    modern.send("subscriptions/listen", &json!({"notifications": filter}).to_string()).await;
    let agreed = modern.wait_notification("notifications/subscriptions/acknowledged").await;
    assert_eq!(
        agreed.value("/params/notifications"),
        json!({"resourceSubscriptions": ["note://a"]})
    );
}

#[cfg(unix)]
#[tokio::test]
async fn a_stopping_gateway_ends_a_stream_with_its_result() {
    for front in [Front::Stdio, Front::Http] {
        let upstream = Fixture::stdio(script());
        let gateway = Setup::new(&[("svc", &upstream)]).serve(front, Era::Modern).await;
        let stream = gateway.subscribe("note://a").await;
        gateway.stop();
        assert_eq!(gateway.reply(&stream).await.string("/result/resultType").unwrap(), "complete");
    }
}

#[tokio::test]
async fn an_unsubscription_right_behind_its_subscription_stands() {
    let upstream = Fixture::stdio(script().only(Era::Legacy));
    let gateway = Setup::new(&[("svc", &upstream)]).serve(Front::Stdio, Era::Legacy).await;
    let [first, second] = [("1001", "subscribe"), ("1002", "unsubscribe")].map(|(id, verb)| {
        gateway.envelope(id, &format!("resources/{verb}"), r#"{"uri":"note://a"}"#)
    });
    gateway.send_raw(&format!("{first}\n{second}")).await;
    gateway.reply("1001").await;
    gateway.subscribe("note://ab").await;

    gateway.call("svc_touch", "{}").await;
    gateway.call("svc_touch_other", "{}").await;
    wait_update(&gateway, "note://ab").await;
    assert_eq!(updates(&gateway), ["note://ab"]);
}
