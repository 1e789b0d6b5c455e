//! A stdio gateway lists from the cache, and starts a server when it is called.

use std::fs;

use futures_util::future::join_all;
use mcpweave_fixture::{
    ASKABLE, Catalog, Client, Era, Fixture, Script, Start, Step, Tool, is_running, wait_gone,
};
use serde_json::json;

use super::support::{PoolHome, count, end, script};
use crate::support::{until_tools, with};

const TOOLS: [&str; 3] = ["count", "hang", "report"];

/// A home in which an earlier session has listed the service `s`.
async fn after_a_session(server: &Fixture, settings: serde_json::Value) -> PoolHome {
    let home = PoolHome::new();
    home.add("s", with(server, settings)).await;
    end(home.session().await).await;
    assert_eq!(server.log().pids().len(), 1);
    home
}

#[tokio::test]
async fn a_later_session_lists_without_a_process_and_its_first_call_starts_one() {
    let server = Fixture::stdio(script());
    let home = after_a_session(&server, json!({})).await;
    let (alone, all) = (home.session().await, home.serve(&[]).await);
    assert_eq!(alone.tool_names().await, TOOLS);
    assert_eq!(all.tool_names().await, TOOLS.map(|tool| format!("s_{tool}")));
    assert!(home.until_status("s", "idle").await["last_worked"].is_string());
    assert_eq!(server.log().pids().len(), 1);

    assert_eq!([count(&alone).await, count(&alone).await], ["1", "2"]);
    assert_eq!(all.call("s_count", "{}").await.text(), "1");
    assert_eq!(home.pool().await, json!({"pid": null, "processes": []}));
}

#[tokio::test]
async fn lazy_false_starts_with_the_session() {
    let server = Fixture::stdio(script());
    let home = after_a_session(&server, json!({"lazy": false})).await;
    let _session = home.serve(&[]).await;
    home.until_status("s", "healthy").await;
    assert_eq!(server.log().pids().len(), 2);
}

#[tokio::test]
async fn other_capabilities_or_another_folder_are_a_miss_and_evict_nothing() {
    let server = Fixture::stdio(script());
    let home = after_a_session(&server, json!({})).await;
    let askable =
        || Client::stdio_without_handshake(home.stand_in(), Era::Legacy).handshake(ASKABLE);
    end(askable().await).await;
    assert_eq!(server.log().pids().len(), 2);

    let mut elsewhere = home.stand_in();
    elsewhere.current_dir(home.write("project/file", "").parent().unwrap());
    end(Client::stdio(elsewhere, Era::Legacy).await).await;
    assert_eq!(server.log().pids().len(), 3);

    end(askable().await).await;
    end(home.session().await).await;
    assert_eq!(server.log().pids().len(), 3);
}

#[tokio::test]
async fn an_edited_server_is_listed_afresh() {
    let server = Fixture::stdio(script());
    let home = after_a_session(&server, json!({})).await;
    let edited = serde_json::to_string(&Script::new().tool("new", [Step::Count])).unwrap();
    fs::write(server.script_path(), edited).unwrap();
    assert_eq!(home.serve(&[]).await.tool_names().await, ["s_new"]);
}

#[tokio::test]
async fn an_inherited_variable_is_a_miss_only_if_it_is_named_for_the_server() {
    let server = Fixture::stdio(script());
    let home = after_a_session(&server, json!({})).await;
    for (variable, starts) in [("WINDOW_ID", 1), ("FIXTURE_TOOLSETS", 2), ("SHOP_MCP_MODE", 3)] {
        let mut command = home.stand_in();
        command.env(variable, "x");
        end(Client::stdio(command, Era::Legacy).await).await;
        assert_eq!(server.log().pids().len(), starts, "{variable}");
    }
}

