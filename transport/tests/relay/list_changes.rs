//! Clients are told when a list changes.

use std::{fs, time::Duration};

use mcpweave_fixture::{Catalog, Era, Fixture, Prompt, Resource, Script, Start, Step, Tool};
use tempfile::TempDir;

use crate::support::{Front, Setup, every_route, front_and_era_pairs, until_tools};

const TOOLS_CHANGED: &str = "notifications/tools/list_changed";

fn swapping_script() -> Script {
    let new = Tool::new("new", [Step::Text("fresh".into())]);
    let steps =
        [Step::Progress(50), Step::Echo, Step::RemoveTool("old".into()), Step::AddTool(new)];
    Script::new().tool("old", steps)
}

#[tokio::test]
async fn a_change_of_tools_is_announced_and_served() {
    every_route(swapping_script(), async |gateway, upstream| {
        assert_eq!(gateway.tool_names().await, ["svc_old"]);
        gateway.listen().await;
        upstream.log().wait_listening().await;

        gateway.reply(&gateway.start_call("svc_old", "{}", Some("1")).await).await;

        gateway.wait_notification(TOOLS_CHANGED).await;
        gateway.wait_until_listed("svc_new").await;
        assert_eq!(gateway.call("svc_new", "{}").await.text(), "fresh");
        assert_eq!(gateway.call("svc_old", "{}").await.error_code(), Some(-32602));
    })
    .await;
}

#[tokio::test]
async fn a_change_of_prompts_or_resources_is_announced_and_served() {
    let prompt = Prompt { name: "new".into(), text: String::new() };
    let resource = Resource { uri: "note://new".into(), text: String::new() };
    let steps = [Step::Echo, Step::AddPrompt(prompt), Step::AddResource(resource)];
    every_route(Script::new().tool("grow", steps), async |gateway, upstream| {
        assert_eq!(gateway.tool_names().await, ["svc_grow"]);
        gateway.listen().await;
        upstream.log().wait_listening().await;

        gateway.call("svc_grow", "{}").await;

        gateway.wait_notification("notifications/prompts/list_changed").await;
        assert_eq!(gateway.names(Catalog::Prompts).await, ["svc_new"]);
        gateway.wait_notification("notifications/resources/list_changed").await;
        assert_eq!(gateway.names(Catalog::Resources).await, ["note://new"]);
    })
    .await;
}

#[tokio::test]
async fn clients_that_did_not_cause_a_change_are_told_too() {
    let upstream = Fixture::stdio(swapping_script());
    let gateway = Setup::new(&[("svc", &upstream)]).serve(Front::Http, Era::Legacy).await;
    assert_eq!(gateway.tool_names().await, ["svc_old"]);
    let legacy = gateway.another_client(Era::Legacy).await;
    let modern = gateway.another_client(Era::Modern).await;
    legacy.listen().await;
    modern.listen().await;
    upstream.log().wait_listening().await;

    gateway.call("svc_old", "{}").await;

    legacy.wait_notification(TOOLS_CHANGED).await;
    let notice = modern.wait_notification(TOOLS_CHANGED).await;
    assert_eq!(notice.at("/params/_meta/io.modelcontextprotocol~1subscriptionId"), Some("1"));
}

#[tokio::test]
async fn a_service_that_starts_late_is_announced() {
    for (front, era) in front_and_era_pairs() {
        let folder = TempDir::new().unwrap();
        let signal = folder.path().join("go");
        let late =
            Fixture::stdio(Script::new().tool("t", []).start(Start::WaitFor(signal.clone())));
        let gateway =
            Setup::new(&[("late", &late)]).start_wait(Duration::ZERO).serve(front, era).await;
        gateway.listen().await;
        assert!(gateway.tool_names().await.is_empty());

        fs::write(signal, "").unwrap();

        gateway.wait_notification(TOOLS_CHANGED).await;
        assert_eq!(gateway.tool_names().await, ["late_t"]);
    }
}

#[tokio::test]
async fn a_change_that_was_sent_into_a_broken_stream_is_announced_on_the_next() {
    let upstream = Fixture::stdio(swapping_script());
    let gateway = Setup::new(&[("svc", &upstream)]).serve(Front::Http, Era::Legacy).await;
    let witness = gateway.another_client(Era::Legacy).await;
    assert_eq!(gateway.tool_names().await, ["svc_old"]);
    let unread = gateway.open("GET", gateway.url(), "", &[]).await;
    upstream.log().wait_listening().await;

    gateway.call("svc_old", "{}").await;
    until_tools(&witness, &["svc_new"]).await;
    drop(unread);
    gateway.listen().await;

    gateway.wait_notification(TOOLS_CHANGED).await;
}
