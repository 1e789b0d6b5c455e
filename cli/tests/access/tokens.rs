//! Front tokens, from their creation to their end.

use mcpweave_fixture::{
    Client, Era, Fixture, GraphqlApi, OpenReply, Process, Script, Step, eventually, open,
};
use serde_json::json;

use crate::support::{Home, finish};

async fn home() -> (Home, Fixture) {
    let script = Script::new().tool("echo", [Step::Echo]).tool("hang", [Step::Hang]);
    let (home, upstream) = (Home::new(), Fixture::stdio(script));
    home.add("svc", upstream.entry()).await;
    (home, upstream)
}

async fn get(url: &str, token: &str) -> OpenReply {
    open("GET", url, &[("authorization", &format!("Bearer {token}"))], "").await
}

async fn until_status(url: &str, token: &str, wanted: u16) {
    eventually(async || match get(url, token).await.status() {
        status if status == wanted => Ok(()),
        status => Err(format!("{status} is not {wanted}")),
    })
    .await;
}

/// Opens the stream on which a client hears of changes.
async fn stream(client: &Client, url: &str, era: Era) -> OpenReply {
    let listen = client.envelope(
        "7",
        "subscriptions/listen",
        r#"{"notifications":{"toolsListChanged":true}}"#,
    );
    let (method, body) = if era == Era::Legacy { ("GET", "") } else { ("POST", &*listen) };
    let reply = client.open(method, url, body, &[]).await;
    assert_eq!((reply.status(), reply.header("content-type")), (200, "text/event-stream"));
    reply
}

#[tokio::test]
async fn a_token_is_shown_once_and_stored_only_as_a_hash() {
    let home = Home::new();
    let token = home.token("ci", &["--agent", "a", "--expires", "30d", "--rate", "5"]).await;
    assert_ne!(token, home.token("second", &[]).await);

    let listed = home.json(&["token", "list", "--show-secrets"]).await;
    let ci = &listed["tokens"][0];
    assert_eq!(
        json!([ci["name"], ci["surface"], ci["rate"], ci["expired"]]),
        json!(["ci", "agents/a", 5, false])
    );
    let random = token.strip_prefix("mcpw_").unwrap();
    assert!(random.len() > 40 && !listed.to_string().contains(random));
    for file in std::fs::read_dir(home.path("")).unwrap() {
        let bytes = std::fs::read(file.unwrap().path()).unwrap_or_default();
        assert!(!String::from_utf8_lossy(&bytes).contains(random));
    }
    home.run(&["token", "create", "ci"]).await.assert_failed(1, &["`ci` already"]);
    home.run(&["token", "create", " "]).await.assert_failed(1, &["name"]);
    home.run(&["token", "create", "x", "--expires", "0"]).await.assert_failed(1, &["lifetime"]);
    home.run(&["token", "create", "x", "--expires", "soon"]).await.assert_failed(2, &["30d"]);
    home.run(&["token", "revoke", "cj"]).await.assert_failed(1, &["no token `cj`"]);
    home.run(&["token", "create", "x", "--composite", ""]).await.assert_failed(2, &["--composite"]);
    assert_eq!(home.json(&["token", "revoke", &token]).await, json!({"revoked": "ci"}));
    home.run(&["token", "revoke", &token]).await.assert_failed(1, &["no token `********`"]);
}

#[tokio::test]
async fn the_first_token_locks_a_running_gateway_and_only_a_reset_opens_it() {
    let (home, _upstream) = home().await;
    let (_gateway, origin) = home.serve_http(&[]).await;
    let (url, metrics) = (format!("{origin}/mcp"), format!("{origin}/metrics"));
    let stranger = Client::http(&url, Era::Legacy).await;
    let strangers_stream = stream(&stranger, &url, Era::Legacy).await;

    let token = home.token("only", &[]).await;
    strangers_stream.text().await;
    assert_eq!(
        (get(&metrics, "").await.status(), get(&metrics, &token).await.status()),
        (401, 200)
    );

    home.json(&["token", "revoke", "only"]).await;
    until_status(&metrics, &token, 401).await;
    home.json(&["config", "reset", "--yes"]).await;
    let (_restarted, later) = home.serve_http(&[]).await;
    for origin in [&origin, &later] {
        assert_eq!(get(&format!("{origin}/metrics"), "").await.status(), 401);
    }

    home.run(&["token", "reset"]).await.assert_failed(2, &["--yes"]);
    home.json(&["token", "reset", "--yes"]).await;
    until_status(&metrics, "", 200).await;
}

