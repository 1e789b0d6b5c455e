//! The messages between a gateway and the pool. Each is one line: the message as JSON, and then
//! its [payload](Message::payload), if it has one.
//!
//! They carry a [`Connection`](mcpweave_provider::Connection) and not MCP, which has no way to say
//! that a call did not run, or why a process ended.

use std::{ops::Not, sync::Arc, time::Duration};

use bytes::Bytes;
use mcpweave_json::{Json, Object};
use mcpweave_jsonrpc::lines::{Line, LineReader};
use mcpweave_provider::{CallError, Catalog, Failure, Method, Notice, ServiceId, TaskPreference};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::sync::mpsc;

use crate::{PoolStatus, launch::Launch, socket::ReadHalf};

const QUEUED_MESSAGES: usize = 4_096;

#[derive(Serialize, Deserialize)]
pub(crate) enum ToPool {
    Status,
    Stop,
    /// Makes this connection a user of a process. The messages below follow it.
    Attach(Box<Attach>),
    Call(u64, Call),
    Probe(u64),
    ConfirmTools(u64),
    Cancel(u64),
    /// Like `Cancel`, but the call's task goes on at the server.
    Leave(u64),
    /// Asks for lists that have expired to be fetched again.
    Refresh,
    Answer(u64, Outcome),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum ToGateway {
    Hello(u32),
    Status(PoolStatus),
    /// The process is running. A catalog follows.
    Started {
        runs_old_code: bool,
    },
    Catalog(Arc<Catalog>),
    /// The process has ended, or could not start. It is the last message.
    Lost(Loss),
    Output(String),
    Done(u64, Outcome),
    Progress(u64, Object),
    Notice(u64, Notice),
    Ask {
        id: u64,
        call: u64,
        key: String,
        method: String,
        params: Object,
    },
    Withdraw(u64),
}

pub(crate) trait Message: Serialize + DeserializeOwned {
    /// Returns the part that may be large. It bypasses serde, which would parse and copy it three
    /// more times.
    fn payload(&mut self) -> Option<&mut Object>;
}

impl Message for ToPool {
    fn payload(&mut self) -> Option<&mut Object> {
        match self {
            Self::Call(_, call) => Some(&mut call.params),
            Self::Answer(_, Outcome::Result(payload)) => Some(&mut payload.result),
            _ => None,
        }
    }
}

impl Message for ToGateway {
    fn payload(&mut self) -> Option<&mut Object> {
        match self {
            Self::Done(_, Outcome::Result(payload)) => Some(&mut payload.result),
            _ => None,
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Attach {
    pub(crate) launch: Launch,
    pub(crate) service: ServiceId,
    pub(crate) generation: u64,
    pub(crate) idle_timeout: Duration,
    pub(crate) memo: Option<String>,
}

/// A request, with what the server may know of its caller.
#[derive(Serialize, Deserialize)]
pub(crate) struct Call {
    pub(crate) method: Method,
    pub(crate) target: String,
    #[serde(skip)]
    pub(crate) params: Object,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) secrets: Vec<String>,
    #[serde(default, skip_serializing_if = "Object::is_empty")]
    pub(crate) meta: Object,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) capabilities: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) log_level: Option<String>,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) retries: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) wants_progress: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) has_one_service: bool,
    #[serde(default, skip_serializing_if = "is_plain")]
    pub(crate) tasks: TaskPreference,
}

