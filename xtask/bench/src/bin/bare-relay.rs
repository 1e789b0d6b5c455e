//! The benchmark's floor: `bare-relay PREFIX COMMAND [ARG…]` relays HTTP to one stdio server.
//!
//! It does the least that sharing a server takes: it rewrites the id and strips the tool name's
//! prefix. It checks nothing, so it is no gateway. Making it slower would flatter the product.

use std::collections::HashMap;
use std::process::Stdio;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::serve::ListenerExt;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::sync::{mpsc, oneshot};

struct Relay {
    prefix: String,
    next_id: AtomicU64,
    /// By upstream id: the client's own id, and where its reply goes.
    pending: Mutex<HashMap<u64, Caller>>,
    lines: mpsc::UnboundedSender<Vec<u8>>,
}

type Caller = (Box<RawValue>, oneshot::Sender<String>);

#[derive(Deserialize, Serialize)]
struct Request<'a, Id> {
    jsonrpc: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<Id>,
    method: &'a str,
    #[serde(borrow)]
    params: Params<'a>,
}

#[derive(Deserialize, Serialize)]
struct Params<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    arguments: Option<&'a RawValue>,
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    meta: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Reply<'a> {
    id: u64,
    #[serde(borrow)]
    result: &'a RawValue,
}

#[tokio::main]
async fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let (prefix, program) = arguments
        .next()
        .zip(arguments.next())
        .context("usage: bare-relay PREFIX COMMAND [ARG…]")?;
    let mut child = Command::new(program)
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let (input, output) = child.stdin.take().zip(child.stdout.take()).context("no pipes")?;

    let (lines, queue) = mpsc::unbounded_channel();
    let relay =
        Arc::new(Relay { prefix, next_id: AtomicU64::new(0), pending: Mutex::default(), lines });
    let router = Router::new().route("/mcp", post(forward)).with_state(relay.clone());
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    eprintln!("listening on http://{}/mcp", listener.local_addr()?);
    let listener = listener.tap_io(|socket| _ = socket.set_nodelay(true));

    // Spawned, since waking the main thread for each message would cost a thread switch.
    tokio::select! {
        served = axum::serve(listener, router) => Ok(served?),
        written = tokio::spawn(write_requests(queue, input)) => written?,
        read = tokio::spawn(read_replies(output, relay)) => read?,
    }
}

async fn forward(State(relay): State<Arc<Relay>>, body: Bytes) -> Result<Response, StatusCode> {
    let Request::<&RawValue> { jsonrpc, id, method, mut params } =
        serde_json::from_slice(&body).map_err(|_| StatusCode::BAD_REQUEST)?;
    params.name = params.name.map(|name| name.strip_prefix(&relay.prefix).unwrap_or(name));

    let (sender, reply) = oneshot::channel();
    let id = id.map(|own_id| {
        let id = relay.next_id.fetch_add(1, Ordering::Relaxed);
        relay.pending.lock().unwrap().insert(id, (own_id.to_owned(), sender));
        id
    });
    let mut line = Vec::with_capacity(body.len() + 16);
    serde_json::to_writer(&mut line, &Request { jsonrpc, id, method, params })
        .map_err(|_| StatusCode::BAD_REQUEST)?;
    line.push(b'\n');
    relay.lines.send(line).map_err(|_| StatusCode::BAD_GATEWAY)?;

    if id.is_none() {
        return Ok(StatusCode::ACCEPTED.into_response());
    }
    let reply = reply.await.map_err(|_| StatusCode::BAD_GATEWAY)?;
    Ok(([(header::CONTENT_TYPE, "application/json")], reply).into_response())
}

async fn write_requests(
    mut queue: mpsc::UnboundedReceiver<Vec<u8>>,
    mut input: ChildStdin,
) -> Result<()> {
    while let Some(mut batch) = queue.recv().await {
        while let Ok(line) = queue.try_recv() {
            batch.extend(line);
        }
        input.write_all(&batch).await?;
    }
    Ok(())
}

async fn read_replies(output: ChildStdout, relay: Arc<Relay>) -> Result<()> {
    let mut output = BufReader::with_capacity(1 << 16, output);
    let mut line = Vec::new();
    while output.read_until(b'\n', &mut line).await? > 0 {
        let Reply { id, result } = serde_json::from_slice(&line)?;
        let caller = relay.pending.lock().unwrap().remove(&id);
        if let Some((id, sender)) = caller {
            let parts = [r#"{"jsonrpc":"2.0","id":"#, id.get(), r#","result":"#, result.get(), "}"];
            let _ = sender.send(parts.concat());
        }
        line.clear();
    }
    Ok(())
}
