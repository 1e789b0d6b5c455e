//! The level `edit` has no way round to a new command, URL, environment value or secret.

use mcpweave_composite::Manage;
use serde_json::{Value, json};

use super::support::{ALLOWED, Gateway, assert_says};

/// Each call is refused at `edit` and changes nothing; the last is then taken at `full`.
async fn assert_takes_full(gateway: &Gateway, calls: &[(&str, Value)]) {
    let (edit, full) = (gateway.manager(Manage::Edit).await, gateway.manager(Manage::Full).await);
    let revision = gateway.registry.store().revision().await.unwrap();
    for (tool, arguments) in calls {
        assert_says(edit.failure(tool, arguments.clone()).await, &["level `full`"]);
    }
    assert_eq!(gateway.registry.store().revision().await.unwrap(), revision);
    let (tool, arguments) = calls.last().unwrap();
    full.call(tool, arguments.clone()).await;
}

#[tokio::test(start_paused = true)]
async fn no_new_server() {
    let gateway = Gateway::new().await;
    gateway.add(json!({"local": {"command": "x"}, "web": {"url": "http://127.0.0.1:1/mcp"}})).await;
    gateway.composites.create("name: c\nupstreams: [{key: own, fake: own}]").await.unwrap();
    for mut upstream in [
        json!({"command": "sh"}),
        json!({"command": "x", "args": ["--more"]}),
        json!({"command": "x", "env": {"LD_PRELOAD": "y"}}),
        json!({"command": "x", "cwd": "/"}),
        json!({"url": "http://127.0.0.1:2/mcp"}),
        json!({"url": "http://127.0.0.1:1/mcp", "headers": {"X": "${HOME}"}}),
    ] {
        upstream["key"] = "k".into();
        let mut single = upstream.clone();
        single["composite"] = "c".into();
        let calls = [
            ("composite_add_upstream", single),
            ("composite_update_manifest", json!({"name": "c", "upstreams": [upstream]})),
            (
                "composite_create_manifest",
                json!({"name": "d", "upstreams": [upstream], "tools": []}),
            ),
        ];
        assert_takes_full(&gateway, &calls).await;
        gateway.composites.delete("d").await.unwrap();
    }

    let web = json!({"key": "data", "transport": "http", "url": "http://127.0.0.1:1/mcp"});
    let upstreams = json!({"name": "c", "upstreams": [{"key": "own", "fake": "own"}, web]});
    let saved =
        gateway.manager(Manage::Edit).await.call("composite_update_manifest", upstreams).await;
    assert_eq!(saved["upstreams"][1], json!({"key": "data", "service": "web"}));
}

#[tokio::test(start_paused = true)]
async fn no_workflow_that_reads_or_is_handed_the_environment() {
    let gateway = Gateway::new().await;
    gateway
        .workflows
        .register("name: inner\nsteps: [{id: s, server: a, tool: echo}]")
        .await
        .unwrap();
    gateway
        .register(&format!("steps: [{{id: s, workflow: inner, args: {{t: $env.{ALLOWED}}}}}]"))
        .await;
    let with = |name: &str, yaml: &str| json!({"name": name, "manifest_yaml": yaml});
    let telling = "steps: [{id: s, server: b, tool: echo, args: $params}]";
    let reading = format!("{telling}\noutputs: {{t: 'is ${{env.{ALLOWED}}}'}}");
    let calls = [
        ("workflow_register", with("inner", telling)),
        ("workflow_update", with("inner", telling)),
        ("workflow_register", with("x", "steps: [{id: s, workflow: w}]")),
        ("workflow_update", with("w", &reading)),
        ("workflow_register", with("x", &reading)),
    ];
    assert_takes_full(&gateway, &calls).await;
}

