//! Search mode.

use mcpweave_fixture::{Client, Era, Fixture, Script, Step, Tool, eventually};
use serde_json::{Value, json};

use crate::support::{ASKABLE, Front, Home, Setup, front_and_era_pairs, until_tools};

const LISTING: [&str; 4] = ["call_destructive_tool", "call_read_tool", "call_tool", "search_tools"];

fn server(tools: &[(&str, &str)]) -> Fixture {
    let add = |script: Script, (name, description): &(&str, &str)| {
        script
            .raw_tool(&json!({"name": name, "description": description}).to_string(), [Step::Echo])
    };
    Fixture::stdio(tools.iter().fold(Script::new(), add))
}

async fn found(client: &Client, query: &str) -> Vec<String> {
    let reply = client.call("search_tools", &json!({"query": query}).to_string()).await;
    let tools = reply.value("/result/structuredContent/tools");
    tools.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap().into()).collect()
}

#[tokio::test]
async fn a_tool_is_found_by_each_part_of_its_definition_and_its_service() {
    let office = server(&[
        ("listOpenInvoices", ""),
        ("delete_calendar_entry", "Takes it out for good."),
        ("t1", "查询城市的天气和紫外线指数"),
        ("t2", "Plans a journey by train. Call `t1` first."),
        (
            "noise",
            "Says something about an entry, at length, and without being about anything else.",
        ),
    ]);
    let schema =
        json!({"type": "object", "properties": {"isbn": {"description": "As on its barcode"}}});
    let shop = Fixture::stdio(
        Script::new().raw_tool(&json!({"name": "t3", "inputSchema": schema}).to_string(), []),
    );
    let described = server(&[("t4", "")]);
    let mut entry = described.entry();
    entry["description"] = "Our greenhouse's sensors".into();
    let setup =
        Setup::with_entries(json!({"office": office.entry(), "shop": shop.entry(), "g": entry}));
    let gateway = setup.flags(&["--search"]).serve(Front::Stdio, Era::Modern).await;

    for (query, tool) in [
        ("open invoices", "office_listOpenInvoices"),
        ("barcodes", "shop_t3"),
        ("shop", "shop_t3"),
        ("greenhouse", "g_t4"),
        ("office_noise", "office_noise"),
    ] {
        assert_eq!(found(&gateway, query).await.first().map(String::as_str), Some(tool), "{query}");
    }
    assert_eq!(found(&gateway, "railway").await, ["office_t2", "office_t1"]);
    assert_eq!(found(&gateway, "xylophone ?!").await, [""; 0]);
}

