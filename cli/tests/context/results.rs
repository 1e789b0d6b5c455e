//! A manifest's `output`, `select` and `max_bytes`.

use mcpweave_fixture::{Client, Fixture, Script, Step};
use serde_json::{Value, json};

use crate::support::Home;

const ROWS: &str = r#"{"rows": [{"id": 1, "name": "a"}, {"id": 2, "name": "b"}]}"#;
const TOON: &str = "rows[2]{id,name}:\n  1,a\n  2,b";

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// The definition and the result that a client gets of `result`, under a tool's `settings`.
async fn shaped(result: &Value, all: &[Value]) -> Vec<(Value, Value)> {
    let tool = json!({"name": "t", "outputSchema": {"type": "object"}}).to_string();
    let (home, server) = (
        Home::new(),
        Fixture::stdio(Script::new().raw_tool(&tool, [Step::Raw(result.to_string())])),
    );
    let rule = |(settings, n): (&Value, usize)| {
        let mut rule = settings.clone();
        (rule["upstream"], rule["tool"], rule["alias"]) =
            ("up".into(), "t".into(), format!("t{n}").into());
        rule
    };
    let client =
        serve(&home, &server, json!({"tools": all.iter().zip(0..).map(rule).collect::<Value>()}))
            .await;
    let (listed, mut served) = (client.request("tools/list", "{}").await, Vec::new());
    for n in 0..all.len() {
        let (definition, result) = (
            listed.value(&format!("/result/tools/{n}")),
            client.call(&format!("t{n}"), "{}").await.value("/result"),
        );
        let agrees = definition.get("outputSchema").is_none()
            || result.get("structuredContent").is_some()
            || result["isError"] == true;
        assert!(agrees, "{definition} {result}");
        served.push((definition, result));
    }
    served
}

async fn serve(home: &Home, server: &Fixture, mut manifest: Value) -> Client {
    home.add("svc", server.entry()).await;
    (manifest["name"], manifest["upstreams"]) =
        ("c".into(), json!([{"key": "up", "service": "svc"}]));
    home.create(manifest).await;
    home.serve(&["--composite", "c", "--manage", "off"]).await
}

