//! Chooses the first request to a server, and remembers how the server reacted to it.

use mcpweave_registry_core::{ConnectContext, config::Entry};
use rmcp::model::ServerPeerInfo;

const CANNOT_BE_PROBED: &str = "cannot be probed: ";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum HandshakeMode {
    /// Send `server/discover`, and then `initialize` if the server does not understand it.
    Probe,
    /// Send `initialize`, since the server ignored an earlier probe or exited on it.
    Remembered,
    /// Send `initialize`, since the entry says so or the transport supports nothing else.
    Initialize,
}

impl HandshakeMode {
    pub(super) fn first(entry: &Entry, context: &ConnectContext) -> Self {
        match &context.memo {
            _ if entry.legacy => Self::Initialize,
            Some(memo) if memo.starts_with(CANNOT_BE_PROBED) => Self::Remembered,
            _ => Self::Probe,
        }
    }

    /// Returns what to remember for the next start. A server that refuses the probe at once is
    /// probed every time, and so is a new version of any other, so that an upgrade is noticed.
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
