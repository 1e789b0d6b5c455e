use std::path::PathBuf;

use mcpweave_registry_core::storage::StorageError;

/// A key is hashed and not stretched, so it must be too long to be a password.
pub(crate) const SHORTEST_KEY: usize = 32;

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
