//! One client or server cannot take what all of them share.

use mcpweave_fixture::{Client, Era, Fixture, Process, Step, eventually};
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::support::{count, script};
use crate::support::Home;

const HEALTH: &str = "GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n";

async fn serve(home: &Home, flags: &[&str]) -> (Process, String, Fixture) {
    let server = Fixture::stdio(script().tool("big", [Step::BigText(8_000_000)]));
    home.add("s", server.entry()).await;
    let (gateway, origin) = home.serve_http(flags).await;
    (gateway, origin.replace("http://", ""), server)
}

async fn send(address: &str, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.write_all(text.as_bytes()).await.unwrap();
    stream
}

/// The start of the response, which is empty if the connection was closed.
async fn receive(stream: &mut TcpStream) -> String {
    let mut buffer = vec![0; 1_000];
    let count = stream.read(&mut buffer).await.unwrap_or_default();
    String::from_utf8_lossy(&buffer[..count]).into()
}

fn call_head(token: &str, tool: &str, length: usize) -> String {
    format!(
        "POST /mcp HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {token}\r\n\
         content-type: application/json\r\naccept: application/json, text/event-stream\r\n\
         mcp-protocol-version: 2026-07-28\r\nmcp-method: tools/call\r\nmcp-name: {tool}\r\n\
         content-length: {length}\r\n\r\n"
    )
}

#[tokio::test]
async fn one_clients_unfinished_uploads_are_refused_past_its_share_and_anothers_are_not() {
    let home = Home::new();
    let (hog, other) = (home.token("hog", &[]).await, home.token("other", &[]).await);
    let (_gateway, address, _server) = serve(&home, &["--max-request-bytes", "100000"]).await;
    let unfinished = call_head(&hog, "s_count", 100_000) + &" ".repeat(99_999);
    let mut uploads = Vec::new();
    for _ in 0..9 {
        let mut upload = send(&address, &unfinished).await;
        uploads.push(Box::pin(async move { receive(&mut upload).await }));
    }
    let (refusal, _, still_open) = futures_util::future::select_all(uploads).await;
    assert!(refusal.starts_with("HTTP/1.1 503"), "{refusal}");

    let url = format!("http://{address}/mcp");
    let large = json!({"text": "x".repeat(90_000)}).to_string();
    assert_eq!(
        Client::http_with_token(&url, Era::Modern, &other)
            .await
            .call("s_count", &large)
            .await
            .text(),
        "1"
    );
    assert_eq!(count(&Client::http_with_token(&url, Era::Modern, &hog).await).await, "2");
    let stalled = still_open
        .into_iter()
        .map(|it| Box::pin(async { Some(it.await).filter(|it| it.contains(" 408 ")).ok_or(()) }));
    assert!(futures_util::future::select_ok(stalled).await.is_ok());
}

#[tokio::test]
async fn one_clients_unread_answers_get_only_its_own_dropped() {
    let home = Home::new();
    let (hog, other) = (home.token("hog", &[]).await, home.token("other", &[]).await);
    let (_gateway, address, _server) = serve(&home, &["--max-unread-bytes", "20000000"]).await;
    let call = mcpweave_fixture::wire::request(
        Era::Modern,
        "{}",
        "1",
        "tools/call",
        r#"{"name":"s_big"}"#,
    );
    let (mut unread, mut dropped) = (Vec::new(), Vec::new());
    for _ in 0..4 {
        unread.push(send(&address, &(call_head(&hog, "s_big", call.len()) + &call)).await);
        dropped.push(receive(unread.last_mut().unwrap()).await.contains("was dropped"));
    }
    assert_eq!(dropped, [false, false, true, true]);
    let reader =
        Client::http_with_token(&format!("http://{address}/mcp"), Era::Modern, &other).await;
    assert_eq!(reader.call("s_big", "{}").await.text().len(), 8_000_000);
}

#[tokio::test]
async fn at_the_limit_of_connections_the_longest_idle_one_makes_room() {
    let home = Home::new();
    let (_gateway, address, _server) = serve(&home, &["--max-connections", "2"]).await;
    let mut oldest = send(&address, "").await;
    let mut unfinished = send(&address, &HEALTH[..10]).await;
    let mut third = send(&address, HEALTH).await;
    assert!(receive(&mut third).await.starts_with("HTTP/1.1 200"));
    assert_eq!(receive(&mut oldest).await, "");
    unfinished.write_all(&HEALTH.as_bytes()[10..]).await.unwrap();
    assert!(receive(&mut unfinished).await.starts_with("HTTP/1.1 200"));
}

