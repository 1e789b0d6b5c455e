//! The floor for a GraphQL call: `bare-http-relay URL QUERY` posts each call's arguments to an API.
//!
//! It wraps them as variables and the reply as text, over pooled connections, and checks nothing.

use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{Request, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::serve::ListenerExt;
use http_body_util::{BodyExt, Full};
use hyper_util::client::legacy::{Client, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::net::TcpListener;

struct Relay {
    client: Client<HttpConnector, Full<Bytes>>,
    url: Uri,
    /// As a JSON string.
    query: String,
}

#[derive(Deserialize)]
struct Call<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    params: Params<'a>,
}

#[derive(Deserialize)]
struct Params<'a> {
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
}

#[tokio::main]
async fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let (url, query) =
        arguments.next().zip(arguments.next()).context("usage: bare-http-relay URL QUERY")?;
    let mut connector = HttpConnector::new();
    connector.set_nodelay(true);
    let client = Client::builder(TokioExecutor::new()).build(connector);
    let relay = Relay { client, url: url.parse()?, query: serde_json::to_string(&query)? };

    let handle = async |State(relay): State<Arc<Relay>>, body: Bytes| {
        relay.forward(&body).await.map_err(|_| StatusCode::BAD_GATEWAY)
    };
    let router = Router::new().route("/mcp", post(handle)).with_state(Arc::new(relay));
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    eprintln!("listening on http://{}/mcp", listener.local_addr()?);
    Ok(axum::serve(listener.tap_io(|socket| _ = socket.set_nodelay(true)), router).await?)
}

impl Relay {
    async fn forward(&self, body: &[u8]) -> Result<Response> {
        let Call { id: Some(id), params: Params { arguments: Some(arguments) } } =
            serde_json::from_slice(body)?
        else {
            return Ok(StatusCode::ACCEPTED.into_response());
        };
        let body = [r#"{"query":"#, &self.query, r#","variables":"#, arguments.get(), "}"].concat();
        let request = Request::post(&self.url).header(header::CONTENT_TYPE, "application/json");
        let reply = self.client.request(request.body(body.into())?).await?;
        let reply = reply.into_body().collect().await?.to_bytes();
        let text = serde_json::to_string(str::from_utf8(&reply)?)?;
        let result = r#","result":{"content":[{"type":"text","text":"#;
        let answer = [r#"{"jsonrpc":"2.0","id":"#, id.get(), result, &text, "}]}}"].concat();
        Ok(([(header::CONTENT_TYPE, "application/json")], answer).into_response())
    }
}
