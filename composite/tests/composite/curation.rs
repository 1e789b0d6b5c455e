use mcpweave_registry_core::{CallContext, CallError, Json, ListKind, Method, Object, Request};
use serde_json::json;

use super::support::{Client, Gateway, assert_says};

#[tokio::test(start_paused = true)]
async fn a_tool_keeps_its_definition_but_for_what_the_manifest_changes() {
    let gateway = Gateway::new().await;
    let client = gateway
        .serve(
            "prompt: Be brief.
tools:
- {upstream: up, tool: text}
- {upstream: up, tool: echo, alias: say, description: Ours, annotations: {readOnlyHint: true}}",
        )
        .await;
    let [say, text] = client.list(ListKind::Tools).await.try_into().unwrap();
    let schema = json!({"type": "object", "additionalProperties": false});
    assert_eq!(text, json!({"name": "up_text", "description": "Its own", "inputSchema": schema}));
    assert_eq!((&say["name"], &say["description"]), (&json!("say"), &json!("Ours")));
    assert_eq!(say["annotations"], json!({"title": "Echo", "readOnlyHint": true}));
    assert_eq!(client.0.catalog().borrow().instructions.as_deref(), Some("Be brief."));
    assert_eq!(client.call("say", json!({"n": 1})).await, json!({"n": 1}));
    assert!(client.try_call("up_echo", json!({})).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_fixed_argument_is_hidden_and_cannot_be_overridden() {
    let gateway = Gateway::new().await;
    let client = gateway.serve("tools: [{upstream: up, tool: echo, arguments: {owner: us}}]").await;
    let schema = &client.list(ListKind::Tools).await[0]["inputSchema"];
    assert_eq!(
        *schema,
        json!({"type": "object", "properties": {"repo": {}}, "required": ["repo"]})
    );
    let sent = client.call("up_echo", json!({"owner": "them", "repo": "r"})).await;
    assert_eq!(sent, json!({"owner": "us", "repo": "r"}));
    assert_eq!(client.call("up_echo", json!(null)).await, json!({"owner": "us"}));

    for sly in [r#"{"Owner":"them"}"#, r#"{"owner":1,"own\u0065r":2}"#, r#"["them"]"#] {
        let request = Request::call_tool("up_echo", Json::parse(sly).unwrap());
        let result = client.0.request(request, &CallContext::new()).await.unwrap();
        assert!(result.get("isError").is_some(), "{sly}: {result}");
    }
    assert_eq!(gateway.servers.calls().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_globs_argument_is_not_sent_to_a_tool_that_takes_no_such_thing() {
    let gateway = Gateway::new().await;
    let client = gateway.serve("tools: [{upstream: up, tool: '*', arguments: {owner: us}}]").await;
    client.call("up_text", json!({"owner": "them"})).await;
    assert_eq!(gateway.servers.last_arguments(), "{}");
    assert_eq!(client.call("up_delete_all", json!({})).await, json!({}));
    assert_eq!(client.call("up_delete_one", json!({})).await, json!({"owner": "us"}));
}

#[tokio::test(start_paused = true)]
async fn fixed_arguments_hold_for_workflow_steps() {
    let gateway = Gateway::new().await;
    gateway
        .register(
            "steps: [{id: s, server: a, tool: echo, args: $params}]\noutputs: {sent: $steps.s}",
        )
        .await;
    let manifest =
        "workflows: [w]\ntools: [{upstream: up, tool: echo, alias: say, arguments: {owner: us}}]";
    let sent = gateway.serve(manifest).await.call("w", json!({"owner": "them"})).await;
    assert_eq!(sent, json!({"sent": {"owner": "us"}}));
}

#[tokio::test(start_paused = true)]
async fn a_slip_never_serves_more_than_was_meant_and_is_reported() {
    for (rule, served, report) in [
        ("{tool: ecoh}", &[][..], "did you mean `echo`?"),
        ("{tool: 'delete_*', exclude: [delete_al]}", &["up_delete_one"], "`delete_all`"),
        ("{tool: echo, arguments: {ownr: us}}", &[], "did you mean `owner`?"),
    ] {
        let gateway = Gateway::new().await;
        let tools = format!("tools: [{}]", rule.replacen('{', "{upstream: up, ", 1));
        assert_eq!(gateway.serve(&tools).await.tools().await, served, "{rule}");
        let saved = gateway.composites.update("c", "prompt: again").await.unwrap();
        assert_says(&saved.diagnostics[0], &["composite c, upstream up", report]);
    }
}

#[tokio::test(start_paused = true)]
async fn only_chosen_prompts_and_resources_can_be_had() {
    let gateway = Gateway::new().await;
    let client = gateway.serve("tools: [{upstream: up, tool: '*'}]").await;
    let has = async |client: &Client, method, target| {
        let request = Request::new(method, target, Object::new());
        !matches!(
            client.0.request(request, &CallContext::new()).await,
            Err(CallError::NotFound { .. })
        )
    };
    let asked = [
        (Method::GetPrompt, "up_greet", true),
        (Method::GetPrompt, "up_scold", false),
        (Method::ReadResource, "doc://open", true),
        (Method::ReadResource, "doc://closed", false),
        (Method::ReadResource, "doc://unlisted", false),
        (Method::ReadResource, "row://7", true),
        (Method::ReadResource, "row://x/../secret", false),
    ];
    for (method, target, _) in asked {
        assert!(!has(&client, method, target).await, "{target}");
    }
    let chosen = "prompts: [{upstream: up, prompt: greet}]
resources: [{upstream: up, uri: 'doc://open'}, {upstream: up, uri: 'row://*'}]";
    gateway.composites.update("c", chosen).await.unwrap();
    assert_eq!(client.names(ListKind::Prompts).await, ["up_greet"]);
    assert_eq!(client.names(ListKind::Resources).await, ["doc://open"]);
    for (method, target, chosen) in asked {
        assert_eq!(has(&client, method, target).await, chosen, "{target}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_upstream_that_is_down_or_unused_costs_only_itself() {
    let gateway = Gateway::new().await;
    let manifest = "name: c
upstreams: [{key: up, service: a}, {key: gone, fake: down}, {key: spare, fake: spare}]
tools: [{upstream: up, tool: echo}, {upstream: gone, tool: echo}]";
    gateway.composites.create(manifest).await.unwrap();
    assert_eq!(gateway.servers.starts(), [""; 0]);
    let client = Client(gateway.composites.serve("c").await.unwrap());
    assert_eq!(client.tools().await, ["up_echo"]);
    assert_says(client.try_call("gone_echo", json!({})).await.unwrap_err(), &["gone", "not today"]);
    assert!(!gateway.servers.starts().contains(&"spare".into()));
}