#[tokio::test]
async fn a_result_is_respelled_or_selected_and_its_schema_goes_with_its_structure() {
    let structure: Value = ROWS.parse().unwrap();
    let result = json!({"content": [text("2 rows"), text(ROWS)], "structuredContent": structure, "_meta": {"k": 1}});
    let settings = [
        json!({}),
        json!({"output": "json"}),
        json!({"output": "auto"}),
        json!({"select": "rows.name"}),
        json!({"select": "rws"}),
    ];

    let served = shaped(&result, &settings).await;

    assert_eq!(served[0].1, result);
    assert_eq!(served[1].1["content"][1], text(&structure.to_string()));
    assert_eq!(
        (&served[1].0["outputSchema"]["type"], &served[1].1["structuredContent"]),
        (&json!("object"), &structure)
    );
    assert_eq!(served[2].1, json!({"content": [text("2 rows"), text(TOON)], "_meta": {"k": 1}}));
    assert_eq!(served[3].1["content"], json!([text("2 rows"), text(r#"["a","b"]"#)]));
    let note = text("[this is the whole result: it has no `rws` to select]");
    assert_eq!(served[4].1["content"], json!([text("2 rows"), text(&structure.to_string()), note]));
}

#[tokio::test]
async fn text_that_a_server_only_wraps_stays_text_and_a_list_of_blocks_is_said_once() {
    let toon = [json!({"output": "toon"}), json!({"select": "id"})];
    let wrapped = json!({"content": [text("a\nb")], "structuredContent": {"result": "a\nb"}});
    assert_eq!(shaped(&wrapped, &toon[..1]).await[0].1, json!({"content": [text("a\nb")]}));

    let items = json!({"content": [text(r#"{"id": 1}"#), text(r#"{"id": 2}"#)], "structuredContent": {"result": [{"id": 1}, {"id": 2}]}});
    let served = shaped(&items, &toon).await;
    assert_eq!(served[0].1, json!({"content": [text("result[2]{id}:\n  1\n  2")]}));
    assert_eq!(served[1].1, json!({"content": [text("[1,2]")]}));

    let failure = json!({"content": [text(ROWS)], "isError": true});
    assert_eq!(shaped(&failure, &toon).await[1].1, failure);
}

#[tokio::test]
async fn truncation_keeps_to_the_limit_and_says_so() {
    let image = json!({"type": "image", "mimeType": "image/png", "data": "A".repeat(400)});
    let long = "天".repeat(100);
    let result = json!({"content": [image, text(&long)], "structuredContent": {"text": long}});

    let served = shaped(
        &result,
        &[json!({"max_bytes": 200}), json!({"max_bytes": 800}), json!({"max_bytes": 5000})],
    )
    .await;

    let note = "[truncated: the result has 749 bytes, and the limit is 200]";
    let kept = "天".repeat((200 - note.len()) / 3);
    assert_eq!(
        served[0].1,
        json!({"content": [text(&kept), text(note)], "_meta": {"mcpweave/incomplete": note}})
    );
    assert_eq!(served[1].1, json!({"content": result["content"]}));
    assert_eq!(served[2].1, result);
}

#[tokio::test]
async fn a_manifests_own_settings_hold_for_every_tool_and_steps_get_whole_results() {
    let (home, server) = (Home::new(), Fixture::stdio(Script::new().tool("echo", [Step::Echo])));
    let steps = json!([
        {"upstream": "up", "tool": "echo", "input": ROWS.parse::<Value>().unwrap()},
        {"upstream": "up", "tool": "echo", "input": {"rows": "$prev.rows"}},
    ]);
    let tools = json!([
        {"upstream": "up", "tool": "echo", "arguments": {"n": 1}, "select": "n"},
        {"upstream": "up", "tool": "echo", "alias": "plain"},
        {"upstream": "up", "tool": "echo", "alias": "raw", "output": "raw"},
    ]);
    let manifest =
        json!({"output": "toon", "tools": tools, "chains": [{"name": "chain", "steps": steps}]});
    let client = serve(&home, &server, manifest).await;

    assert_eq!(client.call("plain", ROWS).await.text(), TOON);
    assert_eq!(client.call("raw", ROWS).await.text(), ROWS);
    assert_eq!(client.call("up_echo", ROWS).await.text(), "1");
    assert_eq!(client.call("chain", "{}").await.text(), format!("{TOON}\nn: 1"));
    let long = r#"{"n": 123456789012345678901234567890}"#;
    assert_eq!(client.call("plain", long).await.text(), long);

    home.write("bad.yaml", "tools: [{upstream: up, tool: echo, output: yaml}, {upstream: up, tool: echo, select: 'a[0]'}]");
    home.run(&["composite", "update", "c", "bad.yaml"])
        .await
        .assert_failed(1, &["bad.yaml:1:", "toon"]);
}

#[tokio::test]
async fn an_embedded_resource_is_cut_like_any_text() {
    let resource =
        |text: &str| json!({"type": "resource", "resource": {"uri": "file:///a", "text": text}});
    let result = json!({"content": [resource(&"x".repeat(400))]});
    let note = "[truncated: the result has 400 bytes, and the limit is 200]";
    assert_eq!(
        shaped(&result, &[json!({"max_bytes": 200})]).await[0].1["content"],
        json!([resource(&"x".repeat(200 - note.len())), text(note)])
    );
}

#[tokio::test]
async fn nothing_is_said_twice_or_left_unsaid() {
    let content = async |result: Value, settings: Value| {
        shaped(&result, &[settings]).await.remove(0).1["content"].take()
    };
    let twice = json!({"content": [text(r#"{"n": 1.0}"#)], "structuredContent": {"n": 1}});
    assert_eq!(content(twice, json!({"output": "toon"})).await, json!([text("n: 1")]));
    let empty = json!({"content": [text("{}")]});
    assert_eq!(content(empty, json!({"output": "auto"})).await, json!([text("{}")]));
    let mixed = json!({"content": [text(r#"{"a":1}"#), text(r#"{"b":2}"#)]});
    assert_eq!(
        content(mixed, json!({"select": "a"})).await,
        json!([
            text("1"),
            text(r#"{"b":2}"#),
            text("[a part is left whole: it has no `a` to select]")
        ])
    );
}
