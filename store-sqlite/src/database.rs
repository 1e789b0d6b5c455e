use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use mcpweave_registry_core::storage::StorageError;
use parking_lot::Mutex;
use rusqlite::{Connection, Transaction, TransactionBehavior};

use crate::{Error, ErrorKind, schema::Schema};

/// A connection that async code can use.
pub(crate) struct Database {
    path: PathBuf,
    pub(crate) connection: Mutex<Connection>,
}

impl Database {
    pub(crate) fn open(path: &Path, schema: &Schema) -> Result<Arc<Self>, Error> {
        Ok(Arc::new(Self { path: path.to_owned(), connection: Mutex::new(schema.open(path)?) }))
    }

    /// Runs `work` in a read transaction, which sees one consistent snapshot.
    pub(crate) async fn read<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Transaction<'_>) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StorageError> {
        self.transact(TransactionBehavior::Deferred, work).await
    }

    /// Runs `work` in a transaction that holds the write lock, and commits unless `work` fails.
    pub(crate) async fn write<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Transaction<'_>) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StorageError> {
        self.transact(TransactionBehavior::Immediate, work).await
    }

    async fn transact<T: Send + 'static>(
        self: &Arc<Self>,
        behavior: TransactionBehavior,
        work: impl FnOnce(&Transaction<'_>) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StorageError> {
        let this = self.clone();
        let transacting = run_blocking(&self.path, move || {
            let mut connection = this.connection.lock();
            let outcome = connection.transaction_with_behavior(behavior).and_then(|transaction| {
                let outcome = work(&transaction)?;
                transaction.commit().map(|()| outcome)
            });
            outcome.map_err(|cause| Error::sqlite(&this.path, cause))
        });
        Ok(transacting.await?)
    }
}

pub(crate) async fn run_blocking<T: Send + 'static>(
    path: &Path,
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let finished = tokio::task::spawn_blocking(work).await;
    finished.map_err(|cause| Error::new(path, ErrorKind::Access, Some(cause.into())))?
}
