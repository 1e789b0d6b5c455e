//! Sends the messages of a relayed request as an HTTP response.

use futures_util::{StreamExt, stream};
use http::{StatusCode, header::RETRY_AFTER};
use http_body_util::BodyExt;
use mcpweave_jsonrpc::message::{
    HEADER_MISMATCH, METHOD_NOT_FOUND, MISSING_CAPABILITY, UNSUPPORTED_VERSION,
};
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use super::{
    response::{self, KEEP_ALIVE, KEEP_ALIVE_EVERY, Response},
    sessions::SessionGuard,
};
use crate::server::{
    backlog::Priority,
    exchange::{Messages, Outgoing},
    session::Notifications,
};

/// Responds with JSON if the answer comes first and soon, and otherwise with an event stream.
pub(super) async fn respond(
    messages: impl Messages,
    session_guard: Option<SessionGuard>,
    background_tasks: &TaskTracker,
) -> Response {
    let stateless = session_guard.is_none();
    let mut call = Call {
        messages: Some(messages),
        session: session_guard.map(|it| (it, background_tasks.clone())),
    };
    let first = match timeout(KEEP_ALIVE_EVERY, call.next()).await {
        // The call did not run, so the client may send it again.
        Ok(Some(Outgoing::Answer { message, retry_after: Some(wait), .. })) => {
            let mut response = response::json(StatusCode::TOO_MANY_REQUESTS, message);
            response.headers_mut().insert(RETRY_AFTER, (wait.as_secs() + 1).into());
            return response;
        }
        Ok(Some(Outgoing::Answer { message, error_code, .. })) => {
            let status = match error_code.filter(|_| stateless) {
                Some(METHOD_NOT_FOUND) => StatusCode::NOT_FOUND,
                Some(HEADER_MISMATCH | MISSING_CAPABILITY | UNSUPPORTED_VERSION) => {
                    StatusCode::BAD_REQUEST
                }
                _ => StatusCode::OK,
            };
            return response::json(status, message);
        }
        Ok(Some(Outgoing::Interim(message))) => response::event(message),
        Ok(None) | Err(_) => vec![KEEP_ALIVE],
    };
    let rest = stream::unfold(call, async |mut call| {
        let event = match timeout(KEEP_ALIVE_EVERY, call.next()).await {
            Ok(next) => response::event(next?.into_message()),
            Err(_) => vec![KEEP_ALIVE],
        };
        Some((event, call))
    });
    response::event_stream(stream::iter([first]).chain(rest).flat_map(stream::iter))
}

/// Adds a session's notifications to the stream that rmcp has opened for it.
pub(super) fn with_notifications(response: Response, notifications: Notifications) -> Response {
    let (head, body) = response.into_parts();
    let events = stream::unfold(
        (body.into_data_stream(), notifications),
        async |(mut body, notifications)| {
            let event = tokio::select! {
                biased;
                own = body.next() => own?.into_iter().collect(),
                message = notifications.next() => response::event(message),
            };
            Some((event, (body, notifications)))
        },
    );
    Response::from_parts(head, response::event_stream(events.flat_map(stream::iter)).into_body())
}

struct Call<M: Messages> {
    /// `None` after the last message.
    messages: Option<M>,
    session: Option<(SessionGuard, TaskTracker)>,
}

impl<M: Messages> Call<M> {
    async fn next(&mut self) -> Option<Outgoing> {
        let next = self.messages.as_mut()?.next().await;
        self.messages.take_if(|_| !matches!(next, Some(Outgoing::Interim(_))));
        next
    }
}

impl<M: Messages> Drop for Call<M> {
    /// A modern client cancels by disconnecting. In a session, the specification says that a
    /// disconnect does not cancel, so the call continues until it ends or is cancelled.
    fn drop(&mut self) {
        if let Some(mut messages) = self.messages.take()
            && let Some((session_guard, background_tasks)) = self.session.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            messages.note_disconnect();
            let finishing = async move {
                // The server may still ask a question.
                while let Some(Outgoing::Interim(message)) = messages.next().await {
                    session_guard.session().send(message.into(), Priority::Droppable);
                }
            };
            background_tasks.spawn_on(finishing, &runtime);
        }
    }
}
