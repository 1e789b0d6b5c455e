//! Who gets in at an HTTP front.

mod gate;
mod identity;
mod keys;
mod pass;
mod peer;
#[cfg(target_os = "linux")]
mod socket_owner;
mod tokens;

use std::time::{SystemTime, UNIX_EPOCH};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use sha2::{Digest, Sha256};

pub(crate) use self::{
    gate::{Denial, Gate, bearer},
    pass::{Pass, Target},
    peer::Peer,
};
pub use self::{
    identity::IdentityProvider,
    tokens::{NewToken, TokenError, TokenInfo, Tokens},
};

/// Enough for a secret that is too random to guess.
pub(crate) fn digest(secret: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(secret))
}

pub(crate) fn unix_millis(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH)
        .map_or(0, |since| since.as_millis().try_into().unwrap_or(u64::MAX))
}
