use async_trait::async_trait;

use super::CallError;
use crate::Object;

/// The way back to a caller while its call runs.
///
/// Only [`ask`](Self::ask) may wait: the others are called from the task that reads a shared
/// upstream.
#[async_trait]
pub trait CallerChannel: Send + Sync {
    /// Whether the caller asked for progress.
    fn wants_progress(&self) -> bool;

    /// Takes the parameters of a progress notification.
    fn progress(&self, params: Object);

    /// Takes any other news.
    fn notify(&self, _notice: Notice) {}

    /// Puts a question to the caller, and waits a bounded time for its result. The error is
    /// [`Cancelled`](CallError::Cancelled) if the call has ended, and the question with it.
    async fn ask(&self, question: Question) -> Result<Object, CallError> {
        Err(CallError::cannot_answer(&question.method))
    }
}

/// News for a caller. Each `Object` is the parameters of the MCP notification.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Notice {
    /// A log message.
    Log(Object),
    /// An elicitation by URL has been completed.
    Elicited(Object),
    /// A [subscription](super::Method::Subscribe) is in place. If this comes again there was a gap,
    /// in which the resource may have changed.
    Subscribed,
    /// The resource of a subscription, or a part of it, has changed.
    Updated(Object),
}

/// An MCP request to a caller, such as `elicitation/create`.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Question {
    /// What the asker calls it.
    pub key: String,
    /// The MCP method.
    pub method: String,
    /// Its parameters.
    pub params: Object,
}

impl Question {
    /// A question of any method.
    pub fn new(key: impl Into<String>, method: impl Into<String>, params: Object) -> Self {
        Self { key: key.into(), method: method.into(), params }
    }
}
