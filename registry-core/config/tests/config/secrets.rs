use mcpweave_config::{Environment, Reader, Secret, Source};
use serde_json::json;

use crate::entry;

#[test]
fn a_credential_is_hidden_wherever_it_is() {
    let args = |args: &[&str]| json!({"command": "x", "args": args});
    for given in [
        json!({"command": "x", "env": {"ANY": "hunter2"}}),
        json!({"command": "x", "env": {"DB": "postgres://me:hunter2@db/app"}}),
        json!({"command": "x", "headers": {"Unused": "hunter2"}}),
        json!({"command": "x --token hunter2"}),
        json!({"url": "https://a", "headers": {"Any": "Bearer hunter2"}}),
        json!({"url": "https://me:hunter2@a/mcp"}),
        json!({"url": "https://hunter2@a/mcp"}),
        json!({"url": "https://a/mcp?team=blue&apiKey=hunter2#top"}),
        json!({"url": "https://a", "oauth": {"clientId": "c", "clientSecret": "hunter2"}}),
        json!({"url": "https://a", "auth": {"type": "bearer", "value": "hunter2"}}),
        args(&["--api-key=hunter2"]),
        args(&["-e", "ANY=hunter2"]),
        args(&["--env=ANY=hunter2"]),
        args(&["--header", "Any: hunter2"]),
        args(&["Authorization: Bearer hunter2"]),
        args(&["--db=postgres://me:hunter2@db/app"]),
        args(&["Server=db;User Id=me;Password=hunter2"]),
        args(&["--config", r#"{"githubToken": "hunter2"}"#]),
        args(&["-c", "cd a && x -H 'Authorization: Bearer hunter2' --v"]),
    ] {
        let entry = entry(&given);
        let masked = entry.to_masked_value();
        let shown = format!("{masked} {entry:?} {:?} {:?}", entry.endpoint, Source::from(given));
        assert!(!shown.contains("hunter2"), "{shown}");
        assert!(entry.secrets().contains(&Secret::from("hunter2")), "{masked}");
        assert!(Reader::default().read_entry("svc", &masked).has_errors(), "{masked}");
    }
}

#[test]
fn only_the_credential_is_hidden() {
    for (given, masked) in [
        (
            "https://me:pw@a:1/mcp?team=blue&key=k",
            "https://me:********@a:1/mcp?team=blue&key=********",
        ),
        ("redis://me:p/w#1@db:6379/0", "redis://me:********@db:6379/0"),
        ("https://a/s/0f8e7d6c5b4a39281706f5e4d3c2b1a0/mcp", "https://a/s/********/mcp"),
        ("ghp_0123456789abcdefghij", "********"),
        ("KEY=${KEY:-fallback}", "KEY=********"),
    ] {
        let entry = entry(&json!({"command": "x", "args": [given]}));
        assert_eq!(entry.to_masked_value()["args"][0], masked);
    }
}

#[test]
fn references_and_ordinary_values_stay_visible() {
    let entry = entry(&json!({
        "command": "x",
        "args": [
            "--max-tokens", "9", "--key-file", "a.pem", "--no-auth", "@scope/a@1", "--token",
            "${T}", "https://a:8080/@me?q=1", "https://${U}:${P}@a", "image:1.4", "Authorization:${H}",
        ],
        "env": {"A": "${A}", "B": "Bearer ${input:b}", "C": "{file:~/c}", "D": "$D_KEY", "E": ""},
        "oauth": {"clientId": "c", "tokenUrl": "https://a/token"},
    }));
    assert_eq!(entry.to_masked_value(), entry.to_value());
    assert_eq!(entry.secrets(), []);
}

#[test]
fn a_resolved_entry_remembers_which_text_was_secret() {
    let environment = Environment::from_iter([("API_TOKEN", "hunter2"), ("HOST", "a")]);
    let entry = entry(&json!({"url": "https://${HOST}/${API_TOKEN}"}));
    let resolved = entry.resolve(&environment).unwrap();
    assert_eq!(resolved.to_masked_value(), json!({"url": "https://a/********"}));
    assert_eq!(resolved.secrets(), [Secret::from("hunter2")]);
    assert!(!format!("{environment:?}").contains("hunter2"));
}

#[test]
fn a_password_in_a_connection_string_with_no_scheme_is_masked() {
    let args =
        ["root:pw@tcp(h:3306)/db", "me:pw@db.local:5432/x", "npm:pkg@1.2", "a:b@sha256:12ab"];
    let masked = entry(&json!({"command": "x", "args": args})).to_masked_value();
    let expected =
        ["root:********@tcp(h:3306)/db", "me:********@db.local:5432/x", args[2], args[3]];
    assert_eq!(masked["args"], json!(expected));
}
