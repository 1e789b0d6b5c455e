use mcpweave_fixture::{Client, Era, Fixture, Script, Step, eventually, is_running, post};
use serde_json::json;

use crate::support::{Home, finish, until_tools};

#[tokio::test]
async fn ten_composites_and_ten_clients_start_one_process() {
    let (home, server) = (Home::new(), Fixture::stdio(Script::new().tool("count", [Step::Count])));
    home.add("counter", server.entry()).await;
    for n in 0..10 {
        let key = format!("k{n}");
        let upstreams = json!([{"key": key, "service": "counter"}]);
        home.create(json!({"name": format!("c{n}"), "upstreams": upstreams, "tools": [{"upstream": key, "tool": "*"}]})).await;
    }
    let (_gateway, origin) = home.serve_http(&["--manage", "off"]).await;
    let mut clients = Vec::new();
    for (n, era) in (0..10).zip([Era::Legacy, Era::Modern].into_iter().cycle()) {
        let client = Client::http(&format!("{origin}/composites/c{n}/mcp"), era).await;
        let tool = format!("k{n}_count");
        assert_eq!(client.tool_names().await, [&*tool]);
        assert_eq!(client.call(&tool, "{}").await.text(), (n + 1).to_string());
        clients.push(client);
    }
    assert_eq!(server.log().pids().len(), 1);
}

#[tokio::test]
async fn an_unknown_name_is_an_error_that_lists_the_known_ones() {
    let home = Home::new();
    home.create(json!({"name": "analyst"})).await;
    home.create(json!({"name": "coder"})).await;
    let mut serve = home.command(&["serve"]);
    serve.env("COMPOSITE", "analist");
    finish(serve)
        .await
        .assert_failed(1, &["`analist`", "analyst, coder", "did you mean `analyst`?"]);

    let (_gateway, origin) = home.serve_http(&[]).await;
    let reply = post(&format!("{origin}/composites/other/mcp"), &[], "{}").await;
    assert!(reply.status == 404 && reply.messages[0].raw().contains("analyst, coder"));
    let (_gateway, origin) = home.serve_http(&["--composite", "coder"]).await;
    assert_eq!(post(&format!("{origin}/composites/analyst/mcp"), &[], "{}").await.status, 404);
}

#[tokio::test]
async fn an_inline_upstream_is_supervised_and_goes_with_its_composite() {
    let script = || Script::new().tool("who", [Step::Text("me".into())]);
    let (home, local, sse) =
        (Home::new(), Fixture::stdio(script()), Fixture::sse(script(), "/events"));
    let upstreams = json!([
        {"key": "near", "transport": "stdio", "command": local.entry()["command"], "args": local.entry()["args"]},
        {"key": "far", "transport": "sse", "url": sse.url()},
    ]);
    let tools = ["near", "far"].map(|key| json!({"upstream": key, "tool": "who"}));
    home.create(json!({"name": "c", "upstreams": upstreams, "tools": tools})).await;
    let client = home.serve(&["--composite", "c", "--manage", "off"]).await;
    for tool in ["near_who", "far_who", "near_who"] {
        assert_eq!(client.call(tool, "{}").await.text(), "me");
    }
    eventually(async || match home.json(&["status", "--composite", "c"]).await {
        all if all["services"]["near"]["status"] == "healthy" => Ok(()),
        all => Err(all.to_string()),
    })
    .await;
    assert_eq!(home.json(&["list"]).await["services"], json!({}));

    let [pid] = local.log().pids().try_into().unwrap();
    home.json(&["composite", "delete", "c"]).await;
    until_tools(&client, &[]).await;
    eventually(async || if is_running(pid) { Err("it still runs".into()) } else { Ok(()) }).await;
}
