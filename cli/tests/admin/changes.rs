//! What the admin API reads and changes.

use mcpweave_fixture::{AuthServer, Fixture, Script, Step};
use serde_json::{Value, json};

use super::support::Admin;
use crate::support::{Home, with};

fn server() -> Fixture {
    Fixture::stdio(Script::new().tool("read", [Step::Echo]).tool("a.b", [Step::Echo]))
}

#[tokio::test]
async fn the_services_are_as_status_prints_them() {
    let (home, server) = (Home::new(), server());
    home.add("db", server.entry()).await;
    home.add("off", with(&server, json!({"enabled": false}))).await;
    let admin = Admin::serve(&home, &[]).await;
    home.until_status("db", "healthy").await;

    assert_eq!(admin.get("/services").await, home.json(&["status"]).await);
}

#[tokio::test]
async fn of_many_edits_of_one_version_exactly_one_is_saved() {
    let (home, server) = (Home::new(), server());
    home.add("db", with(&server, json!({"env": {"KEY": "sk-4f9a1c07be55"}}))).await;
    let admin = Admin::serve(&home, &[]).await;
    let read = admin.get("/services/db").await;
    assert!(!read.to_string().contains("sk-4f9a"));

    let edits = (0..8).map(|editor| {
        let mut settings = read["settings"].clone();
        settings["description"] = json!(format!("editor {editor}"));
        admin.send("PUT", "/services/db", json!({"version": read["version"], "settings": settings}))
    });
    let statuses: Vec<_> =
        futures_util::future::join_all(edits).await.into_iter().map(|(status, _)| status).collect();

    let winner = statuses.iter().position(|status| *status == 200).unwrap();
    assert_eq!(statuses.iter().filter(|status| **status == 409).count(), 7);
    let stored = &home.json(&["config", "show", "--show-secrets"]).await["mcpServers"]["db"];
    assert_eq!(
        (&stored["description"], &stored["env"]["KEY"]),
        (&json!(format!("editor {winner}")), &json!("sk-4f9a1c07be55"))
    );
    let event = &admin.get("/audit?kind=change").await["events"][0];
    assert_eq!((&event["target"], &event["actor"]["name"]), (&json!("service db"), &json!("ops")));
}

#[tokio::test]
async fn picking_a_tool_again_restores_the_fixed_arguments_of_its_glob() {
    let (home, server) = (Home::new(), server());
    home.add("db", server.entry()).await;
    let tools = json!([{"upstream": "store", "tool": "*", "arguments": {"tenant": "ours"}}]);
    home.create(
        json!({"name": "c", "upstreams": [{"key": "store", "service": "db"}], "tools": tools}),
    )
    .await;
    let admin = Admin::serve(&home, &[]).await;
    let own_name = &admin.get("/tools?q=a_b").await["tools"][0]["own_name"];
    assert_eq!(own_name, "a.b");
    let pick = |picked: bool| {
        admin.ok(
            "PUT",
            "/composites/c/tools",
            json!({"service": "db", "tool": own_name, "picked": picked}),
        )
    };

    pick(false).await;
    assert_eq!(home.composite_tools(&[]).await, ["store_read"]);
    pick(true).await;

    assert_eq!(admin.get("/composites/c").await["manifest"]["tools"], tools);
}

#[tokio::test]
async fn a_replaced_manifest_loses_what_it_leaves_out() {
    let home = Home::new();
    home.create(json!({"name": "c", "prompt": "Old.", "budget": 9000, "search": true, "max_bytes": 999, "approve": ["*"], "approver": "operator"})).await;
    home.create(json!({"name": "plain"})).await;
    let admin = Admin::serve(&home, &[]).await;
    let version = &admin.get("/composites/c").await["version"];

    admin.ok("PUT", "/composites/c", json!({"version": version, "manifest": "name: c"})).await;

    let mut expected = admin.get("/composites/plain").await["manifest"].take();
    expected["name"] = json!("c");
    assert_eq!(admin.get("/composites/c").await["manifest"], expected);
}

#[tokio::test]
async fn the_services_of_a_config_file_cannot_be_changed() {
    let (home, server) = (Home::new(), server());
    home.write("mcp.json", json!({"mcpServers": {"db": server.entry()}}).to_string());
    let admin = Admin::serve(&home, &["--config", "mcp.json"]).await;

    for (method, path, body) in [
        ("POST", "/services", json!({"name": "other", "command": "true"})),
        ("PUT", "/services/db/enabled", json!({"enabled": false})),
        ("DELETE", "/services/db", Value::Null),
        ("POST", "/composites", json!({"name": "c"})),
    ] {
        let (status, reply) = admin.send(method, path, body).await;
        assert!(
            status == 409 && reply["error"].as_str().unwrap().contains("mcp.json"),
            "{path}: {reply}"
        );
    }
    let review = admin.ok("POST", "/lock/review", json!({})).await;
    admin.ok("PUT", "/lock", json!({"digest": review["digest"]})).await;
    assert!(home.read("mcpweave.lock").contains("a.b"));
}

#[tokio::test]
async fn a_team_gateway_leaves_the_clients_on_its_machine_alone() {
    let home = Home::new();
    let admin = Admin::serve(&home, &[]).await;

    for path in ["/import", "/clients/cursor/install", "/clients/cursor/uninstall"] {
        assert_eq!(admin.send("POST", path, json!({})).await.0, 409, "{path}");
    }
}

#[tokio::test]
async fn a_sign_in_that_one_replica_began_is_completed_at_another() {
    let (home, server) = (Home::new(), Fixture::http(Script::new().tool("read", [Step::Echo])));
    let auth = AuthServer::guarding(&server).await;
    home.add("db", json!({"url": auth.url()})).await;
    let first = Admin::serve(&home, &[]).await;
    let second = Admin::serve_with(&home, &[], first.token.clone()).await;

    let url = first.ok("POST", "/services/db/login", Value::Null).await["url"].take();
    assert_eq!(second.get("/services/db/login").await["url"], url);
    let address = auth.approve(url.as_str().unwrap()).await;
    second.ok("PUT", "/services/db/login", json!({"address": address})).await;

    assert_eq!(second.get("/services/db/login").await["signed_in"], true);
    home.until_status("db", "healthy").await;
}

#[tokio::test]
async fn a_tool_that_a_wider_pattern_excludes_is_picked_with_its_fixed_arguments() {
    let (home, server) = (Home::new(), server());
    home.add("db", server.entry()).await;
    let tools = json!([{"upstream": "db", "tool": "*", "exclude": ["re*"], "arguments": {"tenant": "ours"}}]);
    home.create(
        json!({"name": "c", "upstreams": [{"key": "db", "service": "db"}], "tools": tools}),
    )
    .await;
    let admin = Admin::serve(&home, &[]).await;

    admin
        .ok("PUT", "/composites/c/tools", json!({"service": "db", "tool": "read", "picked": true}))
        .await;

    let call = json!({"arguments": {"tenant": "theirs"}});
    let reply = admin.ok("POST", "/tools/db_read/call?scope=composite:c", call).await;
    assert_eq!(reply["result"]["structuredContent"], json!({"tenant": "ours"}));
}
