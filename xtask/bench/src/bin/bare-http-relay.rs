//! The floor before an HTTP server, over pooled connections. It checks nothing.
//!
//! `bare-http-relay mcp URL PREFIX` strips the tool name's prefix, and passes on the rest.
//! `bare-http-relay graphql URL QUERY` wraps the arguments as variables, and the reply as text.

use std::sync::Arc;

use anyhow::{Result, bail};
use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{self, HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use floor::Request;
use http_body_util::{BodyExt, Full};
use hyper_util::client::legacy::{Client, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;

struct Relay {
    client: Client<HttpConnector, Full<Bytes>>,
    url: Uri,
    is_graphql: bool,
    /// The prefix, or the query as a JSON string.
    setting: String,
}

fn main() -> Result<()> {
    let Ok([kind, url, setting]) =
        <[String; 3]>::try_from(Vec::from_iter(std::env::args().skip(1)))
    else {
        bail!("usage: bare-http-relay mcp URL PREFIX | graphql URL QUERY");
    };
    let mut connector = HttpConnector::new();
    connector.set_nodelay(true);
    let (client, is_graphql) =
        (Client::builder(TokioExecutor::new()).build(connector), kind == "graphql");
    let setting = if is_graphql { serde_json::to_string(&setting)? } else { setting };
    let relay = Arc::new(Relay { client, url: url.parse()?, is_graphql, setting });

    let handle = async |State(relay): State<Arc<Relay>>, request: axum::extract::Request| {
        let (head, body) = request.into_parts();
        let body = body.collect().await.map_err(|_| StatusCode::BAD_REQUEST)?.to_bytes();
        let answer = if relay.is_graphql {
            relay.query(&body).await
        } else {
            relay.forward(head.headers, &body).await
        };
        answer.map_err(|_| StatusCode::BAD_GATEWAY)
    };
    floor::run(false, floor::listen(Router::new().route("/mcp", post(handle)).with_state(relay)))
}

impl Relay {
    async fn forward(&self, mut headers: HeaderMap, body: &[u8]) -> Result<Response> {
        let message = Request::read(body, &self.setting)?;
        if let Some((header, name)) = headers.get_mut("mcp-name").zip(message.params.name) {
            *header = name.parse()?;
        }
        headers.remove(header::CONTENT_LENGTH);
        let mut request =
            http::Request::post(&self.url).body(serde_json::to_vec(&message)?.into())?;
        *request.headers_mut() = headers;
        Ok(self.client.request(request).await?.into_response())
    }

    async fn query(&self, body: &[u8]) -> Result<Response> {
        let message = Request::read(body, "")?;
        let Some((id, arguments)) = message.id.zip(message.params.arguments) else {
            return Ok(StatusCode::ACCEPTED.into_response());
        };
        let body =
            [r#"{"query":"#, &self.setting, r#","variables":"#, arguments.get(), "}"].concat();
        let request =
            http::Request::post(&self.url).header(header::CONTENT_TYPE, "application/json");
        let reply = self.client.request(request.body(body.into())?).await?;
        let reply = reply.into_body().collect().await?.to_bytes();
        let text = serde_json::to_string(str::from_utf8(&reply)?)?;
        let result = r#","result":{"content":[{"type":"text","text":"#;
        let answer = [r#"{"jsonrpc":"2.0","id":"#, id.get(), result, &text, "}]}}"].concat();
        Ok(([(header::CONTENT_TYPE, "application/json")], answer).into_response())
    }
}
