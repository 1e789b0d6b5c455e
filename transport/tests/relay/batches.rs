//! MCP 2025-03-26 has JSON-RPC batches.

use mcpweave_fixture::{Era, Fixture, Message, Script, Step};
use serde_json::{Value, json};

use crate::support::{Front, Setup};

const INITIALIZE: &str = r#"{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-03-26","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}"#;
const BATCH: &str = r#"[{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"svc_count"}},{"jsonrpc":"2.0","method":"notifications/initialized"},{"jsonrpc":"2.0","id":2,"method":"ping"},{"jsonrpc":"2.0","id":3,"method":"initialize"}]"#;

fn assert_answered(batch: &Message) {
    let mut answers: Vec<Value> = serde_json::from_str(batch.raw()).unwrap();
    answers.sort_by_key(|answer| answer["id"].as_u64());
    assert_eq!(answers.len(), 3);
    assert_eq!(answers[0]["result"]["content"][0]["text"], "1");
    assert_eq!(answers[1]["result"], json!({}));
    assert_eq!(answers[2]["error"]["code"], -32601);
}

#[tokio::test]
async fn a_client_of_that_revision_gets_its_answers_together() {
    let upstream = Fixture::stdio(Script::new().tool("count", [Step::Count]));
    let setup = || Setup::new(&[("svc", &upstream)]);

    let client = setup().serve_without_handshake(Front::Stdio, Era::Legacy).await;
    client.send_raw(INITIALIZE).await;
    client.reply("0").await;
    client.send_raw(BATCH).await;
    assert_answered(&client.wait_for("a batch", |it| it.raw().starts_with('[')).await);

    let client = setup().serve_without_handshake(Front::Http, Era::Legacy).await;
    client.send_raw(INITIALIZE).await;
    client.reply("0").await;
    assert_answered(&client.post(BATCH, &[]).await.messages[0]);
    let notifications = r#"[{"jsonrpc":"2.0","method":"notifications/initialized"}]"#;
    assert_eq!(client.post(notifications, &[]).await.status, 202);
}

#[tokio::test]
async fn a_later_client_may_not_send_one_and_a_server_may() {
    let log = |text| json!({"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": "error", "data": text}});
    let steps = [Step::Print(json!([log("one"), log("two")]).to_string()), Step::Count];
    for start in [Fixture::stdio, Fixture::http] {
        let upstream = start(Script::new().only(Era::Legacy).tool("count", steps.clone()));
        let gateway = Setup::new(&[("svc", &upstream)]).serve(Front::Http, Era::Legacy).await;
        assert_eq!(gateway.post(BATCH, &[]).await.status, 400);

        assert_eq!(gateway.call("svc_count", "{}").await.text(), "1");
        assert_eq!(gateway.notifications("notifications/message").len(), 2);
    }
}
