//! REST APIs as services, together with the other features.

use mcpweave_fixture::{ApiReply, Client, Era, RestApi, RestRequest};
use serde_json::{Value, json};

use crate::support::{Home, until_tools};

fn spec(server: &str) -> String {
    format!(
        "openapi: 3.0.3
servers: [{{url: '{server}'}}]
paths:
  /shops/{{shop}}/pets:
    get: {{operationId: listPets, summary: List the pets of a shop}}
    post: {{operationId: addPet, requestBody: {{content: {{application/json: {{}}}}}}}}
"
    )
}

async fn home() -> (Home, RestApi) {
    let (home, api) = (Home::new(), RestApi::answering(r#"{"pets": [{"name": "Rex"}]}"#).await);
    home.write("pets.yaml", spec(api.url()));
    (home, api)
}

const SHOP: &str = r#"{"shop": "a"}"#;

#[tokio::test]
async fn add_says_what_a_spec_brings_and_refuses_what_is_no_spec() {
    let (home, api) = home().await;
    let added = home.run(&["add", "pets", "--openapi", "pets.yaml"]).await;
    let report = home.json(&["add", "pets", "--openapi", "pets.yaml"]).await;
    let tokens = &report["apis"]["pets"]["tokens"];
    let line = format!("  1 tool and {tokens} tokens, from {}/; --writes would add 1", api.url());
    assert_eq!((added.stdout.lines().nth(1), &*added.stderr), (Some(&*line), ""));
    assert!((30..100).contains(&tokens.as_u64().unwrap()));

    let paths: serde_json::Map<_, _> =
        (0..41).map(|n| (format!("/{n}"), json!({"get": {}}))).collect();
    home.write("large.json", json!({"openapi": "3.1.0", "paths": paths}).to_string());
    let large = home
        .run(&["add", "large", "--openapi", "large.json", "--base-url", api.url(), "--dry-run"])
        .await;
    assert!(
        large.stdout.contains("41 tools") && large.stderr.contains("--search"),
        "{}",
        large.stderr
    );

    home.write("page.html", "<html>");
    home.run(&["add", "bad", "--openapi", "page.html"])
        .await
        .assert_failed(1, &["web page", "nothing was added"]);
    home.run(&["add", "bad", "--openapi", "large.json"]).await.assert_failed(1, &["--base-url"]);
    home.run(&["add", "bad", "--openapi", "gone.json"]).await.assert_failed(1, &["gone.json"]);
    assert_eq!(home.json(&["list"]).await["services"].as_object().unwrap().len(), 1);
    assert!(api.requests().is_empty());
}

#[tokio::test]
async fn a_write_is_served_only_while_it_is_asked_for() {
    let (home, api) = home().await;
    home.add("pets", json!({"openapi": "pets.yaml", "include_tools": ["list*", "addPet"]})).await;
    let client = home.serve(&[]).await;
    assert_eq!(client.tool_names().await, ["pets_addPet", "pets_listPets"]);
    home.json(&["patch", "pets", r#"{"include_tools": ["*"]}"#]).await;
    until_tools(&client, &["pets_listPets"]).await;
    assert!(client.call("pets_addPet", SHOP).await.at("/error").is_some());
    assert_eq!(home.serve(&[]).await.tool_names().await, ["pets_listPets"]);
    assert!(api.requests().is_empty());
}

#[tokio::test]
async fn the_host_at_the_time_of_add_is_trusted_until_the_service_is_removed() {
    let ((home, api), other) = (home().await, RestApi::answering("{}").await);
    let add = ["add", "pets", "--openapi", "pets.yaml", "-H", "X-Key: secret"];
    home.json(&add).await;
    home.write("pets.yaml", spec(other.url()));
    home.run(&["logout", "pets"]).await;
    home.run(&["call", "pets_listPets", SHOP])
        .await
        .assert_failed(1, &["now names the host", "`base_url`"]);
    assert!(home.run(&["check"]).await.stdout.contains("now names the host"));
    assert!(api.requests().is_empty() && other.requests().is_empty());

    home.json(&["remove", "pets"]).await;
    home.json(&add).await;
    home.json(&["call", "pets_listPets", SHOP]).await;
    assert_eq!(other.last().header("x-key"), Some("secret"));
}

#[tokio::test]
async fn a_composite_fixes_arguments_and_shapes_results_and_a_workflow_reads_them() {
    let (home, api) = home().await;
    let steps = json!([{"id": "list", "server": "pets", "tool": "listPets"}]);
    let rule = json!({"upstream": "pets", "tool": "listPets", "arguments": {"shop": "ours"}, "select": "pets.name"});
    let project = json!({
        "workflows": [{"name": "first", "steps": steps, "outputs": {"name": "$steps.list.result.pets.0.name"}}],
        "composites": [{
            "name": "desk", "tools": [rule], "workflows": ["first"],
            "upstreams": [{"key": "pets", "openapi": "pets.yaml"}],
        }],
    });
    home.write("project.json", project.to_string());
    let client = home.serve(&["--config", "project.json", "--composite", "desk"]).await;
    assert_eq!(client.call("pets_listPets", "{}").await.text(), r#"["Rex"]"#);
    assert_eq!(
        client.call("first", "{}").await.string("/result/structuredContent/name").unwrap(),
        "Rex"
    );
    assert!(api.requests().iter().all(|request| request.line == "GET /shops/ours/pets"));
}

#[tokio::test]
async fn the_lock_withholds_an_operation_whose_path_has_changed() {
    let (home, api) = home().await;
    home.add("pets", json!({"openapi": "pets.yaml", "writes": true})).await;
    home.json(&["lock"]).await;
    let client = home.serve(&["--locked"]).await;
    until_tools(&client, &["pets_addPet", "pets_listPets"]).await;
    let moved = spec(api.url()).replace("    post:", "  /shops/{shop}/close:\n    post:");
    home.write("pets.yaml", moved);
    until_tools(&client, &["pets_listPets"]).await;
}

#[tokio::test]
async fn a_callers_authorization_reaches_only_an_api_that_asks_for_it() {
    let (home, api) = home().await;
    home.add("plain", json!({"openapi": "pets.yaml"})).await;
    home.add("asking", json!({"openapi": "pets.yaml", "forward_headers": ["Authorization"]})).await;
    let (_gateway, origin) = home.serve_http(&[]).await;
    let client = Client::http(&format!("{origin}/mcp"), Era::Legacy).await;
    for (tool, sent) in [("asking_listPets", Some("Bearer theirs")), ("plain_listPets", None)] {
        let call = json!({"name": tool, "arguments": {"shop": "a"}}).to_string();
        client
            .post(&client.envelope("1", "tools/call", &call), &[("authorization", "Bearer theirs")])
            .await;
        assert_eq!(api.last().header("authorization"), sent);
    }
}

#[tokio::test]
async fn client_credentials_give_a_token_and_the_api_gets_no_post_for_that() {
    let token = br#"{"access_token": "granted-token", "token_type": "bearer"}"#;
    let issuer = RestApi::start(|_, _| ApiReply::typed("application/json", token)).await;
    let guard = |request: &RestRequest, _| match request.header("authorization") {
        Some("Bearer granted-token") => ApiReply::ok("[]"),
        _ => ApiReply::status(404, ""),
    };
    let (home, api) = (Home::new(), RestApi::start(guard).await);
    home.write("pets.yaml", spec(api.url()));
    let oauth = json!({"grant_type": "client_credentials", "client_id": "c", "client_secret": "s", "token_url": issuer.url()});
    home.add("pets", json!({"openapi": "pets.yaml", "oauth": oauth})).await;
    home.json(&["login", "pets"]).await;
    assert_eq!(home.run(&["call", "pets_listPets", SHOP]).await.stdout.trim(), "[]");
    assert_eq!(issuer.requests().iter().filter(|it| it.line.starts_with("POST")).count(), 1);
    assert!(api.requests().iter().all(|request| request.line.starts_with("GET ")));
}

#[tokio::test]
async fn a_silent_api_ends_at_the_entrys_timeout_and_check_names_a_bad_operation() {
    let (home, api) = (Home::new(), RestApi::start(|_, _| ApiReply::Hang).await);
    home.write("pets.yaml", spec(api.url()) + "  /bad: {get: {parameters: [{$ref: '#/gone'}]}}");
    home.add("pets", json!({"openapi": "pets.yaml", "call_timeout_ms": 100})).await;
    home.run(&["call", "pets_listPets", SHOP]).await.assert_failed(1, &["100ms"]);
    let report: Value = serde_json::from_str(&home.run(&["check", "--json"]).await.stdout).unwrap();
    assert!(report.to_string().contains("left out `get_bad` (GET /bad)"), "{report}");
}
