//! What earlier releases stored. The files in `tests/data` are never written again.

use std::{fs, path::Path};

use mcpweave_fixture::{binary, open};
use serde_json::{Map, Value, json};

use crate::support::{Home, finish};

#[tokio::test]
async fn a_database_of_format_1_opens_whole_and_takes_changes() {
    let home = Home::new();
    home.write("mcpweave.db", include_bytes!("../data/format-1.db"));
    let expected: Value = include_str!("../data/format-1.json").parse().unwrap();

    assert_eq!(home.json(&["list", "--show-secrets"]).await, expected["global"]);
    let analyst = home.json(&["list", "--show-secrets", "--agent", "analyst"]).await;
    assert_eq!(analyst, expected["analyst"]);

    home.json(&["patch", "weather", r#"{"description": "changed"}"#]).await;
    assert_eq!(home.json(&["info", "weather"]).await["used_by"], json!(["analyst"]));
}

/// A composite, a workflow with a paused run, a token, call records, and a lock of each kind.
fn desk() -> Home {
    let data = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/format-1-desk");
    let (home, read) = (Home::new(), |name| fs::read(data.join(name)).unwrap());
    for name in ["mcpweave.db", "mcpweave.lock", "mcpweave.yaml", "greeter.json", "printed.json"] {
        home.write(name, read(name));
    }
    home.write("mcpweave.db.d/journal.db", read("journal.db"));
    home
}

#[tokio::test]
async fn the_documents_runs_and_tokens_of_format_1_read_and_work_as_they_did() {
    let home = desk();
    let printed: Map<String, Value> = home.read("printed.json").parse().unwrap();
    assert_eq!(printed.len(), 5);
    for (command, expected) in printed {
        let arguments: Vec<_> = command.split(' ').chain(["--show-secrets"]).collect();
        assert_eq!(home.json(&arguments).await, expected, "{command}");
    }
    let run = home.json(&["workflow", "resume", "6638feb0e68dcadb6602"]).await;
    assert_eq!(run["outputs"], json!({"said": "Hello, Zoë!"}));

    let (_gateway, origin) = home.serve_http(&[]).await;
    // 403 says that the token is known, and is for its composite alone.
    for (token, status) in [("AyiiX8zM3puHUmWKyUa2QzI_b_OFy1vkNiMe1Zpm8vY", 403), ("other", 401)] {
        let headers = [("authorization", &*format!("Bearer mcpw_{token}"))];
        assert_eq!(open("GET", &format!("{origin}/mcp"), &headers, "").await.status(), status);
    }
}

#[tokio::test]
async fn the_locks_of_format_1_pass_what_they_did_and_withhold_a_change() {
    let home = desk();
    home.json(&["patch", "greeter", &json!({"base_dir": home.path("")}).to_string()]).await;
    for echo_is_served in [true, false] {
        for source in [&[][..], &["--config", "mcpweave.yaml"]] {
            let mut tools = home.command(&[&["tools", "--locked", "--json"], source].concat());
            tools.env("PATH", binary().parent().unwrap());
            let listed = finish(tools).await.stdout;
            assert!(listed.contains("greeter_greet"), "{source:?}: {listed}");
            assert_eq!(listed.contains("greeter_echo"), echo_is_served, "{source:?}");
        }
        home.write("greeter.json", home.read("greeter.json").replace("arrived", "came"));
    }
}
