//! `Mcp-Param-*`

use mcpweave_fixture::{Era, Fixture, Script, Step};
use serde_json::json;

use crate::support::{Front, Setup, front_and_era_pairs, wait_log};

fn server() -> Fixture {
    let mark = |kind, header| json!({"type": kind, "x-mcp-header": header});
    let tool = |name, properties| {
        json!({"name": name, "inputSchema": {"type": "object", "properties": properties}})
            .to_string()
    };
    let marked = json!({
        "region": mark("string", "Region"),
        "page": {"properties": {"size": mark("integer", "Size")}},
        "dry": mark("boolean", "Dry"),
    });
    let script = Script::new().only(Era::Modern).raw_tool(&tool("run", marked), [Step::Echo]);
    Fixture::http(script.raw_tool(&tool("bad", json!({"a": mark("string", "A B")})), [Step::Echo]))
}

#[tokio::test]
async fn a_modern_http_server_gets_them_whatever_the_client() {
    for (front, era) in front_and_era_pairs().filter(|pair| *pair != (Front::Http, Era::Modern)) {
        let upstream = server();
        let gateway = Setup::new(&[("svc", &upstream)]).serve(front, era).await;
        assert_eq!(gateway.tool_names().await, ["svc_run"]);
        wait_log(&["left out the tool `bad`", "x-mcp-header"]).await;

        gateway.call("svc_run", r#"{"region":"a\r\nX: 世","page":{"size":42.0},"dry":null}"#).await;

        let call = &upstream.log().calls("run")[0];
        let sent = ["region", "size", "dry"].map(|name| call.header(&format!("mcp-param-{name}")));
        assert_eq!(sent, [Some("=?base64?YQ0KWDog5LiW?="), Some("42"), None]);
    }
}

#[tokio::test]
async fn a_modern_clients_have_to_agree_with_its_arguments() {
    let upstream = server();
    let gateway = Setup::new(&[("svc", &upstream)]).serve(Front::Http, Era::Modern).await;
    gateway.tool_names().await;
    let region = |value| vec![("mcp-param-region", value)];
    for (arguments, headers, admitted) in [
        (r#"{"region":"eu"}"#, region("us"), false),
        (r#"{"region":"eu"}"#, vec![], false),
        (r#"{"region":"eu"}"#, region("=?base64?!?="), false),
        (r#"{"region":"us","region":"eu"}"#, region("eu"), false),
        (r#"{"region":"1"}"#, region("1.0"), false),
        ("{}", region("eu"), false),
        (r#"{"region":"eu"}"#, region("=?base64?ZXU=?="), true),
        (r#"{"region":null}"#, vec![], true),
        (r#"{"page":{"size":42}}"#, vec![("mcp-param-size", "42.0"), ("mcp-param-new", "x")], true),
    ] {
        let params = format!(r#"{{"name":"svc_run","arguments":{arguments}}}"#);
        let reply = gateway.post(&gateway.envelope("9", "tools/call", &params), &headers).await;
        let expected = if admitted { (200, None) } else { (400, Some(-32020)) };
        assert_eq!(
            (reply.status, reply.messages[0].error_code()),
            expected,
            "{arguments} {headers:?}"
        );
    }
    let calls = upstream.log().calls("run");
    assert_eq!(calls.len(), 3);
    assert_eq!(calls[2].header("mcp-param-new"), Some("x"));
}
