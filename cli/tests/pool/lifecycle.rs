//! The pool starts, fails and leaves without help.

use std::{fs, os::unix::fs::PermissionsExt, process::Stdio};

use futures_util::future::join_all;
use mcpweave_fixture::{Fixture, Start, Step, eventually, is_running, signal, wait_gone};
use serde_json::{Value, json};

use super::support::{PoolHome, count, end, script};
use crate::support::with;

#[tokio::test]
async fn many_commands_at_once_make_one_pool_and_one_process() {
    let server = Fixture::stdio(script());
    let home = PoolHome::sharing(&server).await;
    let outcomes = join_all((0..6).map(|_| home.run(&["call", "s_count"]))).await;
    let mut counts: Vec<_> = outcomes.iter().map(|outcome| outcome.stdout.trim()).collect();
    counts.sort_unstable();
    assert_eq!(counts, ["1", "2", "3", "4", "5", "6"], "{outcomes:?}");
}

#[tokio::test]
async fn the_pool_keeps_nothing_of_the_client_that_started_it_and_is_private() {
    let server = Fixture::stdio(script());
    let home = PoolHome::sharing(&server).await;
    let mut shell = tokio::process::Command::new("sh");
    shell.args(["-c", r#""$0" call s_count 7>&1"#, env!("CARGO_BIN_EXE_mcpweave")]);
    shell.env("MCPWEAVE_DB", home.database()).env("UNNAMED", "x").stdin(Stdio::null());
    // This ends only when every copy of the pipes is closed.
    assert_eq!(shell.output().await.unwrap().stdout, b"1\n");

    let pool = home.pool_pid().await;
    assert!(!fs::read_to_string(format!("/proc/{pool}/environ")).unwrap().contains("UNNAMED"));
    assert_eq!(fs::read_link(format!("/proc/{pool}/cwd")).unwrap().as_os_str(), "/");
    let listener = fs::read_link(format!("/proc/{pool}/fd/0")).unwrap().display().to_string();
    let inode = format!(" {} ", listener.trim_matches(|it: char| !it.is_ascii_digit()));
    let sockets = fs::read_to_string("/proc/net/unix").unwrap();
    let path = sockets.lines().find_map(|line| line.split_once(&inode)).unwrap().1;
    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(
        std::path::Path::new(path).ancestors().take(2).map(mode).collect::<Vec<_>>(),
        [0o600, 0o700]
    );
}

#[tokio::test]
async fn a_process_outlives_its_first_gateway_but_not_its_last_and_the_pool_then_leaves() {
    let (home, server) = (PoolHome::new(), Fixture::stdio(script()));
    home.add("s", with(&server, json!({"isolation": "shared", "idle_timeout_ms": 50}))).await;
    let (first, last) = (home.session().await, home.session().await);
    assert_eq!([count(&first).await, count(&last).await], ["1", "2"]);
    let pool = home.pool_pid().await;
    first.process().signal("KILL");
    first.process().wait_exit().await;
    assert_eq!(count(&last).await, "3");
    end(last).await;
    wait_gone(server.log().pids()[0]).await;
    wait_gone(pool).await;
    assert_eq!(home.pool().await, json!({"pid": null, "processes": []}));
}

#[tokio::test]
async fn a_killed_pool_takes_its_servers_along_and_only_the_call_in_flight_fails() {
    let server = Fixture::stdio(script().ignore_end_of_input());
    let home = PoolHome::sharing(&server).await;
    let (busy, other) = (home.session().await, home.session().await);
    assert_eq!(count(&other).await, "1");
    let call = busy.start_call("hang", "{}", None).await;
    server.log().wait_call("hang").await;
    signal(home.pool_pid().await, "KILL");

    let failed = busy.reply(&call).await;
    assert!(failed.text().contains("the pool has ended; the call may have had"), "{failed:?}");
    wait_gone(server.log().pids()[0]).await;
    assert_eq!([count(&busy).await, count(&other).await], ["1", "2"]);
    assert_eq!(server.log().calls("hang").len(), 1);
}

#[tokio::test]
async fn pool_stop_ends_everything_until_the_next_call() {
    let server = Fixture::stdio(script());
    let home = PoolHome::sharing(&server).await;
    assert_eq!(home.json(&["pool", "stop"]).await, json!({"stopped": false}));
    let session = home.session().await;
    assert_eq!(count(&session).await, "1");
    assert_eq!(home.json(&["pool", "stop"]).await, json!({"stopped": true}));
    assert!(!is_running(server.log().pids()[0]));
    assert_eq!(home.until_status("s", "idle").await["error"], Value::Null);
    home.until_no_pool().await;
    assert_eq!(count(&session).await, "1");
}

#[tokio::test]
async fn a_gateway_runs_the_server_itself_if_the_pool_does_not_answer() {
    let server = Fixture::stdio(script());
    let home = PoolHome::sharing(&server).await;
    home.json(&["call", "s_count"]).await;
    let pool = home.pool_pid().await;
    signal(pool, "STOP");
    let outcome = home.run(&["call", "s_count"]).await;
    signal(pool, "CONT");
    assert_eq!(outcome.stdout, "1\n");
    assert_eq!(home.run(&["call", "s_count"]).await.stdout, "2\n");
}

#[tokio::test]
async fn another_build_has_its_own_pool_and_stop_ends_both() {
    let server = Fixture::stdio(script());
    let home = PoolHome::sharing(&server).await;
    // A shell makes the copy, since a file that this process has open for writing cannot be run.
    let mut other = std::process::Command::new("sh");
    other.args(["-c", r#"cp "$0" other && echo >>other && ./other call s_count"#]);
    other.arg(env!("CARGO_BIN_EXE_mcpweave")).current_dir(home.path(""));
    other.env("MCPWEAVE_DB", home.database()).env("HOME", home.path(""));
    assert_eq!(other.output().unwrap().stdout, b"1\n");
    assert_eq!(home.run(&["call", "s_count"]).await.stdout, "1\n");
    home.json(&["pool", "stop"]).await;
    assert_eq!(server.log().pids().into_iter().map(is_running).collect::<Vec<_>>(), [false, false]);
}

#[tokio::test]
async fn a_pooled_servers_failure_is_reported_with_its_cause_and_without_its_secrets() {
    let home = PoolHome::new();
    let settings = json!({"isolation": "shared", "env": {"API_TOKEN": "abcdef123456"}});
    let broken = Fixture::stdio(script().start(Start::Exit("refused abcdef123456".into(), 3)));
    home.add("broken", with(&broken, settings.clone())).await;
    home.run(&["call", "broken_count"]).await.assert_failed(1, &["code 3", "refused ********"]);
    assert_eq!(home.status("broken").await["stderr"][0], "refused ********");

    let server = Fixture::stdio(script().tool("crash", [Step::Exit("out of memory".into(), 4)]));
    home.add("s", with(&server, settings)).await;
    let session = home.session().await;
    assert!(session.call("crash", "{}").await.text().contains("code 4"));
    assert_eq!(count(&session).await, "1");
}

#[tokio::test]
async fn a_server_that_a_command_has_left_hanging_is_replaced_for_a_later_one() {
    let home = PoolHome::new();
    let server = Fixture::stdio(script().tool("block", [Step::WaitFor(home.path("never"))]));
    home.add("s", with(&server, json!({"isolation": "shared"}))).await;
    home.run(&["call", "s_block", "--call-timeout", "1"]).await.assert_failed(1, &["no answer"]);
    eventually(async || match home.run(&["call", "s_count", "--call-timeout", "1"]).await {
        outcome if outcome.stdout == "1\n" => Ok(()),
        outcome => Err(outcome.stderr),
    })
    .await;
    assert_eq!(server.log().pids().len(), 2);
}
