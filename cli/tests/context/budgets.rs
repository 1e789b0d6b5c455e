//! `tools --tokens`, and a manifest's `budget`.

use mcpweave_fixture::{Fixture, Script};
use serde_json::{Value, json};

use crate::support::Home;

#[tokio::test]
async fn costs_are_listed_largest_first_and_a_budget_holds_to_the_token() {
    // In `o200k_base`, each " hello" is one token.
    let tool = |name: &str, words| {
        json!({"name": name, "description": format!("Say{}", " hello".repeat(words))}).to_string()
    };
    let script = Script::new().raw_tool(&tool("one", 10), []).raw_tool(&tool("two", 110), []);
    let script = (0..40).fold(script, |script, n| script.tool(&format!("t{n}"), []));
    let (home, server) = (Home::new(), Fixture::stdio(script));
    home.add("s", server.entry()).await;
    let tools = json!([{"upstream": "up", "tool": "two"}]);
    home.create(json!({"name": "c", "upstreams": [{"key": "up", "service": "s"}], "tools": tools}))
        .await;

    let outcome = home.run(&["tools", "--tokens", "--json", "--start-wait", "100"]).await;

    let report: Value = outcome.stdout.parse().unwrap();
    let tokens = |it: &Value| it["tokens"].as_u64().unwrap();
    let tools = report["tools"].as_array().unwrap();
    assert_eq!([&tools[0]["name"], &tools[1]["name"]], ["s_two", "s_one"]);
    assert_eq!(tokens(&tools[0]) - tokens(&tools[1]), 100);
    assert_eq!(tools.iter().map(tokens).sum::<u64>(), tokens(&report));
    assert!(
        outcome.stderr.contains("all services: 42 tools are over Cursor's limit of 40"),
        "{outcome:?}"
    );

    let composite = &report["surfaces"][1];
    assert_eq!(composite["name"], "composites/c");
    for (budget, code) in [(tokens(composite), 0), (tokens(composite) - 1, 1), (0, 0)] {
        home.write("budget.json", json!({"budget": budget}).to_string());
        home.json(&["composite", "update", "c", "budget.json"]).await;
        assert_eq!(home.run(&["check"]).await.code, Some(code), "{budget}");
    }
}