fn is_plain(tasks: &TaskPreference) -> bool {
    *tasks == TaskPreference::Plain
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Outcome {
    Result(Payload),
    Refused(Object),
    Unavailable(String),
    NotExecuted(String),
    Cancelled,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Payload {
    #[serde(skip)]
    result: Object,
}

impl From<Result<Object, CallError>> for Outcome {
    fn from(outcome: Result<Object, CallError>) -> Self {
        match outcome {
            Ok(result) => Self::Result(Payload { result }),
            Err(CallError::Refused(error)) => Self::Refused(error),
            Err(CallError::NotExecuted(reason)) => Self::NotExecuted(reason),
            Err(CallError::Cancelled) => Self::Cancelled,
            Err(error) => Self::Unavailable(error.to_string()),
        }
    }
}

impl From<Outcome> for Result<Object, CallError> {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Result(Payload { result }) => Ok(result),
            Outcome::Refused(error) => Err(CallError::Refused(error)),
            Outcome::Unavailable(reason) => Err(CallError::Unavailable(reason)),
            Outcome::NotExecuted(reason) => Err(CallError::NotExecuted(reason)),
            Outcome::Cancelled => Err(CallError::Cancelled),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Loss {
    reason: String,
    exit_code: Option<i32>,
    was_terminated: bool,
}

impl From<Failure> for Loss {
    fn from(Failure { reason, exit_code, was_terminated, .. }: Failure) -> Self {
        Self { reason, exit_code, was_terminated }
    }
}

impl From<Loss> for Failure {
    fn from(loss: Loss) -> Self {
        let mut failure = Self::new(loss.reason);
        (failure.exit_code, failure.was_terminated) = (loss.exit_code, loss.was_terminated);
        failure
    }
}

/// Returns the failure for an end that is no fault of the server.
pub(crate) fn terminated(reason: &str) -> Failure {
    let mut failure = Failure::new(reason);
    failure.was_terminated = true;
    failure
}

/// Reads the other side's messages.
pub(crate) struct Inbox(LineReader<ReadHalf>);

impl Inbox {
    pub(crate) fn new(input: ReadHalf) -> Self {
        // The limits on clients' requests and on servers' messages have already been applied.
        Self(LineReader::new(input, usize::MAX))
    }

    /// Returns the next message, or `None` once the other side is gone. Cancel safe.
    pub(crate) async fn next<T: Message>(&mut self) -> Option<T> {
        let Line::Whole(line) = self.0.next().await.ok()?? else { return None };
        let mut values = serde_json::Deserializer::from_slice(&line).into_iter::<T>();
        let mut message = values.next()?.ok()?;
        if let Some(payload) = message.payload() {
            *payload = Object::parse_opening(line.slice(values.byte_offset()..), &[]).ok()?.0;
        }
        Some(message)
    }
}

/// Queues messages for the other side. Those that are sent after it is gone are dropped.
#[derive(Clone)]
pub(crate) struct Outbox(mpsc::WeakSender<Bytes>);

/// Keeps an outbox open. Once it is dropped, writing ends after the messages that are queued.
pub(crate) type KeepOpen = mpsc::Sender<Bytes>;

impl Outbox {
    /// Returns the outbox, and the lines to write.
    pub(crate) fn new() -> (Self, KeepOpen, mpsc::Receiver<Bytes>) {
        let (sender, lines) = mpsc::channel(QUEUED_MESSAGES);
        (Self(sender.downgrade()), sender, lines)
    }

    pub(crate) async fn send(&self, message: impl Message) {
        if let Some(sender) = self.0.upgrade() {
            let _ = sender.send(encode(message)).await;
        }
    }

    /// Sends `message` without waiting, and also if the queue is full.
    pub(crate) fn send_soon(&self, message: impl Message) {
        let Some(sender) = self.0.upgrade() else { return };
        if let Err(mpsc::error::TrySendError::Full(line)) = sender.try_send(encode(message)) {
            tokio::spawn(async move { sender.send(line).await });
        }
    }

    /// Sends `message` unless the queue is full, so that a suspended peer holds no one up.
    pub(crate) fn offer(&self, message: impl Message) {
        if let Some(sender) = self.0.upgrade() {
            let _ = sender.try_send(encode(message));
        }
    }
}

pub(crate) fn encode(mut message: impl Message) -> Bytes {
    let mut line = serde_json::to_string(&message).unwrap_or_default();
    if let Some(payload) = message.payload() {
        line.reserve(payload.text_len());
        payload.write_to(&mut line);
    }
    let mut line = line.into_bytes();
    // Raw JSON is passed on as it was written. A line break in it can only be white space.
    let mut searched = 0;
    while let Some(offset) = memchr::memchr(b'\n', &line[searched..]) {
        searched += offset;
        line[searched] = b' ';
    }
    line.into()
}
