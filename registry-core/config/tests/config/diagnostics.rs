use mcpweave_config::{Diagnostic, Reader, check_name};
use serde_json::json;

use crate::{read, report, services};

#[test]
fn all_problems_in_one_pass_and_the_good_entries_stay() {
    let reading = read(
        r#"{"mcpServers": {
  "weather": {"url": "https://w.example.com", "command": "w"},
  "good": {"command": "g", "timeout": 30},
  "maps": {"comand": "m",
    "includeTool": ["a"]},
  "twin": {"command": "a"},
  "twin": {"command": "b"}
}}"#,
    );
    assert_eq!(
        report(&reading),
        "\
error: line 2, column 3: weather: both `url` and `command` are set; keep one
note: line 3, column 28: good: `timeout` is read as 30 seconds for a call; write `call_timeout_sec` or `call_timeout_ms` to choose the unit
error: line 4, column 3: maps: neither `command` nor `url` is set; did you mean `command` for `comand`?
error: line 5, column 5: maps: the key `includeTool` is not known; did you mean `includeTools`?
error: line 7, column 3: twin: the name is used twice; rename or remove one"
    );
    assert!(!reading.is_unreadable());
    assert_eq!(reading.services.iter().map(|s| &s.name).collect::<Vec<_>>(), ["good"]);
}

#[test]
fn entries_that_are_refused() {
    let url = "https://example.com";
    for (entry, expected) in [
        (json!("x"), "must be an object, not text"),
        (json!({"command": "x", "arg": ["a"]}), "did you mean `args`?"),
        (json!({"command": "x", "disbaled": true}), "did you mean `disabled`?"),
        (json!({"command": "x", "enable": false}), "did you mean `enabled`?"),
        (json!({"command": "x", "disabled": "maybe"}), "must be `true` or `false`"),
        (json!({"command": "x", "excludedTools": ["a"]}), "did you mean `excludeTools`?"),
        (json!({"command": "x", "toolBlacklist": ["a"]}), "to filter tools"),
        (json!({"command": "x", "tools": {"exclude": ["a"]}}), "cannot filter tools"),
        (json!({"command": "x", "includeTools": "a"}), "must be a list"),
        (json!({"command": "x", "tools": ["a"], "enabled_tools": ["b"]}), "keep one"),
        (json!({"command": "x", "args": "hunter2"}), "must be a list, not text"),
        (json!({"command": "x", "args": ["a", ["hunter2"]]}), "item 2 of `args`"),
        (json!({"command": "x", "env": {"A": ["hunter2"]}}), "`A` in `env` must be text"),
        (json!({"command": "x", "env": {"A=hunter2": ""}}), "has `=`"),
        (json!({"command": "x", "env": {"A": "********"}}), "`env` holds the mask"),
        (json!({"command": "x", "timeout": -1}), "positive number"),
        (json!({"command": "x", "type": "sse"}), "does not go with `command`"),
        (json!({"command": "C:\tools\new.exe"}), "control character"),
        (json!({"command": "cd a && x"}), "needs a shell"),
        (json!({"command": "A=hunter2 x"}), "move that to `env`"),
        (json!({"command": "x 'hunter2"}), "not closed"),
        (json!({"url": "example.com/mcp?key=hunter2"}), "does not start with `http://`"),
        (json!({"url": "wss://example.com"}), "WebSocket"),
        (json!({"url": "https:///mcp"}), "has no host"),
        (json!({"url": url, "type": "stdio"}), "does not go with `url`"),
        (json!({"url": url, "type": "see"}), "did you mean `sse`?"),
        (json!({"url": url, "type": "sse", "transport": "http"}), "different transports"),
        (json!({"url": url, "headers": {"A": "hunter2\nB: c"}}), "line break"),
        (json!({"url": url, "headers": {"A: hunter2": ""}}), "starts with `A` is invalid"),
        (json!({"url": url, "headers": {"A": "1", "a": "2"}}), "given twice"),
        (json!({"url": url, "bearer_token_env_var": "sk-hunter2"}), "name of a variable"),
        (json!({"graphql": "./api"}), "neither `command` nor `url`"),
    ] {
        let reading = Reader::default().read_entry("svc", &entry);
        let report = report(&reading);
        assert!(reading.services.is_empty() && report.contains(expected), "{entry}: {report}");
        assert!(report.starts_with("error: svc: ") && !report.contains("hunter2"), "{report}");
    }
}

