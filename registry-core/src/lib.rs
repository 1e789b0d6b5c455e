//! The contracts and the registry of mcpweave.

pub mod config;
