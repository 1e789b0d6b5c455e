use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::CallError;
use crate::{Object, TaskUpdate};

/// Sends progress, notifications and requests back to a caller while its call runs.
///
/// Only [`ask`](Self::ask) may wait: the others are called from the task that reads a shared
/// upstream.
#[async_trait]
pub trait CallerChannel: Send + Sync {
    /// Returns whether the caller asked for progress.
    fn wants_progress(&self) -> bool;

    /// Sends a progress notification with these parameters.
    fn progress(&self, params: Object);

    /// Sends any other notification.
    fn notify(&self, _notice: Notice) {}

    /// Resolves once the caller can no longer get the result, although it has not cancelled.
    async fn caller_left(&self) {
        std::future::pending().await
    }

    /// Sends a request to the caller, and waits a bounded time for the result. Returns
    /// [`Cancelled`](CallError::Cancelled) if the call ends before the answer arrives.
    async fn ask(&self, question: Question) -> Result<Object, CallError> {
        Err(CallError::cannot_answer(&question.method))
    }
}

/// A notification for a caller. Each `Object` holds the parameters of the MCP notification.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Notice {
    /// A log message.
    Log(Object),
    /// An elicitation by URL has been completed.
    Elicited(Object),
    /// A [subscription](super::Method::Subscribe) is active. If this is sent again, the
    /// subscription was interrupted, and the resource may have changed in the meantime.
    Subscribed,
    /// The resource of a subscription, or a part of it, has changed.
    Updated(Object),
    /// The call runs as a task. This is sent again whenever the task's state changes.
    Task(TaskUpdate),
    /// A notification of an extension that the gateway does not know, with its method.
    Extension(String, Object),
}

/// An MCP request to a caller, such as `elicitation/create`.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Question {
    /// The key by which the sender identifies the request.
    pub key: String,
    /// The MCP method.
    pub method: String,
    /// The request's parameters.
    pub params: Object,
}

impl Question {
    /// Creates a request with any method.
    pub fn new(key: impl Into<String>, method: impl Into<String>, params: Object) -> Self {
        Self { key: key.into(), method: method.into(), params }
    }
}
