//! `mcpweave forge`, as the users of mcp-graphql-forge start it.

use std::process::Command;

use mcpweave_fixture::{ApiReply, Client, Era, GraphqlApi, Process};
use serde_json::json;

use crate::support::{Home, finish, until_tools};

pub(super) const ANSWER: &str = r#"{ "data": { "me": 1 } }"#;
const ME: &str = "name: me\nquery: '{ me }'";

/// A home with the folder `api`, which has the tool `me`.
pub(super) async fn home(settings: &str) -> (Home, GraphqlApi) {
    let (home, api) = (Home::new(), GraphqlApi::answering(ANSWER).await);
    home.write("api/forge.yaml", format!("url: {}\n{settings}", api.url()));
    home.write("api/me.yaml", ME);
    (home, api)
}

fn forge(home: &Home, flags: &[&str], variables: &[(&str, &str)]) -> Command {
    let mut command = home.command(&[&["forge"], flags].concat());
    command.envs(variables.iter().copied());
    command
}

#[tokio::test]
async fn the_folder_is_named_by_a_flag_with_any_dashes_or_else_by_the_variable() {
    let (home, _api) = home("name: Shop").await;
    for (flags, variable) in [
        (&["--forgeConfig", "api"][..], "elsewhere"),
        (&["-forgeConfig", "api"], "elsewhere"),
        (&["-forgeConfig=api"], ""),
        (&[], "api"),
    ] {
        let command = forge(&home, flags, &[("FORGE_CONFIG", variable)]);
        let client = Client::stdio(command, Era::Legacy).await;
        assert_eq!(client.received()[0].string("/result/serverInfo/name").unwrap(), "Shop");
        assert_eq!(client.tool_names().await, ["me"]);
        assert_eq!(client.call("me", "{}").await.text(), ANSWER);
    }
    assert!(!home.database().exists());
    home.run(&["forge"]).await.assert_failed(1, &["--forgeConfig", "FORGE_CONFIG"]);
    home.run(&["forge", "--forgeConfig", "."]).await.assert_failed(1, &["has no forge.yaml"]);
}

