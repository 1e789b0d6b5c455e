//! A session outlives its gateway.

use mcpweave_fixture::{Client, Era, Fixture, eventually, open, wire};
use serde_json::json;

use super::support::{PING, Replica, assert_failed, script};
use crate::support::{Home, with};

async fn home() -> (Home, Fixture, String) {
    let (home, server) = (Home::new(), Fixture::stdio(script()));
    home.add("s", server.entry()).await;
    home.add("own", with(&server, json!({"isolation": "per-client", "includeTools": ["count"]})))
        .await;
    let token = home.token("ana", &[]).await;
    (home, server, token)
}

#[tokio::test]
async fn a_session_goes_on_with_its_capabilities_log_level_and_subscriptions() {
    for signal in ["TERM", "KILL"] {
        let (home, _server, token) = home().await;
        let (route, first) = ("/services/s/mcp", Replica::alone(&home, &[]).await);
        let client = Client::http_as(&format!("{}{route}", first.origin), Era::Legacy, &token)
            .handshake(r#"{"elicitation":{}}"#)
            .await;
        client.request("logging/setLevel", r#"{"level":"debug"}"#).await;
        client.subscribe("note://1").await;
        first.stop(signal).await;

        let second = Replica::alone(&home, &[]).await;
        client.via(&format!("{}{route}", second.origin)).listen().await;

        client.wait_notification("notifications/tools/list_changed").await;
        client.wait_notification("notifications/resources/updated").await;
        client.call("touch", "{}").await;
        eventually(async || match client.notifications("notifications/resources/updated").len() {
            2 => Ok(()),
            count => Err(format!("{count} updates")),
        })
        .await;
        client.call("logs", "{}").await;
        client.wait_notification("notifications/message").await;
        assert!(
            client
                .call_answering("asks", r#"{"action":"accept"}"#)
                .await
                .1
                .text()
                .contains("accept")
        );
    }
}

#[tokio::test]
async fn lost_state_is_reported_once_and_only_to_those_who_had_some() {
    for era in Era::BOTH {
        let (home, _server, token) = home().await;
        let other_token = home.token("ben", &[]).await;
        // A caller without a session is known only at the same port, or among replicas.
        let flags: &[&str] = if era == Era::Modern { &["--advertise", "127.0.0.1"] } else { &[] };
        let first = Replica::alone(&home, flags).await;
        let (user, bystander) =
            (first.client(era, &token).await, first.client(era, &other_token).await);
        assert_eq!(user.call("own_count", "{}").await.text(), "1");
        assert_eq!(bystander.call("s_echo", "{}").await.text(), "{}");
        first.stop("KILL").await;
        // The report also outlasts a gateway that has only held the session.
        let second = Replica::alone(&home, flags).await;
        assert_eq!(user.via(&second.url).call("s_echo", "{}").await.text(), "{}");
        second.stop("TERM").await;

        let third = Replica::alone(&home, flags).await;

        assert_failed(&user.via(&third.url).call("own_count", "{}").await, "has stopped");
        assert_eq!(user.call("own_count", "{}").await.text(), "1");
        assert_eq!(bystander.via(&third.url).call("own_count", "{}").await.text(), "1");
    }
}

#[tokio::test]
async fn two_gateways_that_only_share_a_file_run_their_own_calls() {
    let (home, _server, token) = home().await;
    let (one, other) = (Replica::alone(&home, &[]).await, Replica::alone(&home, &[]).await);
    let client = one.client(Era::Modern, &token).await;
    for (gateway, count) in [(&one, "1"), (&other, "1"), (&one, "2")] {
        assert_eq!(client.via(&gateway.url).call("own_count", "{}").await.text(), count);
    }
}

#[tokio::test]
async fn an_ended_session_stays_ended_and_so_does_one_whose_journal_is_gone() {
    let (home, _server, token) = home().await;
    let first = Replica::alone(&home, &[]).await;
    let (ended, kept) =
        (first.client(Era::Legacy, &token).await, first.client(Era::Legacy, &token).await);
    ended.end_session().await;
    assert_eq!(ended.post(PING, &[]).await.status, 404);
    first.stop("KILL").await;

    let second = Replica::alone(&home, &[]).await;
    assert_eq!(ended.via(&second.url).post(PING, &[]).await.status, 404);
    assert_eq!(kept.via(&second.url).post(PING, &[]).await.status, 200);
    second.stop("TERM").await;

    for file in std::fs::read_dir(home.path("")).unwrap().flatten() {
        if file.file_name().to_string_lossy().contains("journal") && file.path().is_file() {
            std::fs::remove_file(file.path()).unwrap();
        }
    }
    let third = Replica::alone(&home, &[]).await;
    assert_eq!(ended.via(&third.url).post(PING, &[]).await.status, 404);
}

#[tokio::test]
async fn an_id_works_only_unchanged_for_its_owner_route_and_database() {
    let ((home, _server, token), (elsewhere, ..)) = (home().await, home().await);
    let other_token = home.token("ben", &[]).await;
    let first = Replica::alone(&home, &[]).await;
    let send = async |url: &str, token: &str, id: &str, text: &str| {
        let bearer = format!("Bearer {token}");
        let headers = [("authorization", &*bearer), (wire::SESSION, id)];
        open("POST", url, &headers, text).await
    };
    let id = send(&first.url, &token, "", &wire::initialize("{}", "1"))
        .await
        .header(wire::SESSION)
        .to_owned();
    first.stop("TERM").await;
    let (second, foreign) =
        (Replica::alone(&home, &[]).await, Replica::alone(&elsewhere, &[]).await);
    let changed =
        format!("{}{}{}", &id[..60], if &id[60..61] == "A" { "B" } else { "A" }, &id[61..]);
    let (route, foreign_token) =
        (format!("{}/services/s/mcp", second.origin), elsewhere.token("eve", &[]).await);

    // Once before the session is taken over, and once after.
    for _ in 0..2 {
        for (url, token, id) in [
            (&second.url, &other_token, &id),
            (&second.url, &token, &changed),
            (&route, &token, &id),
            (&foreign.url, &foreign_token, &id),
        ] {
            assert_eq!(send(url, token, id, PING).await.status(), 404, "{url}");
        }
        assert_eq!(send(&second.url, &token, &id, PING).await.status(), 200);
    }
}

#[tokio::test]
async fn a_session_with_very_large_capabilities_has_a_short_id_and_ends_with_its_gateway() {
    let (home, _server, token) = home().await;
    let first = Replica::alone(&home, &[]).await;
    let capabilities = json!({"experimental": {"x": {"text": "x".repeat(5_000)}}}).to_string();
    let client = Client::http_as(&first.url, Era::Legacy, &token).handshake(&capabilities).await;
    let again = client.open("POST", &first.url, &wire::initialize(&capabilities, "1"), &[]).await;
    assert!((1..300).contains(&again.header(wire::SESSION).len()));
    assert_eq!(client.post(PING, &[]).await.status, 200);
    first.stop("TERM").await;

    let second = Replica::alone(&home, &[]).await;

    assert_eq!(client.via(&second.url).post(PING, &[]).await.status, 404);
}

#[tokio::test]
async fn having_served_leaves_a_registry_empty_and_its_backup_without_the_secret() {
    let (home, other) = (Home::new(), Home::new());
    Replica::alone(&home, &[]).await.stop("TERM").await;
    other.run_all(&["backup saved"]).await;
    home.json(&["restore", other.path("saved").to_str().unwrap()]).await;
    home.run_all(&["backup saved"]).await;
    assert!(!home.read("saved").contains("gateway-secret"));
}
