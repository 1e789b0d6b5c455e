//! The key that the user holds.

use std::{fmt, path::Path};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use mcpweave_registry_core::config::{KEY_VARIABLE, Secret, decode_text, read_bytes};
use sha2::{Digest, Sha256};

use crate::{Cipher, KeyError, cipher::random, error::SHORTEST_KEY};

/// The prefix lets secret scanners recognize a leaked key.
const PREFIX: &str = "mcpwkey_";
/// The key to a store and its backups.
#[derive(Clone, PartialEq)]
pub struct MasterKey(Secret);

impl MasterKey {
    /// Returns a new, random key.
    pub fn generate() -> Result<Self, KeyError> {
        Ok(Self(format!("{PREFIX}{}", BASE64_URL_SAFE_NO_PAD.encode(random::<32>()?)).into()))
    }

    /// Takes any text of at least 32 characters as a key. Space around it is ignored.
    pub fn parse(text: &str) -> Result<Self, KeyError> {
        let text = text.trim();
        if text.chars().count() < SHORTEST_KEY {
            Err(KeyError::TooShort)
        } else {
            Ok(Self(text.into()))
        }
    }

    /// Reads the key that `file` holds.
    pub fn read(file: &Path) -> Result<Self, KeyError> {
        let failed = |reason: String| KeyError::File { file: file.to_owned(), reason };
        let bytes = read_bytes(file).map_err(|error| failed(error.to_string()))?;
        let text = decode_text(&bytes).map_err(|error| failed(error.to_string()))?;
        if text.trim().contains('\n') || text.contains(KEY_VARIABLE) {
            return Err(failed("must hold the key and nothing else".into()));
        }
        Self::parse(&text).map_err(|_| failed("holds no key".into()))
    }

    /// Returns whether the key has the form of those that [`generate`](Self::generate) makes.
    pub fn looks_generated(&self) -> bool {
        self.expose().starts_with(PREFIX)
    }

    /// Returns the key as the user keeps it.
    pub fn expose(&self) -> &str {
        self.0.expose()
    }

    /// Returns the cipher that this key gives for one `purpose`.
    pub fn cipher(&self, purpose: &str) -> Cipher {
        Cipher::new(&Sha256::digest(format!("mcpweave {purpose}\n{}", self.expose())).into())
    }
}

impl fmt::Debug for MasterKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
