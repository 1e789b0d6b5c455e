//! What earlier releases stored. The files in `tests/data` are never written again.

use serde_json::json;

use crate::support::Home;

#[tokio::test]
async fn a_database_of_format_1_opens_whole_and_takes_changes() {
    let home = Home::new();
    home.write("mcpweave.db", include_bytes!("../data/format-1.db"));
    let expected: serde_json::Value = include_str!("../data/format-1.json").parse().unwrap();

    assert_eq!(home.json(&["list", "--show-secrets"]).await, expected["global"]);
    let analyst = home.json(&["list", "--show-secrets", "--agent", "analyst"]).await;
    assert_eq!(analyst, expected["analyst"]);

    home.json(&["patch", "weather", r#"{"description": "changed"}"#]).await;
    assert_eq!(home.json(&["info", "weather"]).await["used_by"], json!(["analyst"]));
}
