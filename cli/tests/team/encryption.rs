//! Stored credentials under a key.

use std::{fs, path::Path};

use mcpweave_fixture::{AuthServer, Client, Era, Fixture};
use serde_json::json;

use super::support::{home_with, script};
use crate::support::{Home, Login, Outcome, finish};

async fn with_key(home: &Home, key: &str, arguments: &[&str]) -> Outcome {
    let mut command = home.command(arguments);
    command.env("MCPWEAVE_KEY", key);
    finish(command).await
}

async fn new_key(home: &Home) -> String {
    home.run(&["secret", "key"]).await.stdout.trim().to_owned()
}

/// Returns all the bytes of the database, its journal and their logs.
fn stored(home: &Home) -> String {
    let files = |folder: &Path| fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    let own = files(&home.path("")).filter(|file| file.to_string_lossy().contains("mcpweave.db"));
    let contents =
        own.chain(files(&home.path("mcpweave.db.d"))).filter_map(|file| fs::read(file).ok());
    String::from_utf8_lossy(&contents.flatten().collect::<Vec<_>>()).into_owned()
}

#[tokio::test]
async fn what_was_stored_earlier_is_encrypted_and_no_old_page_keeps_it() {
    let (home, _server) = home_with(json!({"env": {"KEY": "PLANTED-entry"}})).await;
    let remote = Fixture::http(script());
    let auth = AuthServer::guarding(&remote).await;
    home.add("remote", json!({"url": auth.url()})).await;
    Login::start(home.command(&["login", "remote"])).await.approve(&auth).await;
    home.add("gone", json!({"command": "x", "env": {"KEY": "PLANTED-deleted ".repeat(2_000)}}))
        .await;
    home.run_with_input(&["secret", "set", "named"], "PLANTED-named").await;
    home.write("w.yaml", "name: w\nsteps: [{id: a, type: checkpoint}, {id: b, server: db, tool: read, args: {password: $params.password}}]");
    home.run_all(&[
        "remove gone",
        "workflow register w.yaml",
        "workflow run w password=PLANTED-parameter",
    ])
    .await;
    // A running gateway keeps the write-ahead logs from being deleted.
    let (_gateway, origin) = home.serve_http(&[]).await;
    for planted in ["PLANTED-entry", "PLANTED-named", "PLANTED-parameter", "ISSUED"] {
        assert!(stored(&home).contains(planted), "{planted}");
    }

    home.run_all(&["secret key --file the.key", "backup all.backup"]).await;
    for text in [stored(&home), home.read("all.backup")] {
        assert!(!text.contains("PLANTED") && !text.contains("ISSUED"));
    }
    let mode = std::os::unix::fs::PermissionsExt::mode(
        &fs::metadata(home.path("the.key")).unwrap().permissions(),
    );
    assert_eq!(mode & 0o777, 0o600);

    home.run_all(&["call remote_read"]).await;
    let run = home.json(&["workflow", "runs"]).await["runs"][0]["run_id"].take();
    assert_eq!(
        home.json(&["workflow", "resume", run.as_str().unwrap()]).await["status"],
        "completed"
    );
    auth.expire_access_tokens(0);
    let client = Client::http(&format!("{origin}/mcp"), Era::Legacy).await;
    assert_eq!(client.call("remote_read", "{}").await.text(), "{}");
    assert!(
        !stored(&home).contains("ISSUED"),
        "a gateway from before the key stores its renewal encrypted"
    );
}

#[tokio::test]
async fn a_wrong_or_missing_key_loses_nothing_and_the_key_can_be_changed() {
    let (home, _server) = home_with(json!({"env": {"KEY": "kept"}})).await;
    let (first, wrong) = (new_key(&home).await, new_key(&home).await);
    assert_eq!(with_key(&home, &first, &["backup", "first.backup"]).await.code, Some(0));

    for command in [
        &["list"][..],
        &["config", "reset", "--yes"],
        &["serve"],
        &["serve", "--http", "127.0.0.1:0"],
    ] {
        home.run(command).await.assert_failed(1, &["MCPWEAVE_KEY is not set"]);
        with_key(&home, &wrong, command).await.assert_failed(1, &["is not the key"]);
        with_key(&home, "", command).await.assert_failed(1, &["MCPWEAVE_KEY"]);
    }
    let second = with_key(&home, &first, &["secret", "key", "--change"]).await.stdout;
    with_key(&home, &first, &["list"]).await.assert_failed(1, &["is not the key"]);
    let report = with_key(&home, &second, &["--json", "call", "db_report"]).await.stdout;
    assert!(report.contains("kept") && !report.contains(second.trim()), "{report}");

    let restore = ["restore", "first.backup", "--replace"];
    with_key(&home, &second, &restore).await.assert_failed(1, &["another key", "--key-file"]);
    home.write("first.key", format!("\u{feff}{first}\r\n"));
    let restored =
        with_key(&home, &second, &[&restore[..], &["--key-file", "first.key"]].concat()).await;
    assert_eq!(restored.code, Some(0), "{restored:?}");
    assert!(with_key(&home, &second, &["list"]).await.stdout.contains("db"));
}

#[tokio::test]
async fn a_key_file_may_be_moved_and_is_never_written_into_a_client() {
    let (home, _server) = home_with(json!({})).await;
    home.run_all(&["secret key --file the.key"]).await;
    fs::rename(home.path("the.key"), home.path("moved.key")).unwrap();
    home.run(&["list"]).await.assert_failed(1, &["the.key", "put it back"]);
    home.run_all(&["secret key --file moved.key", "list"]).await;

    let key = home.read("moved.key");
    assert_eq!(with_key(&home, &key, &["install", "cursor"]).await.code, Some(0));
    assert!(!home.read(".cursor/mcp.json").contains(key.trim()));
}

#[tokio::test]
async fn an_ordinary_file_is_never_taken_for_a_key_and_only_a_key_can_be_changed() {
    let (home, _server) = home_with(json!({})).await;
    let variable = format!("MCPWEAVE_KEY={}", new_key(&home).await);
    for text in ["a note that is longer than thirty-two characters", &variable] {
        home.write("file", text);
        home.run(&["secret", "key", "--file", "file"]).await.assert_failed(1, &["another path"]);
    }
    home.run(&["secret", "key", "--change"]).await.assert_failed(1, &["no key to change"]);
    home.run_all(&["secret key --file first", "secret key --file second"]).await;
    home.run(&["secret", "key", "--change"]).await.assert_failed(1, &["--file"]);
    fs::remove_file(home.path("first")).unwrap();
    home.run_all(&["call db_read"]).await;
}

#[tokio::test]
async fn a_gateway_that_can_no_longer_read_its_settings_stops() {
    let (home, _server) = home_with(json!({})).await;
    let (gateway, _) = home.serve_http(&[]).await;
    with_key(&home, &new_key(&home).await, &["list"]).await;
    gateway.wait_stderr(&["error", "MCPWEAVE_KEY is not set"]).await;
    assert_eq!(gateway.wait_exit().await.code(), Some(1));
}
