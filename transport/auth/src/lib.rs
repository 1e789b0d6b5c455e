#![doc = include_str!("../README.md")]

mod access;
mod browser;
mod grants;
mod identity;
mod keys;
mod peer;
mod principal;
mod reach;
mod rejection;
mod rules;
#[cfg(target_os = "linux")]
mod socket_owner;
mod stored;
mod tokens;

pub use self::{
    grants::{Grant, GrantError, Grantee, Grants},
    identity::IdentityProvider,
    reach::Reach,
    tokens::{NewToken, TokenError, TokenInfo, Tokens},
};
// Only `mcpweave-transport` needs these.
#[doc(hidden)]
pub use self::{
    access::Access,
    browser::BrowserCheck,
    identity::Verifier,
    peer::{Peer, is_proxied, listening_user},
    principal::Principal,
    reach::Target,
    rejection::{Forbidden, Rejection},
    stored::{digest, random_text, unix_millis},
};
