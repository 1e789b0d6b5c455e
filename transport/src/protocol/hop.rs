//! The fields that apply to a single hop, and so are never forwarded unchanged.

use mcpweave_registry_core::{Json, Object};
use rmcp::model::{Implementation, ProtocolVersion};

pub(crate) const META: &str = "_meta";
pub(crate) const PROGRESS_TOKEN: &str = "progressToken";
pub(crate) const PROTOCOL_VERSION: &str = "io.modelcontextprotocol/protocolVersion";
pub(crate) const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
pub(crate) const CLIENT_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
pub(crate) const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
pub(crate) const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";
pub(crate) const RELATED_TASK: &str = "io.modelcontextprotocol/related-task";
/// The `_meta` key in our handshake that identifies the running registry.
pub(crate) const INSTANCE: &str = "mcpweave/instance";
pub(crate) const ELICITATION_ID: &str = "elicitationId";
pub(crate) const TTL: &str = "ttlMs";
pub(crate) const INPUT_REQUIRED: &str = "input_required";
pub(crate) const INPUT_REQUESTS: &str = "inputRequests";
pub(crate) const INPUT_RESPONSES: &str = "inputResponses";
pub(crate) const REQUEST_STATE: &str = "requestState";
pub(crate) const RESULT_TYPE: &str = "resultType";
pub(crate) const COMPLETE: &str = "complete";
/// The `_meta` keys that are about one hop. Other keys with their prefix belong to extensions.
const HOP_KEYS: [&str; 7] = [
    PROTOCOL_VERSION,
    CLIENT_INFO,
    CLIENT_CAPABILITIES,
    LOG_LEVEL,
    SUBSCRIPTION_ID,
    RELATED_TASK,
    "io.modelcontextprotocol/serverInfo",
];

/// The two families of MCP revisions.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Era {
    /// 2025-11-25 and earlier: a handshake, then a session.
    Legacy,
    /// 2026-07-28: there is no session, and each request identifies its sender.
    Modern,
}

impl Era {
    /// Returns `None` for a revision that rmcp does not know.
    pub(crate) fn of(version: &str) -> Option<Self> {
        let known =
            ProtocolVersion::KNOWN_VERSIONS.iter().find(|known| known.as_str() == version)?;
        Some(if known.has_initialize() { Self::Legacy } else { Self::Modern })
    }
}

/// Returns the name and version that we give to clients and servers.
pub(crate) fn identity() -> Implementation {
    Implementation::new("mcpweave", env!("CARGO_PKG_VERSION"))
}

/// Returns the name in a client's `clientInfo`, truncated to a safe length.
pub(crate) fn client_name(info: &Json) -> Option<std::sync::Arc<str>> {
    const MAX_BYTES: usize = 100;
    let info = info.to_object()?;
    let name = info.get_str("name")?;
    Some(name[..name.floor_char_boundary(MAX_BYTES)].into())
}

pub(crate) fn strip_reserved(meta: &mut Object) {
    meta.retain(|key, _| !HOP_KEYS.contains(&key));
}

pub(crate) fn needs_input(result: &Object) -> bool {
    result.get_str(RESULT_TYPE).as_deref() == Some(INPUT_REQUIRED)
}

/// Removes the per-hop fields from a server's result, or from the parameters of its message.
pub(crate) fn strip(result: &mut Object) {
    if result.get_str(RESULT_TYPE).as_deref() == Some(COMPLETE) {
        result.remove(RESULT_TYPE);
    }
    let Some(mut meta) = result.get_object(META) else { return };
    if meta.iter().any(|(key, _)| HOP_KEYS.contains(&key)) {
        strip_reserved(&mut meta);
        if meta.is_empty() {
            result.remove(META);
        } else {
            result.set(META, Json::from(&meta));
        }
    }
}
