//! What fronts and upstreams share: JSON-RPC envelopes around raw payloads, and their framing.

pub(crate) mod headers;
pub(crate) mod hop;
pub(crate) mod methods;
pub(crate) mod mirrored;
pub(crate) mod typed;
