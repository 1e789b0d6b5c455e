//! A journal or a database that cannot be used does not stop the serving.

use std::fs;

use mcpweave_fixture::{Client, Era, Fixture};
use serde_json::json;

use super::support::{count, script};
use crate::support::Home;

#[tokio::test]
async fn a_locked_journal_holds_up_neither_a_workflow_nor_a_start() {
    let (home, server) = (Home::new(), Fixture::stdio(script()));
    home.add("s", server.entry()).await;
    home.write(
        "w.json",
        json!({"name": "w", "steps": [{"id": "a", "server": "s", "tool": "count"}]}).to_string(),
    );
    home.json(&["workflow", "register", "w.json"]).await;
    home.create(
        json!({"name": "c", "upstreams": [{"key": "s", "service": "s"}], "workflows": ["w"]}),
    )
    .await;
    let journal = rusqlite::Connection::open(home.path("mcpweave.db.d/journal.db")).unwrap();
    journal.execute_batch("BEGIN IMMEDIATE").unwrap();

    let client = home.serve(&["--composite", "c"]).await;
    for _ in 0..10 {
        let result = client.call("w", "{}").await;
        assert!(result.at("/result").is_some() && !result.is_tool_error(), "{result:?}");
    }
    client.process().wait_stderr(&["is locked by another program"]).await;
}

#[tokio::test]
async fn a_damaged_journal_is_left_as_it_is_and_named() {
    let (home, server) = (Home::new(), Fixture::stdio(script()));
    home.add("s", server.entry()).await;
    home.write("mcp.json", json!({"s": server.entry()}).to_string());
    let journal = home.path("mcpweave.db.d/journal.db");
    let truncated = fs::read(&journal).unwrap()[..5_000].to_vec();
    fs::write(&journal, &truncated).unwrap();
    for flags in [&[][..], &["--config", "mcp.json"]] {
        let client = home.serve(flags).await;
        assert_eq!(count(&client).await, "1");
        client.process().wait_stderr(&["journal.db is damaged"]).await;
    }
    assert!(fs::read(&journal).unwrap() == truncated);
}

#[tokio::test]
async fn where_nothing_can_be_written_the_gateway_serves_and_still_requires_its_tokens() {
    let (home, server) = (Home::new(), Fixture::http(script()));
    home.add("s", server.entry()).await;
    let token = home.token("t", &[]).await;
    // This holds for root too, unlike permissions.
    let mut command = std::process::Command::new("bash");
    command
        .args(["-c", r#"trap '' XFSZ; exec 2> >(cat >&2); ulimit -f 0; exec "$0" serve --http 0"#]);
    command.arg(env!("CARGO_BIN_EXE_mcpweave")).env("MCPWEAVE_DB", home.database());
    let gateway = mcpweave_fixture::Process::spawn(command);
    let url = gateway.wait_url().await;
    gateway.wait_stderr(&["nothing in it can be changed"]).await;
    assert_eq!(count(&Client::http_with_token(&url, Era::Modern, &token).await).await, "1");
    assert_eq!(mcpweave_fixture::open("GET", &url, &[], "").await.status(), 401);

    home.json(&["token", "revoke", "t"]).await;
    let bearer = format!("Bearer {token}");
    mcpweave_fixture::eventually(async || {
        let status =
            mcpweave_fixture::open("GET", &url, &[("authorization", &bearer)], "").await.status();
        if status == 401 { Ok(()) } else { Err(status.to_string()) }
    })
    .await;
}

#[tokio::test]
async fn a_damaged_database_stops_a_config_file_only_where_it_may_hold_tokens() {
    let (home, server) = (Home::new(), Fixture::stdio(script()));
    home.write("mcp.json", json!({"s": server.entry()}).to_string());
    home.write("mcpweave.db", "not a database, and long enough to be taken for one");
    assert_eq!(count(&home.serve(&["--config", "mcp.json"]).await).await, "1");
    home.run(&["serve", "--config", "mcp.json", "--http", "0"])
        .await
        .assert_failed(1, &["is damaged"]);
}
