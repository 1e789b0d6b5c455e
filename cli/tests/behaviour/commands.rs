//! `tools` and `call`: their output and exit codes.

use mcpweave_fixture::{Fixture, Message, Script, Step};
use serde_json::{Value, json};

use crate::support::Setup;

const ECHO: &str = r#"{"name":"echo","description":"Say it back","inputSchema":{"type":"object"}}"#;
const FAILURE: &str = r#"{"content":[{"type":"text","text":"no such city"}],"isError":true}"#;

fn start() -> (Setup, Fixture) {
    let script = Script::new()
        .banner("starting up")
        .raw_tool(ECHO, [Step::Echo])
        .tool("fail", [Step::Raw(FAILURE.into())])
        .tool("greet", [Step::Text("Hello, {name}!".into())])
        .tool("refuse", [Step::Error(4711, "out of paper".into())]);
    let upstream = Fixture::stdio(script);
    (Setup::new(&[("svc", &upstream)]), upstream)
}

#[tokio::test]
async fn tools_prints_names_and_descriptions() {
    let (setup, _upstream) = start();
    let outcome = setup.run(&["tools"]).await;

    assert_eq!(outcome.code, Some(0), "{outcome:?}");
    for expected in ["svc_echo", "Say it back", "svc_fail", "svc_greet"] {
        assert!(outcome.stdout.contains(expected), "{outcome:?}");
    }
}

#[tokio::test]
async fn tools_as_json_is_what_a_client_would_get() {
    let (setup, _upstream) = start();
    let outcome = setup.run(&["tools", "--json"]).await;

    let printed: Value = serde_json::from_str(&outcome.stdout).unwrap();
    let tools = printed["tools"].as_array().unwrap();
    let echo = json!({"name": "svc_echo", "description": "Say it back", "inputSchema": {"type": "object"}});
    assert!(tools.len() == 4 && tools.contains(&echo), "{outcome:?}");
    assert_eq!(outcome.code, Some(0));
}

#[tokio::test]
async fn tools_lists_the_working_services_and_explains_the_others() {
    let good = Fixture::stdio(Script::new().tool("t", []));
    let absent = json!({"command": "mcpweave-no-such-program"});
    let setup = Setup::with_entries(json!({"absent": absent, "good": good.entry()}));

    let outcome = setup.run(&["tools", "--json"]).await;

    assert_eq!(Message::new(&outcome.stdout).value("/tools/0/name"), "good_t");
    assert!(outcome.stderr.contains("mcpweave-no-such-program"), "{outcome:?}");
}

#[tokio::test]
async fn call_prints_the_results_text() {
    let (setup, _upstream) = start();
    let outcome = setup.run(&["call", "svc_greet", r#"{"name":"world"}"#]).await;

    assert_eq!((outcome.code, &*outcome.stdout), (Some(0), "Hello, world!\n"), "{outcome:?}");
}

#[tokio::test]
async fn call_as_json_prints_the_result_unchanged() {
    let (setup, _upstream) = start();
    let number = "123456789012345678901234567890";
    let outcome =
        setup.run(&["call", "svc_echo", &format!("{{\n\"n\":{number}}}"), "--json"]).await;

    assert_eq!(
        Message::new(&outcome.stdout).at("/structuredContent/n"),
        Some(number),
        "{outcome:?}"
    );
    assert_eq!(outcome.code, Some(0));
}

#[tokio::test]
async fn a_tools_error_result_is_printed_and_exits_with_1() {
    let (setup, _upstream) = start();
    let outcome = setup.run(&["call", "svc_fail", "--json"]).await;

    assert_eq!(Message::new(&outcome.stdout).at("/isError"), Some("true"), "{outcome:?}");
    assert_eq!(outcome.code, Some(1));
}

#[tokio::test]
async fn a_call_that_gets_no_result_says_why_and_exits_with_1() {
    let (setup, _upstream) = start();
    for (tool, reason) in [("svc_missing", "svc_missing"), ("svc_refuse", "out of paper")] {
        let outcome = setup.run(&["call", tool]).await;
        assert_eq!((outcome.code, &*outcome.stdout), (Some(1), ""), "{outcome:?}");
        assert!(outcome.stderr.contains(reason), "{outcome:?}");
    }
}

#[tokio::test]
async fn wrong_usage_exits_with_2_and_runs_nothing() {
    let (setup, upstream) = start();
    let usages: [&[&str]; 5] = [
        &["call"],
        &["call", "svc_echo", "{not json"],
        &["call", "svc_echo", "[1]"],
        &["tools", "--no-such-flag"],
        &["serve", "--http", "not a port"],
    ];
    for arguments in usages {
        let outcome = setup.run(arguments).await;
        assert_eq!((outcome.code, &*outcome.stdout), (Some(2), ""), "{arguments:?}: {outcome:?}");
    }
    assert!(upstream.log().requests("tools/call").is_empty());
}

#[tokio::test]
async fn a_missing_or_unreadable_config_is_named_and_exits_with_1() {
    let missing = Setup::with_text("");
    std::fs::remove_file(missing.config()).unwrap();
    for setup in [missing, Setup::with_text(r#"{"mcpServers": {"a": ]"#)] {
        for command in ["tools", "serve"] {
            let outcome = setup.run(&[command]).await;
            assert_eq!((outcome.code, &*outcome.stdout), (Some(1), ""), "{outcome:?}");
            assert!(outcome.stderr.contains("servers.json"), "{outcome:?}");
        }
    }
}
