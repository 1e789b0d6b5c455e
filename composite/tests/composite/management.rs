use mcpweave_composite::Manage;
use serde_json::json;

use super::support::{Client, Gateway, assert_says};

#[tokio::test(start_paused = true)]
async fn a_composite_is_built_and_taken_apart_piece_by_piece() {
    let gateway = Gateway::new().await;
    let client = gateway.manager(Manage::Edit).await;
    let call = async |tool: &str, mut arguments: serde_json::Value| {
        arguments["composite"] = "c".into();
        client.call(&format!("composite_{tool}"), arguments).await
    };
    client.call("composite_create", json!({"name": "c", "description": "Ours"})).await;
    let listed = client.call("composite_list", json!({})).await;
    assert_eq!(listed, json!({"composites": [{"name": "c", "description": "Ours"}]}));

    call("add_upstream", json!({"key": "up", "service": "a", "url": null})).await;
    assert_eq!(
        call("list_upstreams", json!({})).await["upstreams"],
        json!([{"key": "up", "service": "a"}])
    );
    let available =
        call("list_available_tools", json!({"upstream_key": "up", "query": "DELETE"})).await;
    assert_eq!(available, json!({"total": 2, "tools": ["delete_one", "delete_all"]}));

    call("add_tool", json!({"upstream_key": "up", "tool_name": "echo", "alias": "say"})).await;
    call("add_tool", json!({"upstream_key": "up", "tool_name": "delete_*"})).await;
    call("remove_tool", json!({"upstream_key": "up", "tool_name": "delete_all"})).await;
    assert_eq!(call("list_tools", json!({})).await, json!({"tools": ["say", "up_delete_one"]}));

    let steps = json!([{"upstream": "up", "tool": "echo"}]);
    call("add_chained_tool", json!({"name": "x", "steps": steps})).await;
    let left = call("remove_upstream", json!({"key": "up"})).await;
    assert_eq!(left["tools"], json!([]));
    assert_says(&left["warnings"], &["the chain `x` cannot run"]);
    assert_eq!(
        call("list_chained_tools", json!({})).await["chains"],
        json!([{"name": "x", "steps": steps}])
    );
    call("remove_chained_tool", json!({"name": "x"})).await;
    assert_eq!(call("list_chained_tools", json!({})).await["chains"], json!([]));
}

#[tokio::test(start_paused = true)]
async fn a_workflow_goes_through_its_eight_tools() {
    let gateway = Gateway::new().await;
    let client = gateway.manager(Manage::Edit).await;
    let yaml = "name: other\nparams: {n: 1}
steps: [{id: s, server: a, tool: echo, args: {n: $params.n}, type: checkpoint}]\noutputs: {n: $steps.s.n}";
    let record =
        client.call("workflow_register", json!({"name": "w", "manifest_yaml": yaml})).await;
    assert_eq!(
        (&record["name"], &record["version"], &record["step_count"]),
        (&json!("w"), &json!(1), &json!(1))
    );
    assert_eq!(client.call("workflow_get", json!({"name": "w", "version": 1})).await, record);
    assert_eq!(client.call("workflow_list", json!({})).await, json!({"workflows": [record]}));
    let step = json!({"id": "s", "server": "a", "tool": "echo", "args": {"n": "$params.n"}, "on_failure": null, "type": "checkpoint"});
    assert_eq!(client.call("workflow_inspect", json!({"name": "w"})).await["steps"], json!([step]));

    let paused =
        client.call("workflow_run", json!({"name": "w", "params_json": r#"{"n": 2}"#})).await;
    assert_eq!(paused["steps"], json!([{"id": "s", "status": "completed", "error": null}]));
    let resumed = client.call("workflow_resume", json!({"run_id": paused["resume_token"]})).await;
    assert_eq!((&resumed["status"], &resumed["outputs"]), (&json!("completed"), &json!({"n": 2})));

    client.call("workflow_update", json!({"name": "w", "enabled": false})).await;
    assert_says(client.failure("workflow_run", json!({"name": "w"})).await, &["disabled"]);
    assert_eq!(client.call("workflow_delete", json!({"name": "w"})).await, json!({"deleted": 1}));
}

#[tokio::test(start_paused = true)]
async fn every_failure_is_an_error_result() {
    let gateway = Gateway::new().await;
    gateway.serve("tools: [{upstream: up, tool: echo}]").await;
    gateway.register("steps: [{id: s, server: a, tool: fail}]").await;
    let client = gateway.manager(Manage::Full).await;
    let tool = |name: &str| json!({"composite": "c", "upstream_key": "up", "tool_name": name});
    for (name, arguments, word) in [
        ("composite_create", json!({"name": "c"}), "exists already"),
        ("composite_create", json!({"nme": "c"}), "did you mean `name`?"),
        (
            "composite_create_manifest",
            json!({"name": "d", "upstreams": "[]", "tools": []}),
            "an array",
        ),
        ("composite_delete_manifest", json!({"name": "d"}), "(known: c)"),
        ("composite_add_tool", tool("ecoh"), "did you mean `echo`?"),
        ("composite_add_tool", tool("echo"), "exists already"),
        ("composite_remove_tool", tool("text"), "no selected tool"),
        ("composite_remove_upstream", json!({"composite": "c", "key": "x"}), "no upstream"),
        ("workflow_get", json!({"name": "x"}), "no workflow"),
        ("workflow_run", json!({"name": "w", "params_json": "[1"}), "JSON object"),
        ("workflow_run", json!({"name": "w"}), r#""status":"failed""#),
        ("workflow_resume", json!({"run_id": 12}), "no run `12`"),
        (
            "workflow_register",
            json!({"name": "x", "manifest_yaml": "Cargo.toml"}),
            "not a JSON, YAML or TOML object",
        ),
    ] {
        assert_says(client.failure(name, arguments).await, &[word]);
    }
}

#[tokio::test(start_paused = true)]
async fn each_level_has_its_tools_and_read_shows_only_its_composite() {
    let gateway = Gateway::new().await;
    gateway.register("steps: [{id: s, server: a, tool: echo, args: {password: hush}}]").await;
    gateway
        .workflows
        .register("name: elsewhere\nsteps: [{id: s, type: checkpoint}]")
        .await
        .unwrap();
    gateway.composites.create("name: neighbour\nupstreams: [{key: up, service: b}]").await.unwrap();
    let surface = gateway.serve("workflows: [w]").await.0;
    let at = |level| Client(gateway.composites.manage(surface.clone(), Some("c"), level));
    assert_eq!(at(Some(Manage::Off)).tools().await, ["w"]);
    assert_eq!(at(Some(Manage::Edit)).tools().await.len(), 1 + 16 + 8);

    let client = at(None);
    let tools =
        ["w", "composite_list_available_tools", "composite_list_manifests", "workflow_list"];
    assert_eq!(client.tools().await, tools);
    assert!(client.try_call("composite_delete_manifest", json!({"name": "c"})).await.is_err());
    let mut seen = client.call("composite_list_manifests", json!({})).await.to_string();
    seen += &client.call("workflow_list", json!({})).await.to_string();
    let other = json!({"composite": "neighbor", "upstream_key": "up"});
    seen += &client.failure("composite_list_available_tools", other).await;
    assert_says(&seen, &[r#""name":"c""#, r#""password":"********""#]);
    assert!(!["neighbour", "elsewhere", "hush"].iter().any(|word| seen.contains(word)), "{seen}");
    let other = json!({"composite": "neighbour", "upstream_key": "up"});
    assert_says(client.failure("composite_list_available_tools", other).await, &["no composite"]);
}
