//! A server follows the session: its folder, its roots and its capabilities.

use std::fs;

use mcpweave_fixture::{Client, Era, Fixture, Script, Step, eventually, signal, wait_gone};
use serde_json::json;

use super::native::*;
use crate::support::Home;

#[tokio::test]
async fn a_user_wide_server_runs_in_the_sessions_folder_and_never_gets_the_whole_home() {
    let (home, server) = (Home::new(), server());
    write_servers(&home, CLAUDE, json!({"files": with_args(&server, &["."])}));
    write_servers(&home, CURSOR, json!({"git": with_args(&server, &["${workspaceFolder}"])}));
    home.json(&["import"]).await;
    home.json(&["install", "claude-code", "--replace"]).await;

    for project in ["shop", "blog"] {
        let own = report(&start(&home, CLAUDE, "files", project).await, "report").await;
        assert_eq!(own["cwd"], json!(home.path(project)));
        let others = report(&start(&home, CLAUDE, "mcpweave", project).await, "git_report").await;
        assert_eq!(others["args"][1], json!(home.path(project)));
    }
    for folder in [".", "/"] {
        assert_eq!(tools_in(&home, folder, &["--client", "claude-desktop"]).await, [""; 0]);
    }
}

#[tokio::test]
async fn a_server_with_a_relative_script_keeps_its_folder_and_any_other_stores_none() {
    let (home, server) = (Home::new(), server());
    let (program, script) = (server.entry()["command"].take(), server.script_path());
    home.write("tools/script.json", fs::read(&script).unwrap());
    let program = program.as_str().unwrap();
    home.json_in("tools", &["add", "relative", "--", program, "script.json"]).await;
    home.json_in("gone", &["add", "plain", "--", program, script.to_str().unwrap()]).await;
    fs::remove_dir(home.path("gone")).unwrap();

    assert_eq!(home.json(&["list"]).await["services"]["plain"].get("base_dir"), None);
    for (tool, folder) in [("relative_report", "tools"), ("plain_report", "shop")] {
        let seen = home.json_in("shop", &["call", tool]).await;
        assert_eq!(seen["structuredContent"]["cwd"], json!(home.path(folder)));
    }
}

#[tokio::test]
async fn an_earlier_releases_entry_follows_the_session_if_it_was_tied_to_home_and_is_listed_once() {
    let (home, server) = (Home::new(), server());
    fs::create_dir(home.path("notes")).unwrap();
    for (name, args, folder) in
        [("files", &["."][..], ""), ("chosen", &["."], "notes"), ("other", &[], "")]
    {
        let mut entry = with_args(&server, args);
        entry["base_dir"] = json!(home.path(folder));
        home.add(name, entry).await;
    }
    let database = rusqlite::Connection::open(home.database()).unwrap();
    let downgrade =
        r#"UPDATE documents SET body = replace(body, ',"format":2', '') WHERE kind = 'service'"#;
    assert_eq!(database.execute(downgrade, []).unwrap(), 3);

    let notes = home.run(&["list"]).await.stderr;
    assert!(
        notes.contains("files: it works on the open project") && notes.lines().count() == 1,
        "{notes}"
    );
    assert_eq!(home.run(&["list"]).await.stderr, "");
    for (tool, folder) in
        [("files_report", "shop"), ("chosen_report", "notes"), ("other_report", "")]
    {
        let seen = home.json_in("shop", &["call", tool]).await;
        assert_eq!(
            seen["structuredContent"]["cwd"],
            json!(home.path(folder).canonicalize().unwrap())
        );
    }
    let (_gateway, origin) = home.serve_http(&["-C", "shop"]).await;
    let client = Client::http(&format!("{origin}/services/files/mcp"), Era::Legacy).await;
    assert_eq!(
        report(&client, "report").await["cwd"],
        json!(home.path("").canonicalize().unwrap())
    );
}

