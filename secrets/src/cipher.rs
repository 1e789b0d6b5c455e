//! Encrypts one text. Stores, journals and backups depend on this format.

use base64::{Engine, prelude::BASE64_STANDARD};
use chacha20poly1305::{
    KeyInit, XChaCha20Poly1305,
    aead::{Aead, Payload},
};

use crate::KeyError;

/// An encrypted text is this, and then the base64 of its nonce and its ciphertext.
const PREFIX: &str = "encrypted:1:";
const NONCE_BYTES: usize = 24;

/// A key that encrypts and decrypts.
#[derive(Clone)]
pub struct Cipher(XChaCha20Poly1305);

pub(crate) fn random<const N: usize>() -> Result<[u8; N], KeyError> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map(|()| bytes).map_err(|_| KeyError::NoRandomness)
}

impl Cipher {
    pub(crate) fn new(key: &[u8; 32]) -> Self {
        Self(XChaCha20Poly1305::new(key.into()))
    }

    /// Returns whether `text` is what [`encrypt`](Self::encrypt) returns.
    pub fn is_encrypted(text: &str) -> bool {
        text.starts_with(PREFIX)
    }

    /// Encrypts `text` for one `place`, so that it cannot be moved to another.
    pub fn encrypt(&self, text: &str, place: &str) -> Result<String, KeyError> {
        let (nonce, payload) =
            (random::<NONCE_BYTES>()?, Payload { msg: text.as_bytes(), aad: place.as_bytes() });
        let ciphertext =
            self.0.encrypt(&nonce.into(), payload).map_err(|_| KeyError::Damaged(place.into()))?;
        Ok(format!("{PREFIX}{}", BASE64_STANDARD.encode([&nonce[..], &ciphertext].concat())))
    }

    /// Returns `None` if `text` was encrypted with another key or for another place, or has been changed.
    pub fn decrypt(&self, text: &str, place: &str) -> Option<String> {
        let bytes = BASE64_STANDARD.decode(text.strip_prefix(PREFIX)?).ok()?;
        let (nonce, msg) = bytes.split_first_chunk::<NONCE_BYTES>()?;
        String::from_utf8(
            self.0.decrypt(nonce.into(), Payload { msg, aad: place.as_bytes() }).ok()?,
        )
        .ok()
    }
}
