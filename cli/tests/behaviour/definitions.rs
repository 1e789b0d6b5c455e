//! What `tools/list` holds.

use mcpweave_fixture::{Message, Paging, Script, members};
use serde_json::json;

use crate::support::{every_front, every_route};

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
        gateway.process().wait_stderr(&["svc", "name"]).await;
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
