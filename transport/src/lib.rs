#![doc = include_str!("../README.md")]

mod front;
mod upstream;
mod wire;

pub use front::{FrontOptions, HttpFront, ServeError, serve_stdio, serve_streams};
pub use upstream::{LocalConnector, RemoteConnector};
