//! One client's connections to the gateway, from its greeting to its goodbye.

use std::cell::Cell;
use std::time::Instant;

use anyhow::{Context, Error, Result, ensure};
use futures_util::{StreamExt, TryFutureExt, TryStreamExt};
use hyper::Method;
use mcpweave_fixture::Era;
use mcpweave_fixture::wire::{self, HttpClient};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::response::{Messages, Response, messages};
use crate::deadlines::Wait;
use crate::tally::Tally;

const CAPABILITIES: &str = r#"{"elicitation":{"form":{}}}"#;

pub(super) struct Link<'a> {
    pub(super) era: Era,
    pub(super) tally: &'a Tally,
    url: &'a str,
    http: HttpClient,
    /// Every link counts from 1, so that many clients use one id at once.
    last_id: Cell<u64>,
}

impl<'a> Link<'a> {
    pub(super) async fn open(url: &'a str, era: Era, tally: &'a Tally) -> Result<Link<'a>> {
        let link =
            Link { era, tally, url, http: HttpClient::keeping_alive(era), last_id: Cell::new(0) };
        if era == Era::Legacy {
            let hello = wire::initialize(CAPABILITIES, "0");
            let response = link.send_in_time(Method::POST, &hello).await?;
            let reply = link.next(&mut messages(response), Wait::Further).await?;
            ensure!(link.http.has_session(), "initialize got no session, but {reply:?}");
            link.tell(wire::INITIALIZED.parse()?).await?;
        }
        Ok(link)
    }

    pub(super) async fn close(self) -> Result<()> {
        if self.http.has_session() {
            let status = self.send_in_time(Method::DELETE, "").await?.status();
            ensure!(status.is_success(), "the end of a session got {status}");
        }
        Ok(())
    }

    /// A request with a new id, and the `_meta` that its era needs.
    pub(super) fn request(&self, method: &str, params: Value) -> Value {
        self.last_id.update(|id| id + 1);
        let (id, params) = (self.last_id.get().to_string(), params.to_string());
        wire::request(self.era, CAPABILITIES, &id, method, &params).parse().expect("it is JSON")
    }

    /// Sends the request when its first message is awaited, so that one deadline covers both.
    pub(super) fn post(&self, request: Value) -> Messages<'_> {
        let response =
            async move { self.send(Method::POST, &request.to_string()).await.map(messages) };
        response.try_flatten_stream().boxed_local()
    }

    /// Sends a notification or an answer.
    pub(super) async fn tell(&self, mut message: Value) -> Result<()> {
        message["jsonrpc"] = json!("2.0");
        let status = self.send_in_time(Method::POST, &message.to_string()).await?.status();
        ensure!(status == 202, "{message} got {status}");
        Ok(())
    }

    /// Opens the stream on which its era hears of list changes.
    pub(super) async fn listen(&self) -> Result<Messages<'_>> {
        if self.era == Era::Modern {
            let filter = json!({"notifications": {"toolsListChanged": true}});
            return Ok(self.post(self.request("subscriptions/listen", filter)));
        }
        let response = self.send_in_time(Method::GET, "").await?;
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

    async fn send_in_time(&self, method: Method, text: &str) -> Result<Response> {
        self.in_time(Wait::Further, self.send(method, text)).await
    }

    async fn send(&self, method: Method, text: &str) -> Result<Response> {
        self.http.send(method, self.url, text, &[]).await.map_err(Error::from_boxed)
    }

    async fn in_time<T>(&self, wait: Wait, work: impl Future<Output = Result<T>>) -> Result<T> {
        let started = Instant::now();
        let outcome = timeout(wait.deadline(), work).await;
        self.tally.waited(wait, started.elapsed());
        outcome.with_context(|| format!("the gateway said nothing for {:?}", wait.deadline()))?
    }
}
