//! Which servers are shared, and what a shared one is given.

use std::{fs, os::unix::fs::symlink, process::Command};

use mcpweave_fixture::{Client, Era, Fixture, Script, Step, binary, wait_gone};
use serde_json::{Value, json};

use super::support::{PoolHome, count, end, report, script};
use crate::support::with;

async fn report_of(mut command: Command, variables: &[(&str, &str)]) -> Value {
    command.envs(variables.iter().copied());
    report(&Client::stdio(command, Era::Legacy).await).await
}

#[tokio::test]
async fn sessions_and_commands_use_one_process() {
    let server = Fixture::stdio(script());
    let home = PoolHome::sharing(&server).await;
    let (one, other) = (home.session().await, home.session().await);
    assert_eq!([count(&one).await, count(&other).await], ["1", "2"]);
    assert_eq!(home.run(&["call", "s_count"]).await.stdout, "3\n");

    let folder = home.path("").canonicalize().unwrap();
    let process =
        json!({"service": "s", "pid": server.log().pids()[0], "folder": folder, "sessions": 2});
    assert_eq!(home.pool().await["processes"], json!([process]));
    assert_eq!(server.log().pids().len(), 1);
}

#[tokio::test]
async fn a_pooled_process_has_only_named_variables_and_those_keep_launches_apart() {
    let (home, server) = (PoolHome::new(), Fixture::stdio(script()));
    let settings =
        json!({"isolation": "shared", "env": {"ACCOUNT": "${WHO}"}, "env_vars": ["REGION"]});
    home.add("s", with(&server, settings)).await;
    let first = [("WHO", "a"), ("REGION", "eu"), ("UNNAMED", "x")];
    let first = report_of(home.stand_in(), &first).await;
    let env = &first["env"];
    assert_eq!(
        [&env["ACCOUNT"], &env["REGION"], &env["UNNAMED"]],
        [&json!("a"), &json!("eu"), &Value::Null]
    );

    let alike = [("WHO", "a"), ("REGION", "eu"), ("TERM", "other"), ("PATH", "/bin:/other")];
    assert_eq!(report_of(home.stand_in(), &alike).await["pid"], first["pid"]);
    for different in [[("WHO", "b"), ("REGION", "eu")], [("WHO", "a"), ("REGION", "us")]] {
        assert_ne!(report_of(home.stand_in(), &different).await["pid"], first["pid"]);
    }
    let (mut elsewhere, project) = (home.stand_in(), home.path("project"));
    fs::create_dir(&project).unwrap();
    elsewhere.current_dir(&project);
    assert_eq!(report_of(elsewhere, &alike).await["cwd"], json!(project.canonicalize().unwrap()));
}

#[tokio::test]
async fn a_known_server_is_shared_across_projects_with_the_variables_that_it_reads() {
    let (home, server) = (PoolHome::new(), Fixture::stdio(script()));
    let program = home.write("bin/other", "").with_file_name("mcp-server-memory");
    symlink(binary(), &program).unwrap();
    home.add("s", json!({"command": program, "args": [server.script_path()]})).await;
    let in_project = async |name: &str, file| {
        let mut command = home.stand_in();
        command.current_dir(home.write(&format!("{name}/file"), "").parent().unwrap());
        report_of(command, &[("MEMORY_FILE_PATH", file), ("UNNAMED", name)]).await
    };
    let first = in_project("one", "/graph").await;
    assert_eq!(
        [&first["env"]["MEMORY_FILE_PATH"], &first["env"]["UNNAMED"]],
        [&json!("/graph"), &Value::Null]
    );
    assert_eq!(in_project("two", "/graph").await["pid"], first["pid"]);
    assert_ne!(in_project("two", "/other").await["pid"], first["pid"]);
    home.write("three/.npmrc", "");
    assert_ne!(in_project("three", "/graph").await["pid"], first["pid"]);
}

#[tokio::test]
async fn some_commands_and_settings_keep_their_own_processes() {
    let server = Fixture::stdio(script());
    let home = PoolHome::sharing(&server).await;
    home.write("mcp.json", json!({"s": with(&server, json!({"isolation": "shared"}))}).to_string());
    let commands: [&[&str]; 4] = [
        &["check"],
        &["lock"],
        &["call", "s_count", "--no-pool"],
        &["call", "s_count", "--config", "mcp.json"],
    ];
    for command in commands {
        home.json(command).await;
    }
    report_of(home.stand_in(), &[("MCPWEAVE_POOL", "off")]).await;
    let (_gateway, origin) = home.serve_http(&[]).await;
    let client = Client::http(&format!("{origin}/mcp"), Era::Modern).await;
    assert_eq!(client.call("s_count", "{}").await.text(), "1");
    home.json(&["patch", "s", r#"{"inherit_env": true}"#]).await;
    assert_eq!(report_of(home.stand_in(), &[("UNNAMED", "x")]).await["env"]["UNNAMED"], "x");
    assert_eq!(home.pool().await["pid"], Value::Null);
}

#[tokio::test]
async fn restart_replaces_the_pooled_process_once_for_all_sessions() {
    let server = Fixture::stdio(script());
    let home = PoolHome::sharing(&server).await;
    let (one, other) = (home.session().await, home.session().await);
    assert_eq!([count(&one).await, count(&other).await], ["1", "2"]);
    home.json(&["restart", "s"]).await;
    wait_gone(server.log().pids()[0]).await;
    assert_eq!([count(&one).await, count(&other).await], ["1", "2"]);
    assert_eq!(server.log().pids().len(), 2);
}

#[tokio::test]
async fn an_edit_replaces_an_unused_process_and_old_code_is_never_cached() {
    let server = Fixture::stdio(script());
    let home = PoolHome::sharing(&server).await;
    let edit = |tool| {
        let edited = serde_json::to_string(&Script::new().tool(tool, [Step::Count])).unwrap();
        fs::write(server.script_path(), edited).unwrap();
    };
    home.json(&["call", "s_count"]).await;
    edit("second");
    let user = home.session().await;
    assert_eq!(user.call("second", "{}").await.text(), "1");

    edit("the_third");
    let joined = home.session().await;
    assert_eq!(joined.call("second", "{}").await.text(), "2");
    end(joined).await;
    end(user).await;
    home.json(&["pool", "stop"]).await;
    assert_eq!(home.session().await.tool_names().await, ["the_third"]);
}

#[tokio::test]
async fn a_folder_that_was_made_anew_gets_a_new_process() {
    let server = Fixture::stdio(script());
    let home = PoolHome::sharing(&server).await;
    for _ in 0..2 {
        assert_eq!(home.json_in("clone", &["call", "s_count"]).await["content"][0]["text"], "1");
        fs::remove_dir(home.path("clone")).unwrap();
    }
}