#[tokio::test]
async fn the_sessions_one_process_has_its_roots_before_the_first_call() {
    let (offered, roots) =
        (r#"{"roots":{"listChanged":true}}"#, r#"{"roots":[{"uri":"file:///shop"}]}"#);
    for (era, settings) in
        Era::BOTH.into_iter().flat_map(|era| [(era, "{}"), (era, r#"{"isolation": "per-client"}"#)])
    {
        let script = Script::new().only(Era::Legacy).early_roots().tool("a", [Step::Echo]);
        let (home, server) = (Home::new(), Fixture::stdio(script));
        home.add("files", server.entry()).await;
        home.json(&["patch", "files", settings]).await;
        let gateway =
            Client::stdio_without_handshake(home.command(&["serve", "--service", "files"]), era);
        let client = gateway.handshake(offered).await;

        if era == Era::Legacy {
            let (question, call) = (
                client.wait_for("roots", |it| it.is("roots/list")).await,
                client.start_call("a", "{}", None).await,
            );
            let id = question.id().unwrap();
            client.send_raw(&format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{roots}}}"#)).await;
            client.reply(&call).await;
        } else {
            client.call_answering("a", roots).await;
        }
        let mut seen = server.log().messages();
        seen.retain(|it| it.is("tools/call") || it.id() == Some(r#""roots""#));
        assert_eq!((seen[0].at("/result"), seen.len()), (Some(roots), 2), "{era:?}, {settings}");
        let greetings = server.log().requests("initialize");
        assert_eq!((greetings[0].at("/params/capabilities"), greetings.len()), (Some(offered), 1));
    }
}

#[tokio::test]
async fn no_installed_entry_declares_resources_that_no_server_has() {
    let (home, server) = (Home::new(), server());
    write_servers(&home, CLAUDE, json!({"plain": server.entry()}));
    home.json(&["import"]).await;
    home.json(&["install", "claude-code", "--replace"]).await;
    for name in ["plain", "mcpweave"] {
        let greeting = start(&home, CLAUDE, name, "shop").await.received().remove(0);
        assert!(greeting.at("/result/capabilities/tools").is_some());
        assert_eq!(greeting.at("/result/capabilities/resources"), None, "{name}");
    }
}

#[tokio::test]
async fn a_client_that_signals_every_process_as_it_exits_leaves_no_failure_in_the_status() {
    let (home, server) = (Home::new(), server());
    home.add("svc", server.entry()).await;
    let client = home.serve(&[]).await;
    let pid = report(&client, "svc_report").await["pid"].as_u64().unwrap() as u32;
    home.until_status("svc", "healthy").await;

    signal(pid, "TERM");
    wait_gone(pid).await;
    client.process().signal("TERM");
    client.process().wait_exit().await;

    let status = home.status("svc").await.to_string();
    assert!(status.contains("disconnected") && !status.contains("SIGTERM"), "{status}");
}

#[tokio::test]
async fn an_installed_entrys_client_hears_once_of_a_crash_but_not_of_a_change() {
    let (home, server) = (Home::new(), server());
    write_servers(&home, CLAUDE, json!({"svc": server.entry()}));
    home.json(&["import"]).await;
    home.json(&["install", "claude-code", "--replace"]).await;
    let client = start(&home, CLAUDE, "svc", "shop").await;
    let pid = async || report(&client, "report").await["pid"].as_u64().unwrap() as u32;

    let first = pid().await;
    signal(first, "KILL");
    wait_gone(first).await;
    assert!(client.call("report", "{}").await.is_tool_error());

    let second = pid().await;
    home.json(&["restart", "svc"]).await;
    wait_gone(second).await;
    assert_ne!(pid().await, second);
}

#[tokio::test]
async fn a_list_whose_changes_a_legacy_server_does_not_announce_is_fetched_again() {
    let script = Script::new().only(Era::Legacy).unannounced().tool("a", [Step::Echo]);
    let (home, server) = (Home::new(), Fixture::stdio(script));
    home.add("svc", server.entry()).await;
    let client = home.serve(&["--service", "svc"]).await;
    eventually(async || {
        client.request("resources/list", "{}").await;
        match server.log().requests("resources/list").len() {
            0 | 1 => Err("it was listed only at the start".to_owned()),
            _ => Ok(()),
        }
    })
    .await;
}
