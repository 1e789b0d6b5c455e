//! What a connection makes of servers that misbehave.

use std::sync::Arc;

use mcpweave_fixture::{Era, Fixture, Paging, Probe, Script, Start, Step, is_running};
use mcpweave_registry_core::{
    CallContext, CallError, ConnectContext, Connection, Connector, Failure, Json, ListKind, Object,
    Request, ServiceLog,
    config::{Environment, Reader},
};
use mcpweave_transport::{LocalConnector, RemoteConnector};
use serde_json::{Value, json};

const LIMIT: usize = 100_000;

pub(crate) async fn try_connect(entry: &Value) -> Result<Arc<dyn Connection>, Failure> {
    let entry = Reader::default().read_entry("server", entry).services.remove(0).entry;
    let entry = entry.resolve(&Environment::current()).unwrap();
    let context = ConnectContext::new(ServiceLog::new("server"));
    match entry.endpoint.kind() {
        "local" => {
            LocalConnector::default().max_message_bytes(LIMIT).connect(&entry, &context).await
        }
        _ => RemoteConnector::default().max_message_bytes(LIMIT).connect(&entry, &context).await,
    }
}

pub(crate) async fn connect(server: &Fixture) -> Arc<dyn Connection> {
    try_connect(&server.entry()).await.unwrap()
}

pub(crate) async fn call(connection: &dyn Connection, tool: &str) -> Result<Object, CallError> {
    let request = Request::call_tool(tool, Json::from(&Object::new()));
    connection.request(request, &CallContext::new()).await
}

pub(crate) async fn text(connection: &dyn Connection, tool: &str) -> String {
    let result: Value = Json::from(&call(connection, tool).await.unwrap()).to().unwrap();
    result["content"][0]["text"].as_str().unwrap().to_owned()
}

fn tools(connection: &dyn Connection) -> Vec<String> {
    let catalog = connection.catalog().borrow().clone();
    catalog.list(ListKind::Tools).iter().map(|tool| tool.key().to_owned()).collect()
}

/// The script over stdio, and over HTTP with both forms of reply, in each era.
fn every_form(script: &Script) -> Vec<Fixture> {
    let forms = |era| {
        let script = script.clone().only(era);
        [
            Fixture::stdio(script.clone()),
            Fixture::http(script.clone()),
            Fixture::http(script.sse_replies()),
        ]
    };
    [Era::Legacy, Era::Modern].into_iter().flat_map(forms).collect()
}

pub(crate) fn hello() -> Script {
    Script::new().tool("hello", [Step::Text("hi".into())])
}

#[tokio::test]
async fn each_server_is_spoken_to_in_its_own_era() {
    for (era, protocol) in [(Era::Legacy, "2025-11-25"), (Era::Modern, "2026-07-28")] {
        for server in [Fixture::stdio(hello().only(era)), Fixture::http(hello().only(era))] {
            let connection = connect(&server).await;
            assert_eq!(connection.catalog().borrow().protocol.as_deref(), Some(protocol));
            assert_eq!(text(&*connection, "hello").await, "hi");

            let probe = if era == Era::Legacy { "ping" } else { "server/discover" };
            let before = server.log().requests(probe).len();
            connection.probe().await.unwrap();
            assert_eq!(server.log().requests(probe).len(), before + 1);
        }
    }
}

#[tokio::test]
async fn a_server_that_exits_on_the_probe_is_started_again_without_it() {
    let server = Fixture::stdio(hello().only(Era::Legacy).probe(Probe::Exit));
    assert_eq!(text(&*connect(&server).await, "hello").await, "hi");
    assert_eq!(server.log().pids().len(), 2);
}

#[tokio::test]
async fn pages_are_gathered_and_a_repeated_cursor_ends_the_walk() {
    let three = hello().tool("b", []).tool("c", []);
    for paging in [Paging::Size(1), Paging::RepeatCursor] {
        for server in every_form(&three.clone().paging(paging)) {
            assert_eq!(tools(&*connect(&server).await), ["hello", "b", "c"]);
        }
    }
}