#[tokio::test]
async fn a_callers_authorization_is_passed_on_unless_there_is_a_token_command() {
    for (settings, first, second) in [
        ("", Some("Bearer theirs"), None),
        ("token_command: echo ours", Some("Bearer ours"), Some("Bearer ours")),
    ] {
        let (home, api) = home(settings).await;
        let process = Process::spawn(forge(&home, &["-forgeConfig", "api", "-http", "0"], &[]));
        let url = process.wait_url().await;
        assert!(url.starts_with("http://127.0.0.1:"), "{url}");

        let client = Client::http(&url, Era::Legacy).await;
        let call = client.envelope("1", "tools/call", r#"{"name":"me"}"#);
        client.post(&call, &[("authorization", "Bearer theirs"), ("cookie", "a=b")]).await;
        assert_eq!(
            (api.last().header("authorization"), api.last().header("cookie")),
            (first, None)
        );
        assert_eq!(Client::http(&url, Era::Modern).await.call("me", "{}").await.text(), ANSWER);
        assert_eq!(api.last().header("authorization"), second);
    }
}

#[tokio::test]
async fn debugging_shows_requests_and_replies_but_the_token_only_on_request() {
    let (home, api) = home("token_command: echo sesame").await;
    for (flags, variable, is_on, shows_token) in [
        (&[][..], "", false, false),
        (&[], "TRUE", true, false),
        (&["-forgeDebug"], "false", true, false),
        (&["--forgeDebug=false"], "true", false, false),
        (&["--forgeDebug", "--show-secrets"], "", true, true),
    ] {
        let command = forge(&home, flags, &[("FORGE_CONFIG", "api"), ("FORGE_DEBUG", variable)]);
        let client = Client::stdio(command, Era::Modern).await;
        client.call("me", "{}").await;
        client.close_input().await;
        assert!(client.process().wait_exit().await.success());
        if is_on {
            client.process().wait_stderr(&[ANSWER]).await;
        }
        let log = client.process().stderr();
        assert_eq!(log.contains("{ me }"), is_on, "{flags:?}: {log}");
        assert_eq!(log.contains("authorization: sha256:"), is_on && !shows_token, "{log}");
        assert_eq!(log.contains("sesame"), shows_token, "{log}");
        assert_eq!(log.contains(api.url()), shows_token, "{log}");
    }
}

#[tokio::test]
async fn edits_reach_the_client_and_broken_settings_change_nothing() {
    let (home, _api) = home("").await;
    let client = Client::stdio(forge(&home, &["--forgeConfig", "api"], &[]), Era::Legacy).await;
    home.write("api/you.graphql", "{ you }");
    client.wait_notification("notifications/tools/list_changed").await;
    until_tools(&client, &["me", "you"]).await;

    home.write("api/forge.yaml", "url: [");
    client.process().wait_stderr(&["forge.yaml:1:", "the last good version"]).await;
    assert_eq!(client.call("you", "{}").await.text(), ANSWER);
}

#[cfg(unix)]
#[tokio::test]
async fn a_signal_ends_the_wait_for_a_schema() {
    let (home, api) = (Home::new(), GraphqlApi::start(|_, _| ApiReply::Hang).await);
    home.write("forge.yaml", format!("url: {}\nschema: introspect\ntimeout: 1h", api.url()));
    let process = Process::spawn(forge(&home, &["--forgeConfig", ".", "--forgeDebug"], &[]));
    process.wait_stderr(&["GraphQL request"]).await;
    process.signal("TERM");
    assert!(process.wait_exit().await.success());
}

#[cfg(unix)]
#[tokio::test]
async fn a_token_command_does_not_outlive_a_killed_gateway() {
    let (home, _api) =
        home("token_command: 'sleep 120 & echo $! > pid; wait'\nenv_passthrough: true").await;
    let client = Client::stdio(forge(&home, &["--forgeConfig", "api"], &[]), Era::Legacy).await;
    client.start_call("me", "{}", None).await;
    let written =
        async || std::fs::read_to_string(home.path("pid")).unwrap_or_default().trim().parse();
    let pid =
        mcpweave_fixture::eventually(async || written().await.map_err(|_| "no pid".into())).await;

    client.process().signal("KILL");
    mcpweave_fixture::wait_gone(pid).await;
}

#[tokio::test]
async fn check_fails_on_any_finding_and_gives_its_place() {
    let (home, _api) = home("schema: schema.graphql").await;
    home.write("api/schema.graphql", "type Query { me: Int, viewer: Int }");
    let check = ["forge", "check", "--forgeConfig", "api"];
    assert_eq!(home.run(&check).await.stdout, "1 tool, 0 problems\n");
    assert_eq!(
        home.json(&check).await,
        json!({"tools": ["me"], "has_schema": true, "diagnostics": []})
    );

    home.write("api/me.yaml", format!("{ME}\noutptu: toon"));
    home.run(&check).await.assert_failed(1, &["warning: ", "me.yaml:3:", "`output`"]);
    home.write("api/me.yaml", "name: me\nquery: |\n  {\n    veiwer\n  }");
    home.run(&check).await.assert_failed(1, &["error: ", "me.yaml:4:5", "`viewer`"]);
}

#[tokio::test]
async fn scaffold_overwrites_only_when_forced() {
    let (home, _api) = home("schema: schema.graphql").await;
    home.write("api/schema.graphql", "type Query { me: Int, viewer: Int }");
    let scaffold = |flags| finish(forge(&home, flags, &[("FORGE_CONFIG", "api")]));
    let me = || std::fs::read_to_string(home.path("api/me.yaml")).unwrap();

    scaffold(&["scaffold", "veiwer"]).await.assert_failed(1, &["`viewer`"]);
    scaffold(&["scaffold", "viewer", "me"]).await.assert_failed(1, &["me.yaml exists", "--force"]);
    assert!(me() == ME && !home.path("api/viewer.yaml").exists());
    assert_eq!(scaffold(&["scaffold", "viewer", "me", "--force"]).await.stdout.lines().count(), 2);
    assert_ne!(me(), ME);
    assert_eq!(scaffold(&["check"]).await.stdout, "2 tools, 0 problems\n");
}
