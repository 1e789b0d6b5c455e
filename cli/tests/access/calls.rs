//! What was called: records, metrics, logs and spans.

use mcpweave_fixture::{Client, Era, Fixture, Script, Start, Step, eventually, open};
use serde_json::{Value, json};

use crate::support::Home;

async fn home() -> (Home, Fixture) {
    let script = Script::new()
        .tool("echo", [Step::Echo])
        .tool("fail", [Step::Raw(r#"{"content":[],"isError":true}"#.into())])
        .tool("break", [Step::Error(-32000, "broken".into())])
        .tool("hang", [Step::Hang]);
    let (home, upstream) = (Home::new(), Fixture::stdio(script));
    home.add("svc", upstream.entry()).await;
    (home, upstream)
}

async fn until_calls(home: &Home, count: usize) -> Vec<Value> {
    eventually(async || match home.json(&["calls"]).await["calls"].as_array().unwrap() {
        calls if calls.len() == count => Ok(calls.clone()),
        calls => Err(format!("{calls:#?}")),
    })
    .await
}

#[tokio::test]
async fn each_call_is_recorded_counted_and_found_again() {
    let (home, upstream) = home().await;
    let (upstreams, tools) =
        (json!([{"key": "up", "service": "svc"}]), json!([{"upstream": "up", "tool": "*"}]));
    home.create(json!({"name": "c", "upstreams": upstreams, "tools": tools})).await;
    let (one, two) = (home.token("one", &[]).await, home.token("two", &[]).await);
    let (_gateway, origin) = home.serve_http(&[]).await;
    let client = Client::http_with_token(&format!("{origin}/mcp"), Era::Legacy, &one).await;
    for tool in ["svc_echo", "svc_fail", "svc_break", "made\"up\n"] {
        client.call(tool, r#"{"city":"Oslo"}"#).await;
    }
    let client =
        Client::http_with_token(&format!("{origin}/composites/c/mcp"), Era::Modern, &two).await;
    client.call("up_echo", "{}").await;
    let id = client.start_call("up_hang", "{}", None).await;
    upstream.log().wait_call("hang").await;
    client.cancel(&id).await;

    let calls = until_calls(&home, 6).await;
    let gist =
        |it: &Value| json!([it["caller"], it["surface"], it["tool"], it["service"], it["outcome"]]);
    assert_eq!(
        calls.iter().map(gist).collect::<Value>(),
        json!([
            ["one", null, "svc_echo", "svc", "ok"],
            ["one", null, "svc_fail", "svc", "tool_error"],
            ["one", null, "svc_break", "svc", "error"],
            ["one", null, "made\"up\n", null, "not_found"],
            ["two", "composites/c", "up_echo", "svc", "ok"],
            ["two", "composites/c", "up_hang", "svc", "cancelled"],
        ])
    );
    assert_eq!(calls[0]["request_bytes"], 15);
    assert!(
        calls[0]["result_bytes"].as_u64() > Some(30)
            && calls[0]["duration_ms"].as_f64() > Some(0.0)
    );
    assert!(!json!(calls).to_string().contains("Oslo"));

    for (filter, found) in [
        (&["--tool", "echo"][..], &[0, 4][..]),
        (&["--tool", "up_echo"], &[4]),
        (&["--caller", "two"], &[4, 5]),
        (&["--composite", "c", "-n", "1"], &[5]),
        (&["--failed", "--service", "svc"], &[1, 2]),
        (&["--since", "1h", "--failed"], &[1, 2, 3]),
        (&["--since", "0"], &[]),
    ] {
        let expected: Value = found.iter().map(|&it| calls[it].clone()).collect();
        assert_eq!(
            home.json(&[&["calls"], filter].concat()).await["calls"],
            expected,
            "{filter:?}"
        );
    }
    let summary = home.json(&["calls", "--summary"]).await;
    let of = |tool: &str| {
        summary["tools"].as_array().unwrap().iter().find(|it| it["tool"] == tool).unwrap()
    };
    assert_eq!(
        json!([of("echo")["calls"], of("echo")["error_rate"], of("fail")["error_rate"]]),
        json!([2, 0.0, 1.0])
    );
    let mut took = [0, 4].map(|it| calls[it]["duration_ms"].as_f64().unwrap());
    took.sort_by(f64::total_cmp);
    assert_eq!(json!([of("echo")["p50_ms"], of("echo")["p99_ms"]]), json!(took));
    assert_eq!(home.run(&["calls"]).await.stdout.lines().count(), 1 + 6);

    let token = [("authorization", &*format!("Bearer {one}"))];
    let metrics = open("GET", &format!("{origin}/metrics"), &token, "").await.text().await;
    for line in [
        r#"mcpweave_calls_total{service="svc",tool="echo",outcome="ok"} 2"#,
        r#"mcpweave_calls_total{service="",tool="(unknown)",outcome="not_found"} 1"#,
        r#"mcpweave_call_duration_seconds_count{service="svc",tool="fail"} 1"#,
        r#"mcpweave_services{service="svc",status="healthy"} 1"#,
        "mcpweave_sessions 1",
    ] {
        assert!(metrics.lines().any(|it| it == line), "no {line} in {metrics}");
    }
}

#[tokio::test]
async fn arguments_are_kept_on_request_and_a_last_call_outlives_its_gateway() {
    let (home, _upstream) = home().await;
    let client = home.serve(&["--record-arguments"]).await;
    client.call("svc_echo", r#"{"city":"Oslo","password":"hunter2hunter2"}"#).await;
    client.close_input().await;
    client.process().wait_exit().await;
    home.json(&["call", "svc_echo"]).await;

    let calls = home.json(&["calls"]).await["calls"].take();
    assert_eq!(calls[0]["arguments"], json!({"city": "Oslo", "password": "********"}));
    assert_eq!(
        json!([calls[0]["caller"], calls[1]["caller"]]),
        json!(["mcpweave-test-client", "mcpweave call"])
    );
}

#[tokio::test]
async fn following_shows_earlier_and_later_calls_once() {
    let (home, _upstream) = home().await;
    home.json(&["call", "svc_echo"]).await;
    // A stdio client is a way to read a command's lines as they come.
    let follower =
        Client::stdio_without_handshake(home.command(&["calls", "-f", "--json"]), Era::Modern);
    follower.wait_for("the first", |it| it.raw().contains("svc_echo")).await;
    home.run(&["call", "svc_fail"]).await;
    follower.wait_for("the second", |it| it.raw().contains("svc_fail")).await;
    assert_eq!(follower.received().len(), 2);
}

#[tokio::test]
async fn json_logs_have_a_line_for_each_call() {
    let (home, _upstream) = home().await;
    let client = home.serve(&["--log-format", "json"]).await;
    client.call("svc_fail", "{}").await;

    let line: Value =
        serde_json::from_str(&client.process().wait_stderr(&["tool_error"]).await).unwrap();
    assert_eq!(
        json!([line["span"]["tool"], line["span"]["service"]]),
        json!(["svc_fail", "svc"]),
        "{line}"
    );
    for line in client.process().stderr().lines() {
        assert!(serde_json::from_str::<Value>(line).is_ok(), "{line}");
    }
}

#[tokio::test]
async fn an_upstreams_text_sends_no_escape_sequence_to_the_terminal() {
    const LOUD: &str = "a\u{1b}[2J\u{9b}31m\u{7}\rb";
    let definition = json!({"name": LOUD, "description": LOUD, "inputSchema": {"type": "object"}});
    let script =
        Script::new().banner(LOUD).raw_tool(&definition.to_string(), [Step::Text(LOUD.into())]);
    let talker = Fixture::stdio(
        script.tool("say", [Step::Text(LOUD.into())]).tool("break", [Step::Error(1, LOUD.into())]),
    );
    let crasher = Fixture::stdio(Script::new().start(Start::Exit(LOUD.into(), 1)));
    let home = Home::new();
    home.add("talker", talker.entry()).await;
    home.add("crasher", crasher.entry()).await;
    let tool = home.json(&["tools"]).await["tools"][0]["name"].as_str().unwrap().to_owned();

    for format in [&["-vv"][..], &["-vv", "--json", "--log-format", "json"]] {
        for command in [
            &["tools"][..],
            &["call", &tool],
            &["call", "talker_break"],
            &["wait", "crasher", "--timeout", "1"],
            &["info", "talker"],
            &["logs"],
            &["calls"],
            &["calls", "--summary"],
        ] {
            let outcome = home.run(&[command, format].concat()).await;
            let printed = outcome.stdout + &outcome.stderr;
            assert!(
                printed.contains("2J") || printed.contains("31m"),
                "{command:?} does not show it: {printed}"
            );
            assert!(
                !printed.contains(|c: char| c.is_control() && c != '\n'),
                "{command:?} {format:?}: {printed:?}"
            );
        }
    }
}

#[cfg(feature = "otlp")]
#[tokio::test]
async fn a_collector_gets_each_calls_span_in_its_callers_trace() {
    use tokio::{io::AsyncReadExt, net::TcpListener, time::timeout};

    let (home, _upstream) = home().await;
    let collector = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut serve = home.command(&["serve", "--start-wait", "100"]);
    serve.env("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{}", collector.local_addr().unwrap()));
    serve.env("OTEL_BSP_SCHEDULE_DELAY", "10");
    let client = Client::stdio(serve, Era::Modern).await;
    // Its bytes spell `the-callers-trac`, so that they can be found without decoding protobuf.
    let meta = json!({"traceparent": "00-7468652d63616c6c6572732d74726163-00f067aa0ba902b7-01"});
    client.request("tools/call", &json!({"name": "svc_echo", "_meta": meta}).to_string()).await;

    let export = async {
        let (mut stream, mut bytes) = (collector.accept().await.unwrap().0, Vec::new());
        let has_all = |text: &str| {
            ["POST /v1/traces", "the-callers-trac", "tools/call svc_echo"]
                .iter()
                .all(|it| text.contains(it))
        };
        while !has_all(&String::from_utf8_lossy(&bytes)) {
            assert!(
                stream.read_buf(&mut bytes).await.unwrap() > 0,
                "{}",
                String::from_utf8_lossy(&bytes)
            );
        }
    };
    timeout(mcpweave_fixture::DEADLINE, export).await.unwrap();
}

#[tokio::test]
async fn a_library_call_in_an_agents_scope_is_recorded_as_that_agents() {
    let (home, server) = (Home::new(), Fixture::stdio(Script::new().tool("echo", [Step::Echo])));
    home.add("s", server.entry()).await;
    let weave = mcpweave::open(home.database()).await.unwrap();
    weave.for_agent("a").add_service("s").await.unwrap();
    for scope in [weave.for_store(), weave.for_agent("a")] {
        scope.call_tool("s_echo", json!({})).await.unwrap();
    }
    weave.shutdown().await;
    let calls = home.json(&["calls", "--agent", "a"]).await["calls"].take();
    assert_eq!((&calls[0]["surface"], calls.get(1)), (&json!("agents/a"), None));
}
