#![doc = include_str!("../README.md")]

mod access;
mod front;
mod login;
mod upstream;
mod wire;

pub use access::{IdentityProvider, NewToken, TokenError, TokenInfo, Tokens};
pub use front::{FrontOptions, HttpFront, ServeError, serve_stdio};
pub use login::{LoginError, Logins, PendingLogin};
pub use upstream::{LocalConnector, RemoteConnector};
