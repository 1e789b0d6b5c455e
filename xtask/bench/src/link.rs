//! The ways in which a client's messages reach a subject, and its replies come back.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::StreamExt;
use http_body_util::BodyExt;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{ACCEPT, HOST};
use hyper::{HeaderMap, Request, Uri};
use hyper_util::rt::TokioIo;
use mcpweave_fixture::wire;
use serde::Deserialize;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::process::Child;
use tokio::sync::{mpsc, oneshot};

/// What one call in flight has to itself.
pub(crate) enum Lane {
    Http(Connection),
    Sse(Connection, Replies),
    Stdio(mpsc::UnboundedSender<String>, Replies),
}

impl Lane {
    /// Sends `text` and, if that is the request `id`, waits for its reply.
    pub(crate) async fn send(
        &mut self,
        headers: &HeaderMap,
        id: Option<u64>,
        text: String,
    ) -> Result<(HeaderMap, String)> {
        let reply = match self {
            Lane::Http(connection) => return connection.post(headers, text).await,
            Lane::Sse(connection, replies) => {
                let reply = id.map(|id| replies.expect(id));
                connection.post(headers, text).await?;
                reply
            }
            Lane::Stdio(lines, replies) => {
                let reply = id.map(|id| replies.expect(id));
                lines.send(text + "\n")?;
                reply
            }
        };
        let Some(reply) = reply else { return Ok(Default::default()) };
        Ok((HeaderMap::new(), reply.await.context("the subject has ended")?))
    }

    pub(crate) async fn http(url: &Uri, count: usize) -> Result<Vec<Lane>> {
        let mut lanes = Vec::new();
        for _ in 0..count {
            lanes.push(Lane::Http(Connection::open(url, url.path()).await?));
        }
        Ok(lanes)
    }

    pub(crate) async fn sse(url: &Uri, count: usize) -> Result<Vec<Lane>> {
        let host = url.authority().context("the URL has no host")?.as_str();
        // mcp-hub listens before it is ready, and answers 500 until then.
        let response = loop {
            let request = Request::get(url.path()).header(HOST, host);
            let request = request.header(ACCEPT, "text/event-stream").body(String::new())?;
            let mut stream = Connection::open(url, url.path()).await?;
            let response = stream.sender.send_request(request).await?;
            if !response.status().is_server_error() {
                break response.map(wire::Body::new);
            }
            tokio::time::sleep(Duration::from_millis(2)).await;
        };
        let mut events = wire::messages(response);
        let (endpoint, replies) =
            (events.next().await.and_then(Result::ok).context("no endpoint")?, Replies::default());
        let mut lanes = Vec::new();
        for _ in 0..count {
            lanes.push(Lane::Sse(Connection::open(url, &endpoint).await?, replies.clone()));
        }
        tokio::spawn(async move {
            while let Some(Ok(message)) = events.next().await {
                replies.deliver(message);
            }
            replies.give_up();
        });
        Ok(lanes)
    }

    pub(crate) fn stdio(child: &mut Child, count: usize) -> Result<Vec<Lane>> {
        let (mut input, output) =
            child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
        let ((lines, mut queue), replies) =
            (mpsc::unbounded_channel::<String>(), Replies::default());
        let lanes = (0..count).map(|_| Lane::Stdio(lines.clone(), replies.clone())).collect();
        // A write for each message, as an SDK makes.
        tokio::spawn(async move {
            while let Some(line) = queue.recv().await
                && input.write_all(line.as_bytes()).await.is_ok()
            {}
        });
        tokio::spawn(async move {
            let mut lines = BufReader::with_capacity(1 << 16, output).lines();
            while let Ok(Some(line)) = lines.next_line().await {
                replies.deliver(line);
            }
            replies.give_up();
        });
        Ok(lanes)
    }
}

/// The callers that wait on one shared stream, by id.
#[derive(Clone, Default)]
pub(crate) struct Replies(Arc<Mutex<HashMap<u64, oneshot::Sender<String>>>>);

#[derive(Deserialize)]
struct Addressed {
    id: u64,
}

impl Replies {
    fn expect(&self, id: u64) -> oneshot::Receiver<String> {
        let (sender, reply) = oneshot::channel();
        self.0.lock().unwrap().insert(id, sender);
        reply
    }

    fn deliver(&self, message: String) {
        let id = serde_json::from_str(&message).map(|Addressed { id }| id);
        if let Some(caller) = id.ok().and_then(|id| self.0.lock().unwrap().remove(&id)) {
            let _ = caller.send(message);
        }
    }

    fn give_up(&self) {
        self.0.lock().unwrap().clear();
    }
}

pub(crate) struct Connection {
    sender: SendRequest<String>,
    path: Uri,
}

impl Connection {
    async fn open(url: &Uri, path: &str) -> Result<Connection> {
        let socket =
            TcpStream::connect(url.authority().context("the URL has no host")?.as_str()).await?;
        socket.set_nodelay(true)?;
        let (sender, connection) = http1::handshake(TokioIo::new(socket)).await?;
        tokio::spawn(connection);
        Ok(Connection { sender, path: path.parse()? })
    }

    /// The reply's headers, and its JSON body or last event.
    async fn post(&mut self, headers: &HeaderMap, body: String) -> Result<(HeaderMap, String)> {
        let mut request = Request::post(&self.path).body(body)?;
        request.headers_mut().clone_from(headers);
        self.sender.ready().await?;
        let (head, body) = self.sender.send_request(request).await?.into_parts();
        let body = String::from_utf8(body.collect().await?.to_bytes().into())?;
        ensure!(head.status.is_success(), "HTTP {}: {body:.300}", head.status);
        let events = (!body.starts_with('{')).then(|| body.lines().rev()).into_iter().flatten();
        let event = events.filter_map(|line| line.strip_prefix("data:")).next().map(str::to_owned);
        Ok((head.headers, event.unwrap_or(body)))
    }
}
