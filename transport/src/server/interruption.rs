//! Interrupts a running request because its token was revoked or the gateway is stopping.
//!
//! A client retries after a 401 or a broken connection, and waits forever on a stream that just
//! ends. So an interrupted request gets an ordinary answer, which says that it may have run.

use std::future::pending;

use mcpweave_auth::Principal;
use mcpweave_jsonrpc::message::{self, INTERNAL_ERROR, Outcome};
use mcpweave_registry_core::{Method, Object};
use tokio_util::sync::CancellationToken;

use super::{job::Job, reply};
use crate::protocol::hop::Era;

/// The kinds of job that an interruption treats differently.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum JobKind {
    ToolCall,
    /// A stream of notifications, which would otherwise outlive its token.
    Listen,
    Other,
}

pub(super) const STOPPING: &str = "the gateway is stopping";

impl JobKind {
    pub(super) fn of(job: &Job) -> Self {
        match job {
            Job::Call(request) if request.method == Method::CallTool => Self::ToolCall,
            Job::Listen(_) => Self::Listen,
            _ => Self::Other,
        }
    }

    /// Resolves with the reason once the job must end. An expired token ends only streams: a call
    /// that was already admitted may finish.
    pub(super) async fn interruption(
        self,
        expiry: &CancellationToken,
        principal: Option<&Principal>,
    ) -> &'static str {
        let access_ended = async {
            match principal {
                Some(principal) if self == Self::Listen => Box::pin(principal.ended()).await,
                Some(principal) => principal.revoked.cancelled().await,
                None => pending().await,
            }
        };
        tokio::select! {
            biased;
            () = access_ended => "the caller's access was revoked",
            () = expiry.cancelled() => STOPPING,
        }
    }

    /// Returns the answer to an interrupted job, or `None` for a stream, which just ends.
    pub(super) fn answer(self, era: Era, reason: &str) -> Option<Outcome> {
        match self {
            Self::Listen => None,
            Self::Other => Some(Err(message::error(INTERNAL_ERROR, reason))),
            Self::ToolCall => {
                let text = format!(
                    "{reason}, so the call was cancelled; it may have run, and may have had its effect"
                );
                let result = Object::text_result(&text, true);
                Some(Ok(if era == Era::Modern { reply::complete(result) } else { result }))
            }
        }
    }
}
