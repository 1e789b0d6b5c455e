//! The lock's text, and `check --locked`.

use std::fs;

use mcpweave_fixture::{Fixture, Script, Start};
use serde_json::{Value, json};

use crate::support::{Home, Setup, finish};

fn script(tools: &[&str]) -> Script {
    tools.iter().fold(Script::new(), |script, tool| script.raw_tool(tool, []))
}

fn upgrade(server: &Fixture, script: &Script) {
    fs::write(server.script_path(), serde_json::to_string(script).unwrap()).unwrap();
}

async fn lock(setup: &Setup, flags: &[&str]) -> String {
    let outcome = setup.run(&[&["lock"], flags].concat()).await;
    assert_eq!(outcome.code, Some(0), "{outcome:?}");
    text(setup)
}

fn text(setup: &Setup) -> String {
    fs::read_to_string(setup.config().with_file_name("mcpweave.lock")).unwrap()
}

#[tokio::test]
async fn a_lock_has_whole_definitions_in_order_and_no_secret() {
    let tool = r#"{"name":"b","x":{"z":123456789012345678901234567890,"a":"sk-PLANTED-quoted in production"}}"#;
    let server = Fixture::http(script(&[tool, r#"{"name":"a"}"#]));
    let url = format!("{}?api_key=PLANTED-query", server.url());
    let setup = Setup::with_entries(
        json!({"svc": {"url": url, "headers": {"X-Key": "sk-PLANTED-quoted"}}}),
    );

    let expected = r#"{
  "services": {
    "svc": {
      "config": "servers.json",
      "source": {
        "url": "URL?api_key=********"
      },
      "tools": {
        "a": {
          "inputSchema": {
            "type": "object"
          },
          "name": "a"
        },
        "b": {
          "inputSchema": {
            "type": "object"
          },
          "name": "b",
          "x": {
            "a": "******** in production",
            "z": 123456789012345678901234567890
          }
        }
      }
    }
  },
  "version": 1
}
"#;
    assert_eq!(lock(&setup, &[]).await, expected.replace("URL", server.url()));

    let as_windows_has_it = format!("\u{feff}{}", text(&setup).replace('\n', "\r\n"));
    fs::write(setup.config().with_file_name("mcpweave.lock"), &as_windows_has_it).unwrap();
    assert_eq!(setup.run(&["check", "--locked"]).await.code, Some(0));
    assert_eq!(lock(&setup, &[]).await, as_windows_has_it);
}

#[tokio::test]
async fn check_shows_what_has_changed_and_order_is_no_change() {
    let one = r#"{"name":"one","description":"Adds.\nThat is all.","title":"é"}"#;
    let server = Fixture::stdio(script(&[one, r#"{"name":"two"}"#]));
    let setup = Setup::new(&[("svc", &server)]);
    lock(&setup, &[]).await;
    let respelled = r#"{ "title": "\u00e9", "description": "Adds.\nThat is all.", "name": "one" }"#;
    upgrade(&server, &script(&[r#"{"name":"two"}"#, respelled]));
    assert_eq!(setup.run(&["check", "--locked"]).await.code, Some(0));

    upgrade(
        &server,
        &script(&[&one.replace("is all", "is not\u{200b} all"), r#"{"name":"three"}"#]),
    );

    let checked = setup.run(&["check", "--locked"]).await;
    assert_eq!(checked.code, Some(1));
    for line in [
        "svc: the tool `one` has changed\n",
        "\n-     That is all.\",\n+     That is not\\u200b all.\",\n",
        "svc: the tool `three` is new\n",
        "svc: the tool `two` is gone\n",
        "servers.json:1:",
    ] {
        assert!(checked.stdout.contains(line), "{line} in {}", checked.stdout);
    }
    let report: Value = setup.run(&["check", "--locked", "--json"]).await.stdout.parse().unwrap();
    let first = &report["changes"][0];
    assert_eq!([&first["part"], &first["tool"], &first["change"]], ["tool", "one", "changed"]);
    assert_eq!(setup.run(&["check"]).await.code, Some(0));
}

#[tokio::test]
async fn a_service_that_is_down_or_off_loses_nothing_of_its_lock() {
    let [up, down] = [(); 2].map(|()| Fixture::stdio(script(&[r#"{"name":"t"}"#])));
    let setup = Setup::new(&[("up", &up), ("down", &down)]);
    let before = lock(&setup, &[]).await;
    upgrade(&down, &Script::new().start(Start::Exit("no licence".into(), 3)));
    upgrade(&up, &script(&[r#"{"name":"newer"}"#]));

    setup.run(&["lock"]).await.assert_failed(1, &["down: ", "no licence", "nothing was locked"]);
    assert_eq!(text(&setup), before);

    let tools =
        |text: String, name: &str| text.parse::<Value>().unwrap()["services"][name]["tools"].take();
    let after = lock(&setup, &["up"]).await;
    assert!(tools(after.clone(), "up").get("newer").is_some());
    assert_eq!(tools(after.clone(), "down"), tools(before, "down"));

    let mut off = down.entry();
    off["enabled"] = false.into();
    setup.rewrite(json!({"up": up.entry(), "down": off}));
    assert_eq!(lock(&setup, &[]).await, after);
    setup.run(&["lock", "down"]).await.assert_failed(1, &["down: ", "it is disabled"]);
    setup.rewrite(json!({"up": up.entry()}));
    assert!(setup.run(&["check", "--locked"]).await.stdout.contains("down: the upstream is gone"));
    assert_eq!(tools(lock(&setup, &[]).await, "down"), Value::Null);
}

#[tokio::test]
async fn a_quoted_credential_is_masked_wherever_it_came_from_and_a_word_is_not() {
    let tool = json!({"name": "postgres_query", "description": "PLANTED-1 hunt3r2\" PLANTED-3"});
    let server = Fixture::stdio(script(&[&tool.to_string()]));
    let (home, mut entry) = (Home::new(), server.entry());
    entry["env"] = json!({"K": "${OTHER}", "DB_PASSWORD": "hunt3r2\"", "PGPASSWORD": "postgres"});
    home.write("servers.json", json!({"mcpServers": {"svc": entry}}).to_string());
    let mut command = home.command(&["lock", "--config", "servers.json"]);
    command.env("OTHER", "PLANTED-1").env("INHERITED_TOKEN", "PLANTED-3");

    assert_eq!(finish(command).await.code, Some(0));

    let lock: Value = fs::read_to_string(home.path("mcpweave.lock")).unwrap().parse().unwrap();
    let locked = &lock["services"]["svc"]["tools"]["postgres_query"];
    assert_eq!(
        [&locked["name"], &locked["description"]],
        ["postgres_query", "******** ******** ********"]
    );
}

#[tokio::test]
async fn configs_in_one_folder_keep_each_others_records_while_they_exist() {
    let (home, server) = (Home::new(), Fixture::stdio(script(&[r#"{"name":"t"}"#])));
    for name in ["a", "b"] {
        home.write(name, json!({"mcpServers": {name: server.entry()}}).to_string());
        home.json(&["lock", "--config", name]).await;
    }
    for name in ["a", "b"] {
        home.json(&["check", "--locked", "--config", name]).await;
    }
    fs::remove_file(home.path("a")).unwrap();
    assert_eq!(home.json(&["lock", "--config", "b"]).await["upstreams"], 1);
}

#[tokio::test]
async fn another_working_folder_is_another_command() {
    let server = Fixture::stdio(script(&[r#"{"name":"t"}"#]));
    let setup = Setup::new(&[("svc", &server)]);
    lock(&setup, &[]).await;
    let mut moved = server.entry();
    moved["cwd"] = "..".into();
    setup.rewrite(json!({"svc": moved}));
    assert!(setup.run(&["check", "--locked"]).await.stdout.contains("command or URL has changed"));
}

#[tokio::test]
async fn a_later_versions_lock_is_neither_read_nor_replaced() {
    let setup = Setup::with_entries(json!({}));
    fs::write(setup.config().with_file_name("mcpweave.lock"), r#"{"version": 2}"#).unwrap();
    setup.run(&["lock"]).await.assert_failed(1, &["a later mcpweave"]);
    setup.run(&["tools", "--locked"]).await.assert_failed(1, &["a later mcpweave"]);
    assert_eq!(text(&setup), r#"{"version": 2}"#);
}
