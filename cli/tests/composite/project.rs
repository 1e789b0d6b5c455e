//! Composites and workflows in a `--config` file.

use mcpweave_fixture::{Fixture, Script, Step};
use serde_json::{Value, json};

use crate::support::{Home, until_tools};

const CONFIG: [&str; 2] = ["--config", "project.json"];

fn project(server: &Fixture) -> Value {
    let upstreams = json!([{"key": "up", "service": "s"}]);
    json!({
        "mcpServers": {"s": server.entry()},
        "composites": [{"name": "c", "upstreams": upstreams, "tools": [{"upstream": "up", "tool": "a"}], "workflows": ["outer"]}],
        "workflows": [
            {"name": "outer", "steps": [{"id": "x", "workflow": "inner", "type": "checkpoint"}], "outputs": {"x": "$steps.x"}},
            {"name": "inner", "steps": [{"id": "x", "server": "s", "tool": "b"}], "outputs": {"said": "$steps.x"}},
        ],
    })
}

fn server() -> Fixture {
    Fixture::stdio(Script::new().tool("a", [Step::Echo]).tool("b", [Step::Text("bee".into())]))
}

#[tokio::test]
async fn a_project_is_served_and_followed_and_keeps_its_last_good_version() {
    let (home, server) = (Home::new(), server());
    let mut project = project(&server);
    home.write("project.json", project.to_string());
    let client =
        home.serve(&[&CONFIG[..], &["--composite", "c", "--manage", "off"]].concat()).await;
    assert_eq!(client.tool_names().await, ["outer", "up_a"]);

    project["composites"][0]["tools"][0]["tool"] = "b".into();
    home.write("project.json", project.to_string());
    until_tools(&client, &["outer", "up_b"]).await;

    project["workflows"][1]["stpes"] = json!([]);
    project["composites"][0]["tols"] = json!([]);
    home.write("project.json", project.to_string());
    client.process().wait_stderr(&["project.json:1:", "did you mean `tools`?"]).await;
    assert_eq!(client.tool_names().await, ["outer", "up_b"]);
    assert_eq!(
        client.call("outer", "{}").await.value("/result/structuredContent/status"),
        "paused"
    );
    assert_eq!(server.log().pids().len(), 1);
    assert_eq!(home.json(&["composite", "list"]).await["composites"], json!([]));

    home.write("project.json", project.to_string().replace("composites", "composite"));
    client.process().wait_stderr(&["did you mean `composites`?"]).await;
    assert_eq!(client.tool_names().await, ["outer", "up_b"]);

    home.write("project.json", project.to_string());
    let fresh = home.run(&[&["tools", "--composite", "c"][..], &CONFIG].concat()).await;
    fresh.assert_failed(1, &["did you mean `tools`?"]);
}

#[tokio::test]
async fn a_projects_run_resumes_with_its_file_and_nothing_edits_that() {
    let (home, server) = (Home::new(), server());
    home.write("project.json", project(&server).to_string());
    assert_eq!(home.composite_tools(&CONFIG).await, ["up_a", "outer"]);
    let paused = home.json(&[&["workflow", "run", "outer"][..], &CONFIG].concat()).await;
    // The registry's workflow of that name is another one, with other runs.
    home.write("w.yaml", "name: outer\nsteps: [{id: x, type: checkpoint}]");
    home.json(&["workflow", "register", "w.yaml"]).await;
    home.json(&["workflow", "delete", "outer"]).await;
    let resume = ["workflow", "resume", paused["run_id"].as_str().unwrap()];
    home.run(&resume).await.assert_failed(1, &["project.json", "--config"]);
    assert_eq!(
        home.json(&[&resume[..], &CONFIG].concat()).await["outputs"],
        json!({"x": {"said": "bee"}})
    );

    let delete = ["call", "composite_delete_manifest", r#"{"name": "c"}"#, "--manage", "full"];
    let refused = home.run(&[&delete[..], &CONFIG].concat()).await;
    assert!(refused.code == Some(1) && refused.stdout.contains("edit that file"), "{refused:?}");
}
