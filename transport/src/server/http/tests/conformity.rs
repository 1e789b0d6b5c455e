//! The relay path has to accept what rmcp accepts, and to refuse the rest in rmcp's way.

use std::{fmt::Debug, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::body::Body;
use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::*,
    service::RequestContext,
    transport::{
        StreamableHttpServerConfig, StreamableHttpService,
        streamable_http_server::session::local::LocalSessionManager,
    },
};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{INITIALIZE, INITIALIZED, post, session_id, site};
use crate::{FrontOptions, protocol::hop};

const MODERN: &str = "2026-07-28";

/// Each method with good params, and the name that a modern request repeats in a header.
const METHODS: &[(&str, &str, Option<&str>)] = &[
    ("tools/call", r#"{"name":"a"}"#, Some("a")),
    ("tools/list", "{}", None),
    ("prompts/get", r#"{"name":"a"}"#, Some("a")),
    ("prompts/list", "{}", None),
    ("resources/read", r#"{"uri":"a"}"#, Some("a")),
    ("resources/list", "{}", None),
    ("resources/templates/list", "{}", None),
    ("resources/subscribe", r#"{"uri":"a"}"#, None),
    ("resources/unsubscribe", r#"{"uri":"a"}"#, None),
    ("subscriptions/listen", r#"{"notifications":{"toolsListChanged":true}}"#, None),
    (
        "completion/complete",
        r#"{"ref":{"type":"ref/prompt","name":"a"},"argument":{"name":"b","value":""}}"#,
        None,
    ),
    ("logging/setLevel", r#"{"level":"info"}"#, None),
    ("ping", "{}", None),
    ("server/discover", "{}", None),
    (
        "initialize",
        r#"{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"t","version":"1"}}"#,
        None,
    ),
    ("notifications/initialized", "{}", None),
    ("notifications/cancelled", r#"{"requestId":7}"#, None),
    ("notifications/roots/list_changed", "{}", None),
    ("no/such/method", "{}", None),
];

/// A server that has only rmcp, and succeeds at everything.
struct Typed;

type Page = Option<PaginatedRequestParams>;
type Context = RequestContext<RoleServer>;

#[allow(deprecated, reason = "the legacy era has these methods")]
impl ServerHandler for Typed {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(
            ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build(),
        )
    }

    async fn call_tool(
        &self,
        _: CallToolRequestParams,
        _: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        Ok(CallToolResult::success(Vec::new()).into())
    }

    async fn get_prompt(
        &self,
        _: GetPromptRequestParams,
        _: Context,
    ) -> Result<GetPromptResponse, ErrorData> {
        Ok(GetPromptResult::new(Vec::new()).into())
    }

    async fn read_resource(
        &self,
        _: ReadResourceRequestParams,
        _: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        Ok(ReadResourceResult::new(Vec::new()).into())
    }

    async fn subscribe(&self, _: SubscribeRequestParams, _: Context) -> Result<(), ErrorData> {
        Ok(())
    }

    async fn unsubscribe(&self, _: UnsubscribeRequestParams, _: Context) -> Result<(), ErrorData> {
        Ok(())
    }

    async fn set_level(&self, _: SetLevelRequestParams, _: Context) -> Result<(), ErrorData> {
        Ok(())
    }

    async fn list_tools(&self, _: Page, _: Context) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::default())
    }

    async fn list_prompts(&self, _: Page, _: Context) -> Result<ListPromptsResult, ErrorData> {
        Ok(ListPromptsResult::default())
    }

    async fn list_resources(&self, _: Page, _: Context) -> Result<ListResourcesResult, ErrorData> {
        Ok(ListResourcesResult::default())
    }

    async fn list_resource_templates(
        &self,
        _: Page,
        _: Context,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        Ok(ListResourceTemplatesResult::default())
    }

    async fn complete(
        &self,
        _: CompleteRequestParams,
        _: Context,
    ) -> Result<CompleteResult, ErrorData> {
        Ok(CompleteResult::default())
    }

    fn accepted_subscription_filter(
        &self,
        wanted: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(wanted.clone())
    }
}

#[derive(Debug)]
struct Case {
    verb: Method,
    headers: Vec<(&'static str, &'static str)>,
    in_session: bool,
    body: String,
}

/// Mostly `usual`, so that a case tends to be wrong in one way at most.
fn mostly<T: Clone + Debug + 'static>(usual: T, others: &[T]) -> impl Strategy<Value = T> + use<T> {
    prop_oneof![5 => Just(usual), 1 => select(others.to_vec())]
}

fn cases() -> impl Strategy<Value = Case> {
    (any::<bool>(), select(METHODS))
        .prop_flat_map(|(modern, (method, params, name))| cases_of(modern, method, params, name))
}

fn cases_of(
    modern: bool,
    method: &'static str,
    params: &'static str,
    name: Option<&'static str>,
) -> impl Strategy<Value = Case> {
    let versions = [None, Some("2025-06-18"), Some(MODERN), Some("2099-01-01")];
    let accept = ["application/json", "*/*", "application/json, text/event-stream;q=0"];
    let headers = (
        mostly("text/event-stream;q=0.5, APPLICATION/JSON", &accept),
        mostly("application/json; charset=utf-8", &["text/plain"]),
        mostly(Some(if modern { MODERN } else { "2025-11-25" }), &versions),
        mostly(modern.then_some(method), &[None, Some("tools/other")]),
        mostly(
            name.filter(|_| modern),
            &[None, Some("b"), Some("=?base64?YQ==?="), Some("=?base64?!?=")],
        ),
    );
    let body = (
        mostly(modern.then_some(MODERN), &versions),
        mostly(modern.then(|| json!({})), &[None, Some(json!({})), Some(json!(7))]),
        mostly(json!({"x": 1}), &[json!([]), json!("text")]),
        mostly(json!(1), &[json!("one"), json!(-5)]),
    );
    let verb = prop_oneof![20 => Just(Method::POST), 1 => select(vec![Method::GET, Method::DELETE, Method::PUT])];
    (headers, body, mostly(!modern, &[modern]), verb).prop_map(move |(headers, body, in_session, verb)| {
        let (accept, content_type, version, method_header, name) = headers;
        let headers = [
            ("accept", Some(accept)),
            ("content-type", Some(content_type)),
            ("mcp-protocol-version", version),
            ("mcp-method", method_header),
            ("mcp-name", name),
        ];
        let (version, capabilities, arguments, id) = body;
        let meta = [
            (hop::PROTOCOL_VERSION, version.map(Value::from)),
            (hop::CLIENT_CAPABILITIES, capabilities),
        ];
        let meta: Value = meta.into_iter().filter_map(|(key, it)| Some((key, it?))).collect();
        let mut body = json!({"jsonrpc": "2.0", "method": method, "params": params.parse::<Value>().unwrap()});
        body["params"]["_meta"] = meta;
        if method == "tools/call" {
            body["params"]["arguments"] = arguments;
        }
        if !method.starts_with("notifications/") {
            body["id"] = id;
        }
        let headers = headers.into_iter().filter_map(|(name, it)| Some((name, it?))).collect();
        Case { verb, headers, in_session, body: body.to_string() }
    })
}

/// The status, and of the first message: whether it is a result and how that is marked, its method,
/// or its error's code.
async fn verdict<B: Body<Data = Bytes, Error: Debug> + Unpin>(
    handle: impl AsyncFn(Request<Full<Bytes>>) -> Response<B>,
    case: &Case,
) -> (StatusCode, Value) {
    let session = session_id(&handle(post(&[], INITIALIZE)).await);
    let mut headers = vec![("mcp-session-id", session.as_str())];
    handle(post(&headers, INITIALIZED)).await;
    headers.retain(|_| case.in_session);
    headers.extend(&case.headers);

    let mut request = post(&headers, &case.body);
    *request.method_mut() = case.verb.clone();
    let response = handle(request).await;
    let (status, mut body, mut text) = (response.status(), response.into_body(), String::new());
    // The clock is paused, so this only waits until a stream has nothing more to say.
    while let Ok(Some(frame)) = timeout(Duration::from_secs(2), body.frame()).await {
        text += str::from_utf8(&frame.unwrap().into_data().unwrap()).unwrap();
    }
    let mut lines = text.lines().map(|line| line.trim_start_matches("data:"));
    let first: Value = lines.find_map(|line| line.parse().ok()).unwrap_or_default();
    let result = &first["result"];
    (
        status,
        json!([result.is_object(), result["resultType"], first["method"], first["error"]["code"]]),
    )
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1_500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn a_request_fares_as_it_would_with_rmcp_alone(case in cases()) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let (ours, theirs) = runtime.block_on(async {
            let site = site(FrontOptions::default());
            let manager = Arc::new(LocalSessionManager::default());
            let config = StreamableHttpServerConfig::default();
            let rmcp = StreamableHttpService::new(|| Ok(Typed), manager, config);
            let ours = verdict(async |request| site.handle_without_socket(request).await, &case).await;
            (ours, verdict(async |request| rmcp.handle(request).await, &case).await)
        });
        // Without a session there is no stream for updates or logs, so we refuse to set those up.
        let needs_session = ["resources/subscribe", "resources/unsubscribe", "logging/setLevel"];
        let is_stateless = case.body.contains("clientCapabilities\":{") && case.body.contains(hop::PROTOCOL_VERSION);
        if is_stateless && theirs.1[0] == true && needs_session.iter().any(|it| case.body.contains(it)) {
            prop_assert_eq!(ours.0, StatusCode::NOT_FOUND);
        } else if case.verb == Method::DELETE && theirs.0 == StatusCode::ACCEPTED {
            // The official Python client takes 202 for a failure to end the session.
            prop_assert_eq!(ours, (StatusCode::OK, theirs.1));
        } else {
            prop_assert_eq!(ours, theirs);
        }
    }
}
