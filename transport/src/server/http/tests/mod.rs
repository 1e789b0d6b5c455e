//! Tests of the site without a socket, so that the clock can be paused.

mod conformity;
mod sessions;

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use http::{Request, StatusCode};
use http_body_util::Full;
use mcpweave_registry_core::{CallContext, CallError, Catalog, Method, Notice, Object, Provider};
use tokio::sync::watch;

use super::{connections::next_connection, site::Site};
use crate::FrontOptions;

const INITIALIZE: &str = r#"{"jsonrpc":"2.0","id":0,"method":"initialize","params":{
    "protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}"#;
const INITIALIZED: &str = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;

/// Answers every request with an empty result.
struct Agreeable;

#[async_trait]
impl Provider for Agreeable {
    fn catalog(&self) -> watch::Receiver<Arc<Catalog>> {
        watch::Sender::default().subscribe()
    }

    async fn request(
        &self,
        request: mcpweave_registry_core::Request,
        context: &CallContext,
    ) -> Result<Object, CallError> {
        if request.method == Method::Subscribe {
            context.notify(Notice::Subscribed);
            return std::future::pending().await;
        }
        Ok(Object::parse(r#"{"content":[]}"#).unwrap())
    }
}

fn site(options: FrontOptions) -> Arc<Site> {
    Arc::new(Site::new(Arc::new(Agreeable), None, options, Default::default(), true, None))
}

impl Site {
    async fn handle_without_socket(
        &self,
        request: Request<Full<Bytes>>,
    ) -> super::response::Response {
        self.handle(request, &Default::default()).await
    }
}

/// A POST with the usual headers, unless `headers` has others of those names.
fn post(headers: &[(&str, &str)], body: &str) -> Request<Full<Bytes>> {
    let usual = [
        ("host", "127.0.0.1:8080"),
        ("accept", "application/json, text/event-stream"),
        ("content-type", "application/json"),
    ];
    let usual = usual.iter().filter(|(name, _)| headers.iter().all(|(given, _)| given != name));
    let request = usual.chain(headers).fold(Request::post("/mcp"), |it, (k, v)| it.header(*k, *v));
    request.body(Full::new(body.to_owned().into())).unwrap()
}

fn session_id<B>(response: &http::Response<B>) -> String {
    response.headers()["mcp-session-id"].to_str().unwrap().to_owned()
}

#[tokio::test]
async fn accepted_connections_do_not_wait_for_acknowledgements() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let _client = tokio::net::TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    assert!(next_connection(&listener).await.unwrap().nodelay().unwrap());
}

#[tokio::test]
async fn only_known_hosts_and_origins_get_in() {
    let options = FrontOptions {
        allowed_hosts: vec!["mcp.example.com".into()],
        allowed_origins: vec!["https://app.example.com/".into()],
        ..FrontOptions::default()
    };
    let site = site(options);
    for (name, value, admitted) in [
        ("host", "localhost", true),
        ("host", "[::1]:80", true),
        ("host", "MCP.example.com:443", true),
        ("host", "localhost.example.com", false),
        ("host", "example.com@localhost", false),
        ("host", "192.0.2.1", false),
        ("origin", "http://localhost:6274", true),
        ("origin", "https://app.example.com", true),
        ("origin", "http://app.example.com", false),
        ("origin", "http://127.0.0.1.example.com", false),
        ("origin", "null", false),
    ] {
        let status = site.handle_without_socket(post(&[(name, value)], INITIALIZE)).await.status();
        let expected = if admitted { StatusCode::OK } else { StatusCode::FORBIDDEN };
        assert_eq!(status, expected, "{name}: {value}");
    }
}
