//! What passes between a client and a server passes through the pool too.

use mcpweave_fixture::{ACCEPT, ASKABLE, Client, ELICIT, Era, Fixture, Script, Step, Tool, ask};

use super::support::{PoolHome, script};
use crate::support::until_tools;

#[tokio::test]
async fn progress_questions_and_cancellations_reach_only_their_own_session() {
    for (server_era, client_era) in
        Era::BOTH.into_iter().flat_map(|it| Era::BOTH.map(|other| (it, other)))
    {
        let tools =
            script().tool("work", [Step::Progress(3), Step::Count]).tool("ask", [ask(ELICIT)]);
        let server = Fixture::stdio(tools.only(server_era));
        let home = PoolHome::sharing(&server).await;
        let session =
            || Client::stdio_without_handshake(home.stand_in(), client_era).handshake(ASKABLE);
        let (bystander, caller) = (session().await, session().await);
        bystander.call("count", "{}").await;
        let heard = bystander.received().len();

        caller.reply(&caller.start_call("work", "{}", Some("7")).await).await;
        assert_eq!(caller.notifications("notifications/progress").len(), 3);
        let (_, result) = caller.call_answering("ask", ACCEPT).await;
        assert!(result.text().contains("accept"), "{result:?}");
        let call = caller.start_call("hang", "{}", None).await;
        let received = server.log().wait_call("hang").await;
        caller.cancel(&call).await;
        server.log().wait_cancelled(&received).await;

        bystander.call("count", "{}").await;
        assert_eq!(bystander.received().len(), heard + 1, "{:?}", bystander.received());
    }
}

#[tokio::test]
async fn list_changes_and_resource_updates_reach_the_sessions_that_use_the_process() {
    let change = [
        Step::AddTool(Tool::new("extra", [Step::Count])),
        Step::Touch("note://a".into()),
        Step::Count,
    ];
    let server =
        Fixture::stdio(Script::new().extras().resource("note://a", "").tool("change", change));
    let home = PoolHome::sharing(&server).await;
    let (listener, caller) = (home.session().await, home.session().await);
    listener.subscribe("note://a").await;
    caller.call("change", "{}").await;
    listener.wait_notification("notifications/resources/updated").await;
    until_tools(&listener, &["change", "extra"]).await;
    assert_eq!(caller.notifications("notifications/resources/updated").len(), 0);
}

#[tokio::test]
async fn json_passes_as_it_was_written() {
    let tools = Script::new().tool("echo", [Step::Echo]).tool("big", [Step::BigText(3_000_000)]);
    let server = Fixture::stdio(tools);
    let home = PoolHome::sharing(&server).await;
    let session = home.session().await;
    let deep = format!("{}{}", "[".repeat(300), "]".repeat(300));
    let odd = format!(r#"{{"big":123456789012345678901234567890,"cut":"\ud83d","deep":{deep}}}"#);
    assert!(session.call("echo", &odd).await.raw().contains(&odd));
    assert_eq!(session.call("big", "{}").await.text().len(), 3_000_000);
    let typed = home.json(&["call", "s_echo", "{\"lines\": [\n1,\n\"a\\nb\"]}"]).await;
    assert_eq!(typed["structuredContent"], serde_json::json!({"lines": [1, "a\nb"]}));
}
