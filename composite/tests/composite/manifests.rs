use mcpweave_composite::Error;
use mcpweave_registry_core::ListKind;
use serde_json::json;

use super::support::{Client, Gateway, assert_refused, assert_says};

#[tokio::test(start_paused = true)]
async fn each_mistake_is_refused_with_its_place_and_a_fix() {
    let gateway = Gateway::new().await;
    let up = "upstreams: [{key: up, service: a}]\n";
    for (yaml, words) in [
        ("tool: []", &["line 2", "`tool`", "did you mean `tools`?"][..]),
        ("upstreams: [{key: up, servce: a}]", &["did you mean `service`?"]),
        (
            "upstreams: [{key: up, service: a, url: 'http://x'}]",
            &["`url` does not go with `service`"],
        ),
        ("upstreams: [{key: up, service: aa}]", &["no service `aa`", "did you mean `a`?"]),
        ("upstreams: [{key: up, url: 'http://x', haeders: {A: b}}]", &["did you mean `headers`?"]),
        ("upstreams: [{key: up, command: x, colour: red}]", &["`colour` is not known"]),
        ("upstreams: [{key: up, transport: http, command: x}]", &["does not go with `command`"]),
        ("upstreams: [{url: 'http://x'}]", &["no `key`"]),
        ("upstreams: [{key: up, service: a}, {key: up, service: b}]", &["two upstreams"]),
        (&format!("{up}tools: [{{upstream: upp, tool: echo}}]"), &["line 3", "did you mean `up`?"]),
        (&format!("{up}tools: [{{upstream: up, tool: '*', exlude: [x]}}]"), &["`exclude`?"]),
        (&format!("{up}tools: [{{upstream: up, tool: '*', alias: x}}]"), &["glob"]),
        (&format!("{up}tools: [{{upstream: up, tool: x, alias: 'a b'}}]"), &["`a b`"]),
        (&format!("{up}tools: [{{upstream: up, tool: x, alias: workflow_run}}]"), &["management"]),
        (
            &format!("{up}tools: [{{upstream: up, tool: x, annotations: {{readOnly: true}}}}]"),
            &["`readOnlyHint`?"],
        ),
        (
            &format!(
                "{up}tools: [{{upstream: up, tool: x}}, {{upstream: up, tool: y, alias: up_x}}]"
            ),
            &["twice"],
        ),
        ("workflows: [w]", &["no workflow `w`"]),
    ] {
        assert_refused(gateway.composites.create(format!("name: c\n{yaml}")).await, words);
    }
    assert!(gateway.composites.list().await.unwrap().is_empty());
}

#[tokio::test(start_paused = true)]
async fn an_update_replaces_the_lists_that_it_has_and_leaves_the_rest() {
    let gateway = Gateway::new().await;
    let client = gateway.serve("prompt: Old\ntools: [{upstream: up, tool: echo}]").await;
    let update = async |changes| gateway.composites.update("c", changes).await.unwrap();

    let saved =
        update(json!({"tools": [{"upstream": "up", "tool": "text"}], "prompt": null})).await;
    assert_eq!(saved.value.to_value()["prompt"], "Old");
    assert_eq!(client.tools().await, ["up_text"]);

    let saved =
        update(json!({"upstreams": [{"key": "other", "service": "b"}], "prompt": ""})).await;
    assert_says(&saved.diagnostics[0], &["`up` is gone", "`text`"]);
    assert_eq!((&saved.value.to_value()["tools"], client.tools().await), (&json!([]), Vec::new()));
    assert_eq!(client.0.catalog().borrow().instructions, None);

    let bad = json!({"prompt": "New", "tools": [{"upstream": "up", "tool": "echo"}]});
    assert_refused(gateway.composites.update("c", bad).await, &["tools.0", "`up`"]);
    assert_eq!(gateway.composites.get("c").await.unwrap(), saved.value);
}

#[tokio::test(start_paused = true)]
async fn edits_reach_another_gateway_without_restarting_its_upstreams() {
    let gateway = Gateway::new().await;
    let manifest =
        "name: c\nupstreams: [{key: own, fake: own}]\ntools: [{upstream: own, tool: echo}]";
    gateway.composites.create(manifest).await.unwrap();
    let other = gateway.another().await;
    let client = Client(other.composites.serve("c").await.unwrap());
    assert_eq!(client.tools().await, ["own_echo"]);
    let until_tools = async |count| {
        client.0.catalog().wait_for(|it| it.list(ListKind::Tools).len() == count).await.unwrap();
    };

    gateway.composites.update("c", "tools: [{upstream: own, tool: 'delete_*'}]").await.unwrap();
    until_tools(2).await;
    assert_eq!(gateway.servers.starts(), ["own"]);

    gateway.composites.delete("c").await.unwrap();
    until_tools(0).await;
    assert!(matches!(other.composites.serve("c").await, Err(Error::Unknown { .. })));

    // Nothing of the old one is inherited.
    let again = gateway.composites.create("name: c").await.unwrap().value.to_value();
    assert_eq!((&again["upstreams"], &again["tools"]), (&json!([]), &json!([])));
    gateway.composites.update("c", manifest).await.unwrap();
    until_tools(1).await;
}

