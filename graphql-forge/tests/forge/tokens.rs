use std::{fs, time::Duration};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use futures_util::future::join_all;
use mcpweave_fixture::{ApiReply, GraphqlApi, eventually, is_running};

use super::support::{Folder, assert_has, quiet_api};

/// Prints `t1`, then `t2`.
const COUNTING: &str = "token_command: echo run >> runs; echo \" t$(grep -c run runs)\"";

fn folder(api: &GraphqlApi, settings: &str) -> Folder {
    Folder::new(api, settings).with("t.graphql", "mutation { a }")
}

fn runs(folder: &Folder) -> usize {
    fs::read_to_string(folder.path().join("runs")).unwrap().lines().count()
}

#[tokio::test]
async fn a_hundred_calls_run_the_command_once_and_once_more_when_its_token_is_refused() {
    let api = GraphqlApi::start(|request, nth| match request.header("authorization") {
        Some("Bearer t1") if nth < 100 => ApiReply::ok("{}"),
        Some("Bearer t2") => ApiReply::ok("{}"),
        _ => ApiReply::status(401, ""),
    })
    .await;
    let folder = folder(&api, COUNTING);
    let forge = folder.open().await;
    for expected in [1, 2] {
        join_all((0..100).map(|_| forge.text("t", "{}"))).await;
        assert_eq!(runs(&folder), expected);
    }
}

#[tokio::test]
async fn a_token_that_is_always_refused_is_renewed_once() {
    let api = GraphqlApi::start(|_, _| ApiReply::status(401, "no")).await;
    let folder = folder(&api, COUNTING);
    assert_has(&folder.open().await.error("t", "{}").await, &["HTTP 401"]);
    assert_eq!((runs(&folder), api.requests().len()), (2, 2));
}

#[tokio::test]
async fn a_token_lasts_for_its_ttl_or_until_its_expiry() {
    let api = quiet_api().await;
    let expired = format!("echo e30.{}.sig", BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp":1}"#));
    for (settings, pause, expected) in [
        (COUNTING.to_owned(), 200, 1),
        (COUNTING.to_owned(), 301, 2),
        (format!("{COUNTING}\ntoken_ttl: 1h"), 301, 1),
        (format!("{COUNTING}\ntoken_ttl: 0"), 0, 2),
        (format!("token_command: echo run >> runs; {expired}"), 0, 2),
    ] {
        let folder = folder(&api, &settings);
        let forge = folder.open().await;
        forge.text("t", "{}").await;
        tokio::time::pause();
        tokio::time::advance(Duration::from_secs(pause)).await;
        tokio::time::resume();
        forge.text("t", "{}").await;
        assert_eq!(runs(&folder), expected, "{settings}");
    }
}

#[tokio::test]
async fn the_command_sees_only_the_variables_that_it_is_given() {
    let api = quiet_api().await;
    let command = "token_command: echo \"$CARGO_PKG_NAME/$OWN\"";
    for (settings, token) in [
        ("env: {OWN: 1.50}", "/1.50"),
        ("env_passthrough: true", concat!(env!("CARGO_PKG_NAME"), "/")),
        ("env_passthrough: true\nenv: {CARGO_PKG_NAME: mine}", "mine/"),
    ] {
        folder(&api, &format!("{command}\n{settings}")).open().await.text("t", "{}").await;
        assert_eq!(api.last().header("authorization").unwrap(), format!("Bearer {token}"));
    }
}

#[tokio::test]
async fn a_command_that_fails_says_why_and_nothing_is_sent() {
    let api = quiet_api().await;
    for (command, words) in [
        (
            "echo \"$KEY is stale\" >&2; exit 3",
            &["token_command failed", "3", "******** is stale"][..],
        ),
        ("no-such-program-here", &["env_passthrough"]),
        ("'true'", &["no token"]),
        ("echo a; echo b", &["more than one line"]),
        ("head -c 1000000 /dev/zero", &["64 KiB"]),
    ] {
        let folder =
            folder(&api, &format!("token_command: {command}\nenv: {{KEY: a-long-secret}}"));
        assert_has(&folder.open().await.error("t", "{}").await, words);
    }
    assert!(api.requests().is_empty());
}

#[tokio::test]
async fn a_hung_command_is_an_error_and_is_stopped_with_what_it_started() {
    let api = quiet_api().await;
    let hung = "token_command: tail -f /dev/null & echo $! > pid; wait";
    let hasty = folder(&api, &format!("{hung}\ntimeout: 20ms"));
    let error = hasty.open().await.error("t", "{}").await;
    assert_has(&error, &["token_command did not finish within 20ms"]);

    let patient = folder(&api, hung);
    let forge = patient.open().await;
    let started = eventually(async || {
        let text = fs::read_to_string(patient.path().join("pid")).unwrap_or_default();
        text.trim().parse().map_err(|_| "it has not started".to_owned())
    });
    let pid = tokio::select! {
        pid = started => pid,
        reply = forge.call("t", "{}") => panic!("{reply:?}"),
    };
    eventually(async || if is_running(pid) { Err("it still runs".into()) } else { Ok(()) }).await;
}
