//! What a local server starts with.

use std::fs;

use mcpweave_fixture::{Client, Era, Fixture, Process, Script, Step, binary};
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

const CREDENTIALS: [(&str, &str); 9] = [
    ("BILLING_KEY", "billing-4711"),
    ("BILLING", "correct-horse"),
    ("INLINE_TOKEN", "inline-4711"),
    ("FORGE_SECRET", "forge-4711"),
    ("STRAY_TOKEN", "stray-4711"),
    ("DATABASE_URL", "postgres://app:hunter2@db/app"),
    ("KUBECONFIG", "/etc/kube/config"),
    ("AWS_PROFILE", "staging"),
    ("HTTPS_PROXY", "http://me:hunter2@127.0.0.1:9"),
];

fn credentials_in(report: &Value) -> Vec<&'static str> {
    CREDENTIALS
        .iter()
        .map(|(name, _)| *name)
        .filter(|name| report["env"][name].is_string())
        .collect()
}

/// The service `s`, which names no variable, beside others that name the first four credentials.
async fn home_with_credentials(server: &Fixture) -> Home {
    let home = Home::new();
    home.add("s", server.entry()).await;
    home.add("a", server.entry()).await;
    home.json(&["patch", "a", r#"{"env": {"KEY": "${BILLING_KEY}"}}"#]).await;
    let headers = json!({"Authorization": "Bearer ${BILLING}"});
    home.add("far", json!({"url": "http://127.0.0.1:9", "headers": headers, "disabled": true}))
        .await;
    home.write("api/forge.yaml", "url: http://127.0.0.1:9\nheaders: {X-Key: '${FORGE_SECRET}'}");
    home.add("api", json!({"graphql": "api", "disabled": true})).await;
    let inline = json!({"key": "k", "command": "x", "env_vars": ["INLINE_TOKEN"]});
    home.create(json!({"name": "c", "upstreams": [inline]})).await;
    home
}

#[tokio::test]
async fn a_server_inherits_no_credential_that_only_other_entries_name() {
    let server = reporting();
    let home = home_with_credentials(&server).await;
    let unnamed = ["STRAY_TOKEN", "DATABASE_URL", "KUBECONFIG", "AWS_PROFILE", "HTTPS_PROXY"];

    assert_eq!(credentials_in(&report(&home, "s", &CREDENTIALS).await), unnamed);
    assert_eq!(report(&home, "a", &CREDENTIALS).await["env"]["KEY"], "billing-4711");
    home.json(&["patch", "s", r#"{"inherit_env": false}"#]).await;
    assert_eq!(credentials_in(&report(&home, "s", &CREDENTIALS).await), ["HTTPS_PROXY"]);
}

#[tokio::test]
async fn under_http_a_server_inherits_only_the_credentials_that_its_entry_asks_for() {
    let server = reporting();
    let home = home_with_credentials(&server).await;
    for (patch, credentials) in [
        (json!({}), &[][..]),
        (json!({"env_vars": ["DATABASE_URL"]}), &["DATABASE_URL"]),
        (json!({"inherit_env": true}), &["STRAY_TOKEN", "DATABASE_URL"]),
    ] {
        home.json(&["patch", "s", &patch.to_string()]).await;
        let mut serve = home.command(&["serve", "--http", "127.0.0.1:0", "--start-wait", "100"]);
        serve.envs(CREDENTIALS);
        let gateway = Process::spawn(serve);
        let client = Client::http(&gateway.wait_url().await, Era::Legacy).await;

        let report = client.call("s_report", "{}").await.value("/result/structuredContent");

        let expected = [credentials, &["KUBECONFIG", "AWS_PROFILE", "HTTPS_PROXY"]].concat();
        assert_eq!(credentials_in(&report), expected, "{patch}");
        gateway.wait_stderr(&["s: not passing on", "BILLING_KEY"]).await;
    }
}

#[tokio::test]
async fn check_and_lock_can_start_a_server_as_an_http_gateway_would() {
    let (home, server) = (Home::new(), reporting());
    home.write("start.sh", r#"test -n "$STRAY_TOKEN" && exec "$@""#);
    let args = json!(["start.sh", binary(), server.script_path()]);
    home.add("s", json!({"command": "sh", "args": args})).await;
    for (arguments, code) in [("check", 0), ("check --http", 1), ("lock", 0), ("lock --http", 1)] {
        let mut command = home.command(&Vec::from_iter(arguments.split(' ')));
        command.envs(CREDENTIALS);
        assert_eq!(finish(command).await.code, Some(code), "{arguments}");
    }
}

#[tokio::test]
async fn a_credential_is_recognised_under_a_name_that_says_nothing() {
    let (home, server) = (Home::new(), reporting());
    let variables = [
        (
            "SLACK_WEBHOOK_URL",
            "https://hooks.example.com/T024BE7LD/B01ABCDEF23/q8Zr4Xk29fjA81LmQp0zRt7W",
        ),
        ("B_LOGIN", "hunter2x"),
        ("AWS_REGION", "eu-west-1"),
        ("GITLAB_URL", "https://gitlab.example.com"),
    ];
    let references = variables.map(|(name, _)| format!("${{{name}}}"));
    home.add("s", server.entry()).await;
    home.add("other", json!({"command": "x", "args": references, "disabled": true})).await;

    let env = &report(&home, "s", &variables).await["env"];

    assert_eq!(variables.map(|(name, _)| env[name].is_string()), [false, false, true, true]);
}
