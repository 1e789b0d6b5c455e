//! One client's connections to the gateway, from its greeting to its goodbye.
//!
//! The fixture's client will not do: it keeps every message, and cannot end a session.

use std::cell::Cell;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, TryFutureExt, TryStreamExt};
use hyper::body::Incoming;
use hyper::header::HeaderValue;
use hyper::{Method, Request, Response};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use mcpweave_fixture::Era;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::response::{Messages, Wait, messages, read_text};
use crate::tally::Tally;

pub(crate) const SESSION: &str = "mcp-session-id";
pub(super) struct Link<'a> {
    pub(super) era: Era,
    pub(super) tally: &'a Tally,
    url: &'a str,
    http: Client<HttpConnector, String>,
    session: Option<HeaderValue>,
    /// Every link counts from 1, so that many clients use one id at once.
    last_id: Cell<u64>,
}

impl<'a> Link<'a> {
    pub(super) async fn open(url: &'a str, era: Era, tally: &'a Tally) -> Result<Link<'a>> {
        let http = Client::builder(TokioExecutor::new()).build_http();
        let mut link = Link { era, tally, url, http, session: None, last_id: Cell::new(0) };
        if era == Era::Legacy {
            let hello = link.request(
                "initialize",
                json!({
                    "protocolVersion": era.version(),
                    "capabilities": capabilities(),
                    "clientInfo": {"name": "mcpweave-soak", "version": "0"},
                }),
            );
            let response = link.send_in_time(Method::POST, &hello).await?;
            link.session = response.headers().get(SESSION).cloned();
            let reply = link.next(&mut messages(response), Wait::Further).await?;
            ensure!(link.session.is_some(), "initialize got no session, but {reply:?}");
            link.tell(json!({"method": "notifications/initialized"})).await?;
        }
        Ok(link)
    }

    pub(super) async fn close(self) -> Result<()> {
        if self.session.is_some() {
            let status = self.send_in_time(Method::DELETE, &Value::Null).await?.status();
            ensure!(status.is_success(), "the end of a session got {status}");
        }
        Ok(())
    }

    /// A request with a new id, and the `_meta` that its era needs.
    pub(super) fn request(&self, method: &str, mut params: Value) -> Value {
        if self.era == Era::Modern {
            params["_meta"]["io.modelcontextprotocol/protocolVersion"] = json!(self.era.version());
            params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = capabilities();
        }
        self.last_id.update(|id| id + 1);
        json!({"jsonrpc": "2.0", "id": self.last_id.get(), "method": method, "params": params})
    }

    /// Sends the request when its first message is awaited, so that one deadline covers both.
    pub(super) fn post(&self, request: Value) -> Messages<'_> {
        let response = async move { self.send(Method::POST, &request).await.map(messages) };
        response.try_flatten_stream().boxed_local()
    }

    /// Sends a notification or an answer.
    pub(super) async fn tell(&self, mut message: Value) -> Result<()> {
        message["jsonrpc"] = json!("2.0");
        let status = self.send_in_time(Method::POST, &message).await?.status();
        ensure!(status == 202, "{message} got {status}");
        Ok(())
    }

    /// Opens the stream on which its era hears of list changes.
    pub(super) async fn listen(&self) -> Result<Messages<'_>> {
        if self.era == Era::Modern {
            let filter = json!({"notifications": {"toolsListChanged": true}});
            return Ok(self.post(self.request("subscriptions/listen", filter)));
        }
        let response = self.send_in_time(Method::GET, &Value::Null).await?;
        ensure!(response.status() == 200, "the GET stream got {}", response.status());
        Ok(messages(response))
    }

    pub(super) async fn next(
        &self,
        messages: &mut Messages<'_>,
        wait: Wait,
    ) -> Result<Option<Value>> {
        self.in_time(wait, messages.try_next()).await
    }

    async fn send_in_time(&self, method: Method, message: &Value) -> Result<Response<Incoming>> {
        self.in_time(Wait::Further, self.send(method, message)).await
    }

    async fn send(&self, method: Method, message: &Value) -> Result<Response<Incoming>> {
        let mut request = Request::builder()
            .method(method)
            .uri(self.url)
            .header("content-type", "application/json")
            .header("accept", "application/json, text/event-stream")
            .header("mcp-protocol-version", self.era.version());
        let mirrored =
            [("mcp-method", &message["method"]), ("mcp-name", &message["params"]["name"])];
        for (header, value) in mirrored {
            if let (Era::Modern, Some(value)) = (self.era, value.as_str()) {
                request = request.header(header, value);
            }
        }
        if let Some(session) = &self.session {
            request = request.header(SESSION, session);
        }
        let body = if message.is_null() { String::new() } else { message.to_string() };
        Ok(self.http.request(request.body(body)?).await?)
    }

    async fn in_time<T>(&self, wait: Wait, work: impl Future<Output = Result<T>>) -> Result<T> {
        let started = Instant::now();
        let outcome = timeout(wait.deadline(), work).await;
        self.tally.waited(wait, started.elapsed());
        outcome.with_context(|| format!("the gateway said nothing for {:?}", wait.deadline()))?
    }
}

/// The text at a URL, over a connection of its own.
pub(crate) async fn fetch(url: &str) -> Result<String> {
    let http = Client::builder(TokioExecutor::new()).build_http::<String>();
    let text = async { read_text(http.get(url.parse()?).await?).await };
    timeout(Wait::Further.deadline(), text)
        .await
        .with_context(|| format!("{url} does not answer"))?
}

fn capabilities() -> Value {
    json!({"elicitation": {"form": {}}})
}
