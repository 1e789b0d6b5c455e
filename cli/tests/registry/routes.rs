//! The surfaces of agents and of single services.

use mcpweave_fixture::{Client, Era, Fixture, Script, Step, post};
use serde_json::json;

use crate::support::{Home, until_tools};

/// A global `db` that `analyst` shares, and a private `db` of `coder`.
async fn two_agents() -> (Home, [Fixture; 2]) {
    let home = Home::new();
    let shared = Fixture::stdio(Script::new().tool("count", [Step::Count]));
    let private = Fixture::stdio(Script::new().tool("who", [Step::Text("coder's".into())]));
    home.add("db", shared.entry()).await;
    home.json(&["add", "db", "--agent", "analyst"]).await;
    let config = serde_json::json!({"db": private.entry()}).to_string();
    home.json(&["add", "--text", &config, "--agent", "coder"]).await;
    (home, [shared, private])
}

async fn status_of(url: &str) -> u16 {
    let headers =
        [("content-type", "application/json"), ("accept", "application/json, text/event-stream")];
    post(url, &headers, r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#).await.status
}

#[tokio::test]
async fn routes_share_one_process_and_keep_agents_apart() {
    for era in Era::BOTH {
        let (home, [shared, _private]) = two_agents().await;
        let (_gateway, origin) = home.serve_http(&[]).await;
        let at = async |route| Client::http(&format!("{origin}{route}/mcp"), era).await;

        let routes = [("", "db_count"), ("/agents/analyst", "db_count"), ("/services/db", "count")];
        for (calls, (route, tool)) in (1..).zip(routes) {
            let client = at(route).await;
            assert_eq!(client.tool_names().await, [tool]);
            assert_eq!(client.call(tool, "{}").await.text(), format!("{calls}"));
            assert_eq!(client.call("db_who", "{}").await.error_code(), Some(-32602));
        }
        assert_eq!(shared.log().pids().len(), 1);

        let coder = at("/agents/coder").await;
        assert_eq!(coder.call("db_who", "{}").await.text(), "coder's");
        assert_eq!(coder.call("db_count", "{}").await.error_code(), Some(-32602));

        let analyst = at("/agents/analyst").await;
        home.json(&["remove", "db", "--agent", "analyst"]).await;
        until_tools(&analyst, &[]).await;
        for unknown in ["agents/nobody", "services/nothing", "other/db"] {
            assert_eq!(status_of(&format!("{origin}/{unknown}/mcp")).await, 404);
        }
    }
}

#[tokio::test]
async fn a_serve_that_names_a_surface_serves_no_other() {
    let (home, _servers) = two_agents().await;
    for (flags, tool) in [(["--agent", "coder"], "db_who"), (["--service", "db"], "count")] {
        assert_eq!(home.serve(&flags).await.tool_names().await, [tool]);
        let (_gateway, origin) = home.serve_http(&flags).await;
        let client = Client::http(&format!("{origin}/mcp"), Era::Modern).await;
        assert_eq!(client.tool_names().await, [tool]);
        for other in ["agents/analyst", "services/db"] {
            assert_eq!(status_of(&format!("{origin}/{other}/mcp")).await, 404);
        }
    }
    home.run(&["serve", "--service", "dv"]).await.assert_failed(1, &["`dv`"]);
}

#[tokio::test]
async fn only_the_headers_that_a_service_names_are_forwarded_to_it() {
    let (home, server) = (Home::new(), Fixture::http(Script::new().tool("report", [Step::Report])));
    home.add("plain", server.entry()).await;
    home.add("asks", serde_json::json!({"url": server.url(), "forward_headers": ["X-User"]})).await;
    let (_gateway, origin) = home.serve_http(&[]).await;
    let client = Client::http(&format!("{origin}/mcp"), Era::Legacy).await;

    for (service, expected) in [("plain", false), ("asks", true)] {
        let call = client.envelope("1", "tools/call", &format!(r#"{{"name":"{service}_report"}}"#));
        let reply = client.post(&call, &[("x-user", "the-user"), ("x-other", "unasked")]).await;
        let body = reply.messages[0].raw();
        assert!(body.contains("headers") && !body.contains("unasked"), "{body}");
        assert_eq!(body.contains("the-user"), expected, "{body}");
    }
}

#[tokio::test]
async fn an_agents_own_service_is_served_alone_and_not_the_global_one_of_its_name() {
    let [global, own] = ["global", "own"].map(|tool| Fixture::stdio(Script::new().tool(tool, [])));
    let home = Home::new();
    home.add("s", global.entry()).await;
    home.write("own.json", json!({"mcpServers": {"s": own.entry()}}).to_string());
    home.json(&["add", "--file", "own.json", "--agent", "a"]).await;

    let serve = home.command(&["--agent", "a", "serve", "--service", "s"]);

    assert_eq!(Client::stdio(serve, Era::Legacy).await.tool_names().await, ["own"]);
}
