use std::{
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use mcpweave_registry_core::storage::StorageError;
use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior};

use crate::{Error, ErrorKind, schema::Schema};

const LONGEST_PAUSE: Duration = Duration::from_millis(20);
/// Once a write has waited for the lock in vain, later ones wait only this long until one succeeds.
const SHORT_LOCK_WAIT: Duration = Duration::from_millis(200);

/// A connection that async code can use.
pub(crate) struct Database {
    path: PathBuf,
    schema: &'static Schema,
    connection: Mutex<Connection>,
    /// Such a connection does not notice others' changes, so it is opened anew for each use.
    is_read_only: bool,
    seems_locked: AtomicBool,
}

impl Database {
    pub(crate) fn open(
        path: &Path,
        schema: &'static Schema,
        is_read_only: bool,
    ) -> Result<Arc<Self>, Error> {
        let connection = if is_read_only { schema.open_read_only(path) } else { schema.open(path) };
        let (path, connection) = (path.to_owned(), Mutex::new(connection?));
        Ok(Arc::new(Self { path, schema, connection, is_read_only, seems_locked: false.into() }))
    }

    /// Returns a number that changes whenever another connection has committed.
    pub(crate) fn data_version(&self) -> Option<i64> {
        if self.is_read_only {
            let (mut log, mut hasher) = (self.path.clone().into_os_string(), DefaultHasher::new());
            log.push("-wal");
            for file in [self.path.as_path(), log.as_ref()] {
                file.metadata().map(|it| (it.len(), it.modified().ok())).ok().hash(&mut hasher);
            }
            return Some(hasher.finish().cast_signed());
        }
        let connection = self.connection.lock();
        connection.prepare_cached("PRAGMA data_version").ok()?.query_row([], |row| row.get(0)).ok()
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

    /// Rewrites the file and empties its log, so that neither has a page with replaced content.
    pub(crate) async fn erase_old_pages(self: &Arc<Self>) -> Result<(), StorageError> {
        let this = self.clone();
        let erasing = run_blocking(&self.path, move || {
            let connection = this.connection.lock();
            // Freed pages are zeroed, but a page that was reorganised may keep old bytes.
            let is_blocked = connection.execute_batch("VACUUM").and_then(|()| {
                connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))
            });
            match is_blocked.map_err(|cause| Error::sqlite(&this.path, cause))? {
                true => Err(Error::new(&this.path, ErrorKind::Locked, None)),
                false => Ok(()),
            }
        });
        Ok(erasing.await?)
    }

    async fn transact<T: Send + 'static>(
        self: &Arc<Self>,
        behavior: TransactionBehavior,
        work: impl FnOnce(&Transaction<'_>) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StorageError> {
        let this = self.clone();
        let transacting = run_blocking(&self.path, move || {
            if this.is_read_only {
                *this.connection.lock() = this.schema.open_read_only(&this.path)?;
            }
            this.transact_now(behavior, work).map_err(|cause| Error::sqlite(&this.path, cause))
        });
        Ok(transacting.await?)
    }

    /// A writer waits for the lock here, and not in SQLite, so that reads can use the connection.
    fn transact_now<T>(
        &self,
        behavior: TransactionBehavior,
        work: impl FnOnce(&Transaction<'_>) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<T> {
        let (start, is_write) =
            (Instant::now(), matches!(behavior, TransactionBehavior::Immediate));
        let full_wait = self.schema.lock_wait;
        loop {
            let connection = self.connection.lock();
            connection.busy_timeout(if is_write { Duration::ZERO } else { full_wait })?;
            let error = match Transaction::new_unchecked(&connection, behavior) {
                Ok(transaction) => {
                    self.seems_locked.fetch_and(!is_write, Relaxed);
                    connection.busy_timeout(full_wait)?;
                    let outcome = work(&transaction)?;
                    return transaction.commit().map(|()| outcome);
                }
                Err(error) => error,
            };
            connection.busy_timeout(full_wait)?;
            drop(connection);
            if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) {
                return Err(error);
            }
            if start.elapsed()
                > if self.seems_locked.load(Relaxed) { SHORT_LOCK_WAIT } else { full_wait }
            {
                self.seems_locked.store(true, Relaxed);
                return Err(error);
            }
            thread::sleep(start.elapsed().clamp(Duration::from_millis(1), LONGEST_PAUSE));
        }
    }
}

pub(crate) async fn run_blocking<T: Send + 'static>(
    path: &Path,
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let finished = tokio::task::spawn_blocking(work).await;
    finished.map_err(|cause| Error::new(path, ErrorKind::Access, Some(cause.into())))?
}