#[tokio::test]
async fn a_connection_goes_on_after_it_has_been_idle_even_within_a_request_head() {
    let home = Home::new();
    let (_gateway, address, _server) = serve(&home, &[]).await;
    let (mut rested, mut unfinished) =
        (send(&address, HEALTH).await, send(&address, &HEALTH[..10]).await);
    receive(&mut rested).await;
    // The pause is the input. It is longer than a connection keeps its buffers.
    tokio::time::sleep(std::time::Duration::from_millis(800)).await;
    for (stream, rest) in [(&mut rested, HEALTH), (&mut unfinished, &HEALTH[10..])] {
        stream.write_all(rest.as_bytes()).await.unwrap();
        assert!(receive(stream).await.starts_with("HTTP/1.1 200"));
    }
}

#[tokio::test]
async fn nested_loops_count_towards_one_total() {
    let (home, server) = (Home::new(), Fixture::stdio(script()));
    home.add("s", server.entry()).await;
    let each = |list: &str, action: serde_json::Value| {
        let mut step = action;
        (step["id"], step["for_each"]) = (json!("each"), json!(list));
        json!([step])
    };
    let inner = each("$params.list", json!({"server": "s", "tool": "count"}));
    let outer =
        each("$params.outer", json!({"workflow": "inner", "args": {"list": "$params.list"}}));
    for (name, steps) in [("inner", inner), ("outer", outer)] {
        home.write("w.json", json!({"name": name, "steps": steps}).to_string());
        home.json(&["workflow", "register", "w.json"]).await;
    }
    for (inner_items, code) in [(9, 0), (10, 1)] {
        let params = json!({"outer": vec![0; 10], "list": vec![0; inner_items]}).to_string();
        let outcome = home.run(&["workflow", "run", "outer", &params, "--max-items", "10"]).await;
        assert_eq!(outcome.code, Some(code), "{outcome:?}");
        assert_eq!(format!("{outcome:?}").contains("over 100 items in all"), code == 1);
    }
}

#[tokio::test]
async fn a_flooding_server_still_gets_its_answer_through_and_others_are_served_meanwhile() {
    let home = Home::new();
    let note = r#"{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"debug","data":"x"}}"#;
    let flood = [Step::Flood(note.into(), 2_000), Step::Flood("junk".into(), 2_000), Step::Count];
    let flooder = Fixture::stdio(script().tool("flood", flood));
    home.add("f", flooder.entry()).await;
    let (_gateway, address, _server) = serve(&home, &[]).await;
    let client = Client::http(&format!("http://{address}/mcp"), Era::Modern).await;
    let call = client.start_call("f_flood", "{}", None).await;
    assert_eq!(count(&client).await, "1");
    assert_eq!(client.reply(&call).await.text(), "1");
}

#[tokio::test]
async fn several_threads_relay_each_call_once_to_its_own_caller() {
    let (home, server) =
        (Home::new(), Fixture::stdio(script().tool("echo", [Step::Progress(2), Step::Echo])));
    home.add("s", server.entry()).await;
    let (gateway, origin) = home.serve_http(&["--threads", "4"]).await;
    let url = format!("{origin}/mcp");
    let session = async |number: usize| {
        let client = Client::http(&url, Era::BOTH[number % 2]).await;
        for call in 0..10 {
            let arguments = json!({"call": [number, call]});
            let id = client.start_call("s_echo", &arguments.to_string(), Some("1")).await;
            assert_eq!(client.reply(&id).await.value("/result/structuredContent"), arguments);
        }
        assert_eq!(client.notifications("notifications/progress").len(), 20);
    };
    futures_util::future::join_all((0..8).map(session)).await;
    assert_eq!(server.log().calls("echo").len(), 80);
    let threads = || std::fs::read_dir(format!("/proc/{}/task", gateway.pid())).unwrap().count();
    eventually(async || (threads() >= 7).then_some(()).ok_or(String::new())).await;
    gateway.signal("TERM");
    assert!(gateway.wait_exit().await.success());
}
