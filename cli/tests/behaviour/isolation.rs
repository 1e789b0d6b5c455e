//! `isolation: per-client`

use mcpweave_fixture::{
    Client, Era, Fixture, Message, Script, Step, is_running, signal, wait_gone,
};
use serde_json::json;

use crate::support::{ACCEPT, ASKABLE, ELICIT, Front, Home, Setup, ask};

fn server(era: Era) -> Fixture {
    let script = Script::new()
        .extras()
        .resource("note://a", "")
        .resource("note://b", "")
        .tool("report", [Step::Report])
        .tool("elicit", [ask(ELICIT)])
        .tool("roots", [ask("roots/list")])
        .tool("hang", [Step::Hang]);
    Fixture::stdio(script.only(era))
}

fn setup(server: &Fixture) -> Setup {
    Setup::with_settings(server, json!({"isolation": "per-client"})).offering(ASKABLE)
}

fn pid_in(report: &Message) -> u32 {
    report
        .at("/result/structuredContent/pid")
        .unwrap_or_else(|| panic!("{report:?}"))
        .parse()
        .unwrap()
}

async fn pid(client: &Client) -> u32 {
    pid_in(&client.call("svc_report", "{}").await)
}

async fn assert_state_is_lost(client: &Client, cause: &str) {
    let reply = client.call("svc_report", "{}").await;
    assert!(reply.is_tool_error() && reply.text().contains(cause), "{reply:?}");
}

#[tokio::test]
async fn a_crash_or_a_restart_between_two_calls_fails_the_second_once() {
    let (home, server) = (Home::new(), server(Era::Legacy));
    home.add("svc", server.entry()).await;
    home.json(&["patch", "svc", r#"{"isolation": "per-client"}"#]).await;
    let client = home.serve(&[]).await;

    let first = pid(&client).await;
    signal(first, "KILL");
    wait_gone(first).await;
    assert_state_is_lost(&client, "it was ended").await;

    let second = pid(&client).await;
    home.json(&["restart", "svc"]).await;
    wait_gone(second).await;
    assert_state_is_lost(&client, "changed or restarted").await;
    assert_ne!(pid(&client).await, second);
}

#[tokio::test]
async fn a_session_has_its_own_process_until_it_ends() {
    let server = server(Era::Legacy);
    let one = setup(&server).serve(Front::Http, Era::Legacy).await;
    let other = one.another_client(Era::Legacy).await;

    let (own, others) = (pid(&one).await, pid(&other).await);
    assert_ne!(own, others);
    assert_eq!(pid(&one).await, own);

    other.end_session().await;
    wait_gone(others).await;
    assert!(is_running(own));
    one.process().signal("TERM");
    wait_gone(own).await;
}

#[tokio::test]
async fn without_a_session_it_goes_by_token_and_else_by_call() {
    let server = server(Era::Legacy);
    let gateway = setup(&server).serve(Front::Http, Era::Modern).await;
    let call = gateway.envelope("9", "tools/call", r#"{"name":"svc_report"}"#);
    let with =
        async |token| pid_in(&gateway.post(&call, &[("authorization", token)]).await.messages[0]);

    let of_token = with("Bearer one").await;
    assert_eq!(with("Bearer one").await, of_token);
    assert_ne!(with("Bearer two").await, of_token);
    let of_call = pid(&gateway).await;
    assert_ne!(pid(&gateway).await, of_call);
    wait_gone(of_call).await;
}

#[tokio::test]
async fn questions_and_roots_reach_their_client_while_others_call() {
    for (era, server_era) in Era::BOTH.into_iter().flat_map(|one| Era::BOTH.map(|it| (one, it))) {
        let server = server(server_era);
        let one = setup(&server).serve(Front::Http, era).await;
        let other = one.another_client(era).await;
        other.start_call("svc_hang", "{}", None).await;
        server.log().wait_call("hang").await;

        assert_eq!(one.call_answering("svc_elicit", ACCEPT).await.1.text(), ACCEPT);
        let roots = r#"{"roots":[{"uri":"file:///mine"}]}"#;
        assert_eq!(one.call_answering("svc_roots", roots).await.1.text(), roots);
        assert!(other.notifications(ELICIT).is_empty());
    }
}

#[tokio::test]
async fn the_server_gets_its_clients_capabilities_and_hears_of_new_roots() {
    let server = server(Era::Legacy);
    let offered = r#"{"roots":{"listChanged":true}}"#;
    let gateway = setup(&server).offering(offered).serve(Front::Stdio, Era::Legacy).await;
    pid(&gateway).await;
    let greeting = server.log().requests("initialize").pop().unwrap();
    assert_eq!(greeting.at("/params/capabilities"), Some(offered));

    gateway.notify("notifications/roots/list_changed", "{}").await;
    server.log().wait_for("word of roots", |it| it.is("notifications/roots/list_changed")).await;
}

#[tokio::test]
async fn an_idle_process_is_reaped_and_a_dead_one_replaced() {
    let server = server(Era::Legacy);
    let settings = json!({"isolation": "per_client", "idle_timeout_ms": 20});
    let gateway = Setup::with_settings(&server, settings).serve(Front::Stdio, Era::Legacy).await;
    wait_gone(pid(&gateway).await).await;
    assert_state_is_lost(&gateway, "you had not called for 20ms").await;

    let hung = gateway.start_call("svc_hang", "{}", None).await;
    server.log().wait_call("hang").await;
    let second = pid(&gateway).await;
    signal(second, "KILL");
    assert!(gateway.reply(&hung).await.is_tool_error());
    assert_ne!(pid(&gateway).await, second);
}

#[tokio::test]
async fn at_the_limit_an_idle_client_makes_room_and_a_busy_one_does_not() {
    let server = server(Era::Legacy);
    let one = setup(&server).flags(&["--max-isolated", "1"]).serve(Front::Http, Era::Legacy).await;
    let other = one.another_client(Era::Legacy).await;
    let first = pid(&one).await;
    other.start_call("svc_hang", "{}", None).await;
    server.log().wait_call("hang").await;
    assert!(!is_running(first));

    assert_state_is_lost(&one, "you had been idle longest").await;
    let refusal = one.call("svc_report", "{}").await;
    assert!(refusal.is_tool_error() && refusal.text().contains("busy: it has 1 "), "{refusal:?}");
}

#[tokio::test]
async fn a_misspelled_value_is_an_error_and_not_a_shared_process() {
    let server = server(Era::Legacy);
    let outcome =
        Setup::with_settings(&server, json!({"isolation": "per-user"})).run(&["tools"]).await;
    assert!(outcome.stderr.contains("must be `shared` or `per-client`"), "{outcome:?}");
    assert!(server.log().pids().is_empty());
}

#[tokio::test]
async fn one_request_has_one_process_which_does_not_outlive_a_sigkill() {
    let server = server(Era::Legacy);
    let gateway = setup(&server).serve(Front::Http, Era::Modern).await;
    let filter = json!({"notifications": {"resourceSubscriptions": ["note://a", "note://b"]}});
    gateway.send("subscriptions/listen", &filter.to_string()).await;
    gateway.wait_notification("notifications/subscriptions/acknowledged").await;
    let [_listing, own] = server.log().pids()[..] else { panic!("{:?}", server.log().pids()) };

    gateway.process().signal("KILL");
    wait_gone(own).await;
}