#[tokio::test]
async fn revoking_a_token_ends_its_streams_and_calls_and_no_others() {
    for era in Era::BOTH {
        let (home, upstream) = home().await;
        let (leaving, staying) =
            (home.token("leaving", &[]).await, home.token("staying", &[]).await);
        let (_gateway, origin) = home.serve_http(&[]).await;
        let url = format!("{origin}/mcp");
        let client = Client::http_with_token(&url, era, &leaving).await;
        let other = Client::http_with_token(&url, era, &staying).await;
        let events = stream(&client, &url, era).await;
        other.listen().await;
        client.start_call("svc_hang", "{}", None).await;
        let call = upstream.log().wait_call("hang").await;

        home.json(&["token", "revoke", "leaving"]).await;

        events.text().await;
        upstream.log().wait_cancelled(&call).await;
        home.add("more", upstream.entry()).await;
        other.wait_notification("notifications/tools/list_changed").await;
    }
}

#[tokio::test]
async fn a_stream_ends_when_its_token_expires() {
    let (home, _upstream) = home().await;
    let (_gateway, origin) = home.serve_http(&[]).await;
    let url = format!("{origin}/mcp");
    let client = Client::http_without_handshake(&url, Era::Modern);
    let listen = client.envelope(
        "7",
        "subscriptions/listen",
        r#"{"notifications":{"toolsListChanged":true}}"#,
    );
    // A slow machine may need a longer life to get the stream open at all.
    for life in ["1s", "4s", "16s"] {
        let token = home.token(life, &["--expires", life]).await;
        until_status(&url, "", 401).await;
        let reply = client
            .open("POST", &url, &listen, &[("authorization", &format!("Bearer {token}"))])
            .await;
        if reply.status() == 200 {
            reply.text().await;
            return assert!(get(&url, &token).await.text().await.contains("expired"));
        }
    }
    panic!("no stream was opened");
}

#[tokio::test]
async fn a_call_outlasts_its_token_and_runs_once() {
    let slow = [Step::Progress(1), Step::Hold("expired".into()), Step::Count];
    let script =
        Script::new().tool("slow", slow).tool("go", [Step::Release("expired".into()), Step::Echo]);
    for (era, progress_token) in
        [(Era::Legacy, None), (Era::Legacy, Some("1")), (Era::Modern, None)]
    {
        let (home, upstream) = (Home::new(), Fixture::stdio(script.clone()));
        home.add("svc", upstream.entry()).await;
        let lasting = home.token("lasting", &[]).await;
        let (_gateway, origin) = home.serve_http(&[]).await;
        let url = format!("{origin}/mcp");
        let other = Client::http_with_token(&url, era, &lasting).await;
        other.tool_names().await;
        let token = home.token("brief", &["--expires", "3s"]).await;
        let client = Client::http_with_token(&url, era, &token).await;

        let call = client.start_call("svc_slow", "{}", progress_token).await;
        upstream.log().wait_call("slow").await;
        until_status(&url, &token, 401).await;
        other.call("svc_go", "{}").await;

        assert_eq!(client.reply(&call).await.text(), "1");
    }
}

#[tokio::test]
async fn revoking_a_token_ends_its_call_with_a_result_that_invites_no_retry() {
    for era in Era::BOTH {
        let (home, upstream) = home().await;
        let token = home.token("t", &[]).await;
        let (_gateway, origin) = home.serve_http(&[]).await;
        let client = Client::http_with_token(&format!("{origin}/mcp"), era, &token).await;
        let call = client.start_call("svc_hang", "{}", None).await;
        let received = upstream.log().wait_call("hang").await;

        home.json(&["token", "revoke", "t"]).await;

        let reply = client.reply(&call).await;
        assert!(reply.is_tool_error() && reply.text().contains("may have run"), "{reply:?}");
        upstream.log().wait_cancelled(&received).await;
    }
}

