#![doc = include_str!("../README.md")]

mod client;
mod protocol;
mod server;

pub use self::{
    client::{
        LocalConnector, RemoteConnector,
        oauth::{LoginError, Logins, Logout, PendingLogin},
    },
    server::{
        AdminSite, FrontOptions, HttpFront, Replication, ServeError, Visitor, serve_stdio,
        serve_streams,
    },
};
pub use mcpweave_auth::{
    Grant, GrantError, Grantee, Grants, IdentityProvider, NewToken, Reach, TokenError, TokenInfo,
    Tokens,
};
