//! What a person at a terminal sees and types.

use std::process::Stdio;

use mcpweave_fixture::{Fixture, Script, Step};
use serde_json::json;

use crate::support::{Home, finish};

#[tokio::test]
async fn columns_line_up_with_wide_characters_and_colour_is_only_where_it_is_wanted() {
    let home = Home::new();
    for name in ["天气", "sky"] {
        home.add(name, json!({"command": "x", "enabled": false})).await;
    }
    let plain = "NAME  STATUS    TOOLS  DETAIL\nsky   disabled  -\n天气  disabled  -\n";
    assert_eq!(home.run(&["status"]).await.stdout, plain);

    let forced = async |arguments: &[&str], no_color| {
        let mut command = home.command(arguments);
        command.env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color);
        let outcome = finish(command).await;
        outcome.stdout + &outcome.stderr
    };
    assert!(forced(&["status"], "").await.contains("sky   \x1b[2mdisabled\x1b[0m  -"));
    assert!(forced(&["info", "no\x1b[5m"], "").await.starts_with("\x1b[1m\x1b[31merror:\x1b[0m "));
    assert!(!forced(&["info", "no\x1b[5m"], "").await.contains("\x1b[5m"));
    assert_eq!(forced(&["status"], "1").await, plain);
    assert!(!forced(&["status", "--json"], "").await.contains('\x1b'));
}

#[tokio::test]
async fn pairs_are_typed_by_the_schema_and_start_no_other_service() {
    let home = Home::new();
    let properties = json!({"zip": {"type": "string"}, "days": {"type": "integer"}});
    let tool = json!({"name": "echo", "inputSchema": {"type": "object", "properties": properties}});
    let server = Fixture::stdio(Script::new().raw_tool(&tool.to_string(), [Step::Echo]));
    let bystander = Fixture::stdio(Script::new());
    home.add("s", server.entry()).await;
    home.add("bystander", bystander.entry()).await;
    let tools = json!([{"upstream": "k", "tool": "echo", "alias": "s_echo"}]);
    home.create(json!({"name": "c", "upstreams": [{"key": "k", "service": "s"}], "tools": tools}))
        .await;

    for flags in [&[][..], &["--search"], &["--composite", "c"]] {
        let result = home.json(&[&["call", "s_echo", "zip=150", "days=3"], flags].concat()).await;
        assert_eq!(result["structuredContent"], json!({"zip": "150", "days": 3}), "{flags:?}");
    }
    home.run(&["call", "s_echo", "days=three"]).await.assert_failed(2, &["`days` must be a whole"]);
    for typo in ["echo", "x_echo", "s_ecko"] {
        home.run(&["call", typo, "days=3"]).await.assert_failed(1, &["did you mean `s_echo`?"]);
    }
    assert!(bystander.log().messages().is_empty());

    let steps = json!([{"id": "a", "server": "s", "tool": "echo", "args": "$params"}]);
    let workflow = json!({"name": "w", "params": {"zip": "0", "days": 1}, "steps": steps, "outputs": {"all": "$steps.a"}});
    home.write("w.json", workflow.to_string());
    home.json(&["workflow", "register", "w.json"]).await;
    let run = home.json(&["workflow", "run", "w", "zip=150", "days=3"]).await;
    assert_eq!(run["outputs"]["all"], json!({"zip": "150", "days": 3}));
}

#[tokio::test]
async fn a_slip_in_an_agents_id_is_pointed_out() {
    let home = Home::new();
    home.json(&["add", "s", "--agent", "analyst", "--", "server"]).await;
    for command in ["list", "status", "tools"] {
        let outcome = home.run(&[command, "--agent", "analist"]).await;
        assert!(
            (outcome.stdout + &outcome.stderr).contains("did you mean `analyst`?"),
            "{command}"
        );
    }
}

#[tokio::test]
async fn each_shell_gets_completions_and_a_closed_pipe_ends_a_command_quietly() {
    let home = Home::new();
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        assert!(home.run(&["completions", shell]).await.stdout.contains("keep-both"), "{shell}");
    }
    for arguments in
        [&["completions", "zsh"][..], &["schema", "project", "--json"], &["list"], &["--help"]]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output =
            home.command(arguments).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert_eq!(
            (output.status.code(), &output.stderr[..]),
            (Some(0), &b""[..]),
            "{arguments:?}"
        );
    }
}
