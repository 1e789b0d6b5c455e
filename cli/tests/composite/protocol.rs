//! The rest of MCP passes through a composite, as far as its manifest allows.

use mcpweave_fixture::{Client, Era, Fixture, Script, Step};
use serde_json::json;

use crate::support::{ACCEPT, ASKABLE, ELICIT, Home, ask};

async fn serve(home: &Home, era: Era) -> Client {
    let command = home.command(&["serve", "--composite", "c", "--start-wait", "100"]);
    Client::stdio_without_handshake(command, era).handshake(ASKABLE).await
}

#[tokio::test]
async fn a_step_asks_the_caller_and_no_earlier_step_runs_again() {
    for (era, server_era) in Era::BOTH.into_iter().flat_map(|one| Era::BOTH.map(|it| (one, it))) {
        let script = Script::new().tool("count", [Step::Count]).tool("ask", [ask(ELICIT)]);
        let (home, server) = (Home::new(), Fixture::stdio(script.only(server_era)));
        home.add("svc", server.entry()).await;
        let step = |tool| json!({"id": tool, "server": "svc", "tool": tool});
        let workflow = json!({"name": "flow", "steps": [step("count"), step("ask")], "outputs": {"said": "$steps.ask.result"}});
        home.write("flow.json", workflow.to_string());
        home.json(&["workflow", "register", "flow.json"]).await;
        home.create(json!({"name": "c", "upstreams": [{"key": "svc", "service": "svc"}], "workflows": ["flow"]})).await;

        let (_, reply) = serve(&home, era).await.call_answering("flow", ACCEPT).await;

        assert!(!reply.is_tool_error() && reply.text().contains("accept"), "{reply:?}");
        assert_eq!(server.log().calls("count").len(), 1);
    }
}

#[tokio::test]
async fn only_what_is_selected_can_be_completed_followed_or_read_under_a_prefix() {
    let link = json!({"content": [{"type": "resource_link", "uri": "note://hidden", "name": "n"}]});
    let script = Script::new().extras().prompt("shown", "").prompt("hidden", "");
    let script = script.resource("note://shown", "").resource("note://hidden", "");
    let steps = [Step::Touch("note://shown".into()), Step::Raw(link.to_string())];
    let (home, server) = (Home::new(), Fixture::stdio(script.tool("touch", steps)));
    home.add("svc", server.entry()).await;
    home.create(json!({
        "name": "c",
        "upstreams": [{"key": "k", "service": "svc"}],
        "tools": [{"upstream": "k", "tool": "touch"}],
        "prompts": [{"upstream": "k", "prompt": "shown"}],
        "resources": [{"upstream": "k", "resource": "note://shown"}],
    }))
    .await;
    let client = serve(&home, Era::Legacy).await;

    client.subscribe("note://shown").await;
    client.call("k_touch", "{}").await;
    client.wait_notification("notifications/resources/updated").await;
    for (name, known) in [("shown", true), ("hidden", false)] {
        let reference = json!({"type": "ref/prompt", "name": format!("k_{name}")});
        for (method, params) in [
            ("completion/complete", json!({"ref": reference})),
            ("resources/subscribe", json!({"uri": format!("note://{name}")})),
            ("resources/read", json!({"uri": format!("note://{name}")})),
            ("resources/read", json!({"uri": format!("mcpweave://k/note://{name}")})),
        ] {
            let reply = client.request(method, &params.to_string()).await;
            assert_eq!(reply.error_code().is_none(), known, "{params}: {reply:?}");
        }
    }
}

#[tokio::test]
async fn a_fixed_arguments_header_is_the_manifests_whatever_the_caller_sends() {
    let properties = json!({"tenant": {"type": "string", "x-mcp-header": "Tenant"}});
    let tool = json!({"name": "run", "inputSchema": {"type": "object", "properties": properties}});
    let (home, server) =
        (Home::new(), Fixture::http(Script::new().raw_tool(&tool.to_string(), [Step::Echo])));
    home.add("svc", server.entry()).await;
    let tools = json!([{"upstream": "k", "tool": "run", "arguments": {"tenant": "ours"}}]);
    home.create(
        json!({"name": "c", "upstreams": [{"key": "k", "service": "svc"}], "tools": tools}),
    )
    .await;
    let (_gateway, origin) = home.serve_http(&["--composite", "c"]).await;
    let client = Client::http(&format!("{origin}/mcp"), Era::Modern).await;

    let call = client.envelope("1", "tools/call", r#"{"name":"k_run"}"#);
    client.post(&call, &[("mcp-param-tenant", "theirs")]).await;

    assert_eq!(server.log().calls("run")[0].header("mcp-param-tenant"), Some("ours"));
}
