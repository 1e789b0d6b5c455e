//! A gateway is never one of its own servers.

use mcpweave_fixture::{Client, Era, Fixture, Script, Step};
use serde_json::json;

use crate::support::Home;

const PROGRAM: &str = env!("CARGO_BIN_EXE_mcpweave");

async fn home() -> (Home, Fixture) {
    let (home, server) = (Home::new(), Fixture::stdio(Script::new().tool("echo", [Step::Echo])));
    home.add("s", server.entry()).await;
    (home, server)
}

#[tokio::test]
async fn a_gateway_does_not_start_itself_even_through_a_wrapper() {
    let (home, server) = home().await;
    home.json(&["install", "cursor"]).await;
    home.json(&["add", "--file", ".cursor/mcp.json"]).await;
    let args =
        json!(["-i", "/bin/sh", "-c", r#""$0" serve --db "$1"; exit 1"#, PROGRAM, home.database()]);
    home.add("wrapped", json!({"command": "env", "args": args})).await;

    let client = home.serve(&[]).await;

    assert_eq!(client.tool_names().await, ["s_echo"]);
    assert_eq!(server.log().pids().len(), 1);
    for name in ["mcpweave", "wrapped"] {
        client.process().wait_stderr(&[name, "is the gateway itself"]).await;
    }
}

#[tokio::test]
async fn a_gateway_does_not_connect_to_its_own_address() {
    let (home, _server) = home().await;
    let (gateway, origin) = home.serve_http(&[]).await;

    home.add("loop", json!({"url": format!("{origin}/mcp")})).await;

    gateway.wait_stderr(&["loop", "it is this gateway"]).await;
    let client = Client::http(&format!("{origin}/mcp"), Era::Legacy).await;
    assert_eq!(client.tool_names().await, ["s_echo"]);
}

#[tokio::test]
async fn another_registry_or_another_surface_can_be_chained() {
    let ((outer, _one), (inner, _other)) = (home().await, home().await);
    let other_registry = json!(["serve", "--start-wait", "100", "--db", inner.database()]);
    outer.add("far", json!({"command": PROGRAM, "args": other_registry})).await;
    let other_surface =
        json!(["serve", "--service", "s", "--start-wait", "100", "--db", outer.database()]);
    outer.add("near", json!({"command": PROGRAM, "args": other_surface})).await;

    assert_eq!(outer.serve(&[]).await.tool_names().await, ["far_s_echo", "near_echo", "s_echo"]);
}