#[tokio::test]
async fn an_oversized_reply_fails_its_call_and_no_other() {
    for server in every_form(&hello().tool("big", [Step::BigText(20 * LIMIT)])) {
        let connection = connect(&server).await;
        let error = call(&*connection, "big").await.unwrap_err().to_string();
        assert!(error.contains("limit of 100000 bytes"), "{error}");
        assert_eq!(text(&*connection, "hello").await, "hi");
    }
}

#[tokio::test]
async fn a_reply_that_is_not_json_fails_its_call_at_once() {
    let script = Script::new().only(Era::Legacy).tool("nan", [Step::Raw(r#"{"x":NaN}"#.into())]);
    let forms = [
        Fixture::stdio(script.clone()),
        Fixture::http(script.clone()),
        Fixture::http(script.sse_replies()),
    ];
    for server in forms {
        let error = call(&*connect(&server).await, "nan").await.unwrap_err().to_string();
        assert!(error.contains("not valid JSON-RPC"), "{error}");
    }
}

#[tokio::test]
async fn a_forgotten_session_is_opened_again_and_the_call_runs_once() {
    let forget = [Step::ForgetSessions, Step::Text("forgotten".into())];
    let script =
        Script::new().only(Era::Legacy).tool("forget", forget).tool("count", [Step::Count]);
    let server = Fixture::http(script);
    let connection = connect(&server).await;
    call(&*connection, "forget").await.unwrap();

    let (a, b) = tokio::join!(text(&*connection, "count"), text(&*connection, "count"));
    let mut counts = [a, b];
    counts.sort();
    assert_eq!(counts, ["1", "2"]);
    assert_eq!(server.log().requests("initialize").len(), 2);
}

#[tokio::test]
async fn an_exit_comes_with_its_code_and_last_words() {
    let at_start = Fixture::stdio(Script::new().start(Start::Exit("no API key".into(), 3)));
    let failure = try_connect(&at_start.entry()).await.err().unwrap();
    assert_eq!(failure.exit_code, Some(3));
    assert_eq!(failure.reason, "it exited with code 3; its last output: no API key");

    let script =
        Script::new().tool("wait", [Step::Hang]).tool("die", [Step::Exit("disk full".into(), 4)]);
    let server = Fixture::stdio(script);
    let connection = connect(&server).await;
    let (waiting, dying) = tokio::join!(call(&*connection, "wait"), call(&*connection, "die"));
    let reason = "it exited with code 4; its last output: disk full";
    for outcome in [waiting, dying] {
        let expected = format!("{reason}; the call may have had its effect");
        assert_eq!(outcome.unwrap_err().to_string(), expected);
    }
    assert_eq!(call(&*connection, "wait").await.unwrap_err().to_string(), reason);
    assert_eq!(connection.lost().await.exit_code, Some(4));
}

#[tokio::test]
async fn a_request_from_a_legacy_server_is_refused_at_once() {
    let ask = Step::Ask("roots/list".into(), "{}".into());
    let script = Script::new().only(Era::Legacy).tool("ask", [ask]);
    for server in [Fixture::stdio(script.clone()), Fixture::http(script)] {
        let answer = text(&*connect(&server).await, "ask").await;
        assert!(answer.contains("-32601") && answer.contains("roots/list"), "{answer}");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn closing_ends_a_server_that_ignores_the_end_of_its_input() {
    let server = Fixture::stdio(hello().ignore_end_of_input());
    connect(&server).await.close().await;
    assert!(!is_running(server.log().pids()[0]));
}

#[tokio::test]
async fn an_unreachable_server_is_named_without_the_key_in_its_url() {
    // Bound but not listening, so that the port is refused and nobody else can take it.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let origin = format!("http://{}", socket.local_addr().unwrap());
    let entry = json!({"url": format!("{origin}/mcp?key=hunter2")});
    let reason = try_connect(&entry).await.err().unwrap().reason;
    assert!(reason.starts_with(&format!("cannot connect to {origin}: ")), "{reason}");
    assert!(!reason.contains("hunter2"), "{reason}");
}