#[test]
fn entries_that_get_a_warning() {
    for (entry, expected) in [
        (json!({"command": "x", "headers": {"A": "b"}}), "no effect on a local service"),
        (json!({"command": "x", "timout": 5}), "did you mean `timeout`?"),
        (json!({"command": "x", "enabled": true, "disabled": true}), "so the service is off"),
        (json!({"command": "x", "timeout": 5, "call_timeout_ms": 1}), "`timeout` is not used"),
        (json!({"url": "http://a", "httpUrl": "http://b"}), "`httpUrl` is used"),
        (json!({"url": "http://a", "headersHelper": "x"}), "is not run"),
    ] {
        let report = report(&Reader::default().read_entry("svc", &entry));
        assert!(report.starts_with("warning: ") && report.contains(expected), "{entry}: {report}");
    }
}

#[test]
fn clients_own_keys_are_not_taken_for_misspellings() {
    let entry = json!({
        "command": "x", "autoApprove": ["a"], "alwaysAllow": ["a"], "trust": true, "dev": {},
        "disabledAutoApproveTools": ["a"], "disabledAt": "noon", "_comment": "c", "id": "1",
        "tags": ["t"], "logoUrl": "u", "bundled": false, "settings": {}, "required": true,
        "tools": {"a": {"approval_mode": "prompt"}},
    });
    assert_eq!(report(&Reader::default().read_entry("svc", &entry)), "");
}

#[test]
fn documents_that_are_unreadable() {
    let servers = json!({"a": {"command": "x"}});
    for (document, expected) in [
        (json!({}), "looked for `mcpServers`"),
        (json!({"theme": "dark", "mcp": {"allowed": ["a"]}}), "no servers found"),
        (json!({"mcpServer": servers, "composites": []}), "did you mean `mcpServers`?"),
        (json!({"mcpServer": {}}), "did you mean `mcpServers`"),
        (json!({"mcpServers": {"command": "x"}}), "an entry with no name"),
        (json!({"mcpServers": "a"}), "must be an object of services"),
        (json!({"mcpServers": servers, "disabledMcpServer": ["a"]}), "`disabledMcpServers`?"),
        (json!({"mcpServers": servers, "mcp": {"exclude": ["a"]}}), "`excluded`?"),
    ] {
        let reading = read(document);
        assert!(reading.is_unreadable() && reading.services.is_empty(), "{expected}");
        assert!(report(&reading).contains(expected), "{}", report(&reading));
    }
}

#[test]
fn documents_that_are_empty_on_purpose() {
    for text in [r#"{"mcpServers": {}}"#, "mcpServers:", "[]", "workflows: [{name: a, url: b}]"] {
        assert_eq!(services(&read(text)), json!({}), "{text}");
    }
}

#[test]
fn names() {
    for name in ["", " ", "a\nb", "\u{1b}[2J", &"a".repeat(257)] {
        assert!(!check_name(name).unwrap_err().to_string().contains(char::is_control));
        assert!(read(json!({name: {"command": "x"}})).has_errors());
    }
    assert_eq!(check_name("天气 (beta)"), Ok(()));
    assert!(report(&read(json!({"command": "x"}))).contains("has no `name`"));
}

#[test]
fn a_diagnostic_as_text_and_json() {
    let error = Diagnostic::error("broken").for_service("a").with_fix("mend it").in_file("m.json");
    assert_eq!(error.to_string(), "m.json: a: broken; mend it");
    assert_eq!(
        json!(error),
        json!({
            "severity": "error", "file": "m.json", "service": "a", "message": "broken",
            "fix": "mend it",
        })
    );
}

#[test]
fn an_entry_beside_its_container_is_not_dropped_in_silence() {
    let reading = read(r#"{"mcpServers": {"a": {"command": "x"}}, "fetch": {"command": "y"}}"#);
    assert!(report(&reading).contains("`fetch` is outside"), "{}", report(&reading));
    assert_eq!(read(r#"{"a": {"command": "x"}, "workflows": {"command": "y"}}"#).services.len(), 2);
}
