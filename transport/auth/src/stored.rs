//! How secrets and times are written into a store.

use std::time::{SystemTime, UNIX_EPOCH};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use sha2::{Digest, Sha256};

/// Hashes a secret. Plain SHA-256 is enough for a secret that is too random to guess.
#[doc(hidden)]
pub fn digest(secret: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(secret))
}

#[doc(hidden)]
pub fn unix_millis(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH)
        .map_or(0, |since| since.as_millis().try_into().unwrap_or(u64::MAX))
}

/// Returns 256 random bits as text that is safe in a URL, unless the system has none to give.
#[doc(hidden)]
pub fn random_text() -> Option<String> {
    let mut random = [0; 32];
    getrandom::fill(&mut random).ok().map(|()| BASE64_URL_SAFE_NO_PAD.encode(random))
}
