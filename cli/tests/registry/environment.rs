//! What a local server starts with.

use std::fs;

use mcpweave_fixture::{Fixture, Script, Step, binary};
use serde_json::{Value, json};

use crate::support::{Home, finish};

fn reporting() -> Fixture {
    Fixture::stdio(Script::new().tool("report", [Step::Report]))
}

async fn report(home: &Home, service: &str, variables: &[(&str, &str)]) -> Value {
    let mut call = home.command(&["call", &format!("{service}_report"), "--json"]);
    call.envs(variables.iter().copied());
    let outcome = finish(call).await;
    assert_eq!(outcome.code, Some(0), "{outcome:?}");
    outcome.stdout.parse::<Value>().unwrap()["structuredContent"].take()
}

#[tokio::test]
async fn a_child_inherits_all_but_our_own_variables_or_only_a_few() {
    let (home, server) = (Home::new(), reporting());
    home.add("all", server.entry()).await;
    home.add("few", server.entry()).await;
    home.json(&["patch", "few", r#"{"inherit_env": false, "env": {"OWN": "1"}}"#]).await;
    let ours = [("OUTER", "x"), ("MCPWEAVE_OTHER", "x"), ("COMPOSITE", ""), ("LANG", "C")];

    for (service, expected) in [("all", ["OUTER", "LANG"]), ("few", ["OWN", "LANG"])] {
        let env = &report(&home, service, &ours).await["env"];
        let names = ["OUTER", "OWN", "MCPWEAVE_OTHER", "MCPWEAVE_DB", "COMPOSITE", "LANG"];
        let seen: Vec<_> = names.into_iter().filter(|name| env[name].is_string()).collect();
        assert_eq!(seen, expected);
    }
}

#[tokio::test]
async fn a_variable_is_stored_as_typed_and_resolved_at_each_start() {
    let (home, server) = (Home::new(), reporting());
    home.add("s", server.entry()).await;
    home.json(&["patch", "s", r#"{"env": {"KEY": "${OUTER:-none}"}}"#]).await;

    assert_eq!(report(&home, "s", &[]).await["env"]["KEY"], "none");
    assert_eq!(report(&home, "s", &[("OUTER", "one")]).await["env"]["KEY"], "one");
    let listed = home.json(&["list", "--show-secrets"]).await;
    assert_eq!(listed["services"]["s"]["env"]["KEY"], "${OUTER:-none}");
}

#[tokio::test]
async fn relative_paths_start_from_the_configs_project() {
    let (home, server) = (Home::new(), reporting());
    home.write("project/server.json", fs::read(server.script_path()).unwrap());
    home.write("project/.env", "FROM_FILE=yes\n");
    let entry = json!({"command": binary(), "args": ["./server.json"], "envFile": "${workspaceFolder}/.env"});
    home.write("project/.vscode/mcp.json", json!({"servers": {"s": entry}}).to_string());
    home.json(&["add", "--file", "project/.vscode/mcp.json"]).await;

    let report = report(&home, "s", &[]).await;
    assert_eq!(report["cwd"], json!(home.path("project").canonicalize().unwrap()));
    assert_eq!(report["env"]["FROM_FILE"], "yes");
}
