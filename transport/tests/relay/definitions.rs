//! What `tools/list` holds.

use mcpweave_fixture::{Era, Fixture, Message, Paging, Script, members};
use serde_json::{Value, json};

use crate::support::{Front, Setup, every_front, every_route, wait_log};

const RICH: &str = r##"{"name":"rich","title":"Rich","inputSchema":{"type":"object","properties":{"z":{"$ref":"#/definitions/id"},"a":{"default":null}},"definitions":{"id":{"type":"integer","maximum":123456789012345678901234567890}}},"outputSchema":{"type":"object"},"annotations":{"readOnlyHint":true,"novel":1},"execution":{"taskSupport":"forbidden"},"novel":[0.10],"_meta":{"example.com/a":null}}"##;
const NULLS: &str =
    r#"{"name":"nulls","description":null,"inputSchema":{"type":"object"},"annotations":null}"#;
const NAMELESS: &str = r#"{"description":"anonymous","inputSchema":{"type":"object"}}"#;

fn definition(list: &Message, name: &str) -> Message {
    let mut tools = list.elements("/result/tools").into_iter().map(Message::new);
    let found = tools.find(|tool| tool.string("/name").as_deref() == Some(name));
    found.unwrap_or_else(|| panic!("no `{name}` in {list:?}"))
}

#[tokio::test]
async fn a_definition_is_unchanged_but_for_its_name() {
    every_route(Script::new().raw_tool(RICH, []), async |gateway, _| {
        let served = definition(&gateway.request("tools/list", "{}").await, "svc_rich");
        let expected = RICH.replace(r#""rich""#, r#""svc_rich""#);
        let [mut served, mut expected] = [served.raw(), &expected].map(members);
        served.sort();
        expected.sort();
        assert_eq!(served, expected);
    })
    .await;
}

#[tokio::test]
async fn null_optional_fields_are_removed() {
    every_front(Script::new().raw_tool(NULLS, []), async |gateway, _| {
        let served = definition(&gateway.request("tools/list", "{}").await, "svc_nulls");
        assert_eq!(
            served.value(""),
            json!({"name": "svc_nulls", "inputSchema": {"type": "object"}})
        );
    })
    .await;
}

#[tokio::test]
async fn a_nameless_tool_is_left_out_with_a_warning() {
    let script = Script::new().raw_tool(RICH, []).raw_tool(NAMELESS, []).raw_tool(NULLS, []);
    every_front(script, async |gateway, _| {
        assert_eq!(gateway.tool_names().await, ["svc_nulls", "svc_rich"]);
        wait_log(&["svc", "name"]).await;
    })
    .await;
}

#[tokio::test]
async fn an_upstreams_pages_are_served_as_one() {
    for paging in [Paging::Size(1), Paging::RepeatCursor] {
        let script = Script::new().tool("a", []).tool("b", []).tool("c", []).paging(paging);
        every_front(script, async |gateway, _| {
            assert_eq!(gateway.tool_names().await, ["svc_a", "svc_b", "svc_c"]);
            assert_eq!(gateway.request("tools/list", "{}").await.at("/result/nextCursor"), None);
        })
        .await;
    }
}

#[tokio::test]
async fn what_a_strict_client_would_refuse_is_mended_or_left_out() {
    let dangling = json!({"type": "object", "properties": {"a": {"$ref": "#/$defs/gone"}}});
    let sound =
        json!({"type": "object", "properties": {"a": {"$ref": "#/$defs/a"}}, "$defs": {"a": {}}});
    let with = |key: &str, value: Value| json!({"type": "object", key: value});
    let open = json!({"type": "object"});
    let cases = [
        ("inputSchema", with("required", Value::Null), open.clone()),
        ("inputSchema", with("required", json!("a")), with("required", json!(["a"]))),
        ("inputSchema", with("properties", json!([])), with("properties", json!({}))),
        (
            "inputSchema",
            with("properties", json!({"a": true})),
            with("properties", json!({"a": {}})),
        ),
        ("inputSchema", json!({"type": ["object", "null"]}), open.clone()),
        ("inputSchema", dangling.clone(), with("properties", json!({"a": {}}))),
        ("inputSchema", sound.clone(), sound.clone()),
        ("outputSchema", sound.clone(), sound),
        ("outputSchema", dangling, Value::Null),
        ("outputSchema", with("properties", json!({"a": {"pattern": "(?P<x>a)"}})), Value::Null),
        (
            "annotations",
            json!({"destructiveHint": "true", "title": 5}),
            json!({"destructiveHint": true}),
        ),
        ("outputSchema", with("pattern", "a|".repeat(30_000).into()), Value::Null),
        ("description", json!(["a", "b"]), Value::Null),
    ];
    let script = cases.iter().zip(0..).fold(Script::new(), |script, ((key, given, _), n)| {
        script.raw_tool(&json!({"name": format!("t{n}"), *key: given}).to_string(), [])
    });
    let unusable = json!({"name": "unusable", "inputSchema": {"type": "string"}});
    let upstream = Fixture::stdio(script.raw_tool(&unusable.to_string(), []));
    let gateway = Setup::new(&[("svc", &upstream)]).serve(Front::Stdio, Era::Legacy).await;

    let listed = gateway.request("tools/list", "{}").await.value("/result/tools");

    assert_eq!(listed.as_array().unwrap().len(), cases.len());
    for (tool, (key, given, served)) in listed.as_array().unwrap().iter().zip(cases) {
        assert_eq!(tool[key], served, "{given}");
    }
    wait_log(&["left out the tool `unusable`"]).await;
}
