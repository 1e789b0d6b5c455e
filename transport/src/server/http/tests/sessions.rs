use std::{sync::Arc, time::Duration};

use http::{Method, StatusCode};
use tokio::time::sleep;

use super::{INITIALIZE, INITIALIZED, Site, post, session_id, site};
use crate::FrontOptions;

const CALL: &str = r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a"}}"#;
const PING: &str = r#"{"jsonrpc":"2.0","id":2,"method":"ping"}"#;
const IDLE: Duration = Duration::from_secs(600);

fn expiring_site(max_sessions: usize) -> Arc<Site> {
    let site = site(FrontOptions { session_idle: IDLE, max_sessions, ..FrontOptions::default() });
    let sessions = site.sessions.clone();
    tokio::spawn(async move { sessions.expire_idle().await });
    site
}

async fn open(site: &Site) -> String {
    let id = session_id(&site.handle_without_socket(post(&[], INITIALIZE)).await);
    assert_eq!(status(site, &id, INITIALIZED).await, StatusCode::ACCEPTED);
    id
}

async fn status(site: &Site, session: &str, body: &str) -> StatusCode {
    site.handle_without_socket(post(&[("mcp-session-id", session)], body)).await.status()
}

async fn bodiless(
    site: &Site,
    session: &str,
    method: Method,
) -> crate::server::http::response::Response {
    let mut request = post(&[("mcp-session-id", session)], "");
    *request.method_mut() = method;
    site.handle_without_socket(request).await
}

#[tokio::test(start_paused = true)]
async fn a_session_that_only_calls_tools_does_not_expire_but_an_idle_one_does() {
    let site = expiring_site(10);
    let (calling, idle) = (open(&site).await, open(&site).await);
    for _ in 0..10 {
        sleep(IDLE / 2).await;
        assert_eq!(status(&site, &calling, CALL).await, StatusCode::OK);
    }
    // A ping is answered by rmcp, and not by the relay.
    assert_eq!(status(&site, &calling, PING).await, StatusCode::OK);
    assert_eq!(status(&site, &idle, CALL).await, StatusCode::NOT_FOUND);
    assert_eq!(status(&site, &idle, PING).await, StatusCode::NOT_FOUND);
    assert_eq!(site.sessions.count(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_session_lasts_while_its_stream_is_open() {
    let site = expiring_site(10);
    let session = open(&site).await;
    let stream = bodiless(&site, &session, Method::GET).await;
    sleep(IDLE * 3).await;
    assert_eq!(status(&site, &session, CALL).await, StatusCode::OK);
    drop(stream);
    sleep(IDLE * 2).await;
    assert_eq!(status(&site, &session, CALL).await, StatusCode::NOT_FOUND);
}

#[tokio::test(start_paused = true)]
async fn sessions_past_the_limit_are_refused_until_one_is_deleted() {
    let site = expiring_site(1);
    let first = open(&site).await;
    assert_eq!(
        site.handle_without_socket(post(&[], INITIALIZE)).await.status(),
        StatusCode::SERVICE_UNAVAILABLE
    );
    assert!(bodiless(&site, &first, Method::DELETE).await.status().is_success());
    assert_eq!(status(&site, &first, CALL).await, StatusCode::NOT_FOUND);
    open(&site).await;
}
