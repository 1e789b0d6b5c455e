//! JSON-RPC batches, which only MCP 2025-03-26 allows.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use bytes::Bytes;
use futures_util::{
    Stream, StreamExt,
    stream::{self, BoxStream, SelectAll},
};
use mcpweave_jsonrpc::message::{self, INVALID_REQUEST, METHOD_NOT_FOUND, Message};
use mcpweave_registry_core::{Object, Provider};

use super::{
    Common,
    exchange::{Exchange, Messages, Outgoing},
    outbox::Outbox,
    relayed::RelayedRequest,
    session::Session,
};
use crate::protocol::methods;

const MAX_MESSAGES: usize = 100;

pub(super) struct Batch {
    messages: BoxStream<'static, Outgoing>,
    outboxes: Vec<Arc<Outbox>>,
}

impl Stream for Batch {
    type Item = Outgoing;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Outgoing>> {
        self.messages.poll_next_unpin(cx)
    }
}

impl Messages for Batch {
    fn note_disconnect(&self) {
        self.outboxes.iter().for_each(|outbox| outbox.note_disconnect());
    }
}

/// Starts a batch, or returns `None` unless `text` is a batch and the session may send one. `admit`
/// adds the caller's details to each request.
pub(super) fn begin(
    common: &Arc<Common>,
    provider: &Arc<dyn Provider>,
    session: &Arc<Session>,
    text: &Bytes,
    admit: impl Fn(&mut RelayedRequest),
) -> Option<Batch> {
    let texts = if session.has_batches() { message::batch(text)? } else { return None };
    if texts.len() > MAX_MESSAGES {
        let reason = format!("the batch has more than the limit of {MAX_MESSAGES} messages");
        let refusal = message::response(None, &Err(message::error(INVALID_REQUEST, &reason)));
        return Some(Batch { messages: at_once(refusal), outboxes: Vec::new() });
    }
    let (mut parts, mut outboxes) = (SelectAll::new(), Vec::new());
    for message in texts.iter().map(Message::parse) {
        parts.push(match message {
            Ok(Message::Request { id, method, params }) => {
                let relayed = RelayedRequest::read(id.clone(), &method, params, Some(session));
                if let Some(mut request) = relayed.filter(|it| !it.is_stateless) {
                    admit(&mut request);
                    let mut part =
                        Exchange::begin(common, provider.clone(), request, Some(session));
                    part.run_unattended();
                    outboxes.push(part.outbox.clone());
                    part.boxed()
                } else {
                    let unknown = || {
                        message::error(METHOD_NOT_FOUND, "this method is not allowed in a batch")
                    };
                    let outcome = (method == methods::PING).then(Object::new).ok_or_else(unknown);
                    at_once(message::response(Some(&id), &outcome))
                }
            }
            Ok(other) => {
                session.try_handle(&other);
                continue;
            }
            Err(malformed) => at_once(malformed.reply()),
        });
    }
    let (backlog, client) = (common.backlog.clone(), session.id.clone());
    let joined = stream::unfold((parts, Vec::new()), move |(mut parts, mut answers)| {
        let (backlog, client) = (backlog.clone(), client.clone());
        async move {
            while let Some(next) = parts.next().await {
                match next {
                    Outgoing::Answer { message, .. } => answers.push(message),
                    interim => return Some((interim, (parts, answers))),
                }
            }
            let all = Some(answers).filter(|all| !all.is_empty())?.join(&b',');
            let message = backlog.count([b"[", &*all, b"]"].concat(), Some(&client));
            Some((
                Outgoing::Answer { message, error_code: None, retry_after: None },
                (parts, Vec::new()),
            ))
        }
    });
    Some(Batch { messages: joined.fuse().boxed(), outboxes })
}

fn at_once(answer: Vec<u8>) -> BoxStream<'static, Outgoing> {
    stream::iter([Outgoing::Answer { message: answer.into(), error_code: None, retry_after: None }])
        .boxed()
}
