//! What the users of mcp-graphql-forge rely on.

use serde_json::json;

use super::support::{Folder, quiet_api};

const QUERY: &str = "query ($login: String!, $size: Int = 40, $fixed: Int = 1) {
  user(login: $login) { avatar(size: $size, scale: $fixed) }
}
";

fn avatar() -> String {
    let inputs = r#"
inputs:
  - {name: login, type: string, description: Who., required: true}
  - {name: size, type: number}
"#;
    format!("name: avatar\ndescription: A picture.\nquery: {}{inputs}", json!(QUERY))
}

#[tokio::test]
async fn a_tool_has_the_listed_inputs_and_no_hint_that_it_did_not_give() {
    let api = quiet_api().await;
    let hints = "annotations: {title: Hi, destructiveHint: false}";
    let folder = Folder::new(&api, "")
        .with("avatar.yaml", avatar())
        .with("hinted.yml", format!("name: hinted\nquery: '{{ a }}'\n{hints}"));
    let forge = folder.open().await;

    let properties = json!({
        "login": {"type": "string", "description": "Who."},
        "size": {"type": "number", "default": 40},
    });
    let schema = json!({"type": "object", "properties": properties, "required": ["login"], "additionalProperties": false});
    let expected = json!({"name": "avatar", "description": "A picture.", "inputSchema": schema});
    assert_eq!(forge.tool("avatar"), expected);
    assert_eq!(
        forge.tool("hinted")["annotations"],
        json!({"title": "Hi", "destructiveHint": false})
    );
    assert_eq!(
        forge.tool("hinted")["inputSchema"],
        json!({"type": "object", "properties": {}, "additionalProperties": false})
    );
    assert_eq!(folder.findings().await, [""; 0]);
    assert!(api.requests().is_empty());
}

#[tokio::test]
async fn arguments_travel_only_as_declared_variables_and_absent_is_not_null() {
    let api = quiet_api().await;
    let folder = Folder::new(&api, "").with("avatar.yaml", avatar());
    let forge = folder.open().await;

    for (arguments, variables) in [
        (r#"{"login":"a\") { b }"}"#, r#"{"login":"a\") { b }"}"#),
        (r#"{"login":"a","size":null}"#, r#"{"login":"a","size":null}"#),
        (r#"{"size":5.0,"login":"a"}"#, r#"{"login":"a","size":5}"#),
    ] {
        forge.text("avatar", arguments).await;
        assert_eq!(api.last().at("/variables"), Some(variables));
        assert_eq!(api.last().string("/query").unwrap(), QUERY);
    }
    assert_eq!(api.last().header("content-type"), Some("application/json"));
    assert_eq!(forge.error("avatar", "{}").await, "missing required argument: login");
    assert_eq!(forge.error("avatar", "null").await, "missing required argument: login");
    let unknown = forge.error("avatar", r#"{"login":"a","fixed":2}"#).await;
    assert_eq!(unknown, "unknown argument: fixed; use one of `login`, `size`");
    let repeated = forge.error("avatar", r#"{"login":"a","login":"b"}"#).await;
    assert_eq!(repeated, "repeated argument: login");
    assert_eq!(api.requests().len(), 3);
}

#[tokio::test]
async fn a_string_or_number_serves_wherever_graphql_takes_one() {
    let api = quiet_api().await;
    let tool = "name: t
query: 'query ($tags: [String!], $id: ID, $state: State) { a(t: $tags, i: $id, s: $state) }'
inputs: [{name: tags, type: string}, {name: id, type: number}, {name: state, type: string}]";
    let folder = Folder::new(&api, "").with("t.yaml", tool);
    let forge = folder.open().await;

    let types =
        json!({"tags": {"type": "string"}, "id": {"type": "number"}, "state": {"type": "string"}});
    assert_eq!(forge.tool("t")["inputSchema"]["properties"], types);
    let arguments = r#"{"tags":"a","id":123456789012345678901234567890,"state":"OPEN"}"#;
    forge.text("t", arguments).await;
    assert_eq!(api.last().at("/variables"), Some(arguments));
    assert_eq!(folder.findings().await, [""; 0]);
}

#[tokio::test]
async fn a_broken_file_costs_only_its_own_tool() {
    let api = quiet_api().await;
    let folder = Folder::new(&api, "colour: blue")
        .with("a.yaml", "name: [")
        .with("b.yaml", "name: b\nquery: '{ b }'\noutput: xml\nauthor: me")
        .with("c.yaml", b"name: \xff")
        .with(".hidden.yaml", "name: hidden\nquery: '{ h }'");
    let forge = folder.open().await;
    assert_eq!(forge.names(), ["b"]);
    assert_eq!(forge.text("b", "{}").await, r#"{"data":{"ok":true}}"#);
}

#[tokio::test]
async fn files_as_windows_saves_them_give_the_same_tools() {
    let api = quiet_api().await;
    let operation = "# One.\n# Two.\nquery b(\n  # Size.\n  $n: Int\n) { b(n: $n) }\n";
    let folder = |save: fn(&str) -> String| {
        Folder::new(&api, "").with("a.yaml", save(&avatar())).with("b.graphql", save(operation))
    };
    let clean = folder(str::to_owned).open().await;
    let windows = folder(|text| format!("\u{feff}{}", text.replace('\n', "\r\n"))).open().await;
    assert_eq!(clean.tool("b")["description"], "One.\nTwo.");
    let old_mac = folder(|text| text.replace('\n', "\r")).open().await;
    assert_eq!(old_mac.tool("b"), clean.tool("b"));
    for name in ["avatar", "b"] {
        assert_eq!(windows.tool(name), clean.tool(name));
    }
}

#[tokio::test]
async fn with_no_schema_the_api_judges_how_wide_an_int_is() {
    let api = quiet_api().await;
    let tool = "name: t\nquery: 'query ($n: Int!) { a(n: $n) }'\ninputs: [{name: n, type: number}]";
    Folder::new(&api, "").with("t.yaml", tool).open().await.text("t", r#"{"n": 3e9}"#).await;
    assert_eq!(api.last().at("/variables/n"), Some("3000000000"));
}
