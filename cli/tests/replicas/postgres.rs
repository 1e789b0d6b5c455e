//! The command on PostgreSQL. Only `cargo xtask postgres` runs the tests that need a server.

use std::time::Duration;

use mcpweave_fixture::{Era, Fixture, Postgres, eventually, network::Relay};
use serde_json::json;

use super::support::{KEY, PING, Replica, assert_failed, home_at, on_postgres, script, three};
use crate::support::{Home, with};

#[tokio::test]
async fn a_url_is_never_taken_for_a_path_and_its_password_is_not_shown() {
    // Nothing listens in this folder.
    let empty = Home::new();
    let url = format!("postgres://ana:hunter2@/db?host={}", empty.path("").display());
    for (url, arguments, words) in [
        (&*url, "list", "the database at"),
        (&*url, "install cursor", "has a password"),
        ("mysql://ana:hunter2@localhost/db", "list", "postgres://"),
        (r#""postgres://ana:hunter2@localhost/db""#, "list", "without quotes"),
        ("host=localhost password=hunter2", "list", "postgres://"),
        ("postgres://ana:a@hunter2/b@localhost/db", "list", "%40"),
        (&*url, "--help", ""),
    ] {
        let home = home_at(url);
        let outcome = home.run(&arguments.split(' ').collect::<Vec<_>>()).await;
        assert!(
            outcome.stderr.contains(words) && !format!("{outcome:?}").contains("hunter2"),
            "{outcome:?}"
        );
        assert_eq!(std::fs::read_dir(home.path("")).unwrap().count(), 0);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_registry_moves_to_postgres_and_back_and_is_encrypted_there() {
    let (file, server, upstream) = (Home::new(), Postgres::start(), Fixture::stdio(script()));
    let _pooler = server.pooler().await;
    let url = server.pooled_database();
    file.add("s", with(&upstream, json!({"env": {"API_KEY": "hunter2hunter2"}}))).await;
    file.token("ana", &[]).await;
    file.run_all(&["call s_echo", "backup saved"]).await;
    file.run(&["--db", &url, "list"]).await.assert_failed(1, &["MCPWEAVE_KEY"]);

    let (home, mut back) = (home_at(&url), Home::new());
    home.json(&["restore", file.path("saved").to_str().unwrap()]).await;
    home.run_all(&["backup saved"]).await;
    back.variables.push(("MCPWEAVE_KEY", KEY.into()));
    back.json(&["restore", home.path("saved").to_str().unwrap()]).await;

    for command in [&["config", "show", "--show-secrets"][..], &["token", "list"], &["calls"]] {
        let original = file.json(command).await;
        assert_eq!(
            [home.json(command).await, back.json(command).await],
            [original.clone(), original]
        );
    }
    let bodies = server.execute(&url, "SELECT encode(body, 'escape') FROM mcpweave_documents");
    assert!(bodies.contains("encrypted:") && !bodies.contains("hunter2"));
    assert_eq!(home.serve(&[]).await.call("s_echo", "{}").await.text(), "{}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn without_the_database_sessions_routes_and_takeovers_work_and_the_records_follow() {
    let ((home, server), upstream) = (on_postgres(), Fixture::http(script()));
    home.add("s", upstream.entry()).await;
    home.add("own", with(&upstream, json!({"isolation": "per-client"}))).await;
    home.add("marked", with(&upstream, json!({"approve": ["echo"], "approver": "operator"}))).await;
    home.create(json!({"name": "c", "upstreams": [{"key": "up", "service": "s"}], "tools": [{"upstream": "up", "tool": "*"}]})).await;
    let token = home.token("ana", &[]).await;
    let [a, b, c] = three(&home, &token, &[]).await;
    let kept = a.client(Era::Legacy, &token).await;

    server.stop();
    b.process.wait_stderr(&["cannot be used"]).await;

    home.run(&["disable", "s"]).await.assert_failed(1, &["the database at"]);
    let ended = b.client(Era::Legacy, &token).await;
    ended.via(&c.url).end_session().await;
    let on_route = mcpweave_fixture::Client::http_with_token(
        &format!("{}/composites/c/mcp", c.origin),
        Era::Modern,
        &token,
    )
    .await;
    a.stop("KILL").await;
    assert_eq!(on_route.call("up_echo", "{}").await.text(), "{}");
    for (count, replica) in (1..=4).zip([&b, &c].iter().cycle()) {
        assert_eq!(kept.via(&replica.url).call("own_count", "{}").await.text(), count.to_string());
    }
    assert_failed(&kept.call("marked_echo", "{}").await, "the database at");

    server.resume();
    eventually(async || match home.json(&["calls"]).await["calls"].as_array().unwrap().len() {
        6 => Ok(()),
        count => Err(format!("{count} records")),
    })
    .await;
    b.stop("TERM").await;
    assert_eq!(ended.via(&c.url).post(PING, &[]).await.status, 404);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_replica_that_is_cut_off_for_too_long_stops_serving_and_catches_up() {
    let ((mut home, _server), upstream) = (on_postgres(), Fixture::http(script()));
    home.add("s", upstream.entry()).await;
    let (token, revoked) = (home.token("ana", &[]).await, home.token("ben", &[]).await);
    let (healthy, direct) = (Replica::alone(&home, &[]).await, home.variables[0].1.clone());
    let mut network = Relay::start(&direct, Duration::ZERO);
    home.variables[0].1 = network.url().into();
    let cut_off = Replica::alone(&home, &["--max-outage", "0.1"]).await;
    home.variables[0].1 = direct;
    let (hers, his) =
        (cut_off.client(Era::Legacy, &token).await, cut_off.client(Era::Legacy, &revoked).await);

    network.refuse().await;
    network.silence();
    home.run_all(&["token revoke ben"]).await;
    cut_off.until_readiness("no_database").await;

    assert_eq!(his.post(PING, &[]).await.status, 503);
    assert_eq!(hers.via(&healthy.url).call("s_echo", "{}").await.text(), "{}");
    network.accept();
    cut_off.until_readiness("ready").await;
    eventually(async || match his.post(PING, &[]).await.status {
        401 => Ok(()),
        status => Err(status.to_string()),
    })
    .await;
    assert_eq!(hers.via(&cut_off.url).call("s_echo", "{}").await.text(), "{}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn what_a_replica_learns_while_it_is_cut_off_outlives_it() {
    let ((mut home, _server), upstream) = (on_postgres(), Fixture::http(script()));
    home.add("own", with(&upstream, json!({"isolation": "per-client"}))).await;
    let token = home.token("ana", &[]).await;
    let (healthy, mut network) =
        (Replica::alone(&home, &[]).await, Relay::start(&home.variables[0].1, Duration::ZERO));
    home.variables[0].1 = network.url().into();
    let cut_off = Replica::alone(&home, &[]).await;
    cut_off.until_linked(1, &token).await;
    network.refuse().await;
    network.cut();
    cut_off.process.wait_stderr(&["cannot be used"]).await;

    let (ended, stateful) =
        (cut_off.client(Era::Legacy, &token).await, cut_off.client(Era::Legacy, &token).await);
    ended.end_session().await;
    assert_eq!(stateful.call("own_count", "{}").await.text(), "1");
    cut_off.stop("KILL").await;

    assert_eq!(ended.via(&healthy.url).post(PING, &[]).await.status, 404);
    assert_failed(&stateful.via(&healthy.url).call("own_count", "{}").await, "has stopped");
}
