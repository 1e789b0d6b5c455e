//! `add`, and reading back what it stored.

use std::{fs, path::Path};

use serde_json::{Value, json};

use crate::support::{Home, finish};

const COMPARED: [&str; 8] =
    ["transport", "command", "args", "env", "cwd", "url", "headers", "enabled"];

fn compared(mut printed: Value) -> Value {
    for service in printed["services"].as_object_mut().unwrap().values_mut() {
        service.as_object_mut().unwrap().retain(|key, _| COMPARED.contains(&key.as_str()));
    }
    printed["services"].take()
}

#[tokio::test]
async fn each_config_case_is_stored_as_expected_and_survives_a_round_trip() {
    let cases =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../registry-core/config/tests/config-cases");
    let paths = |folder| fs::read_dir(folder).unwrap().map(|item| item.unwrap().path());
    let inputs = paths(cases).flat_map(paths).filter(|path| path.file_stem().unwrap() == "input");
    let inputs: Vec<_> = inputs.collect();
    assert!(!inputs.is_empty());
    for input in inputs {
        let expected = fs::read_to_string(input.with_file_name("expected.json")).unwrap();
        let (home, expected) = (Home::new(), expected.parse::<Value>().unwrap());
        // A copy, since the folder's name would supply many of the expected words.
        let name = input.file_name().unwrap().to_str().unwrap();
        home.write(name, fs::read(&input).unwrap());
        let add = ["add", "--file", name, "--show-secrets"];

        if let Some(words) = expected["error_mentions"].as_array() {
            let words: Vec<_> = words.iter().filter_map(Value::as_str).collect();
            home.run(&add).await.assert_failed(1, &words);
            assert_eq!(home.json(&["list"]).await, json!({"services": {}}));
            continue;
        }
        assert_eq!(compared(home.json(&add).await), expected["services"], "{input:?}");
        let listed = home.json(&["list", "--show-secrets"]).await;
        assert_eq!(compared(listed.clone()), expected["services"], "{input:?}");

        let shown = home.json(&["config", "show", "--show-secrets"]).await.to_string();
        for registry in [home, Home::new()] {
            registry.json(&["add", "--text", &shown]).await;
            assert_eq!(registry.json(&["list", "--show-secrets"]).await, listed, "{input:?}");
        }
    }
}

#[tokio::test]
async fn flags_make_an_entry() {
    let home = Home::new();
    let url = "https://weather.example.com/mcp";
    home.json(&["add", "weather", url, "--header", "X-Key:  a: b", "--transport", "sse"]).await;
    home.json(&["add", "notes", "--env", "A=b=c", "--cwd", "x", "--", "my notes", "--json"]).await;

    let expected = json!({
        "notes": {"transport": "stdio", "command": "my notes", "args": ["--json"], "env": {"A": "b=c"}, "cwd": "x"},
        "weather": {"transport": "sse", "url": url, "headers": {"X-Key": "a: b"}},
    });
    assert_eq!(compared(home.json(&["list", "--show-secrets"]).await), expected);
}

#[tokio::test]
async fn a_config_comes_from_standard_input() {
    let home = Home::new();
    let config = home.write("in", "\u{feff}{'a': {'command': 'server', 'disabled': True}}\r\n");
    let mut add = home.command(&["add", "--file", "-"]);
    add.stdin(fs::File::open(config).unwrap());

    assert_eq!(finish(add).await.stdout, "added a: stdio, server\n");
    assert_eq!(home.status("a").await["status"], "disabled");
}

#[tokio::test]
async fn a_dry_run_stores_nothing_and_a_differing_entry_needs_replace() {
    let home = Home::new();
    let command = async || home.json(&["list"]).await["services"]["a"]["command"].take();
    home.json(&["add", "a", "--dry-run", "--", "one"]).await;
    assert_eq!(command().await, Value::Null);

    for _ in 0..2 {
        home.json(&["add", "a", "--", "one"]).await;
    }
    home.run(&["add", "a", "--", "two"]).await.assert_failed(1, &["`command`", "--replace"]);
    assert_eq!(command().await, "one");
    home.json(&["add", "a", "--replace", "--", "two"]).await;
    assert_eq!(command().await, "two");
}

#[tokio::test]
async fn secrets_print_masked_and_a_mask_is_refused() {
    let home = Home::new();
    let url = "https://user:hunter2@example.com/mcp?api_key=hunter2";
    home.add("a", json!({"url": url, "headers": {"X-Key": "hunter2"}})).await;
    home.add("b", json!({"command": "x", "args": ["--token", "hunter2"], "env": {"K": "hunter2"}}))
        .await;

    for command in [&["list"][..], &["info", "a"], &["info", "b"], &["config", "show"]] {
        for format in ["--json", "-v"] {
            let outcome = home.run(&[command, &[format]].concat()).await;
            assert!(outcome.stdout.contains("********"), "{outcome:?}");
            assert!(!format!("{outcome:?}").contains("hunter2"), "{outcome:?}");
        }
    }
    let masked = home.json(&["config", "show"]).await.to_string();
    home.run(&["add", "--replace", "--text", &masked]).await.assert_failed(1, &["mask"]);
}

#[tokio::test]
async fn wrong_usage_exits_with_2() {
    let home = Home::new();
    let usages: [&[&str]; 5] = [
        &["add"],
        &["add", "a"],
        &["add", "a", "https://example.com", "--header", "no colon"],
        &["config", "reset"],
        &["wait", "a", "--status", "fine"],
    ];
    for arguments in usages {
        home.run(arguments).await.assert_failed(2, &[]);
    }
}

#[tokio::test]
async fn a_patch_replaces_a_whole_command_line_and_matches_headers_in_any_case() {
    let home = Home::new();
    home.json(&["add", "a", "--", "uvx", "old"]).await;
    home.json(&["add", "b", "https://example.com", "-HX-One: 1", "-HX-Two: 2"]).await;
    home.json(&["patch", "b", r#"{"headers": {"x-one": null, "x-two": "new"}}"#]).await;
    for (patch, args) in [(r#""npx""#, "old"), (r#""npx a""#, "a"), (r#"["npx", "b"]"#, "b")] {
        home.json(&["patch", "a", &format!(r#"{{"command": {patch}}}"#)]).await;
        let services = &home.json(&["list", "--show-secrets"]).await["services"];
        assert_eq!(services["a"]["args"], json!([args]));
        assert_eq!(services["b"]["headers"], json!({"x-two": "new"}));
    }
}
