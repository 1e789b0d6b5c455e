use mcpweave_config::{Endpoint, Environment};
use serde_json::json;

use crate::{canonical, entry, read, report};

#[test]
fn every_setting_is_stored_in_one_spelling_and_reads_back() {
    let given = json!({
        "openapi": "pets.yaml", "type": "openapi", "baseUrl": "https://example.com/v1", "bearer_token": "t",
        "writes": "yes", "includeTags": ["pets"], "exclude_paths": ["/admin*"], "output": "TOON", "paginate": true,
        "operations": [{"tool": "list*", "select": "data.items", "max_bytes": 900, "paginate": false}],
        "max_reply_bytes": 1000, "forward_headers": ["X-User"], "include_tools": ["addPet"],
    });
    let stored = json!({
        "openapi": "pets.yaml", "base_url": "https://example.com/v1", "headers": {"Authorization": "Bearer t"},
        "writes": true, "include_tags": ["pets"], "exclude_paths": ["/admin*"], "output": "toon", "paginate": 10,
        "operations": [{"tool": "list*", "select": "data.items", "max_bytes": 900, "paginate": 0}],
        "max_reply_bytes": 1000, "forward_headers": ["x-user"], "include_tools": ["addPet"],
    });
    assert_eq!(canonical(&entry(&given)), stored);
    assert_eq!(entry(&entry(&given).to_value()), entry(&given));
}

#[test]
fn a_wrong_setting_is_an_error_with_its_fix() {
    for (key, value, words) in [
        ("exclude_tag", json!(["admin"]), "did you mean `exclude_tags`?"),
        ("base_uri", json!("https://example.com"), "did you mean `base_url`?"),
        ("base_url", json!("example.com"), "does not start with `http://`"),
        ("output", json!("xml"), "`raw`, `json`, `toon` or `auto`"),
        ("paginate", json!(-1), "the most pages"),
        ("operations", json!([{"tool": "a", "selct": "b"}]), "did you mean `select`?"),
        ("operations", json!([{"select": "b"}]), "has no `tool`"),
        ("paths", json!({}), "`mcpweave add NAME --openapi FILE`"),
    ] {
        let reading = read(json!({"mcpServers": {"svc": {"openapi": "spec.json", key: value}}}));
        assert!(reading.has_errors() && report(&reading).contains(words), "{}", report(&reading));
    }
}

#[test]
fn a_server_that_was_stored_with_such_keys_stays_a_server() {
    let stored = json!({"url": "https://example.com/mcp", "openapi": "3.0", "output": "xml"});
    assert_eq!(canonical(&entry(&stored)), stored);
    assert!(report(&read(json!({"svc": stored}))).contains("give its address as `base_url`"));
}

#[test]
fn variables_are_expanded_and_secrets_are_masked() {
    let api = entry(&json!({
        "openapi": "https://example.com/spec.json?api_key=in-the-query", "base_url": "https://${NO_SUCH_HOST:-b.example}",
        "headers": {"X-Key": "in-a-header"},
    }));
    let shown = format!("{api:?} {}", api.to_masked_value());
    assert!(!shown.contains("in-the-query") && !shown.contains("in-a-header"), "{shown}");
    let Endpoint::OpenApi(resolved) = api.resolve(&Environment::current()).unwrap().endpoint else {
        panic!()
    };
    assert_eq!((resolved.base_url(), api.base_dir), (Some("https://b.example"), None));
}
