#![doc = include_str!("../README.md")]

mod identity;
mod keys;
mod peer;
mod principal;
#[cfg(target_os = "linux")]
mod socket_owner;
mod stored;
mod tokens;

pub use self::{
    identity::IdentityProvider,
    tokens::{NewToken, TokenError, TokenInfo, Tokens},
};
// Only `mcpweave-transport` needs these.
#[doc(hidden)]
pub use self::{
    identity::{Rejection, Verifier},
    peer::{Peer, is_proxied, listening_user},
    principal::{Principal, Target},
    stored::{digest, unix_millis},
    tokens::Issued,
};
