//! The relay path has to accept what rmcp accepts, and to refuse the rest in rmcp's way.

use std::{fmt::Debug, sync::Arc};

use bytes::Bytes;
use http::{Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::body::Body;
use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{CallToolRequestParams, CallToolResponse, CallToolResult},
    service::RequestContext,
    transport::{
        StreamableHttpServerConfig, StreamableHttpService,
        streamable_http_server::session::local::LocalSessionManager,
    },
};
use serde_json::{Value, json};

use super::{INITIALIZE, INITIALIZED, post, session_id, site};
use crate::{FrontOptions, protocol::hop};

const MODERN: &str = "2026-07-28";

struct Typed;

impl ServerHandler for Typed {
    async fn call_tool(
        &self,
        _: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        Ok(CallToolResult::success(Vec::new()).into())
    }
}

#[derive(Debug)]
struct Case {
    headers: Vec<(&'static str, &'static str)>,
    in_session: bool,
    body: String,
}

/// Mostly `usual`, so that a case tends to be wrong in one way at most.
fn mostly<T: Clone + Debug + 'static>(usual: T, others: &[T]) -> impl Strategy<Value = T> + use<T> {
    prop_oneof![5 => Just(usual), 1 => select(others.to_vec())]
}

fn cases(modern: bool) -> impl Strategy<Value = Case> {
    let versions = [None, Some("2025-06-18"), Some(MODERN), Some("2099-01-01")];
    let accept = ["application/json", "*/*", "application/json, text/event-stream;q=0"];
    let headers = (
        mostly("text/event-stream;q=0.5, APPLICATION/JSON", &accept),
        mostly("application/json; charset=utf-8", &["text/plain"]),
        mostly(Some(if modern { MODERN } else { "2025-11-25" }), &versions),
        mostly(modern.then_some("tools/call"), &[None, Some("tools/list")]),
        mostly(
            modern.then_some("a"),
            &[None, Some("b"), Some("=?base64?YQ==?="), Some("=?base64?!?=")],
        ),
    );
    let body = (
        mostly(modern.then_some(MODERN), &versions),
        mostly(modern.then(|| json!({})), &[None, Some(json!({})), Some(json!(7))]),
        mostly(json!({"x": 1}), &[json!([]), json!("text")]),
        mostly(json!(1), &[json!("one"), json!(-5)]),
    );
    (headers, body, mostly(!modern, &[modern])).prop_map(|(headers, body, in_session)| {
        let (accept, content_type, version, method, name) = headers;
        let headers = [
            ("accept", Some(accept)),
            ("content-type", Some(content_type)),
            ("mcp-protocol-version", version),
            ("mcp-method", method),
            ("mcp-name", name),
        ];
        let (version, capabilities, arguments, id) = body;
        let meta = [
            (hop::PROTOCOL_VERSION, version.map(Value::from)),
            (hop::CLIENT_CAPABILITIES, capabilities),
        ];
        let meta: Value = meta.into_iter().filter_map(|(key, it)| Some((key, it?))).collect();
        let params = json!({"name": "a", "arguments": arguments, "_meta": meta});
        Case {
            headers: headers.into_iter().filter_map(|(name, it)| Some((name, it?))).collect(),
            in_session,
            body: json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params})
                .to_string(),
        }
    })
}

/// The status, and whether the tool ran and how its result was marked, or else the error's code.
async fn verdict<B: Body<Error: Debug>>(
    handle: impl AsyncFn(Request<Full<Bytes>>) -> Response<B>,
    case: &Case,
) -> (StatusCode, Value) {
    let session = session_id(&handle(post(&[], INITIALIZE)).await);
    let mut headers = vec![("mcp-session-id", session.as_str())];
    handle(post(&headers, INITIALIZED)).await;
    headers.retain(|_| case.in_session);
    headers.extend(&case.headers);

    let response = handle(post(&headers, &case.body)).await;
    let status = response.status();
    let body = response.into_body().collect().await.unwrap().to_bytes();
    let lines = str::from_utf8(&body).unwrap().lines().map(|line| line.trim_start_matches("data:"));
    let reply: Value = lines.filter_map(|line| line.parse().ok()).next_back().unwrap_or_default();
    let result = &reply["result"];
    (status, json!([result["content"], result["resultType"], reply["error"]["code"]]))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 600, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn a_call_fares_as_it_would_with_rmcp_alone(case in prop_oneof![cases(true), cases(false)]) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let (ours, theirs) = runtime.block_on(async {
            let site = site(FrontOptions::default());
            let manager = Arc::new(LocalSessionManager::default());
            let config = StreamableHttpServerConfig::default();
            let rmcp = StreamableHttpService::new(|| Ok(Typed), manager, config);
            let ours = verdict(async |request| site.handle_without_socket(request).await, &case).await;
            (ours, verdict(async |request| rmcp.handle(request).await, &case).await)
        });
        prop_assert_eq!(ours, theirs);
    }
}
