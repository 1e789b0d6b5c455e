//! What `status` and `logs` say of a service that fails, and how it comes back.

use mcpweave_fixture::{Era, Fixture, Paging, Script, Start, Step, eventually};
use serde_json::json;

use crate::support::{Home, until_tools};

fn counting() -> Script {
    Script::new().tool("count", [Step::Count])
}

#[tokio::test]
async fn an_exit_at_start_shows_its_code_and_last_line() {
    let home = Home::new();
    let dying = Fixture::stdio(counting().start(Start::Exit("no API key".into(), 37)));
    home.add("dying", dying.entry()).await;

    home.run(&["call", "dying_count"]).await.assert_failed(1, &["37", "no API key"]);

    let status = home.status("dying").await;
    assert_eq!(status["status"], "disconnected");
    assert_eq!((&status["exit_code"], &status["stderr"]), (&json!(37), &json!(["no API key"])));
    assert!(home.run(&["logs", "dying"]).await.stdout.contains("dying: no API key"));
}

#[tokio::test]
async fn an_exit_in_a_call_fails_it_and_the_service_recovers_when_it_can() {
    let home = Home::new();
    let ready = home.write("ready", "");
    let script = counting().tool("crash", [Step::Exit("out of memory".into(), 37)]);
    let server = Fixture::stdio(script.start(Start::FailUntil(ready.clone())));
    home.add("s", server.entry()).await;
    let gateway = home.serve(&[]).await;
    assert_eq!(gateway.call("s_count", "{}").await.text(), "1");

    std::fs::remove_file(ready).unwrap();
    let crash = gateway.call("s_crash", "{}").await;
    assert!(crash.is_tool_error(), "{crash:?}");
    assert!(["37", "out of memory"].iter().all(|part| crash.text().contains(part)), "{crash:?}");
    assert!(home.until_status("s", "reconnecting").await["exit_code"].is_number());

    home.write("ready", "");
    assert_eq!(home.until_status("s", "healthy").await["error"], json!(null));
    assert_eq!(gateway.call("s_count", "{}").await.text(), "1");
}

#[tokio::test]
async fn each_broken_service_has_its_reason_and_the_others_run() {
    let (home, good) = (Home::new(), Fixture::stdio(counting()));
    let silent = Fixture::stdio(counting().start(Start::Hang));
    home.add("good", good.entry()).await;
    home.add("absent", json!({"command": "mcpweave-no-such-program"})).await;
    home.add("unset", json!({"command": "x", "env": {"KEY": "${NEVER_SET_ANYWHERE}"}})).await;
    home.add("silent", silent.entry()).await;
    home.json(&["patch", "silent", r#"{"start_timeout_ms": 50}"#]).await;
    let gateway = home.serve(&[]).await;

    until_tools(&gateway, &["good_count"]).await;
    for (service, reason) in [
        ("absent", "`mcpweave-no-such-program` was not found"),
        ("unset", "NEVER_SET_ANYWHERE"),
        ("silent", "did not start within 50ms"),
    ] {
        let error = home.until_status(service, "reconnecting").await["error"].to_string();
        assert!(error.contains(reason), "{error}");
        home.run(&["wait", service, "--timeout", "0"]).await.assert_failed(1, &[reason]);
    }
}

#[tokio::test]
async fn pages_become_one_list_and_a_repeated_cursor_gives_a_warning() {
    let (home, two) = (Home::new(), counting().tool("other", []));
    let paged = Fixture::stdio(two.clone().paging(Paging::Size(1)));
    let stuck = Fixture::stdio(two.paging(Paging::RepeatCursor));
    home.add("paged", paged.entry()).await;
    home.add("stuck", stuck.entry()).await;
    let gateway = home.serve(&[]).await;

    let all = ["paged_count", "paged_other", "stuck_count", "stuck_other"];
    assert_eq!(gateway.tool_names().await, all);
    eventually(async || match home.run(&["logs", "stuck"]).await.stdout {
        logs if logs.contains("cursor") => Ok(()),
        logs => Err(logs),
    })
    .await;
}

#[tokio::test]
async fn a_damaged_database_is_named_and_left_as_it_is() {
    let (home, junk) = (Home::new(), "not a database, ".repeat(100));
    home.write("mcpweave.db", &junk);
    home.run(&["add", "a", "--", "x"]).await.assert_failed(1, &["mcpweave.db"]);
    assert_eq!(std::fs::read_to_string(home.database()).unwrap(), junk);
}

#[tokio::test]
async fn a_crash_can_still_be_seen_once_the_service_is_back() {
    let home = Home::new();
    let server = Fixture::stdio(counting().tool("crash", [Step::Exit("boom".into(), 3)]));
    home.add("s", server.entry()).await;
    let gateway = home.serve(&[]).await;
    gateway.call("s_crash", "{}").await;

    let status = eventually(async || match home.status("s").await {
        status if status["restarted_after"].is_string() => Ok(status),
        status => Err(status.to_string()),
    })
    .await;
    let seen = json!([status["status"], status["exit_code"], status["stderr"]]);
    assert_eq!(seen, json!(["healthy", 3, ["boom"]]));
}

#[tokio::test]
async fn a_call_that_meets_a_forgotten_session_is_sent_once_more() {
    let script = counting().tool("forget", [Step::Echo, Step::ForgetSessions]).only(Era::Legacy);
    for server in [Fixture::sse(script.clone(), "/sse"), Fixture::http(script)] {
        let home = Home::new();
        home.add("s", server.entry()).await;
        let gateway = home.serve(&[]).await;
        gateway.call("s_forget", "{}").await;
        assert_eq!(gateway.call("s_count", "{}").await.text(), "1");
    }
}

#[tokio::test]
async fn a_broken_entry_of_a_served_file_has_its_error_for_a_status() {
    let home = Home::new();
    home.write("mcp.json", r#"{"mcpServers": {"bad": {"comand": "x"}}}"#);
    let _gateway = home.serve(&["--config", "mcp.json"]).await;
    eventually(async || match home.json(&["status"]).await["services"]["bad"].to_string() {
        status if status.contains("did you mean `command`") => Ok(()),
        status => Err(status),
    })
    .await;
}
