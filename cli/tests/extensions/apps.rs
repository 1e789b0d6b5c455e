//! Tools that have views. `cargo xtask interop` runs real ones in a browser.

use mcpweave_fixture::{Client, Era, Fixture, Message, Script, Step};
use serde_json::{Value, json};

use crate::support::Home;

const HOST: &str =
    r#"{"extensions":{"io.modelcontextprotocol/ui":{"mimeTypes":["text/html;profile=mcp-app"]}}}"#;
const VIEW: &str = "ui://clock/view.html";

fn page(name: &str) -> String {
    format!("<!DOCTYPE html><p>{name}</p><script>call('refresh')</script>")
}

fn app(name: &str) -> Fixture {
    let tool = |name: &str, meta: Value| {
        json!({"name": name, "inputSchema": {"type": "object", "properties": {"zone": {}}}, "_meta": meta}).to_string()
    };
    let script = Script::new()
        .raw_tool(
            &tool("show", json!({"ui": {"resourceUri": VIEW}, "ui/resourceUri": VIEW})),
            [Step::Echo],
        )
        .raw_tool(
            &tool("refresh", json!({"ui": {"visibility": ["app"]}})),
            [Step::Text(format!("{name} {{zone}}"))],
        )
        .resource(VIEW, &page(name));
    Fixture::stdio(script)
}

async fn client(home: &Home, flags: &[&str], capabilities: &str) -> Client {
    let command = home.command(&[&["serve", "--start-wait", "100"], flags].concat());
    Client::stdio_without_handshake(command, Era::Legacy).handshake(capabilities).await
}

/// Returns the URI and the page of the view that `tool` names.
async fn view_of(host: &Client, tool: &str) -> (String, String) {
    let list = host.request("tools/list", "{}").await.value("/result/tools");
    let meta = &list.as_array().unwrap().iter().find(|it| it["name"] == tool).unwrap()["_meta"];
    assert_eq!(meta["ui/resourceUri"], meta["ui"]["resourceUri"]);
    let read: Message =
        host.request("resources/read", &json!({"uri": meta["ui/resourceUri"]}).to_string()).await;
    assert_eq!(read.value("/result/contents/0/uri"), meta["ui/resourceUri"]);
    (
        read.string("/result/contents/0/uri").unwrap(),
        read.string("/result/contents/0/text").unwrap(),
    )
}

