//! The floor before a stdio server: `bare-relay http|stdio PREFIX COMMAND [ARG…]`.
//!
//! It does the least that sharing a server takes: it rewrites the id and strips the tool name's
//! prefix. It checks nothing, so it is no gateway. Making it slower would flatter the product.

use std::collections::HashMap;
use std::process::Stdio;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail};
use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use floor::Request;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::io::{AsyncBufReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdout, Command};
use tokio::sync::{mpsc, oneshot};

type Lines = mpsc::UnboundedSender<Vec<u8>>;

struct Relay {
    prefix: String,
    next_id: AtomicU64,
    /// By upstream id: the client's own id, and where its reply goes.
    pending: Mutex<HashMap<u64, (Box<RawValue>, Caller)>>,
    lines: Lines,
}

enum Caller {
    Http(oneshot::Sender<String>),
    Stdio(Lines),
}

#[derive(Deserialize)]
struct Reply<'a> {
    id: u64,
    #[serde(borrow)]
    result: &'a RawValue,
}

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [front, prefix, program, arguments @ ..] = &arguments[..] else {
        bail!("usage: bare-relay http|stdio PREFIX COMMAND [ARG…]");
    };
    floor::run(front == "stdio", async {
        let mut child = Command::new(program)
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
        let (next_id, pending) = Default::default();
        let relay =
            Arc::new(Relay { prefix: prefix.clone(), next_id, pending, lines: writer(input) });
        // Spawned, since waking the main thread for each message would cost a thread switch.
        tokio::spawn(read_replies(output, relay.clone()));
        match front.as_str() {
            "stdio" => tokio::spawn(serve_stdio(relay)).await?,
            _ => floor::listen(Router::new().route("/mcp", post(answer)).with_state(relay)).await,
        }
    })
}

impl Relay {
    /// Says whether there will be a reply.
    fn forward(&self, text: &[u8], caller: Caller) -> Result<bool> {
        let Request { jsonrpc, id, method, params } = Request::read(text, &self.prefix)?;
        let id = id.map(|own_id| {
            let id = self.next_id.fetch_add(1, Ordering::Relaxed);
            self.pending.lock().unwrap().insert(id, (own_id.to_owned(), caller));
            id
        });
        let mut line = Vec::with_capacity(text.len() + 16);
        serde_json::to_writer(&mut line, &Request { jsonrpc, id, method, params })?;
        line.push(b'\n');
        self.lines.send(line)?;
        Ok(id.is_some())
    }
}

async fn answer(State(relay): State<Arc<Relay>>, body: Bytes) -> Result<Response, StatusCode> {
    let (sender, reply) = oneshot::channel();
    if !relay.forward(&body, Caller::Http(sender)).map_err(|_| StatusCode::BAD_REQUEST)? {
        return Ok(StatusCode::ACCEPTED.into_response());
    }
    let reply = reply.await.map_err(|_| StatusCode::BAD_GATEWAY)?;
    Ok(([(header::CONTENT_TYPE, "application/json")], reply).into_response())
}

/// As pipes, since tokio's own standard streams hand each read and write to another thread.
#[cfg(unix)]
async fn serve_stdio(relay: Arc<Relay>) -> Result<()> {
    use std::os::fd::AsFd;
    use tokio::net::unix::pipe::{Receiver, Sender};

    let input = Receiver::from_owned_fd(std::io::stdin().as_fd().try_clone_to_owned()?)?;
    let output = writer(Sender::from_owned_fd(std::io::stdout().as_fd().try_clone_to_owned()?)?);
    let (mut input, mut line) = (BufReader::with_capacity(1 << 16, input), Vec::new());
    while input.read_until(b'\n', &mut line).await? > 0 {
        relay.forward(&line, Caller::Stdio(output.clone()))?;
        line.clear();
    }
    Ok(())
}

#[cfg(not(unix))]
async fn serve_stdio(_: Arc<Relay>) -> Result<()> {
    bail!("the benchmark needs Linux")
}

fn writer(mut output: impl AsyncWrite + Unpin + Send + 'static) -> Lines {
    let (lines, mut queue) = mpsc::unbounded_channel::<Vec<u8>>();
    tokio::spawn(async move {
        while let Some(mut batch) = queue.recv().await {
            while let Ok(line) = queue.try_recv() {
                batch.extend(line);
            }
            output.write_all(&batch).await?;
        }
        anyhow::Ok(())
    });
    lines
}

async fn read_replies(output: ChildStdout, relay: Arc<Relay>) -> Result<()> {
    let (mut output, mut line) = (BufReader::with_capacity(1 << 16, output), Vec::new());
    while output.read_until(b'\n', &mut line).await? > 0 {
        let Reply { id, result } = serde_json::from_slice(&line)?;
        let (id, caller) = relay.pending.lock().unwrap().remove(&id).context("a stray reply")?;
        let reply =
            [r#"{"jsonrpc":"2.0","id":"#, id.get(), r#","result":"#, result.get(), "}\n"].concat();
        match caller {
            Caller::Http(sender) => _ = sender.send(reply),
            Caller::Stdio(lines) => lines.send(reply.into())?,
        }
        line.clear();
    }
    Ok(())
}
