//! The key that the user holds.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use mcpweave_registry_core::{
    config::{KEY_VARIABLE, Secret, decode_text, read_bytes},
    storage::StorageError,
};
use sha2::{Digest, Sha256};

use crate::{Cipher, cipher::random};

/// The prefix lets secret scanners recognize a leaked key.
const PREFIX: &str = "mcpwkey_";
/// A key is hashed and not stretched, so it must be too long to be a password.
const SHORTEST_KEY: usize = 32;

/// The key to a store and its backups.
#[derive(Clone, PartialEq)]
pub struct MasterKey(Secret);

/// Why something could not be encrypted or decrypted. Nothing has been changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum KeyError {
    /// The store is encrypted, and there is no key.
    #[error(
        "the registry is encrypted, and MCPWEAVE_KEY is not set; set it to the registry's key. Nothing has been changed"
    )]
    Missing,
    /// The key is not the store's. With the file, if it came from one.
    #[error("{} is not the key that the registry is encrypted with. Nothing has been changed", .0.as_ref().map_or("MCPWEAVE_KEY".into(), |file| format!("the key in {}", file.display())))]
    Wrong(Option<PathBuf>),
    /// The text is too short to be a key.
    #[error(
        "a key must have at least {SHORTEST_KEY} characters, so this is not the right one; `mcpweave secret key` makes a new one"
    )]
    TooShort,
    /// The key's file could not be read.
    #[error("the key file {} {reason}; put it back, or set MCPWEAVE_KEY to the key. Nothing has been changed", file.display())]
    #[non_exhaustive]
    File {
        /// The file.
        file: PathBuf,
        /// Why not.
        reason: String,
    },
    /// The key is right, but this text does not match it.
    #[error("the encrypted {0} is damaged; restore a backup")]
    Damaged(String),
    /// The system could not provide random bytes.
    #[error("cannot get random bytes from the system")]
    NoRandomness,
    /// The store failed.
    #[error(transparent)]
    Storage(#[from] StorageError),
}

impl From<KeyError> for StorageError {
    fn from(error: KeyError) -> Self {
        match error {
            KeyError::Storage(error) => error,
            other => Self::Backend(other.into()),
        }
    }
}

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
