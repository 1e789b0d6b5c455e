//! Calls that wait for a person.

use mcpweave_fixture::{ASKABLE, Client, ELICIT, Era, Fixture};
use serde_json::{Value, json};

use super::support::{assert_refused, events, home_with, script, until_waiting};
use crate::support::{Home, Setup, front_and_era_pairs};

const YES: &str = r#"{"action":"accept","content":{}}"#;

fn id(waiting: &Value) -> &str {
    waiting["id"].as_str().unwrap()
}

#[tokio::test]
async fn the_caller_is_asked_through_their_client() {
    for (front, era) in front_and_era_pairs() {
        let server = Fixture::stdio(script());
        let setup = Setup::with_settings(&server, json!({"approve": "destructive"}));
        let client = setup.offering(ASKABLE).serve(front, era).await;
        assert_eq!(client.call("svc_read", "{}").await.text(), "{}");

        let (question, reply) = client.call_answering("svc_drop", YES).await;
        assert!(
            question.string("/params/message").unwrap().contains("`drop` of svc"),
            "{question:?}"
        );
        assert!(!reply.is_tool_error(), "{reply:?}");
        assert_eq!(server.log().calls("drop").len(), 1);
    }
}

#[tokio::test]
async fn a_callers_approval_is_good_once_and_only_for_the_arguments_that_were_shown() {
    let (home, server) = home_with(json!({"approve": ["drop"]})).await;
    let (_gateway, origin) = home.serve_http(&[]).await;
    let client = Client::http_without_handshake(&format!("{origin}/mcp"), Era::Modern)
        .handshake(ASKABLE)
        .await;
    let retry = async |asked, answer, table: &str| {
        let mut params: Value = Client::retry("db_drop", asked, answer).parse().unwrap();
        params["arguments"] = json!({"table": table});
        client.request("tools/call", &params.to_string()).await
    };

    let declined = client.call("db_drop", r#"{"table":"a"}"#).await;
    assert_refused(&retry(&declined, r#"{"action":"decline"}"#, "a").await, "denied");
    let swapped = client.call("db_drop", r#"{"table":"b"}"#).await;
    retry(&swapped, YES, "users").await;
    let repeated = client.call("db_drop", r#"{"table":"c"}"#).await;
    assert_eq!(retry(&repeated, YES, "c").await.text(), r#"{"table":"c"}"#);
    retry(&repeated, YES, "c").await;

    let tables: Vec<_> = server
        .log()
        .calls("drop")
        .iter()
        .map(|it| it.string("/params/arguments/table").unwrap())
        .collect();
    assert!(tables == ["c"] || tables == ["b", "c"], "{tables:?}");
}

#[tokio::test]
async fn an_operator_sees_the_final_arguments_and_decides_once() {
    let (home, server) = home_with(json!({})).await;
    let tools = json!([{"upstream": "db", "tool": "drop", "alias": "tidy", "arguments": {"schema": "public"}}]);
    let upstreams = json!([{"key": "db", "service": "db"}]);
    home.create(json!({"name": "c", "upstreams": upstreams, "tools": tools, "approve": ["tidy"], "approver": "operator"})).await;
    let token = home.token("agent", &[]).await;
    let (_gateway, origin) = home.serve_http(&["--manage", "full"]).await;
    let client = Client::http_as(&format!("{origin}/composites/c/mcp"), Era::Legacy, &token)
        .handshake(ASKABLE)
        .await;
    assert!(!client.tool_names().await.iter().any(|name| name.contains("approv")));

    for (decision, runs) in [("allow", 1), ("deny", 1)] {
        let call = client.start_call("tidy", r#"{"table":"t","schema":"other"}"#, None).await;
        let waiting = until_waiting(&home, 1).await.remove(0);
        assert_eq!(
            json!([waiting["tool"], waiting["caller"], waiting["arguments"]]),
            json!(["drop", "agent", {"table": "t", "schema": "public"}])
        );
        home.json(&["approvals", decision, id(&waiting)]).await;
        assert_eq!(client.reply(&call).await.is_tool_error(), decision == "deny");
        home.run(&["approvals", "allow", id(&waiting)])
            .await
            .assert_failed(1, &["no call is waiting"]);
        assert_eq!(server.log().calls("drop").len(), runs);
    }
    assert!(client.notifications(ELICIT).is_empty());
}

#[tokio::test]
async fn a_request_ends_when_its_caller_cancels_or_leaves_or_its_gateway_dies() {
    let (home, server) = home_with(json!({"approve": ["drop"]})).await;
    let (gateway, origin) = home.serve_http(&[]).await;
    let waiting_call = async |client: &Client| {
        let call = client.start_call("db_drop", "{}", None).await;
        until_waiting(&home, 1).await;
        call
    };
    let url = format!("{origin}/mcp");
    for era in Era::BOTH {
        let client = Client::http(&url, era).await;
        client.cancel(&waiting_call(&client).await).await;
        until_waiting(&home, 0).await;
    }
    let client = Client::http(&url, Era::Legacy).await;
    waiting_call(&client).await;
    client.end_session().await;
    until_waiting(&home, 0).await;

    let editor = home.serve(&[]).await;
    waiting_call(&editor).await;
    editor.close_input().await;
    editor.process().wait_exit().await;
    until_waiting(&home, 0).await;

    let client = Client::http(&url, Era::Legacy).await;
    waiting_call(&client).await;
    gateway.signal("KILL");
    until_waiting(&home, 0).await;
    assert!(server.log().calls("drop").is_empty());
}

#[tokio::test]
async fn a_request_that_nobody_decides_expires() {
    let (home, server) = home_with(json!({"approve": ["dro*"]})).await;
    let client = home.serve(&["--input-wait", "0.1"]).await;
    assert_refused(&client.call("db_drop", "{}").await, "nobody gave it");
    client.close_input().await;
    client.process().wait_exit().await;

    let outcomes: Vec<_> = events(&home, &["--kind", "approval"])
        .await
        .iter()
        .map(|it| it.rsplit(' ').next().unwrap().to_owned())
        .collect();
    assert_eq!(outcomes, ["requested", "expired"]);
    assert!(server.log().calls("drop").is_empty());
}

#[tokio::test]
async fn a_misspelled_mark_does_not_let_the_tool_run() {
    let home = Home::new();
    for entry in
        [json!({"command": "x", "aprove": ["drop"]}), json!({"command": "x", "approve": "drop"})]
    {
        home.run(&["add", "--text", &json!({"db": entry}).to_string()])
            .await
            .assert_failed(1, &["approve"]);
    }
    let (home, _server) = home_with(json!({"approve": ["Drop"]})).await;
    assert_refused(
        &home.serve(&["--input-wait", "0.1"]).await.call("db_drop", "{}").await,
        "approval",
    );
}

#[tokio::test]
async fn a_management_tool_cannot_take_a_mark_off() {
    let (home, _server) = home_with(json!({})).await;
    let manifest = json!({"name": "c", "upstreams": [{"key": "db", "service": "db"}], "tools": [{"upstream": "db", "tool": "*"}], "approve": ["db_drop"]});
    home.create(manifest).await;
    let client = home.serve(&["--composite", "c", "--manage", "edit"]).await;
    let update =
        client.call("composite_update_manifest", r#"{"name":"c","upstreams":[{"key":"renamed","service":"db"}],"tools":[{"upstream":"renamed","tool":"*"}]}"#).await;
    assert_refused(&update, "approval");
    assert_refused(&client.call("composite_delete_manifest", r#"{"name":"c"}"#).await, "approval");
}

#[tokio::test]
async fn a_request_does_not_carry_over_to_another_server() {
    let (home, server) = home_with(json!({"approve": ["db_dro*"]})).await;
    let client = home.serve(&[]).await;
    let call = client.start_call("db_drop", "{}", None).await;
    until_waiting(&home, 1).await;
    home.run_all(&[r#"patch db {"env":{"STAGE":"production"}}"#]).await;
    assert_refused(&client.reply(&call).await, "was changed");
    until_waiting(&home, 0).await;
    assert!(server.log().calls("drop").is_empty());
}
