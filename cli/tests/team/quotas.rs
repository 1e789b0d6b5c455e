//! Rates, and each caller's share of the gateway's limits.

use mcpweave_fixture::{Client, Era, eventually};
use serde_json::json;

use super::support::{assert_refused, home_with};
use crate::support::team::Team;

#[tokio::test]
async fn a_rate_counts_the_calls_that_reach_services_for_tokens_and_users_alike() {
    let (home, server) = home_with(json!({})).await;
    let token = home.token("slow", &["--rate", "2"]).await;
    home.run_all(&["grant group:desk --all --rate 2"]).await;
    let team = Team::serve(home, &[]).await;

    for (number, token) in
        [token, team.token_of("ana", &["desk"]), team.token_of("ben", &["desk"])].iter().enumerate()
    {
        let client = team.client("/mcp", Era::Legacy, token).await;
        for _ in 0..2 {
            client.tool_names().await;
            client.call("no_such_tool", "{}").await;
            assert_eq!(client.call("db_read", "{}").await.text(), "{}");
        }
        // Neither a change of the rules nor another session refills it.
        team.home.token(&format!("later-{number}"), &[]).await;
        let again = team.client("/mcp", Era::Modern, token).await;
        let call = again.envelope("9", "tools/call", r#"{"name":"db_read"}"#);
        let refused = again.open("POST", &format!("{}/mcp", team.origin), &call, &[]).await;
        assert_eq!(refused.status(), 429);
        assert!((1..=31).contains(&refused.header("retry-after").parse().unwrap()));
        assert_eq!(server.log().calls("read").len(), 2 * (number + 1));
    }
}

#[tokio::test]
async fn each_step_of_a_workflow_counts() {
    let (home, server) = home_with(json!({})).await;
    let steps = [(); 3].map(|()| json!({"upstream": "db", "tool": "read"}));
    home.create(json!({"name": "c", "upstreams": [{"key": "db", "service": "db"}], "chains": [{"name": "thrice", "steps": steps}]})).await;
    let token = home.token("slow", &["--rate", "2"]).await;
    let team = Team::serve(home, &[]).await;

    let client = team.client("/composites/c/mcp", Era::Modern, &token).await;
    assert_refused(&client.call("thrice", "{}").await, "rate limit");
    assert_eq!(server.log().calls("read").len(), 2);
}

#[tokio::test]
async fn a_services_rate_is_for_all_callers_together() {
    let (home, server) = home_with(json!({"rate": 1})).await;
    home.run_all(&["grant group:desk --all"]).await;
    let team = Team::serve(home, &[]).await;
    let call = async |user| {
        team.client("/mcp", Era::Modern, &team.token_of(user, &["desk"]))
            .await
            .call("db_read", "{}")
            .await
    };

    assert_eq!(call("ana").await.text(), "{}");
    assert_refused(&call("ben").await, "db has reached its rate limit of 1");
    assert_eq!(server.log().calls("read").len(), 1);
}

#[tokio::test]
async fn one_caller_gets_half_of_the_sessions_and_of_the_calls_in_flight() {
    let (home, server) = home_with(json!({})).await;
    home.run_all(&["grant group:desk --all"]).await;
    let team = Team::serve(home, &["--max-sessions", "4", "--max-calls", "4"]).await;
    let [ana, ben] = ["ana", "ben"].map(|user| team.token_of(user, &["desk"]));

    let hers = [
        team.client("/mcp", Era::Legacy, &ana).await,
        team.client("/mcp", Era::Legacy, &ana).await,
    ];
    let third = Client::http_as(&format!("{}/mcp", team.origin), Era::Legacy, &ana);
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "c", "version": "1"}});
    assert_eq!(
        third.post(&third.envelope("1", "initialize", &hello.to_string()), &[]).await.status,
        429
    );

    for client in &hers {
        client.start_call("db_hold", "{}", None).await;
    }
    eventually(async || (server.log().calls("hold").len() == 2).then_some(()).ok_or(String::new()))
        .await;
    assert_refused(&hers[0].call("db_read", "{}").await, "limit for one caller");
    assert_eq!(
        team.client("/mcp", Era::Legacy, &ben).await.call("db_read", "{}").await.text(),
        "{}"
    );
}

#[tokio::test]
async fn one_callers_many_clients_do_not_end_anothers_process() {
    let (home, _server) = home_with(json!({"isolation": "per-client"})).await;
    home.run_all(&["grant group:desk --all"]).await;
    let team = Team::serve(home, &["--max-isolated", "4"]).await;
    let pid = async |client: &Client| {
        client.call("db_report", "{}").await.value("/result/structuredContent/pid")
    };

    let his = team.client("/mcp", Era::Legacy, &team.token_of("ben", &["desk"])).await;
    let first = pid(&his).await;
    for _ in 0..6 {
        let hers = team.client("/mcp", Era::Legacy, &team.token_of("ana", &["desk"])).await;
        assert_ne!(pid(&hers).await, first);
    }
    assert_eq!(pid(&his).await, first);
}