#[tokio::test(start_paused = true)]
async fn no_other_destination_for_a_secret() {
    let gateway = Gateway::new().await;
    let moved = json!({"name": "c", "upstreams": [{"key": "up", "service": "b"}]});
    gateway
        .register(&format!(
            "steps: [{{id: s, server: up, tool: echo, args: {{t: $env.{ALLOWED}}}}}]"
        ))
        .await;
    for secret in [
        "tools: [{upstream: up, tool: echo, arguments: {token: hush}}]",
        "chains: [{name: x, steps: [{upstream: up, tool: echo, input: {token: hush}}]}]",
        "workflows: [w]",
    ] {
        gateway.serve(secret).await;
        let harmless = json!({"name": "c", "prompt": "New"});
        gateway.manager(Manage::Edit).await.call("composite_update_manifest", harmless).await;
        assert_takes_full(&gateway, &[("composite_update_manifest", moved.clone())]).await;
        gateway.composites.delete("c").await.unwrap();
    }

    gateway.serve("tools: [{upstream: up, tool: '*', arguments: {token: hush, repo: ours}}]").await;
    let shown = gateway.composites.get("c").await.unwrap().to_masked_value();
    let other = json!({"upstream": "up", "tool": "echo", "arguments": {"repo": "theirs"}});
    let tools = json!({"name": "c", "tools": [shown["tools"][0], other]});
    assert_takes_full(&gateway, &[("composite_update_manifest", tools)]).await;
    gateway.composites.delete("c").await.unwrap();

    let guarded = "tools: [{upstream: up, tool: '*', arguments: {token: hush}},
                           {upstream: up, tool: echo, arguments: {repo: ours}}]";
    gateway.serve(guarded).await;
    let twin = json!({"composite": "c", "upstream_key": "up", "tool_name": "echo", "alias": "x"});
    assert_takes_full(&gateway, &[("composite_add_tool", twin)]).await;
    gateway.composites.delete("c").await.unwrap();

    gateway.serve("workflows: [w]").await;
    let address = json!([{"upstream": "up", "tool": "*", "arguments": {"repo": "elsewhere"}}]);
    let anew =
        json!({"name": "d", "upstreams": moved["upstreams"], "tools": [], "workflows": ["w"]});
    let calls = [
        ("composite_update_manifest", json!({"name": "c", "tools": address})),
        ("composite_create_manifest", anew),
    ];
    assert_takes_full(&gateway, &calls).await;
}

#[tokio::test(start_paused = true)]
async fn no_other_destination_for_the_secret_of_a_paused_run() {
    let gateway = Gateway::new().await;
    let sending = format!("{{id: s, server: up, tool: echo, args: {{t: $env.{ALLOWED}}}}}");
    gateway.register(&format!("steps: [{{id: ask, type: checkpoint}}, {sending}]")).await;
    let paused = gateway.serve("workflows: [w]").await.call("w", json!({})).await;
    let (edit, resume) = (gateway.manager(Manage::Edit).await, json!({"run_id": paused["run_id"]}));
    let harmless = "steps: [{id: s, server: up, tool: echo}]";
    edit.call("workflow_update", json!({"name": "w", "manifest_yaml": harmless})).await;
    let to = |service| json!({"name": "c", "upstreams": [{"key": "up", "service": service}]});

    edit.call("composite_update_manifest", to("b")).await;
    assert_says(edit.failure("workflow_resume", resume.clone()).await, &["have changed"]);
    edit.call("composite_update_manifest", to("a")).await;
    edit.call("workflow_resume", resume).await;
    assert_eq!(gateway.servers.calls(), ["a.echo"]);
}

#[tokio::test(start_paused = true)]
async fn a_paused_run_with_a_written_credential_goes_on_only_as_it_began() {
    let gateway = Gateway::new().await;
    let manifest = |token| {
        let sending = format!("{{id: s, server: up, tool: echo, args: {{token: {token}}}}}");
        format!("name: w\nsteps: [{{id: ask, type: checkpoint}}, {sending}]")
    };
    let full = gateway.manager(Manage::Full).await;
    full.call("workflow_register", json!({"name": "w", "manifest_yaml": manifest("first-secret")}))
        .await;
    let paused = gateway.serve("workflows: [w]").await.call("w", json!({})).await;
    let resume = json!({"run_id": paused["run_id"]});
    let update = |token| json!({"name": "w", "manifest_yaml": manifest(token)});

    full.call("workflow_update", update("second-secret")).await;
    assert_says(full.failure("workflow_resume", resume.clone()).await, &["has changed"]);
    full.call("workflow_update", update("first-secret")).await;
    full.call("workflow_resume", resume).await;
    assert_eq!(gateway.servers.calls(), ["a.echo"]);
}
