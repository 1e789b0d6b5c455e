#![doc = include_str!("../README.md")]

mod options;

pub use mcpweave_registry_core::*;
pub use mcpweave_transport::{FrontOptions, HttpFront, ServeError, serve_stdio};
pub use options::Options;
