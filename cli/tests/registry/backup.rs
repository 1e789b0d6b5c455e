//! `backup` and `restore`

use std::{fs, os::unix::fs::PermissionsExt};

use mcpweave_fixture::{AuthServer, Fixture, Script, Step, binary, open};
use serde_json::{Value, json};

use crate::support::{Home, Login};

async fn backup_of(home: &Home) -> String {
    home.json(&["backup", "all.backup"]).await;
    home.path("all.backup").to_str().unwrap().to_owned()
}

#[tokio::test]
async fn everything_works_on_a_machine_with_another_home_folder() {
    let (old, new) = (Home::new(), Home::new());
    let upstream = Fixture::http(Script::new().tool("a", [Step::Echo]));
    let auth = AuthServer::guarding(&upstream).await;
    for home in [&old, &new] {
        home.write(
            "shop/server.json",
            json!(Script::new().tool("report", [Step::Report])).to_string(),
        );
    }
    old.json_in(
        "shop",
        &["add", "pg", "--project", "--", binary().to_str().unwrap(), "./server.json"],
    )
    .await;
    old.json_in("shop", &["add", "wiki", &auth.url(), "--project"]).await;
    Login::start(old.command(&["-C", "shop", "login", "wiki"])).await.approve(&auth).await;
    old.json_in("shop", &["lock"]).await;
    old.json_in("shop", &["call", "pg_report"]).await;
    old.create(json!({"name": "desk"})).await;
    old.json(&["config", "retention", "5MB"]).await;
    let (token, backup) = (old.token("laptop", &[]).await, backup_of(&old).await);
    assert_eq!(fs::metadata(&backup).unwrap().permissions().mode() & 0o777, 0o600);
    let calls = old.json(&["calls"]).await.to_string();

    new.json(&["restore", &backup]).await;

    let [from, to] = [&old, &new].map(|home| home.path("shop").to_str().unwrap().to_owned());
    assert_eq!(new.json(&["calls"]).await.to_string(), calls.replace(&from, &to));
    assert_eq!(
        new.json_in("shop", &["call", "pg_report", "--locked"]).await["structuredContent"]["cwd"],
        to
    );
    new.json_in("shop", &["call", "wiki_a", "--locked"]).await;
    assert_eq!(new.json(&["config", "retention"]).await["max_bytes"], 5_000_000);
    let (_gateway, origin) = new.serve_http(&[]).await;
    for (token, is_refused) in [(&*token, false), ("other", true)] {
        let headers = [("authorization", &*format!("Bearer {token}"))];
        let status =
            open("GET", &format!("{origin}/composites/desk/mcp"), &headers, "").await.status();
        assert_eq!(status == 401, is_refused, "{status}");
    }
}

#[tokio::test]
async fn a_paused_run_is_resumed_after_a_restore() {
    let (old, new) = (super::released::desk(), Home::new());
    new.json(&["restore", &backup_of(&old).await]).await;
    for list in [&["workflow", "runs"][..], &["workflow", "list"], &["token", "list"], &["logs"]] {
        assert_eq!(new.json(list).await, old.json(list).await);
    }
    let run = new.json(&["workflow", "resume", "6638feb0e68dcadb6602"]).await;
    assert_eq!(run["outputs"], json!({"said": "Hello, Zoë!"}));
}

#[tokio::test]
async fn nothing_is_lost_to_a_wrong_or_damaged_file_or_a_full_store() {
    let home = Home::new();
    let names = async || {
        Value::from_iter(
            home.json(&["list"]).await["services"].as_object().unwrap().keys().cloned(),
        )
    };
    home.add("old", json!({"command": "a"})).await;
    backup_of(&home).await;
    home.add("new", json!({"command": "b"})).await;
    home.run(&["restore", "all.backup"]).await.assert_failed(1, &["not empty", "--replace"]);
    home.run(&["backup", "mcpweave.db"]).await.assert_failed(1, &["is not a backup"]);

    let whole = home.read("all.backup");
    for (text, cause) in [
        (whole[..whole.trim_end().rfind('\n').unwrap()].to_owned(), "not whole"),
        (whole.replace("service", "Service"), "changed or damaged"),
        (whole.replacen(":2,", ":3,", 1), "later mcpweave"),
        (r#"{"mcpServers": {}}"#.into(), "not a backup"),
    ] {
        home.write("bad.backup", text);
        home.run(&["restore", "bad.backup", "--replace"]).await.assert_failed(1, &[cause]);
    }
    assert_eq!(names().await, json!(["new", "old"]));

    home.write("saved.backup", format!("\u{feff}{}", whole.replace('\n', "\r\n")));
    home.json(&["restore", "saved.backup", "--replace"]).await;
    assert_eq!(names().await, json!(["old"]));
}
