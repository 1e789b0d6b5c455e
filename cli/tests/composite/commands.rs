use mcpweave_fixture::{Fixture, Script, Step};
use serde_json::json;

use crate::support::Home;

async fn with_files() -> (Home, Fixture) {
    let script = Script::new().tool("read", [Step::Echo]).tool("delete_all", [Step::Echo]);
    let (home, server) = (Home::new(), Fixture::stdio(script));
    home.add("files", server.entry()).await;
    (home, server)
}

#[tokio::test]
async fn a_starter_manifest_is_stored_trimmed_and_called() {
    let (home, _server) = with_files().await;
    home.write("c.json", home.run(&["composite", "init", "c"]).await.stdout);
    home.json(&["composite", "create", "c.json"]).await;
    assert_eq!(home.composite_tools(&[]).await, ["files_read", "files_delete_all"]);

    home.json(&["composite", "remove-tool", "c", "files", "delete_all"]).await;
    home.json(&["composite", "add-upstream", "c", "more", "--service", "files"]).await;
    assert_eq!(home.json(&["composite", "available", "c", "more"]).await["total"], 2);
    home.json(&["composite", "add-tool", "c", "more", "read", "--alias", "peek"]).await;
    home.write("chain.yaml", "name: twice\nsteps: [{upstream: more, tool: read, input: {n: 1}}]");
    home.json(&["composite", "add-chain", "c", "chain.yaml"]).await;
    assert_eq!(home.composite_tools(&[]).await, ["files_read", "peek", "twice"]);
    assert_eq!(
        home.json(&["call", "twice", "--composite", "c"]).await["structuredContent"],
        json!({"n": 1})
    );
    home.run(&["call", "files_delete_all", "--composite", "c"])
        .await
        .assert_failed(1, &["unknown tool"]);

    let shown = home.json(&["composite", "show", "c"]).await;
    home.write("c.json", shown.to_string());
    assert_eq!(home.json(&["composite", "update", "c", "c.json"]).await, shown);
    assert_eq!(home.json(&["composite", "list"]).await["composites"], json!([shown]));
    home.run(&["remove", "files"]).await.assert_failed(1, &["composite c", "--force"]);
}

#[tokio::test]
async fn a_misspelled_key_or_tool_is_an_error_with_a_suggestion_and_never_more_tools() {
    let (home, _server) = with_files().await;
    let manifest =
        |tool: &str| format!("name: c\nupstreams: [{{key: f, service: files}}]\ntools: [{tool}]");
    home.write("c.yaml", manifest("{upstream: f, tool: '*', exlude: [delete_all]}"));
    home.run(&["composite", "create", "c.yaml"])
        .await
        .assert_failed(1, &["c.yaml:3:", "did you mean `exclude`?"]);

    home.write("c.yaml", manifest("{upstream: f, tool: '*', exclude: [delete_al]}"));
    home.json(&["composite", "create", "c.yaml"]).await;
    home.run(&["tools", "--composite", "c"])
        .await
        .assert_failed(0, &["did you mean `delete_all`?"]);
    assert_eq!(home.composite_tools(&[]).await, ["f_read"]);
    home.run(&["composite", "add-tool", "c", "f", "raed"])
        .await
        .assert_failed(1, &["did you mean `read`?"]);

    home.run(&["patch", "files", r#"{"exludeTools": ["x"]}"#])
        .await
        .assert_failed(1, &["`excludeTools`?"]);
    home.json(&["patch", "files", r#"{"excludeTools": ["delete_al"]}"#]).await;
    let listed = home.run(&["tools", "--start-wait", "100"]).await;
    listed.assert_failed(0, &["did you mean `delete_all`?"]);
    assert_eq!(listed.stdout.trim(), "files_read");
}

#[tokio::test]
async fn a_workflow_is_registered_run_and_listed() {
    let (home, _server) = with_files().await;
    home.write(
        "w.yaml",
        "name: w\nparams: {n: 1}\noutputs: {n: $steps.s.n, db: $env.MCPWEAVE_DB}
steps: [{id: s, server: files, tool: read, args: {n: $params.n}}]",
    );
    assert_eq!(home.json(&["workflow", "register", "w.yaml"]).await["version"], 1);
    let run =
        home.json(&["workflow", "run", "w", r#"{"n": 2}"#, "--allow-env", "MCPWEAVE_DB"]).await;
    assert_eq!(
        (&run["status"], &run["outputs"]),
        (&json!("completed"), &json!({"n": 2, "db": home.database()}))
    );
    assert_eq!(run["steps"], json!([{"id": "s", "status": "completed", "error": null}]));
    home.run(&["workflow", "run", "w"]).await.assert_failed(1, &["--allow-env MCPWEAVE_DB"]);
    assert_eq!(home.run_statuses().await, ["failed", "completed"]);

    home.json(&["workflow", "update", "w", "--enabled", "false"]).await;
    assert_eq!(home.json(&["workflow", "show", "w"]).await["enabled"], false);
    assert_eq!(home.json(&["workflow", "delete", "w"]).await, json!({"deleted": 1}));
    assert_eq!(home.json(&["workflow", "list"]).await, json!({"workflows": []}));
}
