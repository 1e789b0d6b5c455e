//! `install`, into the files of clients in a home folder.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use mcpweave_fixture::{Client, Era, Fixture, Script, Step};
use serde_json::{Value, json};

use crate::support::Home;

const CURSOR: &str = ".cursor/mcp.json";

/// Each client with its file, and that file with the servers `served` and `other`.
fn files() -> Vec<(&'static str, &'static str, String)> {
    let json = |key: &str, command: fn(&str) -> String| {
        let (served, other) = (command("served"), command("other"));
        format!(
            "// first\n{{\n\t\"thème\": 1.50, // second\n\t\"{key}\": {{\n\t\t// third\n\t\t\"served\": {{{served}}},\n\t\t/* fourth */\n\t\t\"other\": {{{other}}},\n\t}},\n}}\n"
        )
    };
    let plain = |name: &str| format!(r#""command": "{name}""#);
    let listed = |name: &str| format!(r#""type": "local", "command": ["{name}"]"#);
    let toml = "# first\n\"thème\" = 1.50 # second\n\n# third\n[mcp_servers.served]\ncommand = 'served'\n\n# fourth\n[mcp_servers.other]\ncommand = 'other'\n";
    vec![
        ("claude-desktop", ".config/Claude/claude_desktop_config.json", json("mcpServers", plain)),
        ("claude-code", ".claude.json", json("mcpServers", plain)),
        ("cursor", CURSOR, json("mcpServers", plain)),
        ("vscode", ".config/Code/User/mcp.json", json("servers", plain)),
        ("zed", ".config/zed/settings.json", json("context_servers", plain)),
        ("gemini", ".gemini/settings.json", json("mcpServers", plain)),
        ("windsurf", ".codeium/windsurf/mcp_config.json", json("mcpServers", plain)),
        ("opencode", ".config/opencode/opencode.json", json("mcp", listed)),
        ("codex", ".codex/config.toml", toml.into()),
    ]
}

/// The entries of a file, as the config reader sees them.
async fn entries(home: &Home, file: &str) -> Value {
    home.json(&["add", "--file", file, "--dry-run", "--replace"]).await["services"].take()
}

async fn names(home: &Home, file: &str) -> Vec<String> {
    entries(home, file).await.as_object().unwrap().keys().cloned().collect()
}

#[tokio::test]
async fn each_clients_file_keeps_all_else_and_is_restored_byte_for_byte() {
    let home = Home::new();
    home.add("mine", json!({"command": "served"})).await;
    for (client, file, clean) in files() {
        for original in [format!("\u{feff}{}", clean.replace('\n', "\r\n")), clean] {
            home.write(file, &original);
            let planned = home.json(&["install", client, "--replace", "--dry-run"]).await;
            assert_eq!(
                (home.read(file), &planned["removed"]),
                (original.clone(), &json!(["served"]))
            );

            let done = home.json(&["install", client, "--replace"]).await;
            assert_eq!(home.read(done["backup"].as_str().unwrap()), original);
            assert_eq!(names(&home, file).await, ["other", "mcpweave"], "{client}");
            let text = home.read(file);
            for kept in ["first", "thème", "1.50", "second", "third", "fourth"] {
                assert!(text.contains(kept), "{kept}: {text}");
            }
            assert_eq!(
                text.replace("\r\n", "").contains('\n'),
                !original.contains('\r'),
                "{text:?}"
            );
            assert_eq!(home.json(&["install", client, "--replace"]).await["changed"], false);

            assert_eq!(home.json(&["install", client, "--undo"]).await["backup"], Value::Null);
            assert_eq!(home.read(file), original);
        }
    }
    home.run(&["install", "zed", "--undo"]).await.assert_failed(1, &["no install to undo"]);
}

#[tokio::test]
async fn a_new_files_entry_serves_the_composite_from_any_folder_and_environment() {
    let home = Home::new();
    let server = Fixture::stdio(Script::new().tool("a", [Step::Echo]).tool("b", [Step::Echo]));
    home.add("s", server.entry()).await;
    let upstreams = json!([{"key": "s", "service": "s"}]);
    home.create(
        json!({"name": "c", "upstreams": upstreams, "tools": [{"upstream": "s", "tool": "a"}]}),
    )
    .await;
    home.run(&["install", "zed", "--composite", "d"]).await.assert_failed(1, &["no composite `d`"]);
    home.run(&["install", "zed", "--locked"]).await.assert_failed(1, &["lock"]);

    for (client, file, _) in files() {
        let flags = ["--composite", "c", "--db", "mcpweave.db", "--manage", "off"];
        home.json(&[&["install", client][..], &flags].concat()).await;
        let entry = entries(&home, file).await["mcpweave-c"].take();
        let mut command = Command::new(entry["command"].as_str().unwrap());
        command.args(entry["args"].as_array().unwrap().iter().filter_map(Value::as_str));
        command.args(["--start-wait", "100"]).env_clear().current_dir("/");
        assert_eq!(Client::stdio(command, Era::Legacy).await.tool_names().await, ["s_a"]);

        home.json(&["install", client, "--undo"]).await;
        assert!(!home.path(file).exists(), "{file}");
    }
}

#[tokio::test]
async fn an_undo_keeps_what_was_edited_since() {
    let home = Home::new();
    home.add("served", json!({"command": "served"})).await;
    for (client, file, original) in files() {
        home.write(file, original);
        home.json(&["install", client, "--replace"]).await;
        home.write(file, home.read(file).replace("1.50", "2.75").replace("other", "later"));
        home.json(&["install", client, "--undo"]).await;
        let names = names(&home, file).await;
        assert!(
            home.read(file).contains("2.75") && !names.contains(&"mcpweave".into()),
            "{client}"
        );
        assert!(["served", "later"].iter().all(|it| names.contains(&it.to_string())), "{names:?}");
    }
}

#[tokio::test]
async fn replace_leaves_what_the_gateway_would_not_serve_alike() {
    let home = Home::new();
    let servers = json!({
        "same": {"command": "a"},
        "off": {"command": "b"},
        "differs": {"command": "c", "env": {"KEY": "theirs"}},
        "asks": {"command": "d", "env": {"KEY": "${input:key}"}},
    });
    home.write(CURSOR, json!({"mcpServers": servers}).to_string());
    home.json(&["import"]).await;
    home.json(&["disable", "off"]).await;
    home.json(&["patch", "differs", r#"{"env": {"KEY": "ours"}}"#]).await;

    home.create(json!({"name": "c", "upstreams": [{"key": "k", "service": "same"}]})).await;
    let unselected = ["install", "cursor", "--replace", "--dry-run", "--composite", "c"];
    assert_eq!(home.json(&unselected).await["removed"], json!([]));
    assert_eq!(home.json(&["install", "cursor", "--replace"]).await["removed"], json!(["same"]));
}

#[tokio::test]
async fn tools_that_a_client_has_switched_off_do_not_come_back_unsaid() {
    let home = Home::new();
    home.add("s", json!({"command": "a"})).await;
    home.add("filtered", json!({"command": "b", "exclude_tools": ["x"]})).await;
    for (entry, comes_back) in [
        (json!({"command": "a", "disabledTools": ["x"]}), true),
        (json!({"command": "a", "includeTools": ["x"]}), true),
        (json!({"command": "a", "disabled": true}), true),
        (json!({"command": "b", "disabledTools": ["x"]}), false),
        (json!({"command": "b"}), false),
    ] {
        home.write(CURSOR, json!({"mcpServers": {"mine": entry}}).to_string());
        let added = home.run(&["install", "cursor", "--dry-run"]).await;
        assert_eq!(added.stderr.contains("mine: the gateway may serve"), comes_back, "{entry}");
        let replaced = home.json(&["install", "cursor", "--replace"]).await;
        assert_eq!(replaced["removed"] == json!([]), comes_back, "{entry}");
    }
}

#[tokio::test]
async fn a_gateway_that_would_serve_nothing_of_a_server_is_not_installed() {
    let (home, server) = (Home::new(), Fixture::stdio(Script::new().tool("a", [Step::Echo])));
    for name in ["locked", "later"] {
        home.add(name, server.entry()).await;
    }
    home.json(&["add", "later", "--agent", "analyst"]).await;
    home.create(json!({"name": "c", "upstreams": [{"key": "k", "service": "later"}]})).await;
    home.json(&["lock", "locked"]).await;
    let surfaces = [&[][..], &["--agent", "analyst"], &["--composite", "c"]];
    let installs = surfaces.map(|surface| [&["install", "cursor", "--locked"], surface].concat());
    for install in &installs {
        home.run(install).await.assert_failed(1, &["the lock does not cover `later`;"]);
    }
    home.run(&["install", "cursor", "--agent", "analist"]).await.assert_failed(1, &["`analyst`?"]);
    assert!(!home.path(CURSOR).exists());

    home.json(&["lock"]).await;
    for install in &installs {
        home.json(install).await;
    }
}

#[tokio::test]
async fn codex_is_told_to_pass_on_the_variables_that_the_services_read() {
    let home = Home::new();
    home.add("s", json!({"command": "a", "env": {"A": "${TOKEN}", "B": "${input:api-key}"}})).await;
    let entry = home.json(&["install", "codex"]).await["entry"].take();
    assert_eq!(entry["env_vars"], json!(["API_KEY", "TOKEN"]));
}

#[tokio::test]
async fn a_link_stays_a_link_with_its_permissions_and_a_backup_is_private() {
    let home = Home::new();
    let real = home.write("dotfiles/mcp.json", "{}");
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(home.path(".cursor")).unwrap();
    symlink(&real, home.path(CURSOR)).unwrap();

    let backup = home.json(&["install", "cursor"]).await["backup"].take();
    let mode = |file: &str| fs::metadata(home.path(file)).unwrap().permissions().mode() & 0o777;
    assert!(home.path(CURSOR).is_symlink() && home.read("dotfiles/mcp.json").contains("serve"));
    assert_eq!((mode(CURSOR), mode(backup.as_str().unwrap())), (0o640, 0o600));
}

#[tokio::test]
async fn a_file_that_cannot_be_edited_safely_is_left_as_it_is() {
    let home = Home::new();
    for (text, flags, code, cause) in [
        (r#"{"mcpServers": {"a": {"command": "x"}"#, &[][..], 1, "mcp.json:1:"),
        (r#"{"mcpServers": []}"#, &[], 1, "`mcpServers` is not a JSON object"),
        (
            r#"{"mcpServers": {"mcpweave": {"command": "x"}}}"#,
            &[],
            1,
            "another server has the name",
        ),
        (r#"{"mcpServers": {}}"#, &["--config", CURSOR], 2, "would start itself"),
    ] {
        home.write(CURSOR, text);
        home.run(&[&["install", "cursor"], flags].concat()).await.assert_failed(code, &[cause]);
        assert_eq!(
            (home.read(CURSOR), fs::read_dir(home.path(".cursor")).unwrap().count()),
            (text.into(), 1)
        );
    }
    home.run(&["install", "goose"]).await.assert_failed(1, &["only read"]);
}

#[tokio::test]
async fn no_backup_is_left_in_a_project_and_an_earlier_releases_is_moved_out() {
    let home = Home::new();
    let original = r#"{"mcpServers": {"s": {"command": "a", "env": {"KEY": "hunter2"}}}}"#;
    let file = "project/.cursor/mcp.json";
    let files = || fs::read_dir(home.path("project/.cursor")).unwrap().count();
    home.write(file, original);
    home.json(&["add", "--file", file]).await;
    let install = ["install", "cursor", "--file", file];

    let backup = home.json(&[&install[..], &["--replace"]].concat()).await["backup"].take();
    assert_eq!(files(), 1);
    assert!(home.path(backup.as_str().unwrap()).starts_with(home.path(".local/share/mcpweave")));

    fs::remove_dir_all(home.path(".local")).unwrap();
    home.write(&format!("{file}.mcpweave-1.bak"), original);
    home.write(&format!("{file}.mcpweave-undone.bak"), original);
    let first = home.read(file);
    home.json(&[&install[..], &["--search"]].concat()).await;
    assert_eq!(files(), 1);
    for earlier in [&*first, original] {
        home.json(&[&install[..], &["--undo"]].concat()).await;
        assert_eq!(home.read(file), earlier);
    }

    home.write(file, first);
    home.write(&format!("{file}.mcpweave-1.bak"), original);
    home.json(&[&install[..], &["--undo"]].concat()).await;
    assert_eq!((files(), home.read(file)), (1, original.into()));
}

#[tokio::test]
async fn an_undo_does_not_bring_back_a_server_that_was_deleted_since() {
    let home = Home::new();
    home.add("served", json!({"command": "served"})).await;
    let servers = json!({"served": {"command": "served"}, "unwanted": {"command": "x"}});
    home.write(CURSOR, json!({"mcpServers": servers}).to_string());
    let entry = home.json(&["install", "cursor", "--replace"]).await["entry"].take();
    home.write(CURSOR, json!({"mcpServers": {"mcpweave": entry}}).to_string());

    home.json(&["install", "cursor", "--undo"]).await;

    assert_eq!(names(&home, CURSOR).await, ["served"]);
}

#[tokio::test]
async fn an_entrys_options_stay_until_they_are_turned_off_by_name() {
    let (home, server) = (Home::new(), Fixture::stdio(Script::new().tool("a", [Step::Echo])));
    home.add("s", server.entry()).await;
    home.json(&["lock"]).await;
    for (client, file, _) in files() {
        let options = async |flags: &[&str]| {
            home.json(&[&["install", client], flags].concat()).await;
            let mut args = entries(&home, file).await["mcpweave"]["args"].take();
            args.as_array_mut().unwrap().retain(|it| it != "--db" && *it != json!(home.database()));
            args
        };
        options(&["--locked", "--search", "--manage", "read"]).await;
        home.write(file, home.read(file).replace(r#""serve""#, r#""serve", "--allow-env=KEY""#));

        let kept = json!(["serve", "--allow-env=KEY", "--manage", "read", "--search", "--locked"]);
        assert_eq!(options(&["--replace"]).await, kept, "{client}");
        let changed = json!(["serve", "--allow-env=KEY", "--search", "--manage", "off"]);
        assert_eq!(options(&["--no-locked", "--manage", "off"]).await, changed, "{client}");
    }
}

#[tokio::test]
async fn options_that_only_the_client_or_a_shell_can_read_are_not_lost() {
    let home = Home::new();
    let with_entry =
        |entry: Value| home.write(CURSOR, json!({"mcpServers": {"mcpweave": entry}}).to_string());
    with_entry(json!({"command": "sh", "args": ["-c", "cd /x && exec mcpweave serve --locked"]}));
    home.run(&["install", "cursor"]).await.assert_failed(1, &["shell script"]);

    with_entry(
        json!({"command": "mcpweave", "args": ["serve", "--config", "${workspaceFolder}/a.json"]}),
    );
    assert_eq!(
        home.json(&["install", "cursor"]).await["entry"]["args"][2],
        "${workspaceFolder}/a.json"
    );
}
