//! Connections that are slow to make, refused, cut or silent.

use std::time::Duration;

use mcpweave_fixture::{
    Client, Era, Fixture, GraphqlApi, Start, Step, eventually,
    network::{Action, Authority, Edge, Relay, Tls},
    wait_gone,
};
use serde_json::json;

use super::support::{count, gateway, legacy_server, script};
use crate::support::{Home, with};

#[tokio::test]
async fn a_call_after_a_pause_reuses_its_connection_only_if_the_server_keeps_it() {
    let (authority, server, api) =
        (Authority::default(), legacy_server(), GraphqlApi::answering(r#"{"data":1}"#).await);
    let (home, ca_file) = (Home::new(), &authority.files()[0]);
    let mut routes = Vec::new();
    for (name, tls, keep_alive, new_connections) in [
        ("h2", Tls::Http2, None, 0),
        ("long", Tls::Http1, Some("timeout=60"), 0),
        ("unknown", Tls::Http1, None, 1),
    ] {
        for (kind, target) in [("mcp", server.url()), ("api", api.url())] {
            let added = move |_: &_| {
                Action::Forward(Vec::from_iter(keep_alive.map(|it| ("keep-alive", it.into()))))
            };
            let edge = Edge::start(target, Some((&authority, tls)), added).await;
            let (relay, name) =
                (Relay::start(edge.url(), Duration::from_millis(2)), format!("{kind}-{name}"));
            let mut entry = json!({"url": relay.url(), "ca_file": ca_file});
            if kind == "api" {
                home.write(&format!("{name}/forge.yaml"), entry.to_string());
                home.write(&format!("{name}/count.graphql"), "query { n }");
                entry = json!({"graphql": home.path(&name)});
            }
            home.add(&name, entry).await;
            routes.push((format!("{name}_count"), relay, new_connections, edge));
        }
    }
    let client = home.serve(&[]).await;
    client.tool_names().await;
    let mut before = Vec::new();
    for (tool, relay, ..) in &routes {
        assert!(!client.call(tool, "{}").await.is_tool_error(), "{tool}");
        before.push(relay.connections());
    }
    // The pause is the input. It is longer than a connection of unknown lifetime is reused.
    tokio::time::sleep(Duration::from_millis(1_600)).await;
    for ((tool, relay, new_connections, _), before) in routes.iter().zip(before) {
        assert!(!client.call(tool, "{}").await.is_tool_error(), "{tool}");
        // On a slow machine, a probe may have shown by now that the MCP server keeps its connection.
        let may_have_been_probed = tool == "mcp-unknown_count";
        assert!(relay.connections() - before == *new_connections || may_have_been_probed, "{tool}");
    }
}

#[tokio::test]
async fn a_refused_connection_fails_only_its_own_call() {
    let server = legacy_server();
    let edge =
        Edge::start(server.url(), None, |_| Action::Forward(vec![("connection", "close".into())]))
            .await;
    let mut relay = Relay::start(edge.url(), Duration::ZERO);
    let (_home, client) = gateway(json!({"url": relay.url()})).await;
    let slow = client.start_call("s_slow", "{}", None).await;
    server.log().wait_call("slow").await;

    relay.refuse().await;
    let refused = count(&client).await;
    assert!(refused.contains("cannot connect") && !refused.contains("may have"), "{refused}");
    relay.accept();

    client.call("s_release", "{}").await;
    assert_eq!(client.reply(&slow).await.text(), "done");
    assert_eq!(server.log().requests("initialize").len(), 1);
}

#[tokio::test]
async fn a_server_that_keeps_refusing_is_reported_and_found_again() {
    let server = legacy_server();
    let mut relay = Relay::start(server.url(), Duration::ZERO);
    let (home, client) = gateway(json!({"url": relay.url()})).await;
    relay.refuse().await;
    relay.cut();
    count(&client).await;
    home.until_status("s", "reconnecting").await;
    relay.accept();
    home.until_status("s", "healthy").await;
    assert_eq!(count(&client).await, "1");
}

#[tokio::test]
async fn a_silent_http2_connection_costs_one_call() {
    let (authority, server, api) =
        (Authority::default(), legacy_server(), GraphqlApi::answering(r#"{"data":1}"#).await);
    for target in [server.url(), api.url()] {
        let edge = Edge::start(target, Some((&authority, Tls::Http2)), |_| Action::PASS).await;
        let (relay, home) = (Relay::start(edge.url(), Duration::ZERO), Home::new());
        let mut entry = json!({"url": relay.url(), "ca_file": authority.files()[0]});
        if target == api.url() {
            home.write("api/forge.yaml", entry.to_string());
            home.write("api/count.graphql", "query { n }");
            entry = json!({"graphql": home.path("api")});
        }
        home.add("s", entry).await;
        let client = home.serve(&["--call-timeout", "3"]).await;
        assert!(count(&client).await.contains('1'));
        relay.silence();
        assert!(count(&client).await.contains("no answer"));
        assert!(!client.call("s_count", "{}").await.is_tool_error(), "{target}");
    }
}

#[tokio::test]
async fn a_stream_that_is_cut_after_an_event_id_is_resumed_and_its_call_not_repeated() {
    let server = legacy_server();
    let edge = Edge::start(server.url(), None, |request| match (request.id(), request.header("last-event-id")) {
        (Some(id), _) if request.is("tools/call") => {
            let progress = format!(r#"{{"jsonrpc":"2.0","method":"notifications/progress","params":{{"progressToken":{id},"progress":1}}}}"#);
            Action::Stream(format!("id: {id}\nretry: 10\ndata: {progress}\n\n"))
        }
        (_, Some(id)) => Action::Stream(format!(
            "data: {{\"jsonrpc\":\"2.0\",\"id\":{id},\"result\":{{\"content\":[{{\"type\":\"text\",\"text\":\"rest\"}}]}}}}\n\n"
        )),
        _ => Action::PASS,
    })
    .await;
    let relay = Relay::start(edge.url(), Duration::ZERO);
    let (_home, client) = gateway(json!({"url": relay.url()})).await;
    let call = client.start_call("s_count", "{}", Some("1")).await;
    client.wait_notification("notifications/progress").await;
    relay.cut();
    assert_eq!(client.reply(&call).await.text(), "rest");
    assert_eq!(edge.requests().iter().filter(|it| it.is("tools/call")).count(), 1);
}

#[tokio::test]
async fn new_settings_take_over_while_a_slow_call_finishes_on_the_old_ones() {
    let home = Home::new();
    let script = script().tool("wait", [Step::WaitFor(home.path("go")), Step::Count]);
    let (remote, local) = (legacy_server(), Fixture::stdio(script));
    home.add("remote", with(&remote, json!({"headers": {"X-Key": "old"}}))).await;
    home.add("local", with(&local, json!({"env": {"KEY": "old"}}))).await;
    let (_gateway, origin) = home.serve_http(&[]).await;
    let client = Client::http(&format!("{origin}/mcp"), Era::Modern).await;
    let slow = [
        client.start_call("remote_slow", "{}", None).await,
        client.start_call("local_wait", "{}", None).await,
    ];
    remote.log().wait_call("slow").await;
    local.log().wait_call("wait").await;

    for (name, patch) in
        [("remote", r#"{"headers": {"X-Key": "new"}}"#), ("local", r#"{"env": {"KEY": "new"}}"#)]
    {
        home.json(&["patch", name, patch]).await;
        home.json(&["wait", name]).await;
        assert_eq!(client.call(&format!("{name}_count"), "{}").await.text(), "1");
    }
    assert_eq!(remote.log().calls("count")[0].header("x-key"), Some("new"));
    client.call("remote_release", "{}").await;
    home.write("go", "");
    assert_eq!(
        [client.reply(&slow[0]).await.text(), client.reply(&slow[1]).await.text()],
        ["done", "1"]
    );
    wait_gone(local.log().pids()[0]).await;
}

#[tokio::test]
async fn a_call_waits_for_a_service_that_is_starting_with_new_settings() {
    let home = Home::new();
    let go = home.write("go", "");
    let server = Fixture::stdio(script().start(Start::WaitFor(go.clone())));
    home.add("s", with(&server, json!({"lazy": false}))).await;
    let command = home.command(&["serve", "--start-wait", "0.01"]);
    let client = Client::stdio(command, Era::Legacy).await;
    home.until_status("s", "healthy").await;
    std::fs::remove_file(go).unwrap();
    home.json(&["patch", "s", r#"{"env": {"KEY": "new"}}"#]).await;
    eventually(async || server.log().pids().get(1).copied().ok_or(String::new())).await;
    let call = client.start_call("s_count", "{}", None).await;
    assert_eq!(client.tool_names().await.len(), 3);
    home.write("go", "");
    assert_eq!(client.reply(&call).await.text(), "1");
}
