//! Passes a request to another replica, and its response back to the client.

use std::{net::IpAddr, sync::Arc};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{HeaderMap, HeaderName, HeaderValue, Request, StatusCode, header, request::Parts};
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Incoming};
use mcpweave_jsonrpc::message::{self, Message};
use mcpweave_replicas::{Link, SendError};
use serde::{Deserialize, Serialize};

use super::response::{self, Response};
use crate::{
    protocol::{headers, hop::Era, methods},
    server::{
        Common,
        backlog::SMALL_ANSWER_BYTES,
        interruption::{JobKind, STOPPING},
    },
};

const PASSAGE: HeaderName = HeaderName::from_static("mcpweave-passage");
/// The status of a replica that has not acted on a request, so that it can go to another.
pub(super) const DECLINED: StatusCode = StatusCode::MISDIRECTED_REQUEST;
const BROKEN: &str = "the replica that had the request was lost";

/// How a request has reached this replica.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Passage {
    /// Where the client is.
    pub(super) address: Option<IpAddr>,
    /// How many replicas have passed the request on.
    pub(super) hops: u8,
    /// Whether the request is about something that only this replica has, such as a task. It is then
    /// answered here, whoever holds its session.
    pub(super) is_final: bool,
}

impl Passage {
    /// Removes it from the headers of a request that has come over a link.
    pub(super) fn take(all: &mut HeaderMap) -> Self {
        all.remove(PASSAGE)
            .and_then(|it| serde_json::from_slice(it.as_bytes()).ok())
            .unwrap_or_default()
    }
}

/// A request that has been admitted here, and may belong elsewhere.
#[derive(Clone, Copy)]
pub(super) struct Passing<'a> {
    pub(super) common: &'a Arc<Common>,
    pub(super) head: &'a Parts,
    pub(super) body: &'a Bytes,
    pub(super) passage: Passage,
}

impl Passing<'_> {
    /// Like [`to_holder`](Self::to_holder), for a replica that has something which the request is about.
    pub(super) async fn to_owner(mut self, link: &Arc<Link>) -> Option<Response> {
        self.passage.is_final = true;
        self.to_holder(link).await
    }

    /// Returns the other replica's response, or `None` if the request can safely go elsewhere.
    pub(super) async fn to_holder(self, link: &Arc<Link>) -> Option<Response> {
        let (common, all) = (self.common, &self.head.headers);
        let is_stream = headers::opens_stream(&self.head.method, all);
        let (work, end) = match is_stream {
            true => (None, common.stopping.clone()),
            false => (Some(common.begin_work()), common.expiry().clone()),
        };
        let lost = LostRequest {
            body: self.body.clone(),
            era: headers::single(all, &headers::PROTOCOL_VERSION)
                .and_then(Era::of)
                .unwrap_or(Era::Legacy),
        };
        let (head, body) = match end.run_until_cancelled(link.send(self.request()?)).await {
            Some(Ok(response)) if response.status() != DECLINED => response.into_parts(),
            Some(Ok(_) | Err(SendError::NotSent)) => return None,
            Some(Err(SendError::Broken)) if is_stream || lost.is_repeatable() => return None,
            Some(Err(SendError::Broken)) => return Some(lost.response(BROKEN)),
            None => return Some(lost.response(STOPPING)),
        };
        if body.size_hint().exact().is_some_and(|size| size <= SMALL_ANSWER_BYTES as u64) {
            return Some(match body.collect().await {
                Ok(whole) => Response::from_parts(head, Full::new(whole.to_bytes()).boxed_unsync()),
                Err(_) => lost.response(BROKEN),
            });
        }
        // A JSON body that breaks off is shorter than its header says, so the client notices that.
        let lost =
            Some(lost).filter(|_| headers::has_content_type(&head.headers, headers::EVENT_STREAM));
        let chunks = stream::unfold(Some((body, end, lost, work)), async |state| {
            let (mut body, end, lost, work): (Incoming, _, _, _) = state?;
            let reason = match end.run_until_cancelled(body.frame()).await {
                Some(Some(Ok(frame))) => {
                    return Some((
                        vec![frame.into_data().unwrap_or_default()],
                        Some((body, end, lost, work)),
                    ));
                }
                Some(None) => return None,
                Some(Some(Err(_))) => BROKEN,
                None => STOPPING,
            };
            // The blank line ends an event that has broken off.
            Some(([vec!["\n\n".into()], response::event(lost?.answer(reason)?)].concat(), None))
        });
        Some(Response::from_parts(
            head,
            response::event_stream(chunks.flat_map(stream::iter)).into_body(),
        ))
    }

    fn request(&self) -> Option<Request<Bytes>> {
        let mut request = Request::new(self.body.clone());
        (*request.method_mut(), *request.uri_mut()) =
            (self.head.method.clone(), self.head.uri.clone());
        let (all, passage) =
            (request.headers_mut(), Passage { hops: self.passage.hops + 1, ..self.passage });
        all.clone_from(&self.head.headers);
        for name in [header::CONTENT_LENGTH, header::EXPECT] {
            all.remove(name);
        }
        all.insert(PASSAGE, HeaderValue::try_from(serde_json::to_string(&passage).ok()?).ok()?);
        Some(request)
    }
}

/// A request whose response will not come.
struct LostRequest {
    body: Bytes,
    era: Era,
}

impl LostRequest {
    fn is_repeatable(&self) -> bool {
        match Message::parse(&self.body) {
            Ok(Message::Request { method, .. }) => {
                method == methods::PING || methods::LISTS.iter().any(|list| list.method == method)
            }
            Ok(_) => true,
            Err(_) => self.body.is_empty(),
        }
    }

    fn answer(&self, reason: &str) -> Option<Bytes> {
        let Ok(Message::Request { id, method, .. }) = Message::parse(&self.body) else {
            return None;
        };
        let kind = match &*method {
            "tools/call" => JobKind::ToolCall,
            methods::LISTEN => JobKind::Listen,
            _ => JobKind::Other,
        };
        Some(message::response(Some(&id), &kind.answer(self.era, reason)?).into())
    }

    fn response(&self, reason: &str) -> Response {
        match self.answer(reason) {
            Some(answer) => response::json(StatusCode::OK, answer),
            None => response::refusal(StatusCode::BAD_GATEWAY, reason),
        }
    }
}
