//! Folders as services of the registry.

use mcpweave_fixture::{Client, Era, Fixture, GraphqlApi, Script, Step};
use serde_json::json;

use super::command::{ANSWER, home};
use crate::support::{finish, until_tools};

#[tokio::test]
async fn any_number_of_folders_are_served_beside_mcp_servers_from_anywhere() {
    let (home, _api) = home("").await;
    let other_api = GraphqlApi::answering(r#"{"data":2}"#).await;
    home.write("other/forge.yaml", format!("url: {}", other_api.url()));
    home.write("other/me.yaml", "name: me\nquery: '{ me }'\nresource: other://me");
    let server = Fixture::http(Script::new().tool("echo", [Step::Echo]));

    let added = home.json(&["add", "a", "--graphql", "api"]).await;
    assert_eq!(added["services"]["a"]["transport"], "graphql");
    assert_eq!(added["services"]["a"]["graphql"], "api");
    home.add("b", json!({"graphql": "other"})).await;
    home.json(&["add", "c", server.url()]).await;

    let mut call = home.command(&["call", "a_me"]);
    call.current_dir(home.path("other"));
    assert_eq!(finish(call).await.stdout.trim(), ANSWER);

    let client = home.serve(&[]).await;
    assert_eq!(client.tool_names().await, ["a_me", "b_me", "c_echo"]);
    assert_eq!(client.call("b_me", "{}").await.text(), r#"{"data":2}"#);
    let read = client.request("resources/read", r#"{"uri":"other://me"}"#).await;
    assert_eq!(read.string("/result/contents/0/text").unwrap(), r#"{"data":2}"#);
    home.write("api/you.graphql", "{ you }");
    until_tools(&client, &["a_me", "a_you", "b_me", "c_echo"]).await;
}

#[tokio::test]
async fn a_service_gets_its_callers_authorization_only_if_it_asks() {
    let (home, api) = home("").await;
    home.add("plain", json!({"graphql": "api"})).await;
    home.add("asking", json!({"graphql": "api", "forward_headers": ["Authorization"]})).await;
    let (_gateway, origin) = home.serve_http(&[]).await;
    let client = Client::http(&format!("{origin}/mcp"), Era::Legacy).await;

    for (tool, sent) in [("asking_me", Some("Bearer theirs")), ("plain_me", None)] {
        let call = client.envelope("1", "tools/call", &json!({"name": tool}).to_string());
        client.post(&call, &[("authorization", "Bearer theirs")]).await;
        assert_eq!(api.last().header("authorization"), sent);
    }
}

#[tokio::test]
async fn a_broken_folder_says_why_and_recovers_by_itself() {
    let (home, api) = home("headers: {X-Key: '${NO_SUCH_KEY}'}").await;
    home.json(&["add", "a", "--graphql", "api"]).await;
    let client = home.serve(&[]).await;
    let status = home.until_status("a", "reconnecting").await;
    assert!(status["error"].as_str().unwrap().contains("NO_SUCH_KEY"), "{status}");

    home.write("api/forge.yaml", format!("url: {}", api.url()));
    until_tools(&client, &["a_me"]).await;
    home.until_status("a", "healthy").await;
}
