use serde_json::json;

use crate::{canonical, entry, read, report};

const URL: &str = "https://example.com/mcp";

#[test]
fn each_clients_settings_have_one_canonical_spelling() {
    let client = json!({"client_id": "c", "client_secret": "s", "scopes": ["a", "b"]});
    for (key, given, expected) in [
        ("oauth", json!({"clientId": "c", "clientSecret": "s", "scope": "a  b"}), &client),
        ("auth", json!({"CLIENT_ID": "c", "CLIENT_SECRET": "s", "scopes": ["a", "b"]}), &client),
        (
            "oauth",
            json!({"clientId": "c", "callbackPort": 8080, "tokenUrl": "t", "audiences": ["a"]}),
            &json!({"client_id": "c", "redirect_uri": "http://localhost:8080/callback", "token_url": "t", "audiences": ["a"]}),
        ),
        (
            "oauth",
            json!({"authorization_endpoint": "a", "resource": "false", "authorizationParams": ["x=1"]}),
            &json!({"authorization_url": "a", "resource": false, "authorization_params": {"x": "1"}}),
        ),
        (
            "auth",
            json!({"type": "oauth_client_credentials", "client_id": "c", "client_secret": "s"}),
            &json!({"client_id": "c", "client_secret": "s", "grant_type": "client_credentials"}),
        ),
    ] {
        let written = canonical(&entry(&json!({"url": URL, key: given})));
        assert_eq!(written, json!({"url": URL, "oauth": expected}));
        assert_eq!(canonical(&entry(&written)), written);
    }
}

#[test]
fn settings_that_cannot_work_are_refused() {
    for (oauth, words) in [
        (json!({"grant_type": "client_credentials", "client_id": "c"}), "`client_secret`"),
        (json!({"grant_type": "password"}), "client_credentials"),
        (json!({"callbackPort": 80.5}), "must be a port"),
        (json!({"client_id": ["c"]}), "client_id"),
    ] {
        let reading = read(json!({"svc": {"url": URL, "oauth": oauth}}));
        assert!(reading.has_errors() && report(&reading).contains(words), "{}", report(&reading));
    }
}
