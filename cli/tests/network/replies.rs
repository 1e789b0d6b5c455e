//! What real servers, balancers and CDNs answer.

use std::sync::{Arc, Mutex};

use mcpweave_fixture::{
    Era, Message, eventually,
    network::{Action, Edge},
    post, wire,
};
use serde_json::json;

use super::support::{count, failure, gateway, legacy_server};
use crate::support::Home;

const NO_SESSION: &str =
    r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"No valid session ID"}}"#;

#[tokio::test]
async fn a_session_that_is_refused_with_400_and_no_id_is_replaced_within_the_call() {
    let (server, forgotten) = (legacy_server(), Arc::new(Mutex::new(String::new())));
    let known = forgotten.clone();
    let edge =
        Edge::start(server.url(), None, move |request| match request.header("mcp-session-id") {
            Some(session) if *known.lock().unwrap() == session => Action::json(400, NO_SESSION),
            _ if request.raw().contains("malformed") => {
                Action::json(400, r#"{"error":"bad argument"}"#)
            }
            _ => Action::PASS,
        })
        .await;
    let (_home, client) = gateway(json!({"url": edge.url()})).await;
    assert!(client.call("s_count", r#"{"malformed":1}"#).await.text().contains("bad argument"));
    assert_eq!(count(&client).await, "1");
    assert_eq!(server.log().requests("initialize").len(), 1);

    *forgotten.lock().unwrap() =
        server.log().calls("count")[0].header("mcp-session-id").unwrap().into();
    assert_eq!(count(&client).await, "2");
    assert_eq!(server.log().requests("initialize").len(), 2);
}

#[tokio::test]
async fn any_reply_to_the_probe_that_is_not_modern_leads_to_initialize() {
    let replies: [fn(&str) -> Action; 9] = [
        |_| Action::Reply(500, vec![], "Internal Server Error".into()),
        |_| Action::Reply(202, vec![], String::new()),
        |_| Action::Reply(200, vec![], String::new()),
        |_| Action::Reply(403, vec![], "blocked".into()),
        |_| Action::Reply(200, vec![("content-type", "text/event-stream".into())], String::new()),
        |_| Action::json(200, ""),
        |_| Action::json(200, NO_SESSION),
        |id| Action::json(200, format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{}}}}"#)),
        |id| {
            Action::json(
                500,
                format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{{"code":-32603,"message":"x"}}}}"#),
            )
        },
    ];
    for (number, reply) in replies.into_iter().enumerate() {
        let (server, home) = (legacy_server(), Home::new());
        let decide = move |it: &Message| {
            if it.is("server/discover") { reply(it.id().unwrap()) } else { Action::PASS }
        };
        let edge = Edge::start(server.url(), None, decide).await;
        home.add("s", json!({"url": edge.url()})).await;
        // This is less than the wait for a probe that gets no reply at all.
        let outcome = home.run(&["call", "s_count", "--start-timeout", "8"]).await;
        assert_eq!(outcome.stdout, "1\n", "{number}: {outcome:?}");
    }
}

#[tokio::test]
async fn a_balancers_cookie_is_sent_back_and_a_moved_path_is_remembered() {
    let server = legacy_server();
    let edge = Edge::start(server.url(), None, |request| {
        match (request.header(":path"), request.header("cookie")) {
            (Some("/mcp"), _) => Action::Reply(
                301,
                vec![("location", "http://127.0.0.1:1/mcp/".into())],
                String::new(),
            ),
            (_, Some("given=1")) => {
                Action::Forward(vec![("set-cookie", "backend=b; Path=/".into())])
            }
            _ => Action::PASS,
        }
    })
    .await;
    let (_home, client) =
        gateway(json!({"url": edge.url(), "headers": {"Cookie": "given=1"}})).await;
    assert_eq!(count(&client).await, "1");
    assert_eq!(server.log().calls("count")[0].header("cookie"), Some("given=1; backend=b"));
    assert_eq!(edge.requests().iter().filter(|it| it.header(":path") == Some("/mcp")).count(), 1);
}

