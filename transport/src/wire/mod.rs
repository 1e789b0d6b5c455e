//! What fronts and upstreams share: JSON-RPC envelopes around raw payloads, and their framing.

pub(crate) mod headers;
pub(crate) mod hop;
pub(crate) mod lines;
pub(crate) mod message;
pub(crate) mod methods;
pub(crate) mod mirrored;
pub(crate) mod salvage;
pub(crate) mod typed;
