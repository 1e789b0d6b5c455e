//! What users, groups and tokens reach.

use mcpweave_fixture::{Client, Era, Fixture, eventually};
use serde_json::json;

use super::support::{assert_refused, home_with, script};
use crate::support::{Home, team::Team, with};

const ROUTES: [&str; 4] = ["/mcp", "/services/db/mcp", "/composites/c/mcp", "/metrics"];

async fn team() -> (Team, Fixture) {
    let (home, server) = home_with(json!({})).await;
    home.create(json!({"name": "c"})).await;
    (Team::serve(home, &[]).await, server)
}

/// Waits until `token` reaches exactly the routes that `expected` says.
async fn until_reaches(team: &Team, token: &str, expected: [bool; 4]) {
    eventually(async || {
        let mut statuses = Vec::new();
        for route in ROUTES {
            statuses.push(team.ask(route, token).await.status());
        }
        let is_expected = statuses == expected.map(|reaches| if reaches { 200 } else { 403 });
        is_expected.then_some(()).ok_or(format!("{statuses:?} is not {expected:?}"))
    })
    .await;
}

#[tokio::test]
async fn a_jwt_reaches_what_is_granted_and_a_scope_only_narrows_that() {
    let (team, _server) = team().await;
    let token = |scope: &str| {
        team.token(json!({"sub": "ana", "groups": ["desk"], "roles": "ops", "scope": scope}))
    };
    until_reaches(&team, &token("mcpweave"), [false; 4]).await;
    let refusal = team.ask("/mcp", &token("mcpweave")).await;
    assert_eq!(refusal.header("www-authenticate"), "", "another scope would not help");

    team.home
        .run_all(&[
            "grant group:desk --composite c",
            "grant group:ops --metrics",
            "grant user:ana --service db",
        ])
        .await;
    for scope in ["mcpweave", "openid"] {
        until_reaches(&team, &token(scope), [false, true, true, true]).await;
    }
    until_reaches(&team, &token("mcpweave:composites/c"), [false, false, true, false]).await;
    until_reaches(&team, &token("mcpweave:misspelled"), [false; 4]).await;
    until_reaches(&team, &team.token_of("desk", &["ana"]), [false; 4]).await;

    team.home
        .run_all(&[
            "grant revoke group:desk",
            "grant user:ana --metrics",
            "grant revoke user:ana --service db",
        ])
        .await;
    until_reaches(&team, &token("openid"), [false, false, false, true]).await;
    let listed = team.home.json(&["grant", "list"]).await;
    assert_eq!(listed["grants"][1], json!({"who": "user:ana", "reach": ["metrics"], "rate": null}));
}

#[tokio::test]
async fn a_block_or_a_revoked_grant_ends_calls_in_flight_and_spares_other_users() {
    for (change, undo) in
        [("block user:ana", "unblock user:ana"), ("grant revoke user:ana", "grant user:ana --all")]
    {
        let (team, server) = team().await;
        team.home.run_all(&["grant user:ana --all", "grant user:ben --all"]).await;
        let [ana, ben] = ["ana", "ben"].map(|user| team.token_of(user, &[]));
        until_reaches(&team, &ben, [true; 4]).await;
        let (hers, his) = (
            team.client("/mcp", Era::Legacy, &ana).await,
            team.client("/mcp", Era::Legacy, &ben).await,
        );
        let her_call = hers.start_call("db_hold", "{}", None).await;
        let received = server.log().wait_call("hold").await;
        let his_call = his.start_call("db_hold", "{}", None).await;

        team.home.run_all(&[change]).await;
        assert_refused(&hers.reply(&her_call).await, "revoked");
        server.log().wait_cancelled(&received).await;
        until_reaches(&team, &ana, [false; 4]).await;
        his.call("db_release", "{}").await;
        assert!(!his.reply(&his_call).await.is_tool_error());

        team.home.run_all(&[undo]).await;
        until_reaches(&team, &ana, [true; 4]).await;
    }
}

