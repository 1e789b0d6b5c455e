//! Progress reaches its caller, whole and in order.

use mcpweave_fixture::{Script, Step};

use crate::support::every_route;

#[tokio::test]
async fn a_burst_of_progress_arrives_in_order_before_the_result() {
    let script = Script::new().tool("work", [Step::Progress(50), Step::Echo]);
    every_route(script, async |gateway, _| {
        let token = r#""my token""#;
        let id = gateway.start_call("svc_work", "{}", Some(token)).await;
        gateway.reply(&id).await;

        let received = gateway.received();
        let before_result = received.iter().take_while(|message| !message.answers(&id));
        let progress: Vec<_> = before_result.filter(|m| m.is("notifications/progress")).collect();
        let steps: Vec<_> = progress.iter().map(|m| m.value("/params/progress").as_f64()).collect();
        assert_eq!(steps, (1..=50).map(|step| Some(f64::from(step))).collect::<Vec<_>>());
        assert!(progress.iter().all(|message| message.at("/params/progressToken") == Some(token)));
    })
    .await;
}

#[tokio::test]
async fn progress_arrives_while_the_call_is_still_running() {
    let script = Script::new()
        .tool("work", [Step::Progress(1), Step::Hold("seen".into()), Step::Text("done".into())])
        .tool("release", [Step::Release("seen".into()), Step::Echo]);
    every_route(script, async |gateway, _| {
        let id = gateway.start_call("svc_work", "{}", Some("5")).await;
        gateway.wait_notification("notifications/progress").await;
        gateway.call("svc_release", "{}").await;
        assert_eq!(gateway.reply(&id).await.text(), "done");
    })
    .await;
}

#[tokio::test]
async fn a_call_without_a_token_hears_no_progress() {
    every_route(
        Script::new().tool("work", [Step::Progress(3), Step::Count]),
        async |gateway, _| {
            assert_eq!(gateway.call("svc_work", "{}").await.text(), "1");
            assert!(!gateway.received().iter().any(|message| message.is("notifications/progress")));
        },
    )
    .await;
}

#[tokio::test]
async fn a_change_of_tools_right_after_the_result_disturbs_neither() {
    let new = mcpweave_fixture::Tool::new("new", [Step::Echo]);
    let script = Script::new().tool("work", [Step::Progress(50), Step::Echo, Step::AddTool(new)]);
    crate::support::every_front(script, async |gateway, upstream| {
        gateway.tool_names().await;
        gateway.listen().await;
        upstream.log().wait_listening().await;
        gateway.reply(&gateway.start_call("svc_work", "{}", Some("1")).await).await;
        assert_eq!(gateway.notifications("notifications/progress").len(), 50);
        gateway.wait_notification("notifications/tools/list_changed").await;
        gateway.wait_until_listed("svc_new").await;
    })
    .await;
}
