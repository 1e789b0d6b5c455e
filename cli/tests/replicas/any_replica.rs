//! Any replica takes any request.

use mcpweave_fixture::{ACCEPT, AuthServer, Client, ELICIT, Era, Fixture, eventually, open};
use serde_json::json;

use super::support::{PING, Replica, WITH_TASKS, answer_to, assert_failed, script, three};
use crate::support::{Home, with};

async fn cluster(home: &Home, entry: serde_json::Value) -> ([Replica; 3], String) {
    home.add("s", entry).await;
    let token = home.token("ana", &[]).await;
    (three(home, &token, &[]).await, token)
}

async fn questions_cancellations_streams_and_ends(home: Home) {
    let server = Fixture::stdio(script());
    let ([a, b, c], token) = cluster(&home, server.entry()).await;
    let client = a.client(Era::Legacy, &token).await;
    client.via(&b.url).listen().await;
    assert_eq!(client.via(&c.url).call("s_big", "{}").await.text().len(), 3_000_000);

    let call = client.via(&b.url).start_call("s_asks", "{}", None).await;
    let question = client.wait_notification(ELICIT).await;
    client.via(&c.url).send_raw(&answer_to(&question)).await;
    assert!(client.reply(&call).await.text().contains("accept"));

    let call = client.via(&c.url).start_call("s_hang", "{}", None).await;
    let upstream_call = server.log().wait_call("hang").await;
    client.via(&b.url).cancel(&call).await;
    server.log().wait_cancelled(&upstream_call).await;

    home.run_all(&["disable s --tool big"]).await;
    client.wait_notification("notifications/tools/list_changed").await;

    client.via(&c.url).end_session().await;
    a.stop("KILL").await;
    for replica in [&b, &c] {
        assert_eq!(client.via(&replica.url).post(PING, &[]).await.status, 404);
    }
}

async fn retries_with_input(home: Home) {
    let servers = Era::BOTH.map(|era| Fixture::stdio(script().only(era)));
    home.add("other", servers[1].entry()).await;
    let ([a, b, _c], token) = cluster(&home, servers[0].entry()).await;
    let (client, stranger) = (
        a.client(Era::Modern, &token).await,
        b.client(Era::Modern, &home.token("ben", &[]).await).await,
    );
    for tool in ["s_asks", "other_asks"] {
        let retry = Client::retry(tool, &client.via(&a.url).call(tool, "{}").await, ACCEPT);
        assert_eq!(stranger.request("tools/call", &retry).await.error_code(), Some(-32602));
        let reply = client.via(&b.url).request("tools/call", &retry).await;
        assert!(reply.text().contains("accept"), "{reply:?}");
    }
}

async fn tasks(home: Home) {
    let server = Fixture::stdio(script().only(Era::Modern));
    let ([a, b, c], token) = cluster(&home, server.entry()).await;
    let connect = async |replica: &Replica, era| {
        Client::http_as(&replica.url, era, &token).handshake(WITH_TASKS).await
    };
    let call = r#"{"name":"s_task","arguments":{},"task":{}}"#;

    // A token's owner may fetch the result in a new session, which another replica holds.
    let created = connect(&a, Era::Legacy).await.request("tools/call", call).await;
    let (task, later) = (
        json!({"taskId": created.value("/result/task/taskId")}).to_string(),
        connect(&b, Era::Legacy).await,
    );
    let fetching = later.via(&c.url).send("tasks/result", &task).await;
    later.send_raw(&answer_to(&later.wait_notification(ELICIT).await)).await;
    assert!(later.reply(&fetching).await.text().contains("accept"));

    let modern = connect(&a, Era::Modern).await;
    let task = json!({"taskId": modern.request("tools/call", call).await.value("/result/taskId")})
        .to_string();
    eventually(async || match modern.via(&b.url).request("tasks/get", &task).await {
        state if state.at("/result/inputRequests").is_some() => Ok(()),
        state => Err(state.raw().to_owned()),
    })
    .await;
    modern.via(&c.url).request("tasks/cancel", &task).await;
    assert_eq!(
        modern.via(&a.url).request("tasks/get", &task).await.value("/result/status"),
        "cancelled"
    );
    a.stop("KILL").await;
    assert!(modern.via(&b.url).request("tasks/get", &task).await.raw().contains("has stopped"));
}

async fn per_client_state(home: Home) {
    let server = Fixture::stdio(script());
    let (replicas, token) = cluster(&home, with(&server, json!({"isolation": "per-client"}))).await;
    let mut clients = Vec::new();
    for era in Era::BOTH {
        let client = replicas[0].client(era, &token).await;
        for (count, replica) in (1..=6).zip(replicas.iter().cycle()) {
            assert_eq!(
                client.via(&replica.url).call("s_count", "{}").await.text(),
                count.to_string()
            );
        }
        clients.push(client);
    }

    let start = || Replica::start(&home, &[]);
    let new: [Replica; 2] = tokio::join!(start(), start()).into();
    for replica in &replicas {
        replica.stop("KILL").await;
    }

    for client in clients {
        assert_failed(&client.via(&new[0].url).call("s_count", "{}").await, "has stopped");
        for (count, replica) in (1..=4).zip(new.iter().rev().cycle()) {
            assert_eq!(
                client.via(&replica.url).call("s_count", "{}").await.text(),
                count.to_string()
            );
        }
    }
}