#[tokio::test]
async fn a_cookie_that_could_identify_a_user_goes_with_no_other_users_call() {
    let (server, home) = (legacy_server(), Home::new());
    let edge = Edge::start(server.url(), None, |request| {
        let user = request.header("x-user").unwrap_or_default();
        Action::Forward(vec![
            ("set-cookie", format!("login={user}")),
            ("set-cookie", "AWSALB=b".into()),
            ("set-cookie", "AWSELBAuthSessionCookie-0=login".into()),
        ])
    })
    .await;
    home.add(
        "s",
        json!({"url": edge.url(), "headers": {"X-User": "shared"}, "forward_headers": ["x-user"]}),
    )
    .await;
    let (_gateway, origin) = home.serve_http(&[]).await;
    let call = wire::request(Era::Modern, "{}", "1", "tools/call", r#"{"name":"s_count"}"#);
    let headers = wire::headers(Era::Modern, None, &call);
    for user in [Some("first"), Some("second"), None] {
        let usual = headers.iter().map(|(name, value)| (name.as_str(), value.to_str().unwrap()));
        let headers: Vec<_> = usual.chain(user.map(|user| ("x-user", user))).collect();
        post(&format!("{origin}/mcp"), &headers, &call).await;
    }
    let calls = server.log().calls("count");
    let cookies: Vec<_> = calls.iter().map(|it| it.header("cookie").unwrap()).collect();
    assert_eq!(cookies[..2], ["AWSALB=b", "AWSALB=b"]);
    assert!(cookies[2].contains("login=shared"), "{cookies:?}");
}

#[tokio::test]
async fn a_post_is_not_sent_again_where_it_may_have_run_or_to_another_origin() {
    let (server, other) = (legacy_server(), legacy_server());
    for (status, location) in [
        (302, "/result".to_owned()),
        (302, "/mcp/".into()),
        (303, "/mcp/".into()),
        (307, format!("{}2?key=k", other.url())),
    ] {
        let edge = Edge::start(server.url(), None, move |request| match request.is("tools/call") {
            true => Action::Reply(status, vec![("location", location.clone())], String::new()),
            false => Action::PASS,
        })
        .await;
        let reason = failure(json!({"url": edge.url()})).await;
        assert!(
            reason.contains("points to http://127.0.0.1") && !reason.contains("key="),
            "{reason}"
        );
        assert_eq!(edge.requests().iter().filter(|it| it.is("tools/call")).count(), 1);
    }
    assert_eq!(other.log().messages().len(), 0);
}

#[tokio::test]
async fn a_server_that_asks_for_a_wait_gets_it() {
    let (server, home) = (legacy_server(), Home::new());
    let busy = |wait: &'static str| {
        move |_: &_| Action::Reply(429, vec![("retry-after", wait.into())], "quota used up".into())
    };
    let patient = Edge::start(server.url(), None, busy("120")).await;
    let clock = Edge::start(server.url(), None, busy("0")).await;
    home.add("s", json!({"url": patient.url()})).await;
    home.add("clock", json!({"url": clock.url()})).await;
    let _gateway = home.serve(&[]).await;
    eventually(async || clock.requests().get(3).cloned().ok_or(String::new())).await;
    assert_eq!(patient.requests().len(), 1);
    let error = home.status("s").await["error"].to_string();
    assert!(error.contains("quota used up") && error.contains("wait of 120 s"), "{error}");
}

