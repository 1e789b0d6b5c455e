use mcpweave_registry_core::storage::StorageError;

/// Why the gateways could not work together.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The store or the journal failed.
    #[error(transparent)]
    Storage(#[from] StorageError),
    /// The journal did not answer in time.
    #[error("the database gave no answer in time")]
    Slow,
    /// The system could not provide random bytes.
    #[error("cannot get random bytes from the system")]
    NoRandomness,
    /// The content of a seal could not be encoded.
    #[error("it cannot be sealed")]
    Unsealable,
}
