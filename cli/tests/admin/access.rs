//! Who reaches the dashboard and the admin API.

use std::process::Stdio;

use mcpweave_fixture::{DEADLINE, Fixture, Script, Step, eventually};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use super::support::{Admin, request, status_of};
use crate::support::{Home, team::Team, with};

#[tokio::test]
async fn every_operation_needs_an_admin_credential_even_without_auth() {
    let mut home = Home::new();
    home.variables.push(("MCPWEAVE_TOKEN", "the-fixed-token".into()));
    let all = home.token("all", &[]).await;
    let admin = Admin::serve(&home, &["--no-auth"]).await;
    let description = admin.get("/openapi.json").await;
    let mut routes = vec![
        ("get".to_owned(), "/api/v1/openapi.json".to_owned()),
        ("post".into(), "/ui/add".into()),
    ];
    for (path, item) in description["paths"].as_object().unwrap() {
        let methods = item.as_object().unwrap().keys().filter(|key| *key != "parameters");
        routes.extend(methods.map(|method| (method.clone(), path.clone())));
    }
    assert!(routes.len() > 40);

    for (method, path) in routes {
        let request = || request(&method.to_uppercase(), &(admin.origin.clone() + &path));
        assert_eq!(status_of(request()).await, 401, "{method} {path}");
        assert_eq!(status_of(request().bearer_auth(&all)).await, 403, "{method} {path}");
    }
    let services = || request("GET", &format!("{}/api/v1/services", admin.origin));
    assert_eq!(status_of(services().bearer_auth("the-fixed-token")).await, 401);
    assert_eq!(status_of(services().header("cookie", "mcpweave-ui=1")).await, 401);
}

#[tokio::test]
async fn a_gateway_without_the_flag_has_no_dashboard() {
    let home = Home::new();
    let token = home.token("ops", &["--admin", "--all"]).await;
    let (_gateway, origin) = home.serve_http(&[]).await;

    for path in ["/ui", "/ui/assets/main.js", "/api/v1/services"] {
        assert_eq!(
            status_of(request("GET", &format!("{origin}{path}")).bearer_auth(&token)).await,
            404
        );
    }
}

#[tokio::test]
async fn a_page_has_data_only_with_a_credential() {
    let home = Home::new();
    home.add("private-name", json!({"command": "true", "enabled": false})).await;
    let admin = Admin::serve(&home, &[]).await;
    let page = || request("GET", &format!("{}/ui/services", admin.origin));

    let hinted = page().header("cookie", "mcpweave-ui=1").send().await.unwrap();
    let shown = page().bearer_auth(&admin.token).send().await.unwrap();

    let policy = shown.headers()["content-security-policy"].to_str().unwrap();
    assert!(
        policy.starts_with("default-src 'none'; script-src 'self';") && !policy.contains("unsafe")
    );
    assert!(!hinted.text().await.unwrap().contains("private-name"));
    assert!(shown.text().await.unwrap().contains("private-name"));
}

#[tokio::test]
async fn no_other_origin_can_use_a_credential() {
    let home = Home::new();
    let admin = Admin::serve(&home, &["--allow-origin", "https://app.example"]).await;
    let create = |content_type: &str| {
        let request = request("POST", &format!("{}/api/v1/composites", admin.origin))
            .bearer_auth(&admin.token);
        request.header("content-type", content_type).body(r#"{"name": "c"}"#)
    };

    for (name, value) in [
        ("origin", "https://app.example"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
        ("sec-fetch-site", "same-site"),
        ("host", "rebound.example"),
    ] {
        assert_eq!(
            status_of(create("application/json").header(name, value)).await,
            403,
            "{name}: {value}"
        );
    }
    assert_eq!(status_of(create("text/plain")).await, 415);
    assert_eq!(status_of(create("application/json").header("origin", &admin.origin)).await, 200);
}

#[tokio::test]
async fn a_jwt_needs_an_admin_grant_even_where_scopes_are_trusted() {
    let team = Team::trusting_scopes(&["--admin"]).await;
    let status = async |scope: &str| {
        let token = team.token(json!({"sub": "ana", "scope": scope}));
        status_of(request("GET", &format!("{}/api/v1/services", team.origin)).bearer_auth(token))
            .await
    };
    let until = |wanted: u16| {
        eventually(async move || {
            Some(status("mcpweave:admin").await)
                .filter(|it| *it == wanted)
                .ok_or(format!("not {wanted}"))
        })
    };
    assert_eq!([status("mcpweave").await, status("mcpweave:admin").await], [403, 403]);

    team.home.run_all(&["grant user:ana --admin"]).await;
    until(200).await;
    assert_eq!([status("mcpweave").await, status("mcpweave:composites/c").await], [200, 403]);

    team.home.run_all(&["block user:ana"]).await;
    until(403).await;
}

#[tokio::test]
async fn ui_serves_no_mcp_and_its_link_works_once() {
    let home = Home::new();
    let mut command = tokio::process::Command::from(home.command(&["ui", "--no-open", "--json"]));
    let mut ui = command.stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let mut lines = BufReader::new(ui.stdout.take().unwrap()).lines();
    let line = tokio::time::timeout(DEADLINE, lines.next_line()).await.unwrap().unwrap().unwrap();
    let printed: Value = serde_json::from_str(&line).unwrap();
    let link = printed["url"].as_str().unwrap();
    let origin = link.split("/ui").next().unwrap();

    assert_eq!(status_of(request("GET", &format!("{link}0"))).await, 401);
    assert_eq!(status_of(request("GET", link)).await, 200);
    assert_eq!(status_of(request("GET", link)).await, 401);
    assert_eq!(status_of(request("GET", &format!("{origin}/api/v1/services"))).await, 401);
    assert_eq!(status_of(request("POST", &format!("{origin}/mcp"))).await, 404);
}

#[tokio::test]
async fn revoking_a_token_ends_the_calls_that_it_made_from_a_page_or_the_api() {
    let (home, server) = (Home::new(), Fixture::stdio(Script::new().tool("drop", [Step::Echo])));
    home.add("db", with(&server, json!({"approve": ["drop"], "approver": "operator"}))).await;
    let admin = Admin::serve(&home, &[]).await;
    let token = home.token("leaving", &["--admin"]).await;
    let call = |root: &str| {
        let request = request("POST", &format!("{}{root}/tools/db_drop/call", admin.origin));
        status_of(request.bearer_auth(&token).header("content-type", "application/json").body("{}"))
    };
    let revoke = async {
        eventually(async || {
            admin.get("/approvals").await["approvals"].get(1).map(drop).ok_or("not yet".to_owned())
        })
        .await;
        admin.ok("DELETE", "/tokens/leaving", Value::Null).await;
    };

    assert_eq!(tokio::join!(call("/ui"), call("/api/v1"), revoke), (401, 401, ()));
}