#[tokio::test]
async fn a_token_reaches_several_surfaces_or_only_the_metrics_and_loses_those_that_are_deleted() {
    let (team, server) = team().await;
    let metrics = team.home.token("metrics", &["--metrics"]).await;
    let both = team.home.token("both", &["--service", "db", "--composite", "c"]).await;
    until_reaches(&team, &metrics, [false, false, false, true]).await;
    until_reaches(&team, &both, [false, true, true, false]).await;

    team.home.run_all(&["grant user:ana --service db --metrics", "remove db"]).await;
    team.home.add("db", server.entry()).await;
    until_reaches(&team, &both, [false, false, true, false]).await;
    until_reaches(&team, &team.token_of("ana", &[]), [false, false, false, true]).await;
}

#[tokio::test]
async fn a_grant_that_is_mistyped_changes_nothing() {
    let home = Home::new();
    home.run(&["grant", "ana", "--all"]).await.assert_failed(2, &["user:SUBJECT"]);
    home.run(&["grant", "user:ana"]).await.assert_failed(2, &["say what to grant"]);
    home.run(&["grant", "revoke", "user:ana"]).await.assert_failed(1, &["no such grant"]);
    home.run(&["block", "group:desk"]).await.assert_failed(1, &["only a user"]);
    assert_eq!(home.json(&["grant", "list"]).await, json!({"grants": [], "blocked": []}));
}

#[tokio::test]
async fn a_required_header_keeps_callers_off_the_shared_account() {
    let (home, server) = (Home::new(), Fixture::http(script()));
    let settings = json!({"headers": {"X-Key": "shared"}, "forward_headers": ["X-Key"], "require_forwarded": true});
    home.add("db", with(&server, settings)).await;
    let (_gateway, origin) = home.serve_http(&[]).await;
    let url = format!("{origin}/mcp");
    let client = Client::http(&url, Era::Modern).await;

    assert_refused(&client.call("db_read", "{}").await, "your own");
    let call = client.envelope("9", "tools/call", r#"{"name":"db_read"}"#);
    assert_eq!(client.post(&call, &[("x-key", "own")]).await.status, 200);
    let keys: Vec<_> = server
        .log()
        .calls("read")
        .iter()
        .map(|it| it.header("x-key").unwrap().to_owned())
        .collect();
    assert_eq!(keys, ["own"]);
}

#[tokio::test]
async fn a_paused_run_resumes_only_while_a_grant_reaches_its_surface() {
    let (home, _server) = home_with(json!({})).await;
    home.write(
        "w.yaml",
        "name: w\nsteps: [{id: a, type: checkpoint}, {id: b, server: db, tool: read}]",
    );
    home.run_all(&["workflow register w.yaml"]).await;
    home.create(
        json!({"name": "c", "upstreams": [{"key": "db", "service": "db"}], "workflows": ["w"]}),
    )
    .await;
    home.run_all(&["grant group:desk --composite c", "grant group:other --all"]).await;
    let team = Team::serve(home, &[]).await;
    let client =
        team.client("/composites/c/mcp", Era::Modern, &team.token_of("ana", &["desk"])).await;
    let pause =
        async || client.call("w", "{}").await.string("/result/structuredContent/run_id").unwrap();
    let runs = [pause().await, pause().await, pause().await];
    let resume = async |run: usize| team.home.run(&["workflow", "resume", &runs[run]]).await;

    team.home.run_all(&[&format!("workflow resume {}", runs[0])]).await;
    team.home
        .run_all(&["grant group:desk --service db", "grant revoke group:desk --composite c"])
        .await;
    resume(1).await.assert_failed(1, &["user:ana", "grant has been revoked"]);

    team.home
        .run_all(&["grant user:ana --composite c", &format!("workflow resume {}", runs[1])])
        .await;
    team.home.run_all(&["grant revoke user:ana"]).await;
    resume(2).await.assert_failed(1, &["user:ana", "grant has been revoked"]);
    team.home.run_all(&["grant user:ana --all", &format!("workflow resume {}", runs[2])]).await;
}
