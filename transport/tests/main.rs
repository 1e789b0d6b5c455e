//! The connectors against real servers, and the fronts against real clients.

mod asking;
mod legacy_sse;
mod relay;
mod support;
mod upstreams;