#[tokio::test(start_paused = true)]
async fn a_masked_manifest_goes_back_in_with_its_secrets_unless_they_were_moved() {
    let gateway = Gateway::new().await;
    let manifest = json!({
        "name": "c",
        "upstreams": [{"key": "up", "url": "http://127.0.0.1:1/mcp", "headers": {"X-Key": "hush-1"}}],
        "tools": [{"upstream": "up", "tool": "t", "arguments": {"api_key": "hush-2", "key": "plain"}}],
    });
    let stored = gateway.composites.create(manifest).await.unwrap().value;
    let mut shown = stored.to_masked_value();
    assert!(!format!("{shown} {stored:?}").contains("hush"), "{shown}");
    assert_eq!(shown["tools"][0]["arguments"]["key"], "plain");
    assert_eq!(gateway.composites.update("c", shown.clone()).await.unwrap().value, stored);

    shown["tools"][0]["tool"] = "other".into();
    shown["upstreams"][0]["url"] = "http://127.0.0.1:2/mcp".into();
    let refusal = gateway.composites.update("c", shown).await.unwrap_err().to_string();
    assert_eq!(refusal.matches("holds the mask").count(), 2, "{refusal}");
}

#[tokio::test(start_paused = true)]
async fn an_upstream_is_read_as_fd_daas_prints_it() {
    let gateway = Gateway::new().await;
    let row = json!({
        "id": 4, "composite_id": 2, "key": "data", "transport": "http", "command": null, "args": [],
        "env": {}, "cwd": null, "url": "http://127.0.0.1:1", "created_at": "2026-01-31 16:41:55",
    });
    let tool = json!({"upstream": "data", "tool": "read", "alias": null});
    let saved = gateway
        .composites
        .create(json!({"name": "c", "upstreams": [row], "tools": [tool]}))
        .await
        .unwrap();
    assert_eq!(saved.diagnostics, []);
    let upstreams = json!([{"key": "data", "transport": "http", "url": "http://127.0.0.1:1"}]);
    assert_eq!(saved.value.to_value()["upstreams"], upstreams);
}

#[tokio::test(start_paused = true)]
async fn a_service_that_a_composite_uses_is_deleted_only_by_force() {
    let gateway = Gateway::new().await;
    let client = gateway.serve("tools: [{upstream: up, tool: echo}]").await;
    let scope = gateway.registry.for_store();
    assert_says(scope.delete_service("a").await.unwrap_err(), &["composite c"]);
    scope.force_delete_service("a").await.unwrap();
    assert_eq!(client.tools().await, [""; 0]);
    assert_says(
        &gateway.composites.update("c", "prompt: x").await.unwrap().diagnostics[0],
        &["no service `a`"],
    );
    gateway.add(json!({"a": {"fake": "new"}})).await;
    assert_eq!(client.tools().await, ["up_echo"]);
}

#[tokio::test(start_paused = true)]
async fn an_import_keeps_all_that_can_be_used() {
    let gateway = Gateway::new().await;
    let manifest = json!({
        "name": "c",
        "upstreams": [{"key": "up", "service": "a"}, {"key": "bad", "url": "nowhere"}],
        "tools": [{"upstream": "bad", "tool": "x"}, {"upstream": "up", "tool": "echo"}],
        "workflows": ["later"],
    });
    let saved = gateway.composites.import(&manifest).await.unwrap();
    let said: Vec<_> =
        saved.diagnostics.iter().map(|it| format!("{}: {it}", it.severity)).collect();
    assert_says(
        said.join("\n"),
        &["error: `bad` in `upstreams`", "error: `x` in `tools`", "warning: workflows.0"],
    );
    let stored = saved.value.unwrap().to_value();
    assert_eq!(
        (&stored["tools"], &stored["workflows"]),
        (&json!([manifest["tools"][1]]), &json!(["later"]))
    );
    assert!(gateway.composites.import(&manifest).await.unwrap().value.is_none());
}
