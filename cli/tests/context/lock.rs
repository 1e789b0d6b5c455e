//! The lock's text, and `check --locked`.

use std::fs;

use mcpweave_fixture::{Fixture, Script, Start};
use serde_json::{Value, json};

use crate::support::Setup;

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
    setup.rewrite(json!({"up": up.entry()}));
    assert!(setup.run(&["check", "--locked"]).await.stdout.contains("down: the upstream is gone"));
    assert_eq!(tools(lock(&setup, &[]).await, "down"), Value::Null);
}

#[tokio::test]
async fn a_later_versions_lock_is_neither_read_nor_replaced() {
    let setup = Setup::with_entries(json!({}));
    fs::write(setup.config().with_file_name("mcpweave.lock"), r#"{"version": 2}"#).unwrap();
    setup.run(&["lock"]).await.assert_failed(1, &["a later mcpweave"]);
    setup.run(&["tools", "--locked"]).await.assert_failed(1, &["a later mcpweave"]);
    assert_eq!(text(&setup), r#"{"version": 2}"#);
}
