//! What the HTTP front refuses before anything runs.

use mcpweave_fixture::{Era, Fixture, Script, Step};
use mcpweave_transport::FrontOptions;

use crate::support::{Front, Gateway, Setup};

const CALL: &str = r#"{"name":"svc_echo"}"#;

async fn start(era: Era, change: fn(&mut FrontOptions)) -> (Gateway, Fixture) {
    let upstream = Fixture::stdio(Script::new().tool("echo", [Step::Echo]));
    (Setup::new(&[("svc", &upstream)]).options(change).serve(Front::Http, era).await, upstream)
}

/// Makes one good call, and checks that it is the only one that the upstream ever saw.
async fn assert_nothing_ran(gateway: &Gateway, upstream: &Fixture) {
    assert_eq!(gateway.call("svc_echo", "{}").await.text(), "{}");
    assert_eq!(upstream.log().calls("echo").len(), 1);
}

#[tokio::test]
async fn a_foreign_host_or_origin_is_forbidden() {
    for era in Era::BOTH {
        let (gateway, upstream) = start(era, |_| {}).await;
        for header in [
            ("host", "foreign.example"),
            ("host", "localhost.foreign.example"),
            ("origin", "https://foreign.example"),
            ("origin", "http://127.0.0.1.foreign.example"),
            ("origin", "null"),
        ] {
            for (method, params) in [("tools/call", CALL), ("tools/list", "{}")] {
                let reply = gateway.post(&gateway.envelope("9", method, params), &[header]).await;
                assert_eq!(reply.status, 403, "{method} with {header:?}: {reply:?}");
            }
        }
        assert_nothing_ran(&gateway, &upstream).await;
    }
}

#[tokio::test]
async fn the_gateways_own_origin_and_localhost_are_allowed() {
    for era in Era::BOTH {
        let (gateway, _upstream) = start(era, |_| {}).await;
        let origin = gateway.url().trim_end_matches("/mcp");
        let localhost = origin.replace("http://127.0.0.1", "localhost");
        for header in [("origin", origin), ("host", &localhost)] {
            let reply = gateway.post(&gateway.envelope("9", "tools/call", CALL), &[header]).await;
            assert_eq!(reply.status, 200, "{header:?}: {reply:?}");
        }
    }
}

#[tokio::test]
async fn a_request_over_the_limit_is_refused_by_name() {
    for era in Era::BOTH {
        let (gateway, upstream) = start(era, |it| it.max_request_bytes = 2000).await;
        let padded = |method, length: usize| {
            let request = gateway.envelope("9", method, CALL);
            format!("{request:length$}")
        };
        for method in ["tools/call", "tools/list"] {
            let reply = gateway.post(&padded(method, 2001), &[]).await;
            assert_eq!(reply.status, 413, "{method}: {reply:?}");
            let message = reply.messages[0].raw();
            assert!(message.contains("limit") && message.contains("2000"), "{reply:?}");
        }
        assert_nothing_ran(&gateway, &upstream).await;
        assert_eq!(gateway.post(&padded("tools/call", 2000), &[]).await.status, 200);
    }
}

#[tokio::test]
async fn modern_headers_must_agree_with_the_body() {
    let (gateway, upstream) = start(Era::Modern, |_| {}).await;
    let call = gateway.envelope("9", "tools/call", CALL);
    for header in [
        ("mcp-name", "svc_other"),
        ("mcp-method", "tools/list"),
        ("mcp-protocol-version", Era::Legacy.version()),
    ] {
        let reply = gateway.post(&call, &[header]).await;
        assert_eq!(
            (reply.status, reply.messages[0].error_code()),
            (400, Some(-32020)),
            "{header:?}"
        );
    }
    assert_nothing_ran(&gateway, &upstream).await;
}

#[tokio::test]
async fn an_unknown_revision_is_answered_with_the_known_ones() {
    let (gateway, upstream) = start(Era::Modern, |_| {}).await;
    let call =
        gateway.envelope("9", "tools/call", CALL).replace(Era::Modern.version(), "2099-01-01");

    let reply = gateway.post(&call, &[("mcp-protocol-version", "2099-01-01")]).await;

    assert_eq!((reply.status, reply.messages[0].error_code()), (400, Some(-32022)), "{reply:?}");
    assert!(reply.messages[0].elements("/error/data/supported").contains(&r#""2026-07-28""#));
    assert_nothing_ran(&gateway, &upstream).await;
}

#[tokio::test]
async fn a_legacy_call_needs_a_live_session() {
    let (gateway, upstream) = start(Era::Legacy, |_| {}).await;
    let call = gateway.envelope("9", "tools/call", CALL);

    assert_eq!(gateway.post(&call, &[("mcp-session-id", "made-up")]).await.status, 404);
    let sessionless = mcpweave_fixture::post(gateway.url(), &[], &call).await;
    assert!((400..500).contains(&sessionless.status), "{sessionless:?}");
    assert_nothing_ran(&gateway, &upstream).await;
}
