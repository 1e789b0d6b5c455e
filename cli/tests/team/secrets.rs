//! Secrets that entries refer to by name.

use mcpweave_fixture::{Client, Era, Fixture, Message, eventually};
use serde_json::json;

use super::support::script;
use crate::support::{Home, with};

async fn set(home: &Home, name: &str, input: impl AsRef<[u8]>) {
    let outcome = home.run_with_input(&["secret", "set", name], input).await;
    assert_eq!(outcome.code, Some(0), "{outcome:?}");
}

#[track_caller]
fn key_in(report: &Message) -> String {
    report.string("/result/structuredContent/env/KEY").unwrap_or_else(|| panic!("{report:?}"))
}

#[tokio::test]
async fn a_change_renews_only_its_services_and_fails_no_call() {
    let (home, user, bystander) = (Home::new(), Fixture::stdio(script()), Fixture::stdio(script()));
    set(&home, "key", "first\n").await;
    set(&home, "other", "unchanged").await;
    let go = home.path("go");
    let waiting = Fixture::stdio(
        script()
            .tool("wait", [mcpweave_fixture::Step::WaitFor(go), mcpweave_fixture::Step::Report]),
    );
    for (name, server, secret) in
        [("db", &user, "key"), ("slow", &waiting, "key"), ("other", &bystander, "other")]
    {
        home.add(name, with(server, json!({"env": {"KEY": format!("${{secret:{secret}}}")}})))
            .await;
    }
    let (_gateway, origin) = home.serve_http(&[]).await;
    let client = Client::http(&format!("{origin}/mcp"), Era::Legacy).await;
    assert_eq!(key_in(&client.call("other_report", "{}").await), "unchanged");
    let in_flight = client.start_call("slow_wait", "{}", None).await;
    waiting.log().wait_call("wait").await;

    let calling = async { while key_in(&client.call("db_report", "{}").await) != "second" {} };
    let both = async { tokio::join!(calling, set(&home, "key", "second")) };
    tokio::time::timeout(mcpweave_fixture::DEADLINE, both).await.unwrap();
    home.write("go", "");
    assert_eq!(key_in(&client.reply(&in_flight).await), "first");
    assert_eq!(key_in(&client.call("slow_report", "{}").await), "second");
    assert_eq!(bystander.log().pids().len(), 1);
}

#[tokio::test]
async fn a_service_waits_for_its_secret_and_a_command_may_supply_it() {
    let (home, server) = (Home::new(), Fixture::stdio(script()));
    home.add("db", with(&server, json!({"env": {"KEY": "${secret:key}"}}))).await;
    home.run(&["call", "db_report"]).await.assert_failed(1, &["mcpweave secret set key"]);
    let (_gateway, origin) = home.serve_http(&[]).await;
    let client = Client::http(&format!("{origin}/mcp"), Era::Legacy).await;

    home.json(&["secret", "set", "key", "--command", "exit 3"]).await;
    home.run(&["call", "db_report"]).await.assert_failed(1, &["`key`", "command"]);
    let vault = home.write("vault", "from-the-vault\n");
    home.json(&["secret", "set", "key", "--command", &format!("cat '{}'", vault.display())]).await;
    let report = eventually(async || {
        Some(client.call("db_report", "{}").await)
            .filter(|it| it.at("/result/structuredContent").is_some())
            .ok_or(String::new())
    })
    .await;
    assert_eq!(key_in(&report), "from-the-vault");

    assert_eq!(home.json(&["secret", "list"]).await["secrets"][0]["used_by"], json!(["db"]));
    home.run(&["secret", "remove", "key"]).await.assert_failed(1, &["used by db", "--force"]);
}

#[tokio::test]
async fn a_value_is_the_same_however_its_file_was_saved() {
    let (home, server) = (Home::new(), Fixture::stdio(script()));
    home.add("db", with(&server, json!({"env": {"KEY": "${secret:key}"}}))).await;
    let utf16: Vec<_> =
        "\u{feff}pä ${HOME}\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in ["pä ${HOME}".as_bytes(), "\u{feff}pä ${HOME}\r\n".as_bytes(), &utf16] {
        set(&home, "key", saved).await;
        assert_eq!(key_in(&home.serve(&[]).await.call("db_report", "{}").await), "pä ${HOME}");
    }
    home.run_with_input(&["secret", "set", "key"], "\n").await.assert_failed(1, &["empty"]);
}

#[tokio::test]
async fn a_restart_fetches_the_value_again() {
    let (home, server) = (Home::new(), Fixture::stdio(script()));
    let vault = home.write("vault", "first");
    home.json(&["secret", "set", "key", "--command", &format!("cat '{}'", vault.display())]).await;
    home.add("db", with(&server, json!({"env": {"KEY": "${Secrets:key}"}}))).await;
    let client = home.serve(&[]).await;
    assert_eq!(key_in(&client.call("db_report", "{}").await), "first");
    home.write("vault", "second");
    home.run_all(&["restart db"]).await;
    eventually(async || {
        (key_in(&client.call("db_report", "{}").await) == "second")
            .then_some(())
            .ok_or(String::new())
    })
    .await;
}

#[tokio::test]
async fn a_secret_that_a_graphql_folder_names_is_in_use() {
    let home = Home::new();
    set(&home, "key", "value").await;
    home.write("api/forge.yaml", "url: http://127.0.0.1:9\nheaders: {x-key: '${secret:key}'}");
    home.add("api", json!({"graphql": "api", "enabled": false})).await;
    home.run(&["secret", "remove", "key"]).await.assert_failed(1, &["used by api"]);
}
