//! A client's cancellation reaches the upstream.

use mcpweave_fixture::{Era, Fixture, Script, Step};

use crate::support::{Front, Setup, every_route};

fn script() -> Script {
    Script::new()
        .tool("hang", [Step::Hang])
        .tool("stream", [Step::Progress(1), Step::Hang])
        .tool("held", [Step::Hold("gate".into()), Step::Text("done".into())])
        .tool("release", [Step::Release("gate".into()), Step::Text("released".into())])
}

#[tokio::test]
async fn a_cancelled_call_is_cancelled_upstream_and_the_link_lives_on() {
    every_route(script(), async |gateway, upstream| {
        let id = gateway.start_call("svc_hang", "{}", None).await;
        let call = upstream.log().wait_call("hang").await;

        gateway.cancel(&id).await;

        upstream.log().wait_cancelled(&call).await;
        assert_eq!(gateway.call("svc_release", "{}").await.text(), "released");
        assert!(!gateway.received().iter().any(|message| message.answers(&id)));
    })
    .await;
}

#[tokio::test]
async fn a_call_can_be_cancelled_after_its_progress_has_begun() {
    every_route(script(), async |gateway, upstream| {
        let id = gateway.start_call("svc_stream", "{}", Some("1")).await;
        gateway.wait_notification("notifications/progress").await;

        gateway.cancel(&id).await;

        upstream.log().wait_cancelled(&upstream.log().calls("stream")[0]).await;
    })
    .await;
}

#[tokio::test]
async fn cancelling_spares_another_clients_call_with_the_same_id() {
    for era in Era::BOTH {
        let upstream = Fixture::stdio(script());
        let gateway = Setup::new(&[("svc", &upstream)]).serve(Front::Http, era).await;
        let other = gateway.another_client(era).await;
        let cancelled = gateway.start_call("svc_hang", "{}", None).await;
        let hung = upstream.log().wait_call("hang").await;
        let spared = other.start_call("svc_held", "{}", None).await;
        upstream.log().wait_call("held").await;
        assert_eq!(cancelled, spared);

        gateway.cancel(&cancelled).await;

        upstream.log().wait_cancelled(&hung).await;
        gateway.call("svc_release", "{}").await;
        assert_eq!(other.reply(&spared).await.text(), "done");
    }
}
