//! `uninstall`

use serde_json::json;

use super::native::*;
use crate::support::Home;

#[tokio::test]
async fn every_file_gets_its_entries_back_with_todays_settings_and_the_clients_own_keys() {
    for merge in [&[][..], &["--merge"]] {
        let (home, server, own_file) = (Home::new(), server(), "shop/.cursor/mcp.json");
        let mut jira = with_args(&server, &["jira"]);
        jira["env"] = json!({"TOKEN": "old"});
        write_servers(&home, CURSOR, json!({"jira": jira}));
        write_servers(&home, own_file, json!({"pg": server.entry()}));
        let untouched = home.read(own_file);
        home.json_in("shop", &["import"]).await;
        for place in [&[][..], &["--project"]] {
            home.json_in("shop", &[&["install", "cursor", "--replace"], merge, place].concat())
                .await;
        }
        assert!(!home.read(CURSOR).contains("old") && home.read(own_file) != untouched);
        home.json(&["patch", "jira", r#"{"env": {"TOKEN": "${NEW}"}}"#]).await;
        let mut edited = read_json(&home, CURSOR);
        edited["mcpServers"]["later"] = json!({"command": "later"});
        home.write(CURSOR, edited.to_string());

        home.json(&["uninstall", "cursor"]).await;

        jira["env"] = json!({"TOKEN": "${env:NEW}"});
        assert_eq!(
            read_json(&home, CURSOR)["mcpServers"],
            json!({"jira": jira, "later": {"command": "later"}})
        );
        assert_eq!(home.read(own_file), untouched);
        assert_eq!(home.json(&["uninstall", "cursor"]).await["changed"], false);
    }
}

#[tokio::test]
async fn a_service_that_the_client_cannot_run_itself_stays_behind_the_gateway() {
    let (home, server) = (Home::new(), server());
    write_servers(&home, CLAUDE, json!({"a": server.entry()}));
    home.json(&["import"]).await;
    home.json(&["install", "claude-code", "--replace"]).await;
    home.write("keys.env", "");
    home.json(&["patch", "a", &json!({"env_file": home.path("keys.env")}).to_string()]).await;

    let left = home.run(&["uninstall", "claude-code"]).await;

    assert!(left.code == Some(1) && left.stdout.contains("no key for a dotenv file"), "{left:?}");
    assert_eq!(start(&home, CLAUDE, "a", "shop").await.tool_names().await, ["drop", "report"]);
}

#[tokio::test]
async fn an_earlier_releases_install_keeps_working_and_is_taken_back() {
    let (home, server) = (Home::new(), server());
    write_servers(&home, CURSOR, json!({"a": server.entry()}));
    home.json(&["import"]).await;
    let original = home.read(CURSOR);
    home.write(".cursor/mcp.json.mcpweave-1.bak", &original);
    write_servers(
        &home,
        CURSOR,
        json!({"mcpweave": {"command": env!("CARGO_BIN_EXE_mcpweave"), "args": ["serve"]}}),
    );
    assert_eq!(
        start(&home, CURSOR, "mcpweave", "shop").await.tool_names().await,
        ["a_drop", "a_report"]
    );

    for command in [&["import"][..], &["install", "cursor", "--replace", "--dry-run"]] {
        assert!(home.run(command).await.stderr.contains("an earlier release merged `a`"));
    }

    home.json(&["uninstall", "cursor"]).await;

    assert_eq!(read_json(&home, CURSOR), original.parse::<serde_json::Value>().unwrap());
}

#[tokio::test]
async fn the_users_own_edits_are_kept_and_lost_switches_are_named() {
    let (home, server) = (Home::new(), server());
    let mut entry = server.entry();
    entry["env"] = json!({"LOGIN": "old"});
    let by_hand =
        json!({"command": "mcpweave", "args": ["serve", "--agent", "a", "--service", "db"]});
    write_servers(&home, CLAUDE, json!({"db": entry, "by-hand": by_hand}));
    home.json(&["import"]).await;
    home.json(&["install", "claude-code", "--replace"]).await;
    home.json_in("shop", &["disable", "db", "--tool", "drop", "--project"]).await;
    let mut edited = read_json(&home, CLAUDE);
    entry["env"] = json!({"LOGIN": "new", "MORE": "1"});
    edited["mcpServers"]["db"]["env"] = entry["env"].clone();
    home.write(CLAUDE, edited.to_string());
    assert!(
        home.run(&["import"])
            .await
            .stderr
            .contains("sets `LOGIN`, but the service's own value is used")
    );

    let said = home.run(&["uninstall", "claude-code"]).await.stderr;

    assert_eq!(read_json(&home, CLAUDE)["mcpServers"], json!({"db": entry, "by-hand": by_hand}));
    assert!(said.contains("shop no longer applies"), "{said}");
}

#[tokio::test]
async fn no_secret_is_written_into_a_file_under_version_control() {
    let (home, server) = (Home::new(), server());
    write_servers(&home, "shop/.cursor/mcp.json", json!({"pg": server.entry()}));
    for arguments in [&["init", "-q"][..], &["add", "."]] {
        assert!(
            std::process::Command::new("git")
                .args(arguments)
                .current_dir(home.path("shop"))
                .status()
                .unwrap()
                .success()
        );
    }
    home.json_in("shop", &["import"]).await;
    let installed =
        home.json_in("shop", &["install", "cursor", "--replace", "--merge", "--project"]).await;
    assert_eq!(installed["written"], json!(["pg", "mcpweave"]));
    home.json_in("shop", &["patch", "pg", r#"{"env": {"API_TOKEN": "hunter2hunter2"}}"#]).await;

    let left = home.run(&["uninstall", "cursor"]).await;

    assert!(left.code == Some(1) && left.stdout.contains("under version control"), "{left:?}");
    assert!(!home.read("shop/.cursor/mcp.json").contains("hunter2"));
}

#[tokio::test]
async fn a_service_with_approvals_or_a_rate_stays_behind_the_gateway() {
    for patch in [r#"{"approve":"destructive"}"#, r#"{"rate":10}"#] {
        let (home, server) = (Home::new(), server());
        write_servers(&home, CURSOR, json!({"a": server.entry()}));
        home.run_all(&["import", "install cursor --replace", &format!("patch a {patch}")]).await;
        let outcome = home.run(&["uninstall", "cursor"]).await;
        assert!(format!("{outcome:?}").contains("only mcpweave can enforce"), "{outcome:?}");
        assert_eq!(read_json(&home, CURSOR)["mcpServers"]["a"]["args"][0], "serve");
    }
}
