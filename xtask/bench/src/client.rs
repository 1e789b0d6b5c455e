//! A lean MCP client over kept-alive HTTP connections, which checks every reply.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use http_body_util::BodyExt;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{ACCEPT, CONTENT_TYPE, HOST, HeaderValue};
use hyper::{HeaderMap, Request, Uri};
use hyper_util::rt::TokioIo;
use mcpweave_fixture::Era;
use tokio::net::TcpStream;

use crate::upstream::Tool;

pub(crate) const INITIALIZE: &str = r#"{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"0"}}}"#;
const INITIALIZED: &str = r#"{"jsonrpc":"2.0","method":"notifications/initialized","params":{}}"#;
const MODERN_META: &str = r#","_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientInfo":{"name":"bench","version":"0"},"io.modelcontextprotocol/clientCapabilities":{}}"#;

pub(crate) fn call_text(era: Era, id: u64, tool: Tool, name: &str) -> String {
    let (arguments, meta) = (tool.arguments(id), if era == Era::Modern { MODERN_META } else { "" });
    format!(
        r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{{"name":"{name}","arguments":{arguments}{meta}}}}}"#
    )
}

/// One session, with a connection for each call in flight.
pub(crate) struct Client {
    era: Era,
    headers: HeaderMap,
    connections: Vec<Connection>,
    last_id: Cell<u64>,
}

impl Client {
    pub(crate) async fn connect(url: &str, era: Era, in_flight: usize) -> Result<Client> {
        let url: Uri = url.parse()?;
        let address = url.authority().context("the URL has no host")?.as_str();
        let open = |_| Connection::open(address, url.path());
        let mut connections = try_join_all((0..in_flight).map(open)).await?;

        let mut headers = HeaderMap::from_iter([
            (HOST, address.parse()?),
            (CONTENT_TYPE, HeaderValue::from_static("application/json")),
            (ACCEPT, HeaderValue::from_static("application/json, text/event-stream")),
        ]);
        headers.insert("mcp-protocol-version", HeaderValue::from_static(era.version()));
        if era == Era::Legacy {
            let (reply_headers, _) = connections[0].post(&headers, INITIALIZE.into()).await?;
            if let Some(session) = reply_headers.get("mcp-session-id") {
                headers.insert("mcp-session-id", session.clone());
            }
            connections[0].post(&headers, INITIALIZED.into()).await?;
        }
        Ok(Client { era, headers, connections, last_id: Cell::new(0) })
    }

    /// Makes `count` calls, keeping every connection busy, and returns the time of each.
    pub(crate) async fn call(&mut self, tool: Tool, count: u64) -> Result<Vec<Duration>> {
        let Client { era, connections, last_id, .. } = self;
        let name = tool.served_name();
        let mut headers = self.headers.clone();
        if *era == Era::Modern {
            headers.insert("mcp-method", HeaderValue::from_static("tools/call"));
            headers.insert("mcp-name", name.parse()?);
        }

        let final_id = last_id.get() + count;
        let work = async |connection: &mut Connection| {
            let mut latencies = Vec::new();
            while last_id.get() < final_id {
                let id = last_id.get() + 1;
                last_id.set(id);
                let request = call_text(*era, id, tool, &name);
                let started = Instant::now();
                let (_, body) = connection.post(&headers, request).await?;
                latencies.push(started.elapsed());
                tool.check(id, last_message(&body))?;
            }
            anyhow::Ok(latencies)
        };
        Ok(try_join_all(connections.iter_mut().map(work)).await?.concat())
    }
}

/// A JSON body, or the last event of a stream.
fn last_message(body: &str) -> &str {
    if body.starts_with('{') {
        return body;
    }
    body.lines().rev().find_map(|line| line.strip_prefix("data:")).unwrap_or(body)
}

struct Connection {
    sender: SendRequest<String>,
    path: Uri,
}

impl Connection {
    async fn open(address: &str, path: &str) -> Result<Connection> {
        let socket = TcpStream::connect(address).await?;
        socket.set_nodelay(true)?;
        let (sender, connection) = http1::handshake(TokioIo::new(socket)).await?;
        tokio::spawn(connection);
        Ok(Connection { sender, path: path.parse()? })
    }

    async fn post(&mut self, headers: &HeaderMap, body: String) -> Result<(HeaderMap, String)> {
        let mut request = Request::post(&self.path).body(body)?;
        request.headers_mut().clone_from(headers);
        self.sender.ready().await?;
        let (head, body) = self.sender.send_request(request).await?.into_parts();
        let body = String::from_utf8(body.collect().await?.to_bytes().into())?;
        ensure!(head.status.is_success(), "HTTP {}: {body:.300}", head.status);
        Ok((head.headers, body))
    }
}