#[tokio::test]
async fn a_refusal_keeps_its_reason_without_our_secrets() {
    let server = legacy_server();
    for (only_calls, status, body, words) in [
        (
            true,
            402,
            r#"{"error":{"message":"top up key abcdef123456"}}"#,
            "402 Payment Required (top up key ********)",
        ),
        (
            true,
            429,
            r#"{"jsonrpc":"2.0","id":null,"error":{"code":1,"message":"slow down"}}"#,
            "(slow down)",
        ),
        (false, 402, "Your trial\n has ended", "(Your trial has ended)"),
        (false, 403, "<html><title>Blocked by policy</title></html>", "(Blocked by policy)"),
    ] {
        let decide = move |it: &Message| {
            if only_calls && !it.is("tools/call") {
                Action::PASS
            } else {
                Action::json(status, body)
            }
        };
        let edge = Edge::start(server.url(), None, decide).await;
        let reason =
            failure(json!({"url": edge.url(), "headers": {"X-Api-Key": "abcdef123456"}})).await;
        assert!(reason.contains(words), "{reason}");
    }
}

#[tokio::test]
async fn a_bare_url_and_a_dead_proxy_are_named_as_the_cause() {
    let server = legacy_server();
    let edge =
        Edge::start(server.url(), None, |_| Action::Reply(404, vec![], "Not Found".into())).await;
    let reason = failure(json!({"url": edge.url().trim_end_matches("/mcp")})).await;
    assert!(reason.contains("has no path, and most servers are at `/mcp`"), "{reason}");

    let (home, dead) = (Home::new(), tokio::net::TcpSocket::new_v4().unwrap());
    dead.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    home.add("s", json!({"url": "https://server.invalid/mcp"})).await;
    for scheme in ["http", "socks5h"] {
        let (mut command, address) =
            (home.command(&["call", "s_count"]), dead.local_addr().unwrap());
        command
            .env("HTTPS_PROXY", format!("{scheme}://user:hunter22@{address}"))
            .env("NO_PROXY", "");
        let outcome = crate::support::finish(command).await;
        outcome.assert_failed(
            1,
            &[&format!("the proxy {scheme}://{address}"), "made no connection", "NO_PROXY"],
        );
        assert!(!outcome.stderr.contains("hunter22"), "{outcome:?}");
    }
}

#[tokio::test]
async fn a_socks_proxy_carries_the_calls() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let (server, home) = (legacy_server(), Home::new());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let proxy = format!("socks5h://{}", listener.local_addr().unwrap());
    let target = server.url().split('/').nth(2).unwrap().to_owned();
    let carry = async move |mut client: tokio::net::TcpStream, target: String| {
        client.read_exact(&mut [0; 3]).await?;
        client.write_all(&[5, 0]).await?;
        client.read_exact(&mut [0; 7 + "server.invalid".len()]).await?;
        client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
        tokio::io::copy_bidirectional(
            &mut client,
            &mut tokio::net::TcpStream::connect(target).await?,
        )
        .await
    };
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(carry(client, target.clone()));
        }
    });
    home.add("s", json!({"url": "http://server.invalid/mcp"})).await;
    let mut command = home.command(&["call", "s_count"]);
    command.env("ALL_PROXY", proxy).env("HTTP_PROXY", "").env("NO_PROXY", "");
    let outcome = crate::support::finish(command).await;
    assert_eq!(outcome.stdout, "1\n", "{outcome:?}");
}

#[tokio::test]
async fn a_call_that_is_answered_with_400_and_its_own_id_is_never_sent_again() {
    let server = legacy_server();
    for (ping_code, words) in [(-32601, "it has failed"), (-32000, "no longer knows our session")] {
        let edge = Edge::start(server.url(), None, move |request| {
            if !request.is("ping") && !request.is("tools/call") {
                return Action::PASS;
            }
            let code = if request.is("ping") { ping_code } else { -32603 };
            let error = json!({"jsonrpc": "2.0", "id": request.value("/id"), "error": {"code": code, "message": "it has failed"}});
            Action::json(400, error)
        })
        .await;
        let reason = failure(json!({"url": edge.url()})).await;
        assert!(reason.contains(words), "{reason}");
        assert_eq!(edge.requests().iter().filter(|it| it.is("tools/call")).count(), 1);
    }
}
