use std::{error::Error as _, time::Duration};

use mcpweave_registry_core::storage::StorageError;

/// Why the database could not be used. No message holds the URL's password.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The URL, or a file that it names, is not usable.
    #[error("the database's URL is not usable: {0}")]
    Address(String),
    /// The server could not be reached, or has refused a connection or a statement.
    #[error("the database at {server} failed: {reason}")]
    #[non_exhaustive]
    Failed {
        /// The server's host and port.
        server: String,
        /// What went wrong.
        reason: String,
    },
    /// The server was known to be out of reach, so nothing was sent to it.
    #[error("the database at {server} cannot be used now, so nothing was changed: {reason}")]
    #[non_exhaustive]
    Unreachable {
        /// The server's host and port.
        server: String,
        /// What went wrong when the outage began.
        reason: String,
    },
    /// The server has not answered in time.
    #[error("the database at {server} gave no answer within {waited:?}")]
    #[non_exhaustive]
    TimedOut {
        /// The server's host and port.
        server: String,
        /// How long it was waited for.
        waited: Duration,
    },
    /// A later release has upgraded the database. With its version.
    #[error("the database has version {0} of the tables, which needs a newer mcpweave")]
    TooNew(i64),
}

impl Error {
    /// Returns what went wrong, without the server's name.
    pub(crate) fn reason(&self) -> String {
        match self {
            Self::Failed { reason, .. } => reason.clone(),
            Self::TimedOut { waited, .. } => format!("it gave no answer within {waited:?}"),
            other => other.to_string(),
        }
    }
}

/// Returns an error with its causes. A server's details are left out, since they may quote a row.
pub(crate) fn reason_of(error: &tokio_postgres::Error) -> String {
    if let Some(refusal) = error.as_db_error() {
        return refusal.message().to_owned();
    }
    let causes = std::iter::successors(error.source(), |cause| (*cause).source());
    causes.fold(error.to_string(), |text, cause| format!("{text}: {cause}"))
}

impl From<Error> for StorageError {
    fn from(error: Error) -> Self {
        Self::Backend(error.into())
    }
}
