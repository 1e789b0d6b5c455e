//! Tasks: calls that a server answers at once with a handle, and finishes later.
//!
//! To a provider, a task is one long request. The connection follows the server's task to its end,
//! and reports on it with [`Notice::Task`](crate::Notice::Task).

use serde::{Deserialize, Serialize};

use crate::Object;

/// How a caller wants a call that can run as a task.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum TaskPreference {
    /// The caller waits for the result, so a task is used only if the tool needs one.
    #[default]
    Plain,
    /// The caller takes a task if the server makes one.
    Accepted,
    /// The caller has asked for a task.
    Requested {
        /// How long the caller wants the task to be kept.
        ttl_ms: Option<u64>,
    },
}

/// Whether a tool can run as a task.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum TaskSupport {
    /// It cannot.
    Forbidden,
    /// It can, and it also takes a plain call.
    Optional,
    /// It takes no plain call.
    Required,
}

/// What a server has last said of a task.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TaskUpdate {
    /// The server's description of the task's state.
    pub message: Option<String>,
    /// How long the server keeps the task, counted from its creation. `None` is without a limit.
    pub ttl_ms: Option<u64>,
    /// How often the server wants to be asked about the task.
    pub poll_ms: Option<u64>,
    /// Whether the task was cancelled at the server.
    pub was_cancelled: bool,
    /// Whether a legacy server counts the task as completed, whatever its result says.
    pub has_succeeded: bool,
    /// The `_meta` of the server's message.
    pub meta: Object,
}
