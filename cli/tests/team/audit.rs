//! The audit of calls, refusals and changes.

use futures_util::future::join_all;
use mcpweave_fixture::{Client, Era, eventually, open};
use serde_json::{Value, json};

use super::support::{events, home_with};
use crate::support::{Home, team::Team};

#[tokio::test]
async fn it_says_who_did_what_and_from_where_after_a_clean_stop() {
    let (home, _server) = home_with(json!({})).await;
    home.run_all(&["grant user:ana --all", r#"patch db {"timeout":9}"#]).await;
    let team = Team::serve(home, &["--manage", "edit", "--record-arguments"]).await;
    let hers = team.client("/mcp", Era::Modern, &team.token_of("ana", &[])).await;
    let call =
        hers.envelope("9", "tools/call", r#"{"name":"db_read","arguments":{"note":"private"}}"#);
    hers.post(&call, &[("x-forwarded-for", "198.51.100.7")]).await;
    assert!(
        !hers
            .call("composite_create_manifest", r#"{"name":"c","upstreams":[],"tools":[]}"#)
            .await
            .is_tool_error()
    );
    assert_eq!(team.ask("/mcp", &team.token_of("ben", &[])).await.status(), 403);
    assert_eq!(open("GET", &format!("{}/metrics", team.origin), &[], "").await.status(), 401);
    team.gateway.signal("TERM");
    team.gateway.wait_exit().await;

    let home = &team.home;
    assert_eq!(
        events(home, &["--kind", "change"]).await,
        [
            "operator: service db created",
            "operator: grant user:ana created",
            "operator: service db changed",
            "ana: composite c created"
        ]
    );
    assert_eq!(
        events(home, &["--kind", "refusal"]).await,
        ["ben: /mcp not_granted", "(unknown): /metrics no_token"]
    );
    assert_eq!(
        events(home, &["--caller", "user:ana", "--kind", "call"]).await,
        ["ana: db_read ok", "ana: composite_create_manifest ok"]
    );
    assert!(
        events(home, &["--until", "1h"]).await.is_empty()
            && events(home, &["--kind", "gap"]).await.is_empty()
    );

    let export = home.run(&["audit", "--jsonl", "--since", "1h"]).await.stdout;
    let lines: Vec<Value> = export.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(json!({"events": lines}), home.json(&["audit"]).await);
    assert_eq!(lines.iter().find(|it| it["target"] == "db_read").unwrap()["from"], "198.51.100.7");
    assert!(!export.contains("private"), "{export}");
}

#[tokio::test]
async fn a_flood_loses_no_event() {
    let (home, _server) = home_with(json!({})).await;
    let client = home.serve(&[]).await;
    for _ in 0..20 {
        join_all((0..100).map(|_| client.call("db_read", "{}"))).await;
    }
    client.close_input().await;
    client.process().wait_exit().await;
    assert_eq!(events(&home, &["--kind", "call"]).await.len(), 2_000);
}

#[tokio::test]
async fn a_gateway_that_is_killed_leaves_a_gap() {
    let (home, _server) = home_with(json!({})).await;
    let (gateway, origin) = home.serve_http(&[]).await;
    Client::http(&format!("{origin}/mcp"), Era::Modern).await.call("db_read", "{}").await;
    eventually(async || {
        (events(&home, &["--kind", "call"]).await.len() == 1).then_some(()).ok_or(String::new())
    })
    .await;
    assert!(events(&home, &["--kind", "gap"]).await.is_empty());

    gateway.signal("KILL");
    gateway.wait_exit().await;
    assert_eq!(events(&home, &["--kind", "gap"]).await, ["(unknown): audit gateway_died"]);
    assert!(home.run(&["audit", "--kind", "call"]).await.stderr.contains("1 gap"));
}

#[tokio::test]
async fn events_are_kept_for_90_days_and_a_change_of_that_for_ever() {
    let home = Home::new();
    assert_eq!(home.json(&["audit", "retention"]).await["retention_sec"], 90 * 86_400);
    home.run(&["audit", "retention", "30"]).await.assert_failed(2, &["unit"]);
    home.run_all(&["audit retention 80d"]).await;
    for (name, days) in [("older", 81_u64), ("newer", 79)] {
        home.add(name, json!({"command": "x"})).await;
        let age = "UPDATE documents SET body = json_set(body, '$[0].time_us', (body ->> '$[0].time_us') - ?1)
        WHERE kind = 'audit' AND (body LIKE '%' || ?2 || '%' OR body LIKE '%retention%')";
        let microseconds = (days * 86_400_000_000) as i64;
        rusqlite::Connection::open(home.database())
            .unwrap()
            .execute(age, (microseconds, name))
            .unwrap();
    }
    assert_eq!(
        events(&home, &[]).await,
        ["operator: setting audit-retention created", "operator: service newer created"]
    );
}

#[tokio::test]
async fn a_refused_jwt_has_its_reason() {
    let team = Team::serve(Home::new(), &[]).await;
    for changes in [json!({"aud": "other"}), json!({"exp": 1}), json!({"groups": ["Desk"]})] {
        team.ask("/mcp", &team.token(changes)).await;
    }
    team.gateway.signal("TERM");
    team.gateway.wait_exit().await;
    let audit = team.home.run(&["audit", "--kind", "refusal"]).await.stdout;
    assert!(
        ["another audience", "expired", "(Desk)"].iter().all(|it| audit.contains(it)),
        "{audit}"
    );
}

#[tokio::test]
async fn it_names_the_operator_who_calls_or_resumes_and_a_revoked_token_is_not_resumed() {
    let (home, _server) = home_with(json!({})).await;
    home.write(
        "w.yaml",
        "name: w\nsteps: [{id: a, type: checkpoint}, {id: b, server: db, tool: read}]",
    );
    home.run_all(&["workflow register w.yaml", "call db_read"]).await;
    home.create(
        json!({"name": "c", "upstreams": [{"key": "db", "service": "db"}], "workflows": ["w"]}),
    )
    .await;
    let tokens = [home.token("kept", &[]).await, home.token("revoked", &[]).await];
    let (_gateway, origin) = home.serve_http(&[]).await;
    let mut runs = Vec::new();
    for token in tokens {
        let client =
            Client::http_with_token(&format!("{origin}/composites/c/mcp"), Era::Modern, &token)
                .await;
        runs.push(client.call("w", "{}").await.string("/result/structuredContent/run_id").unwrap());
    }

    home.run_all(&[
        "token revoke revoked",
        "token create revoked",
        &format!("workflow resume {}", runs[0]),
    ])
    .await;
    home.run(&["workflow", "resume", &runs[1]])
        .await
        .assert_failed(1, &["token:revoked", "revoked"]);
    assert_eq!(events(&home, &["--kind", "approval"]).await, ["operator: workflow w resumed"]);
    assert_eq!(events(&home, &["--kind", "call"]).await[0], "operator: db_read ok");
}

#[tokio::test]
async fn a_restore_loses_no_event_shortens_no_retention_and_lifts_no_block() {
    let ((old, _server), (new, _other)) = (home_with(json!({})).await, home_with(json!({})).await);
    old.run_all(&["call db_read", "token create t", "audit retention 10d", "backup all"]).await;
    new.run_all(&["call db_drop", "audit retention 365d", "block user:ana"]).await;
    let backup = old.path("all");
    let restore = ["restore", backup.to_str().unwrap(), "--replace"];
    assert!(
        new.run(&restore)
            .await
            .stderr
            .contains("valid again, so revoke any that should not be: token t")
    );
    new.json(&restore).await;

    assert_eq!(
        events(&new, &["--kind", "call"]).await,
        ["operator: db_read ok", "operator: db_drop ok"]
    );
    assert_eq!(new.json(&["audit", "retention"]).await["retention_sec"], 365 * 86_400);
    assert_eq!(new.json(&["grant", "list"]).await["blocked"], json!(["user:ana"]));
    assert!(events(&new, &[]).await.contains(&"operator: registry restored".into()));
}
