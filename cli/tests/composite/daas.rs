//! `import --daas`, on databases with the tables that fd-daas-mcp makes.

use std::fs;

use mcpweave_fixture::{Fixture, Script, Step};
use rusqlite::Connection;
use serde_json::{Value, json};

use crate::support::Home;

const COMMON: &str = "
    CREATE TABLE upstreams (id INTEGER PRIMARY KEY, composite_id, key, transport, command, args, env, cwd, url);
    CREATE TABLE composite_tools (id INTEGER PRIMARY KEY, composite_id, upstream_key, tool_name, alias);
    CREATE TABLE composite_chains (id INTEGER PRIMARY KEY, composite_id, name, description, steps);";

fn database(home: &Home, sql: &str) -> Connection {
    fs::create_dir(home.path("old data#1")).unwrap();
    let connection = Connection::open(home.path("old data#1/daas.db")).unwrap();
    connection.execute_batch(&format!("PRAGMA journal_mode = WAL; {COMMON} {sql}")).unwrap();
    connection
}

async fn import(home: &Home) -> Value {
    home.json(&["import", "--daas", "old data#1/daas.db"]).await
}

#[tokio::test]
async fn all_that_can_be_used_is_imported_the_rest_reported_and_the_file_untouched() {
    let (home, data) = (Home::new(), Fixture::http(Script::new().tool("read", [Step::Echo])));
    let manifest = r#"{"name": "fetch", "version": null, "params": null, "outputs": {"n": "$steps.s.result.n"},
        "steps": [{"id": "s", "server": "fd-open-data-mcp", "tool": "read", "args": {"n": 1}, "on_failure": "abort", "type": null}]}"#;
    let sql = format!(
        r#"
        CREATE TABLE composites (id INTEGER PRIMARY KEY, name, description, workflows, prompt);
        CREATE TABLE gateway_upstreams (id INTEGER PRIMARY KEY, name, transport, command, url, args_json, env_json, cwd, enabled, description);
        CREATE TABLE workflows (id INTEGER PRIMARY KEY, name, version, manifest, enabled, description);
        CREATE TABLE workflow_runs (id INTEGER PRIMARY KEY, workflow_id, status);
        INSERT INTO gateway_upstreams VALUES (1, 'fd-open-data-mcp', 'http', NULL, '{url}', 'null', 'null', NULL, 1, NULL);
        INSERT INTO workflows VALUES (1, 'fetch', 3, '{manifest}', 1, '取数'), (2, 'legacy', 1, NULL, 1, NULL), (3, 'bad', 1, '{{}}', 1, NULL);
        INSERT INTO workflow_runs VALUES (1, 1, 'paused'), (2, 1, 'completed');
        INSERT INTO composites VALUES (1, 'c', NULL, '["fetch"]', '只取主权系列'), (2, 'empty', NULL, 'null', NULL);
        INSERT INTO upstreams VALUES (1, 1, 'data', 'http', NULL, 'null', 'null', NULL, '{url}'), (2, 9, 'orphan', 'http', NULL, NULL, NULL, NULL, 'x');
        INSERT INTO composite_tools VALUES (1, 1, 'data', 'read', '读取'), (2, 1, 'gone', 'dangling', NULL);
        INSERT INTO composite_chains VALUES (1, 1, 'daily', NULL, '[{{"upstream": "data", "tool": "read", "note": 1}}]'), (2, 1, 'torn', NULL, '[{{');"#,
        url = data.url()
    );
    drop(database(&home, &sql));
    let before = fs::read(home.path("old data#1/daas.db")).unwrap();

    let first = import(&home).await;
    let all =
        json!(["service fd-open-data-mcp", "workflow fetch 3", "composite c", "composite empty"]);
    assert_eq!(first["added"], all, "{first}");
    let skipped: Vec<_> =
        first["skipped"].as_array().unwrap().iter().map(Value::to_string).collect();
    let expected = [
        "`legacy`",
        "`读取`",
        "`torn`",
        "`orphan`",
        "2 runs, 1 of them paused",
        "workflow bad 1",
        "`dangling`",
    ];
    assert!(
        skipped.len() == 7 && skipped.iter().zip(expected).all(|(it, word)| it.contains(word)),
        "{skipped:#?}"
    );
    assert_eq!(home.composite_tools(&[]).await, ["data_read", "fetch", "daily"]);
    assert_eq!(
        home.json(&["call", "fetch", "--composite", "c"]).await["structuredContent"],
        json!({"n": 1})
    );
    assert_eq!(home.json(&["composite", "show", "c"]).await["prompt"], "只取主权系列");

    let second = import(&home).await;
    assert_eq!((&second["added"], &second["unchanged"]), (&json!([]), &all));
    assert_eq!(fs::read(home.path("old data#1/daas.db")).unwrap(), before);
    assert_eq!(fs::read_dir(home.path("old data#1")).unwrap().count(), 1);
}

#[tokio::test]
async fn an_older_database_that_is_in_use_is_read_and_overwrites_nothing() {
    let home = Home::new();
    home.create(json!({"name": "ours", "prompt": "Kept"})).await;
    home.write("w.yaml", "name: w\nsteps: [{id: ours, type: checkpoint}]");
    home.json(&["workflow", "register", "w.yaml"]).await;
    let _in_use = database(
        &home,
        r#"CREATE TABLE composites (id INTEGER PRIMARY KEY, name, description);
        CREATE TABLE leader_upstreams (id INTEGER PRIMARY KEY, name, transport, command, args_json, env_json, cwd, enabled);
        INSERT INTO leader_upstreams VALUES (1, 'tool', 'stdio', 'my tool', '["-v"]', '{"A": "b"}', 'sub', 0);
        CREATE TABLE workflows (id INTEGER PRIMARY KEY, name, version, manifest);
        INSERT INTO workflows VALUES (1, 'w', 2, '{"steps": [{"id": "s", "server": "s", "tool": "t"}]}');
        INSERT INTO composites VALUES (1, 'ours', NULL), (2, 'theirs', 'Old');"#,
    );
    let imported = import(&home).await;
    assert_eq!(imported["added"], json!(["service tool", "composite theirs"]));
    assert_eq!(
        imported["skipped"],
        json!([
            "workflow w: another of that name exists already",
            "composite ours: the composite `ours` exists already"
        ])
    );
    let tool = home.json(&["list"]).await["services"]["tool"].take();
    assert_eq!((&tool["command"], &tool["enabled"]), (&json!("my tool"), &json!(false)));
    assert!(tool["base_dir"].as_str().unwrap().ends_with("old data#1"), "{tool}");
}

#[tokio::test]
async fn another_file_is_refused() {
    let home = Home::new();
    home.write("notes.txt", "Not a database, but long enough to be taken for the start of one.");
    home.run(&["import", "--daas", "notes.txt"])
        .await
        .assert_failed(1, &["not a database of fd-daas"]);
    home.run(&["import", "--daas", "mcpweave.db"])
        .await
        .assert_failed(1, &["not a database of fd-daas"]);
    home.run(&["import", "--daas", "missing.db"]).await.assert_failed(1, &["missing.db"]);
    assert!(!home.path("missing.db").exists());
}