#[tokio::test]
async fn a_session_is_known_only_to_the_token_and_route_that_opened_it() {
    let (home, upstream) = home().await;
    let (own, other) = (home.token("own", &[]).await, home.token("other", &[]).await);
    let (_gateway, origin) = home.serve_http(&[]).await;
    let (url, elsewhere) = (format!("{origin}/mcp"), format!("{origin}/services/svc/mcp"));
    let client = Client::http_with_token(&url, Era::Legacy, &own).await;

    let call = client.envelope("1", "tools/call", r#"{"name":"svc_echo"}"#);
    let list = client.envelope("1", "tools/list", "{}");
    for (method, body) in [("POST", &*call), ("POST", &list), ("GET", ""), ("DELETE", "")] {
        let as_other = [("authorization", &*format!("Bearer {other}"))];
        assert_eq!(client.open(method, &url, body, &as_other).await.status(), 404, "{method}");
        assert_eq!(client.open(method, &elsewhere, body, &[]).await.status(), 404, "{method}");
    }
    assert_eq!(client.call("svc_echo", "{}").await.text(), "{}");
    assert_eq!(upstream.log().calls("echo").len(), 1);
}

#[tokio::test]
async fn a_limited_token_gets_at_most_the_reading_tools_and_sees_only_its_own() {
    let (home, _upstream) = home().await;
    home.json(&["add", "svc", "--agent", "a"]).await;
    for name in ["mine", "theirs"] {
        home.write(
            "w.yaml",
            format!("name: {name}_flow\nsteps: [{{id: a, server: up, tool: echo}}]"),
        );
        home.json(&["workflow", "register", "w.yaml"]).await;
        let upstreams = json!([{"key": "up", "service": "svc"}]);
        home.create(
            json!({"name": name, "upstreams": upstreams, "workflows": [format!("{name}_flow")]}),
        )
        .await;
    }
    let (full, limited) =
        (home.token("full", &[]).await, home.token("c", &["--composite", "mine"]).await);
    let agents = home.token("a", &["--agent", "a"]).await;
    let (_gateway, origin) = home.serve_http(&["--manage", "full"]).await;
    let (_single, single) = home.serve_http(&["--manage", "full", "--composite", "mine"]).await;

    for url in [format!("{origin}/composites/mine/mcp"), format!("{single}/mcp")] {
        for era in Era::BOTH {
            let names = Client::http_with_token(&url, era, &full).await.tool_names().await;
            assert!(names.contains(&"composite_delete_manifest".into()), "{names:?}");

            let client = Client::http_with_token(&url, era, &limited).await;
            let reading = [
                "composite_list_available_tools",
                "composite_list_manifests",
                "mine_flow",
                "workflow_list",
            ];
            assert_eq!(client.tool_names().await, reading);
            let delete = client.call("composite_delete_manifest", r#"{"name":"theirs"}"#).await;
            assert_eq!(delete.error_code(), Some(-32602), "{delete:?}");
            for tool in ["composite_list_manifests", "workflow_list"] {
                let text = client.call(tool, "{}").await.text();
                assert!(text.contains("mine") && !text.contains("theirs"), "{text}");
            }
            let peek = r#"{"composite":"theirs","upstream_key":"up"}"#;
            let peek = client.call("composite_list_available_tools", peek).await;
            assert!(!peek.raw().contains("echo"), "{peek:?}");
        }
    }
    let agent =
        Client::http_with_token(&format!("{origin}/agents/a/mcp"), Era::Modern, &agents).await;
    assert_eq!(agent.tool_names().await, ["svc_echo", "svc_hang"]);
    assert_eq!(get(&format!("{single}/mcp"), &agents).await.status(), 403);

    home.json(&["composite", "delete", "mine"]).await;
    until_status(&format!("{origin}/composites/mine/mcp"), &limited, 401).await;
}

#[tokio::test]
async fn the_tokens_of_a_deleted_surface_do_not_reach_its_successor() {
    let (home, upstream) = home().await;
    let manifest = json!({"name": "c", "upstreams": [{"key": "up", "service": "svc"}]});
    home.create(manifest.clone()).await;
    home.json(&["add", "svc", "--agent", "a"]).await;
    let (of_composite, of_agent) =
        (home.token("c", &["--composite", "c"]).await, home.token("a", &["--agent", "a"]).await);
    let unlimited = home.token("all", &[]).await;

    let deleted = home.run(&["composite", "delete", "c"]).await;
    home.json(&["config", "reset", "--yes"]).await;
    home.add("svc", upstream.entry()).await;
    home.json(&["add", "svc", "--agent", "a"]).await;
    home.create(manifest).await;

    let (_gateway, origin) = home.serve_http(&[]).await;
    for (route, token) in [("composites/c", of_composite), ("agents/a", of_agent)] {
        let url = format!("{origin}/{route}/mcp");
        assert_eq!(get(&url, &token).await.status(), 401, "{route}");
        Client::http_with_token(&url, Era::Legacy, &unlimited).await;
    }
    assert!(deleted.stderr.contains("revoked the token c"), "{deleted:?}");
}

#[tokio::test]
async fn the_variable_locks_a_gateway_and_an_empty_one_is_an_error() {
    let home = Home::new();
    home.write("api/forge.yaml", "url: http://127.0.0.1:1");
    home.write("api/me.yaml", "name: me\nquery: '{ me }'");
    for command in [&["serve"][..], &["forge", "--forgeConfig", "api"]] {
        let with = |token| {
            let mut command = home.command(&[command, &["--http", "127.0.0.1:0"]].concat());
            command.env("MCPWEAVE_TOKEN", token);
            command
        };
        finish(with(" ")).await.assert_failed(1, &["MCPWEAVE_TOKEN"]);
        let gateway = Process::spawn(with("chosen-by-hand\n"));
        let url = gateway.wait_url().await;
        assert_eq!(get(&url, "chosen").await.status(), 401);
        Client::http_with_token(&url, Era::Modern, "chosen-by-hand").await;
    }
}

#[tokio::test]
async fn the_gateways_own_token_reaches_no_upstream() {
    let script = || Script::new().tool("report", [Step::Report]);
    let (local, remote) = (Fixture::stdio(script()), Fixture::http(script()));
    let (sse, api) = (Fixture::sse(script(), "/sse"), GraphqlApi::answering("{}").await);
    let (home, forwarded) = (Home::new(), ["Authorization", "X-Copy", "X-User"]);
    home.write(
        "api/forge.yaml",
        format!(
            "url: {}\nenv_passthrough: true\ntoken_command: 'echo x$MCPWEAVE_TOKEN'",
            api.url()
        ),
    );
    home.write("api/report.graphql", "query report { me }");
    home.add("local", local.entry()).await;
    home.add("sse", sse.entry()).await;
    home.add("remote", json!({"url": remote.url(), "forward_headers": forwarded})).await;
    home.add("asked", json!({"url": remote.url(), "token_command": "echo x$MCPWEAVE_TOKEN"})).await;
    home.add("api", json!({"graphql": "api", "forward_headers": forwarded})).await;
    let (stored, fixed) = (home.token("stored", &[]).await, "the-token-in-the-variable");
    let mut serve = home.command(&["serve", "--start-wait", "100", "--http", "127.0.0.1:0"]);
    serve.env("MCPWEAVE_TOKEN", fixed);
    let gateway = Process::spawn(serve);
    let url = gateway.wait_url().await;

    let mut seen = String::new();
    for (token, era) in [&*stored, fixed].into_iter().flat_map(|it| Era::BOTH.map(|era| (it, era)))
    {
        let client = Client::http_with_token(&url, era, token).await;
        let tools = client.tool_names().await;
        assert_eq!(tools.len(), 5);
        for tool in tools {
            let call = client.envelope("1", "tools/call", &json!({"name": tool}).to_string());
            let reply = client.post(&call, &[("x-copy", token), ("x-user", "the-user")]).await;
            assert!(reply.messages[0].at("/result").is_some(), "{reply:?}");
            seen += reply.messages[0].raw();
        }
    }
    let received =
        [local.log().messages(), remote.log().messages(), sse.log().messages(), api.requests()];
    seen += &serde_json::to_string(&received).unwrap();
    assert!(
        seen.contains("the-user") && seen.contains("PATH") && seen.contains("Bearer x"),
        "{seen}"
    );
    assert!(!seen.contains(&stored) && !seen.contains(fixed), "{seen}");
}

#[tokio::test]
async fn a_surface_that_no_route_has_the_form_of_is_refused() {
    let home = Home::new();
    let tokens = mcpweave::open(home.database()).await.unwrap().tokens();
    for surface in ["analyst", "composites/", "/analyst"] {
        let mut new = mcpweave::NewToken::default();
        new.reach = Some(mcpweave::Reach::surface(surface));
        let outcome = tokens.create("ci", new).await;
        assert!(matches!(outcome, Err(mcpweave::TokenError::InvalidSurface)), "{surface}");
    }
}

#[tokio::test]
async fn a_gateway_with_a_public_name_stays_shut_when_its_tokens_are_gone() {
    let (home, _upstream) = home().await;
    let token = home.token("t", &[]).await;
    let (_gateway, origin) = home.serve_http(&["--allow-host", "mcp.example.com"]).await;
    home.json(&["token", "reset", "--yes"]).await;
    until_status(&format!("{origin}/mcp"), &token, 401).await;
    let (_later, later) = home.serve_http(&["--allow-host", "mcp.example.com"]).await;

    for origin in [origin, later] {
        let refusal =
            open("GET", &format!("{origin}/mcp"), &[("host", "mcp.example.com")], "").await;
        assert_eq!(refusal.status(), 401);
        let text = refusal.text().await;
        assert!(text.contains("token create") && text.contains("--no-auth"), "{text}");
        assert_eq!(open("GET", &format!("{origin}/healthz"), &[], "").await.status(), 200);
    }
}

#[tokio::test]
async fn without_a_token_no_proxied_request_is_admitted_unless_that_is_asked_for() {
    let (home, _upstream) = home().await;
    for (flags, status) in [(&[][..], 401), (&["--no-auth"], 200)] {
        let (_gateway, origin) = home.serve_http(flags).await;
        let url = format!("{origin}/metrics");
        assert_eq!(open("GET", &url, &[], "").await.status(), 200);
        for header in ["x-forwarded-for", "forwarded", "x-real-ip", "via"] {
            assert_eq!(open("GET", &url, &[(header, "192.0.2.1")], "").await.status(), status);
        }
    }
}
