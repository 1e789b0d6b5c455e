//! An author's way through fd-daas's guide to composites, over MCP.

use mcpweave_fixture::{Client, Era, Fixture, Script, Step};
use serde_json::{Value, json};

use crate::support::{Home, until_tools};

const PROMPT: &str = "你是一名宏观数据分析师，只取主权和央行系列……";
const READ: &str = r#"{"name":"read","inputSchema":{"type":"object","properties":{"concept_id":{"type":"string"}}}}"#;

/// These with the three management tools that a composite has, in the client's order.
fn with_read_tools<'a>(own: &[&'a str]) -> Vec<&'a str> {
    let read = ["composite_list_available_tools", "composite_list_manifests", "workflow_list"];
    let mut all = [own, &read].concat();
    all.sort_unstable();
    all
}

async fn call(client: &Client, tool: &str, arguments: Value) -> Value {
    let reply = client.call(tool, &arguments.to_string()).await;
    assert!(!reply.is_tool_error(), "{tool}: {reply:?}");
    reply.value("/result/structuredContent")
}

#[tokio::test]
async fn five_author_steps_and_three_maintenance_calls() {
    let home = Home::new();
    let data =
        Fixture::http(Script::new().raw_tool(READ, [Step::Echo]).tool("compute", [Step::Echo]));
    home.add("fd-open-data-mcp", data.entry()).await;
    let author = home.serve(&["--manage", "full"]).await;
    let (name, upstream) =
        ("macro-analyst", json!({"key": "data", "transport": "http", "url": data.url()}));

    // 1. Choose the upstream.
    call(&author, "composite_create", json!({"name": name})).await;
    let mut added = upstream.clone();
    added["composite"] = name.into();
    call(&author, "composite_add_upstream", added).await;

    // 2. Choose tools, one by one. The manifest below does it all at once.
    let available = call(
        &author,
        "composite_list_available_tools",
        json!({"composite": name, "upstream_key": "data"}),
    );
    assert_eq!(available.await, json!({"total": 2, "tools": ["read", "compute"]}));
    call(
        &author,
        "composite_add_tool",
        json!({"composite": name, "upstream_key": "data", "tool_name": "read"}),
    )
    .await;
    assert_eq!(
        call(&author, "composite_list_tools", json!({"composite": name})).await["tools"],
        json!(["data_read"])
    );
    call(&author, "composite_delete_manifest", json!({"name": name})).await;

    // 3. Embed workflows, and 4. attach the prompt.
    for (workflow, tool) in [("data-fetch", "read"), ("indicators", "compute")] {
        let yaml = format!(
            "name: {workflow}\nparams: {{concept_id: gdp}}\noutputs: {{got: $steps.go.result.concept_id}}
steps: [{{id: go, server: fd-open-data-mcp, tool: {tool}, args: {{concept_id: $params.concept_id}}}}]"
        );
        call(&author, "workflow_register", json!({"name": workflow, "manifest_yaml": yaml})).await;
    }
    assert_eq!(
        call(&author, "workflow_list", json!({})).await["workflows"][1]["name"],
        "indicators"
    );
    let manifest = json!({
        "name": name,
        "description": "宏观取数 + 指标，限定在主权系列",
        "upstreams": [upstream],
        "tools": [{"upstream": "data", "tool": "read"}],
        "workflows": ["data-fetch", "indicators"],
        "prompt": PROMPT,
    });
    assert_eq!(call(&author, "composite_create_manifest", manifest.clone()).await, manifest);

    // 5. Run it.
    let mut serve = home.command(&["serve", "--start-wait", "100"]);
    serve.env("COMPOSITE", name);
    let agent = Client::stdio(serve, Era::Legacy).await;
    assert_eq!(agent.received()[0].string("/result/instructions").unwrap(), PROMPT);
    assert_eq!(
        agent.tool_names().await,
        with_read_tools(&["data_read", "data-fetch", "indicators"])
    );
    let listed = agent.request("tools/list", "{}").await;
    assert_eq!(listed.at("/result/tools/0"), Some(&*READ.replace("read", "data_read")));
    assert_eq!(
        call(&agent, "data_read", json!({"concept_id": "cpi"})).await,
        json!({"concept_id": "cpi"})
    );
    assert_eq!(call(&agent, "data-fetch", json!({})).await, json!({"got": "gdp"}));
    assert_eq!(call(&agent, "indicators", json!({"concept_id": "m2"})).await, json!({"got": "m2"}));
    assert_eq!(agent.call("data_compute", "{}").await.error_code(), Some(-32602));

    // Update, list and delete.
    let tools = json!([{"upstream": "data", "tool": "compute"}]);
    let updated =
        call(&author, "composite_update_manifest", json!({"name": name, "tools": tools})).await;
    assert_eq!((&updated["tools"], &updated["prompt"]), (&tools, &json!(PROMPT)));
    agent.wait_notification("notifications/tools/list_changed").await;
    until_tools(&agent, &with_read_tools(&["data_compute", "data-fetch", "indicators"])).await;
    assert_eq!(
        call(&author, "composite_list_manifests", json!({})).await["manifests"],
        json!([updated])
    );
    assert_eq!(
        call(&author, "composite_delete_manifest", json!({"name": name})).await,
        json!({"deleted": name})
    );
    until_tools(&agent, &with_read_tools(&[])).await;
    assert_eq!(call(&author, "composite_list_manifests", json!({})).await["manifests"], json!([]));
}
