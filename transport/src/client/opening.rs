//! The first thing said to a server, and what is remembered of how it took that.

use mcpweave_registry_core::{ConnectContext, config::Entry};
use rmcp::model::ServerPeerInfo;

const CANNOT_BE_PROBED: &str = "cannot be probed: ";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Opening {
    /// `server/discover`, and `initialize` if it is not understood.
    Probe,
    /// `initialize`, since the server has been silent or has exited on a probe.
    Remembered,
    /// `initialize`, since its entry says so or its transport has nothing else.
    Initialize,
}

impl Opening {
    pub(super) fn first(entry: &Entry, context: &ConnectContext) -> Self {
        match &context.memo {
            _ if entry.legacy => Self::Initialize,
            Some(memo) if memo.starts_with(CANNOT_BE_PROBED) => Self::Remembered,
            _ => Self::Probe,
        }
    }

    /// What the next start is to know. A server that refuses the probe at once is probed each time,
    /// and so is a new version of one that did not, so that neither stays in its old era for good.
    pub(super) fn memo(
        self,
        probe_failed_now: bool,
        server: &ServerPeerInfo,
        context: &ConnectContext,
    ) -> Option<String> {
        let version = server.server_info.as_ref().map(|it| (&it.name, &it.version));
        let memo = format!("{CANNOT_BE_PROBED}{}", serde_json::json!(version));
        let as_before = self == Self::Remembered && context.memo.as_ref() == Some(&memo);
        (server.protocol_version.has_initialize() && (probe_failed_now || as_before))
            .then_some(memo)
    }
}