#[tokio::test]
async fn a_lone_apps_view_is_unchanged_and_calls_its_tools_by_their_own_names() {
    let (home, server) = (Home::new(), app("a"));
    home.add("a", server.entry()).await;
    let host = client(&home, &[], HOST).await;
    assert_eq!(host.tool_names().await, ["a_refresh", "a_show", "refresh", "show"]);
    let list = host.request("tools/list", "{}").await;
    assert_eq!(list.raw().matches(r#""visibility":["app"]"#).count(), 3, "{list:?}");
    assert_eq!(view_of(&host, "a_show").await, (VIEW.into(), page("a")));
    assert_eq!(host.call("refresh", r#"{"zone":"UTC"}"#).await.text(), "a UTC");
    assert!(server.log().messages().iter().any(|it| it.raw().contains("profile=mcp-app")));
}

#[tokio::test]
async fn a_model_never_sees_or_calls_a_tool_that_is_only_for_views() {
    let (home, server) = (Home::new(), app("a"));
    home.add("a", server.entry()).await;
    let plain = client(&home, &[], "{}").await;
    assert_eq!(plain.tool_names().await, ["a_show"]);
    assert_eq!(plain.call("a_refresh", "{}").await.error_code(), Some(-32602));
    assert_eq!(client(&home, &["--service", "a"], "{}").await.tool_names().await, ["show"]);
    for (flags, name) in
        [(&["--search"][..], "a_refresh"), (&["--search", "--service", "a"], "refresh")]
    {
        let host = client(&home, flags, HOST).await;
        let found = host.call("search_tools", &json!({"query": name}).to_string()).await.text();
        assert!(!found.contains("refresh"), "{found}");
        assert!(host.call("call_tool", &json!({"name": name}).to_string()).await.is_tool_error());
    }
    assert_eq!(server.log().calls("refresh").len(), 0);

    // This one shows views although it has not said so.
    view_of(&plain, "a_show").await;
    assert_eq!(plain.call("refresh", r#"{"zone":1}"#).await.text(), "a 1");
}

#[tokio::test]
async fn twin_apps_get_their_own_views_which_translate_their_calls() {
    let (home, servers) = (Home::new(), [app("a"), app("b")]);
    home.add("a", servers[0].entry()).await;
    home.add("b", crate::support::with(&servers[1], json!({"exclude_tools": ["refresh"]}))).await;
    let host = client(&home, &[], HOST).await;
    for name in ["a", "b"] {
        let (uri, text) = view_of(&host, &format!("{name}_show")).await;
        assert_eq!(uri, format!("ui://{name}/clock/view.html"));
        assert!(
            text.starts_with("<!DOCTYPE html><script>")
                && text.ends_with(&page(name)["<!DOCTYPE html>".len()..])
        );
        assert!(text.contains(&format!(r#"["show","{name}_show"]"#)), "{text}");
    }
    assert_eq!(host.call("show", "{}").await.error_code(), Some(-32602));
}

#[tokio::test]
async fn in_a_composite_a_view_gets_whole_results_under_the_fixed_arguments() {
    let (home, server) = (Home::new(), app("a"));
    home.add("a", server.entry()).await;
    let tools = json!([
        {"upstream": "a", "tool": "show", "alias": "clock", "select": "rows"},
        {"upstream": "a", "tool": "refresh", "arguments": {"zone": "Oslo"}},
    ]);
    home.create(json!({"name": "c", "upstreams": [{"key": "a", "service": "a"}], "tools": tools}))
        .await;
    let host = client(&home, &["--composite", "c", "--manage", "off"], HOST).await;
    assert_eq!(view_of(&host, "clock").await.1, page("a"));
    assert_eq!(host.request("resources/list", "{}").await.at("/result/resources"), Some("[]"));
    assert_eq!(host.call("refresh", "{}").await.text(), "a Oslo");

    let whole = r#"{"rows":[1],"more":2}"#;
    let for_model = host.call("clock", whole).await;
    assert_eq!(
        (&*for_model.text(), for_model.at("/result/structuredContent")),
        ("[1]", Some(whole))
    );
    assert_eq!(host.call("show", whole).await.text(), whole);
}

#[tokio::test]
async fn only_a_call_that_can_have_a_view_escapes_a_composites_shaping() {
    let (home, server) = (Home::new(), app("a"));
    home.add("a", server.entry()).await;
    let tools = json!([{"upstream": "a", "tool": "show", "alias": "show", "select": "rows"}]);
    home.create(json!({"name": "c", "upstreams": [{"key": "a", "service": "a"}], "tools": tools}))
        .await;
    let checked = home.run(&["check", "--composite", "c"]).await;
    assert!((checked.stdout + &checked.stderr).contains("may need `refresh`"));
    let marked =
        r#"{"name":"show","arguments":{"rows":1,"more":2},"_meta":{"mcpweave/view":true}}"#;
    let plain = client(&home, &["--composite", "c"], "{}").await;
    assert!(!plain.request("tools/call", marked).await.raw().contains("more"));

    let host = client(&home, &["--composite", "c", "--search"], HOST).await;
    let searched =
        host.call("call_tool", r#"{"name":"show","arguments":{"rows":1,"more":2}}"#).await;
    assert!(!searched.is_tool_error() && !searched.raw().contains("more"), "{searched:?}");
    assert!(host.request("tools/call", marked).await.text().contains("more"));
    let read = host.request("resources/read", &json!({"uri": VIEW}).to_string()).await;
    assert!(read.raw().contains("mcpweave/view"), "{read:?}");
}