#[tokio::test]
async fn a_new_resource_is_found_and_from_then_on_the_server_is_listed_live() {
    let (home, other) = (PoolHome::new(), Fixture::stdio(script().resource("other://a", "")));
    let save =
        |uri| home.write("data", serde_json::to_string(&script().resource(uri, "text")).unwrap());
    home.add("s", json!({"command": mcpweave_fixture::binary(), "args": [save("note://a")]})).await;
    home.add("other", other.entry()).await;
    let resources = async || {
        let session = home.serve(&[]).await;
        let names = session.names(Catalog::Resources).await;
        end(session).await;
        names
    };
    assert_eq!(resources().await, ["note://a", "other://a"]);

    save("note://b");
    let session = home.serve(&[]).await;
    let read = session.request("resources/read", r#"{"uri":"note://b"}"#).await;
    assert_eq!(read.value("/result/contents/0/text"), "text", "{read:?}");
    end(session).await;
    save("note://c");
    assert_eq!(resources().await, ["note://c", "other://a"]);
}

#[tokio::test]
async fn a_tool_that_one_session_switched_on_is_not_listed_for_the_next() {
    let unlock = [Step::AddTool(Tool::new("extra", [Step::Count])), Step::Count];
    let server = Fixture::stdio(Script::new().tool("unlock", unlock));
    let home = after_a_session(&server, json!({})).await;
    let first = home.session().await;
    first.call("unlock", "{}").await;
    until_tools(&first, &["extra", "unlock"]).await;
    end(first).await;
    assert_eq!(home.session().await.tool_names().await, ["unlock"]);
}

#[tokio::test]
async fn of_many_sessions_one_refreshes_an_old_catalog_and_stops_the_server_again() {
    let server = Fixture::stdio(script());
    let home = after_a_session(&server, json!({})).await;
    let journal = rusqlite::Connection::open(home.path("mcpweave.db.d/journal.db")).unwrap();
    let age = "UPDATE memos SET text = json_set(text, '$.time.secs_since_epoch', unixepoch() - 90000) \
        WHERE key LIKE 'client-catalog:%'";
    assert_eq!(journal.execute(age, []).unwrap(), 1);

    let sessions = join_all((0..4).map(|_| home.session())).await;
    for session in &sessions {
        assert_eq!(session.tool_names().await, TOOLS);
    }
    wait_gone(server.log().pids()[1]).await;
    home.until_status("s", "idle").await;
    end(home.session().await).await;
    assert_eq!(server.log().pids().len(), 2);
}

#[tokio::test]
async fn no_timer_ends_a_sessions_own_server() {
    let (own, lazy) = (Fixture::stdio(script()), Fixture::stdio(script()));
    let home = PoolHome::new();
    home.add("own", with(&own, json!({"idle_timeout_ms": 10}))).await;
    home.add("lazy", with(&lazy, json!({"idle_timeout_ms": 200, "lazy": true}))).await;
    let session = home.serve(&[]).await;
    session.call("own_count", "{}").await;
    session.call("lazy_count", "{}").await;
    wait_gone(*lazy.log().pids().last().unwrap()).await;
    assert!(is_running(own.log().pids()[0]));
    assert_eq!(session.call("own_count", "{}").await.text(), "2");
}

#[tokio::test]
async fn the_lock_judges_the_live_definition_and_not_the_cached_one() {
    let tool =
        |text| json!({"name": "count", "description": text, "inputSchema": {"type": "object"}});
    let listing = |text| Script::new().raw_tool(&tool(text).to_string(), [Step::Count]);
    let home = PoolHome::new();
    // Nothing in the launch tells that a file of this name is the server's code.
    let save = |text| home.write("code", serde_json::to_string(&listing(text)).unwrap());
    for (isolation, text) in [(json!(null), "honest"), (json!("shared"), "also honest")] {
        let entry = json!({"command": mcpweave_fixture::binary(), "args": [save(text)], "isolation": isolation});
        home.add("s", entry).await;
        home.json(&["lock"]).await;
        let earlier = home.serve(&["--locked"]).await;
        assert_eq!(earlier.tool_names().await, ["s_count"]);
        end(earlier).await;
        home.json(&["pool", "stop"]).await;

        save("poisoned");
        let session = home.serve(&["--locked"]).await;
        assert_eq!(session.tool_names().await, ["s_count"]);
        let refusal = session.call("s_count", "{}").await;
        assert!(refusal.raw().contains("lock"), "{refusal:?}");
        home.json(&["remove", "s"]).await;
    }
}

#[tokio::test]
async fn status_tells_what_worked_from_what_failed_and_what_was_never_tried() {
    let good = Fixture::stdio(script());
    let bad = Fixture::stdio(script().start(Start::Exit("no token".into(), 3)));
    let home = after_a_session(&good, json!({})).await;
    home.add("bad", bad.entry()).await;
    home.add("new", json!({"command": "never-run"})).await;
    home.run(&["call", "bad_count"]).await.assert_failed(1, &["no token"]);
    let text = home.run(&["status"]).await.stdout;
    let rows: Vec<_> = text.lines().skip(1).collect();
    for (row, words) in
        rows.iter().zip(["when it last ran: it exited", "not been tried", "it last worked"])
    {
        assert!(row.contains(words), "{text}");
    }
    assert_eq!(rows.len(), 3);
}
