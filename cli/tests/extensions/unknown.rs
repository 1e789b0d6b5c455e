//! Extensions that the gateway does not know.

use mcpweave_fixture::{Era, Fixture, Script, Step};
use serde_json::json;

use crate::support::{Front, Setup, front_and_era_pairs};

const DECLARED: &str = r#"{"extensions":{"com.example/echo":{"mine":true}}}"#;
const ECHO: &str = r#"{"arguments":{"n":1e400}}"#;

fn script() -> Script {
    let news = r#"{"jsonrpc":"2.0","method":"notifications/example/news","params":{"n":1}}"#;
    Script::new()
        .extension()
        .tool("tell", [Step::Print(news.into()), Step::Echo])
        .tool("other", [Step::Echo])
}

#[tokio::test]
async fn an_unknown_extension_passes_both_ways_where_the_surface_is_one_service() {
    for (front, era) in front_and_era_pairs() {
        let server = Fixture::stdio(script().only(era));
        let setup = Setup::new(&[("svc", &server)]).offering(DECLARED).flags(&["--service", "svc"]);
        let gateway = setup.serve(front, era).await;
        assert!(gateway.received()[0].raw().contains(r#""com.example/echo":{"level":1}"#));
        assert_eq!(gateway.request("example/echo", ECHO).await.at("/result/n"), Some("1e400"));
        gateway.notify("notifications/example/hello", "{}").await;
        server.log().wait_for("the notification", |it| it.is("notifications/example/hello")).await;
        gateway.call("tell", "{}").await;
        assert_eq!(gateway.notifications("notifications/example/news").len(), 1);
        // A shared legacy server has one handshake for all clients.
        let has_heard =
            server.log().messages().iter().any(|it| it.raw().contains(r#""mine":true"#));
        assert_eq!(has_heard, (front, era) != (Front::Http, Era::Legacy));
    }
}

#[tokio::test]
async fn it_passes_neither_a_prefixed_surface_nor_a_tool_filter() {
    let server = Fixture::stdio(script());
    let filtered = Setup::with_settings(&server, json!({"exclude_tools": ["other"]}))
        .flags(&["--service", "svc"]);
    for setup in [Setup::new(&[("svc", &server)]), filtered] {
        let gateway = setup.offering(DECLARED).serve(Front::Stdio, Era::Legacy).await;
        for method in ["example/echo", "Tools/Call", "/tools/call"] {
            assert!(gateway.request(method, ECHO).await.error_code().is_some(), "{method}");
        }
    }
    assert!(!server.log().messages().iter().any(|it| it.raw().contains("1e400")));
}
