//! What earlier releases stored. The files in `tests/data` are never written again.

use std::{fs, path::Path};

use mcpweave_fixture::{binary, open};
use serde_json::{Map, Value, json};

use crate::support::{Home, Outcome, finish};

#[tokio::test]
async fn a_database_of_format_1_opens_whole_and_takes_changes() {
    let home = Home::new();
    home.write("mcpweave.db", include_bytes!("../data/format-1.db"));
    let expected: Value = include_str!("../data/format-1.json").parse().unwrap();

    assert_eq!(printed(&home, "list").await, expected["global"]);
    assert_eq!(printed(&home, "list --agent analyst").await, expected["analyst"]);

    home.json(&["patch", "weather", r#"{"description": "changed"}"#]).await;
    assert_eq!(home.json(&["info", "weather"]).await["used_by"], json!(["analyst"]));
}

/// A home folder with the files of `tests/data/NAME`.
fn copy_of(name: &str) -> Home {
    let (home, data) =
        (Home::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data").join(name));
    let mut pending = vec![data.clone()];
    while let Some(path) = pending.pop() {
        match (fs::read_dir(&path), path.strip_prefix(&data).unwrap().to_str().unwrap()) {
            (Ok(entries), _) => pending.extend(entries.map(|entry| entry.unwrap().path())),
            (_, "journal.db") => {
                _ = home.write("mcpweave.db.d/journal.db", fs::read(&path).unwrap())
            }
            (_, name) => _ = home.write(name, fs::read(&path).unwrap()),
        }
    }
    home
}

/// A composite, a workflow with a paused run, a token, call records, and a lock of each kind.
pub(super) fn desk() -> Home {
    copy_of("format-1-desk")
}

/// `printed.json` has what the release that wrote the files printed for each of some commands.
async fn assert_prints_the_same(home: &Home, commands: usize) {
    let all: Map<String, Value> = home.read("printed.json").parse().unwrap();
    assert_eq!(all.len(), commands);
    for (command, expected) in all {
        assert_eq!(printed(home, &command).await, expected, "{command}");
    }
}

/// Returns what `command` prints, without the keys that those releases lacked.
async fn printed(home: &Home, command: &str) -> Value {
    let arguments: Vec<_> = command.split(' ').chain(["--show-secrets"]).collect();
    let mut printed = home.json(&arguments).await;
    for token in printed.get_mut("tokens").and_then(Value::as_array_mut).into_iter().flatten() {
        let reach = token.as_object_mut().unwrap().remove("reach");
        assert_eq!(reach, Some(json!([token["surface"]])));
    }
    printed
        .to_string()
        .replace(r#","project":null"#, "")
        .replace(r#","from":null"#, "")
        .parse()
        .unwrap()
}

#[tokio::test]
async fn the_documents_runs_and_tokens_of_format_1_read_and_work_as_they_did() {
    let home = desk();
    assert_prints_the_same(&home, 5).await;
    let run = home.json(&["workflow", "resume", "6638feb0e68dcadb6602"]).await;
    assert_eq!(run["outputs"], json!({"said": "Hello, Zoë!"}));

    let (_gateway, origin) = home.serve_http(&[]).await;
    // 403 says that the token is known, and is for its composite alone.
    for (token, status) in [("AyiiX8zM3puHUmWKyUa2QzI_b_OFy1vkNiMe1Zpm8vY", 403), ("other", 401)] {
        let headers = [("authorization", &*format!("Bearer mcpw_{token}"))];
        assert_eq!(open("GET", &format!("{origin}/mcp"), &headers, "").await.status(), status);
    }
}

#[tokio::test]
async fn the_locks_of_format_1_pass_what_they_did_and_withhold_a_change() {
    let home = desk();
    home.json(&["patch", "greeter", &json!({"base_dir": home.path("")}).to_string()]).await;
    for echo_is_served in [true, false] {
        for source in [&[][..], &["--config", "mcpweave.yaml"]] {
            let mut tools = home.command(&[&["tools", "--locked", "--json"], source].concat());
            tools.env("PATH", binary().parent().unwrap());
            let listed = finish(tools).await.stdout;
            assert!(listed.contains("greeter_greet"), "{source:?}: {listed}");
            assert_eq!(listed.contains("greeter_echo"), echo_is_served, "{source:?}");
        }
        home.write("greeter.json", home.read("greeter.json").replace("arrived", "came"));
    }
}

async fn move_shop_to(home: &Home) {
    for service in ["odd", "api"] {
        home.json(&["patch", service, &json!({"base_dir": home.path("")}).to_string()]).await;
    }
}

async fn with_fixture_on_path(home: &Home, arguments: &[&str]) -> Outcome {
    let mut command = home.command(&[arguments, &["--json"]].concat());
    command.env("PATH", binary().parent().unwrap());
    finish(command).await
}

#[tokio::test]
async fn a_journal_of_format_3_keeps_its_calls_logs_and_paused_run() {
    let home = copy_of("journal-3-shop");
    assert_prints_the_same(&home, 7).await;
    move_shop_to(&home).await;

    let run = with_fixture_on_path(&home, &["workflow", "resume", "663d32698760280ec3e5"]).await;
    assert_eq!(run.stdout.parse::<Value>().unwrap()["outputs"], json!({"order": 7}));
    assert_eq!(home.json(&["calls"]).await["calls"].as_array().unwrap().len(), 3);

    // That release left the token of this composite behind when it was deleted.
    home.create(json!({"name": "deleted"})).await;
    let tokens = home.json(&["token", "list"]).await["tokens"].take();
    assert_eq!(Vec::from_iter(tokens.as_array().unwrap().iter().map(|it| &it["name"])), ["kept"]);
}

#[tokio::test]
async fn a_large_journal_of_format_3_is_not_cut_to_the_default() {
    let home = copy_of("journal-3-shop");
    let journal = rusqlite::Connection::open(home.path("mcpweave.db.d/journal.db")).unwrap();
    let grow =
        r#"INSERT INTO logs VALUES (70000000, 0, '[null,"old"]', printf('%.*c', 70000000, 'x'))"#;
    journal.execute(grow, []).unwrap();
    move_shop_to(&home).await;

    with_fixture_on_path(&home, &["call", "odd_quoting"]).await;

    let count = |rows| {
        journal.query_row(&format!("SELECT count(*) FROM {rows}"), [], |row| row.get::<_, u32>(0))
    };
    assert_eq!(count("logs WHERE sequence <= 70000000").unwrap(), 3);
    assert_eq!(count("calls").unwrap(), 3);
}

#[tokio::test]
async fn mending_masking_and_closing_a_schema_are_no_changes_to_an_earlier_lock() {
    let home = copy_of("journal-3-shop");
    move_shop_to(&home).await;
    let served = async |source: &[&str]| {
        let listed = with_fixture_on_path(&home, &[&["tools", "--locked"], source].concat()).await;
        listed.stdout.parse::<Value>().unwrap()["tools"].as_array().unwrap().len()
    };
    let sources = [&[][..], &["--config", "mcp.json"]];
    for source in sources {
        assert_eq!(served(source).await, 4, "{source:?}");
        for check in [&["check", "--locked"][..], &["check", "--offline"]] {
            let report = with_fixture_on_path(&home, &[check, source].concat()).await;
            assert_eq!(report.stdout.parse::<Value>().unwrap()["changes"], json!([]), "{check:?}");
        }
    }
    home.write("odd.json", home.read("odd.json").replace("Signs in", "Logs in"));
    home.write("api/order.graphql", home.read("api/order.graphql").replace("ID!", "Int!"));
    for source in sources {
        assert_eq!(served(source).await, 2, "{source:?}");
    }
}