async fn rates(home: Home) {
    let server = Fixture::http(script());
    home.add("limited", with(&server, json!({"rate": 4}))).await;
    let limited = home.token("ben", &["--rate", "3"]).await;
    let (replicas, token) = cluster(&home, server.entry()).await;
    let admitted = async |replicas: &[Replica], token: &str, tool: &str| {
        let before = server.log().calls("echo").len();
        let client = replicas[0].client(Era::Modern, token).await;
        let mut calls = Vec::new();
        for replica in replicas.iter().cycle().take(12) {
            calls.push(client.via(&replica.url).start_call(tool, "{}", None).await);
        }
        for call in calls {
            client.reply(&call).await;
        }
        server.log().calls("echo").len() - before
    };

    assert_eq!(admitted(&replicas, &limited, "s_echo").await, 3);
    assert_eq!(admitted(&replicas, &token, "limited_echo").await, 4);

    // Whichever has been counting, the last one knows the count.
    replicas[0].stop("KILL").await;
    replicas[1].stop("KILL").await;
    assert_eq!(admitted(&replicas[2..], &limited, "s_echo").await, 0);
}

async fn approvals_and_revocations(home: Home) {
    let server = Fixture::http(script());
    let (replicas, token) = cluster(&home, with(&server, json!({"approve": ["echo"]}))).await;
    let client = Client::http_with_token(&replicas[0].url, Era::Legacy, &token).await;
    let call = client.via(&replicas[1].url).start_call("s_echo", "{}", None).await;
    let id = eventually(async || {
        home.json(&["approvals"]).await["approvals"][0]["id"]
            .as_str()
            .map(str::to_owned)
            .ok_or(String::new())
    })
    .await;
    home.json(&["approvals", "allow", &id]).await;
    assert_eq!(client.reply(&call).await.text(), "{}");

    let call = client.start_call("s_hang", "{}", None).await;
    server.log().wait_call("hang").await;
    home.run_all(&["token revoke ana"]).await;
    assert_failed(&client.reply(&call).await, "revoked");
    for replica in &replicas {
        eventually(async || match client.via(&replica.url).post(PING, &[]).await.status {
            401 => Ok(()),
            status => Err(status.to_string()),
        })
        .await;
    }
}

async fn own_logins(home: Home) {
    let server = Fixture::http(script());
    let auth = AuthServer::guarding(&server).await;
    let ([a, b, c], token) =
        cluster(&home, json!({"url": auth.url(), "oauth": {"per_user": true}})).await;
    let client = Client::http_with_token(&a.url, Era::Modern, &token).await;
    let refusal = client.call("s_sign_in", "{}").await.text();
    let link = refusal.split(' ').find(|word| word.contains("/login/")).unwrap();

    let form = [("content-type", "application/x-www-form-urlencoded")];
    let redirect =
        open("POST", &link.replace(&a.origin, &b.origin), &form, &format!("token={token}")).await;
    let back = auth.approve(redirect.header("location")).await.replace(&a.origin, &c.origin);
    let cookie = redirect.header("set-cookie").split(';').next().unwrap();
    assert_eq!(open("GET", &back, &[("cookie", cookie)], "").await.status(), 200);

    assert_eq!(client.via(&b.url).call("s_echo", "{}").await.text(), "{}");
    eventually(async || {
        client
            .via(&c.url)
            .tool_names()
            .await
            .contains(&"s_echo".into())
            .then_some(())
            .ok_or(String::new())
    })
    .await;
    auth.expire_access_tokens(0);
    let mut calls = Vec::new();
    for replica in [&a, &b, &c] {
        calls.push(client.via(&replica.url).start_call("s_echo", "{}", None).await);
    }
    for call in calls {
        assert_eq!(client.reply(&call).await.text(), "{}");
    }
    assert_eq!(auth.grants(), ["authorization_code", "refresh_token"]);
}

macro_rules! on_both_databases {
    ($($name:ident),*) => {$(
        mod $name {
            #[tokio::test]
            async fn on_sqlite() {
                super::$name(crate::support::Home::new()).await;
            }

            #[tokio::test]
            #[ignore = "needs PostgreSQL"]
            async fn on_postgres() {
                let (home, _server) = crate::replicas::support::on_postgres();
                super::$name(home).await;
            }
        }
    )*};
}

on_both_databases!(
    questions_cancellations_streams_and_ends,
    retries_with_input,
    tasks,
    per_client_state,
    rates,
    approvals_and_revocations,
    own_logins
);

#[tokio::test]
async fn a_gateway_with_other_rules_is_no_replica_and_a_client_cannot_pose_as_one() {
    let (home, server) = (Home::new(), Fixture::stdio(script()));
    home.add("s", server.entry()).await;
    let token = home.token("ana", &[]).await;
    let (plain, searching) =
        (Replica::start(&home, &[]).await, Replica::start(&home, &["--search"]).await);
    let client = plain.client(Era::Legacy, &token).await;

    assert!(!client.via(&searching.url).tool_names().await.contains(&"s_echo".into()));

    let passage = ("mcpweave-passage", r#"{"address":"192.0.2.1","hops":1,"is_final":true}"#);
    assert_eq!(client.post(PING, &[passage, ("host", "elsewhere.example")]).await.status, 403);
    assert_eq!(
        client.post(PING, &[("mcpweave-question", "id"), ("authorization", "")]).await.status,
        401
    );
}

#[tokio::test]
async fn an_address_that_nobody_could_reach_is_refused() {
    for address in
        ["https://mcp.example.com", "http://0.0.0.0:8080", "http://a:b", "http://a/path", ""]
    {
        Home::new()
            .run(&["serve", "--http", "0", "--advertise", address])
            .await
            .assert_failed(2, &["--advertise"]);
    }
}
