//! The HTTP+SSE transport, and falling back between the two.

use mcpweave_fixture::{Era, Fixture, Script, Step};
use serde_json::json;

use crate::upstreams::{call, connect, hello, text, try_connect};

fn legacy() -> Script {
    hello().only(Era::Legacy)
}

#[tokio::test]
async fn the_announced_endpoint_is_resolved_as_a_url() {
    for announcement in
        ["msg?s={session}", "/msg?s={session}", "../c/msg?s={session}", "{origin}/x?s={session}"]
    {
        let server = Fixture::sse(legacy().sse_endpoint(announcement), "/a/b/sse");
        assert_eq!(text(&*connect(&server).await, "hello").await, "hi", "{announcement}");
    }
}

#[tokio::test]
async fn an_endpoint_at_another_origin_gets_nothing() {
    let other = Fixture::http(legacy());
    let server = Fixture::sse(legacy().sse_endpoint(other.url()), "/sse");
    let failure = try_connect(&server.entry()).await.err().unwrap();
    assert!(failure.reason.contains("another origin"), "{failure}");
    assert!(other.log().messages().is_empty());
}

#[tokio::test]
async fn a_wrong_guess_falls_back_and_a_declared_transport_does_not() {
    let server = Fixture::sse(legacy(), "/events");
    assert_eq!(text(&*connect(&server).await, "hello").await, "hi");
    let declared = json!({"url": server.url(), "type": "http"});
    let failure = try_connect(&declared).await.err().unwrap();
    assert!(failure.reason.starts_with("it answered HTTP 40"), "{failure}");

    for era in Era::BOTH {
        let server = Fixture::http(hello().only(era));
        let url = server.url().replace("/mcp", "/sse/mcp");
        let guessed = try_connect(&json!({"url": url})).await.unwrap();
        assert_eq!(text(&*guessed, "hello").await, "hi");
        assert!(try_connect(&json!({"url": url, "type": "sse"})).await.is_err());
    }
}

#[tokio::test]
async fn calls_run_side_by_side_and_fail_when_the_stream_ends() {
    let script = legacy()
        .pretty_replies()
        .tool("hold", [Step::Hold("gate".into()), Step::Text("held".into())])
        .tool("release", [Step::Release("gate".into()), Step::Text("released".into())])
        .tool("stop", [Step::Exit("bye".into(), 0)]);
    let server = Fixture::sse(script, "/sse");
    let connection = connect(&server).await;
    let both = tokio::join!(text(&*connection, "hold"), text(&*connection, "release"));
    assert_eq!(both, ("held".into(), "released".into()));
    call(&*connection, "stop").await.unwrap_err();
    assert!(!connection.lost().await.reason.is_empty());
}