#[tokio::test]
async fn a_call_through_call_tool_is_as_good_as_a_direct_one() {
    let ask = Step::Ask(
        "elicitation/create".into(),
        r#"{"message":"?","requestedSchema":{"type":"object","properties":{}}}"#.into(),
    );
    let grow = [Step::AddTool(Tool::new("harvest", [Step::Echo])), Step::Echo];
    let script = Script::new()
        .tool("echo", [Step::Progress(2), Step::Echo])
        .tool("ask", [ask])
        .tool("grow", grow);
    for (front, era) in front_and_era_pairs() {
        let upstream = Fixture::stdio(script.clone());
        let setup = Setup::new(&[("svc", &upstream)]).offering(ASKABLE);
        let gateway = setup.flags(&["--search"]).serve(front, era).await;
        assert_eq!(found(&gateway, "echo").await, ["svc_echo"]);
        assert_eq!(gateway.tool_names().await, LISTING);

        let call = r#"{"name":"svc_echo","arguments":{"n":1e400}}"#;
        let reply = gateway.reply(&gateway.start_call("call_tool", call, Some("7")).await).await;
        assert_eq!(reply.at("/result/structuredContent/n"), Some("1e400"));
        assert_eq!(gateway.notifications("notifications/progress").len(), 2);
        let as_text =
            gateway.call("call_tool", r#"{"name":"svc_echo","arguments":"{\"n\":2}"}"#).await;
        assert_eq!(as_text.at("/result/structuredContent/n"), Some("2"));

        if era == Era::Modern {
            let asked = gateway.call("call_tool", r#"{"name":"svc_ask"}"#).await;
            let mut retry: Value =
                Client::retry("call_tool", &asked, r#"{"action":"decline"}"#).parse().unwrap();
            retry["arguments"] = json!({"name": "svc_ask"});
            assert!(
                gateway.request("tools/call", &retry.to_string()).await.text().contains("decline")
            );
        }

        upstream.log().wait_listening().await;
        gateway.call("svc_grow", "{}").await;
        eventually(async || found(&gateway, "harvest").await.pop().ok_or("not yet".into())).await;
    }
}

#[tokio::test]
async fn a_wrong_call_runs_nothing_and_says_why() {
    let upstream = server(&[("delete_all", ""), ("delete_one", "")]);
    let gateway = Setup::new(&[("svc", &upstream)])
        .flags(&["--search"])
        .serve(Front::Stdio, Era::Legacy)
        .await;
    for (tool, arguments, why) in [
        ("call_tool", r#"{"name":"svc_delete_al"}"#, "did you mean `svc_delete_all`?"),
        ("call_tool", r#"{"name":"svc_delete_all","only":"old"}"#, "`only` is an unexpected key"),
        (
            "call_tool",
            r#"{"name":"svc_delete_one","name":"svc_delete_all"}"#,
            "`name` is an unexpected key",
        ),
        ("call_tool", r#"{"name":"svc_delete_all","arguments":[1]}"#, "must be an object"),
        ("call_tool", r#"{"name":"call_tool"}"#, "unknown tool"),
        ("search_tools", r#"{"query":" "}"#, "`query` must be text"),
        ("search_tools", r#"{"query":"delete","limit":0}"#, "from 1"),
        ("search_tools", &json!({"query": "a ".repeat(3000)}).to_string(), "limit of 4096 bytes"),
    ] {
        let reply = gateway.call(tool, arguments).await;
        assert!(reply.value("/result/isError") == true && reply.text().contains(why), "{reply:?}");
    }
    assert!(upstream.log().requests("tools/call").is_empty());
    let one = gateway.call("search_tools", r#"{"query":"delete","limit":"1"}"#).await;
    assert_eq!(one.value("/result/structuredContent/tools").as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn a_composite_is_searched_within_its_selection_and_its_calls_are_recorded() {
    let (home, upstream) =
        (Home::new(), server(&[("read_file", ""), ("read_secrets", ""), ("status", "")]));
    home.add("svc", upstream.entry()).await;
    let tools = json!([{"upstream": "up", "tool": "*", "exclude": ["read_secrets"], "arguments": {"root": "/srv"}}]);
    let upstreams = json!([{"key": "up", "service": "svc"}]);
    home.create(json!({"name": "c", "upstreams": upstreams, "tools": tools, "search": true, "listed": ["up_stat*"]})).await;
    let client = home.serve(&["--composite", "c", "--manage", "off"]).await;

    assert_eq!(client.tool_names().await, [&LISTING[..], &["up_status"]].concat());
    assert_eq!(found(&client, "read secrets").await, ["up_read_file"]);
    for name in ["up_read_secrets", "svc_read_secrets", "composite_list_manifests"] {
        let reply = client.call("call_tool", &json!({"name": name}).to_string()).await;
        assert!(reply.text().contains("unknown tool"), "{reply:?}");
    }
    let reply =
        client.call("call_tool", r#"{"name":"up_read_file","arguments":{"root":"/"}}"#).await;
    assert_eq!(reply.value("/result/structuredContent/root"), "/srv");
    eventually(async || {
        let calls = home.json(&["calls"]).await["calls"].take();
        let is_it = |it: &Value| it["tool"] == "up_read_file" && it["service"] == "svc";
        calls.as_array().unwrap().iter().any(is_it).then_some(()).ok_or(calls.to_string())
    })
    .await;

    home.write("off.yaml", "search: false");
    home.json(&["composite", "update", "c", "off.yaml"]).await;
    until_tools(&client, &["up_read_file", "up_status"]).await;

    home.json(&["add", "svc", "--agent", "a"]).await;
    let (_gateway, origin) = home.serve_http(&["--search", "--manage", "off"]).await;
    for route in ["", "/agents/a", "/services/svc", "/composites/c"] {
        let client = Client::http(&format!("{origin}{route}/mcp"), Era::Modern).await;
        assert_eq!(client.tool_names().await[..4], LISTING, "{route}");
    }
}

#[tokio::test]
async fn an_approval_of_one_call_tool_does_not_reach_riskier_tools() {
    let tools = [
        ("read", json!({"readOnlyHint": true}), "call_read_tool"),
        ("plain", json!({}), "call_tool"),
        ("drop", json!({"destructiveHint": true}), "call_destructive_tool"),
        ("both", json!({"readOnlyHint": true, "destructiveHint": true}), "call_destructive_tool"),
    ];
    let script = tools.iter().fold(Script::new(), |script, (name, hints, _)| {
        script.raw_tool(&json!({"name": name, "annotations": hints}).to_string(), [Step::Echo])
    });
    let (home, upstream) = (Home::new(), Fixture::stdio(script));
    home.add("db", upstream.entry()).await;
    let client = home.serve(&["--search"]).await;

    for (name, _, call_with) in tools {
        let (served, mut runs) = (format!("db_{name}"), 0);
        for by in &LISTING[..3] {
            let reply = client.call(by, &json!({"name": served}).to_string()).await;
            let is_reached = *by == call_with || (name, *by) == ("read", "call_tool");
            assert_eq!(!reply.is_tool_error(), is_reached, "{name} by {by}: {reply:?}");
            assert!(is_reached || reply.text().ends_with(call_with), "{reply:?}");
            runs += usize::from(is_reached);
        }
        assert_eq!(upstream.log().calls(name).len(), runs);
        let hits = client.call("search_tools", &json!({"query": served}).to_string()).await;
        assert_eq!(hits.value("/result/structuredContent/tools/0/call_with"), call_with);
    }
    let listed = client.request("tools/list", "{}").await.value("/result/tools");
    for tool in listed.as_array().unwrap() {
        let reads = tool["name"] == "search_tools" || tool["name"] == "call_read_tool";
        let hint = if reads { "readOnlyHint" } else { "destructiveHint" };
        assert_eq!(tool["annotations"][hint], true, "{tool}");
    }
}

#[tokio::test]
async fn a_workflow_is_as_destructive_as_its_steps() {
    let drop = json!({"name": "drop", "annotations": {"destructiveHint": true}});
    let (home, upstream) =
        (Home::new(), Fixture::stdio(Script::new().raw_tool(&drop.to_string(), [Step::Echo])));
    home.add("db", upstream.entry()).await;
    let chains = json!([{"name": "tidy", "steps": [{"upstream": "db", "tool": "drop"}]}]);
    let upstreams = json!([{"key": "db", "service": "db"}]);
    home.create(json!({"name": "c", "upstreams": upstreams, "chains": chains, "search": true}))
        .await;
    let (client, call) = (home.serve(&["--composite", "c"]).await, r#"{"name": "tidy"}"#);

    assert!(client.call("call_tool", call).await.text().ends_with("call_destructive_tool"));
    assert_eq!(upstream.log().calls("drop").len(), 0);
    assert!(!client.call("call_destructive_tool", call).await.is_tool_error());
}
