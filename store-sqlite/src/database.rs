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

use crate::{Error, ErrorKind, schema::Schema, worker::Worker};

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
    worker: Worker,
}

enum Attempt<T, W> {
    Done(T),
    /// Another process has the lock, so the work has not run.
    Locked(W, rusqlite::Error),
}

impl Database {
    pub(crate) fn open(
        path: &Path,
        schema: &'static Schema,
        is_read_only: bool,
    ) -> Result<Arc<Self>, Error> {
        let connection = if is_read_only { schema.open_read_only(path) } else { schema.open(path) };
        let (path, connection) = (path.to_owned(), Mutex::new(connection?));
        Ok(Arc::new(Self {
            path,
            schema,
            connection,
            is_read_only,
            seems_locked: false.into(),
            worker: Worker::default(),
        }))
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
        let (this, idle) = (self.clone(), Arc::downgrade(self));
        let first_attempt = move || {
            if this.is_read_only {
                *this.connection.lock() = this.schema.open_read_only(&this.path)?;
            }
            this.attempt(behavior, work).map_err(|cause| Error::sqlite(&this.path, cause))
        };
        let release = move || idle.upgrade().iter().for_each(|it| it.release_memory());
        let first_attempt = self.worker.submit(first_attempt, release);
        let lost = |cause| Error::new(&self.path, ErrorKind::Access, Some(Box::new(cause)));
        let (this, work) = match first_attempt.await.map_err(lost)?? {
            Attempt::Done(outcome) => return Ok(outcome),
            Attempt::Locked(work, _) => (self.clone(), work),
        };
        let waiting = move || {
            this.wait_for_lock(behavior, work).map_err(|cause| Error::sqlite(&this.path, cause))
        };
        Ok(run_blocking(&self.path, waiting).await?)
    }

    /// A user has many gateways at rest, and the system's own cache makes reading the pages again cheap.
    fn release_memory(&self) {
        let connection = self.connection.lock();
        connection.flush_prepared_statement_cache();
        let _ = connection.execute_batch("PRAGMA shrink_memory");
    }

    fn attempt<T, W: FnOnce(&Transaction<'_>) -> rusqlite::Result<T>>(
        &self,
        behavior: TransactionBehavior,
        work: W,
    ) -> rusqlite::Result<Attempt<T, W>> {
        let is_write = matches!(behavior, TransactionBehavior::Immediate);
        let (connection, full_wait) = (self.connection.lock(), self.schema.lock_wait);
        connection.busy_timeout(if is_write { Duration::ZERO } else { full_wait })?;
        let begun = Transaction::new_unchecked(&connection, behavior);
        connection.busy_timeout(full_wait)?;
        match begun {
            Ok(transaction) => {
                self.seems_locked.fetch_and(!is_write, Relaxed);
                let outcome = work(&transaction)?;
                transaction.commit().map(|()| Attempt::Done(outcome))
            }
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => {
                Ok(Attempt::Locked(work, error))
            }
            Err(error) => Err(error),
        }
    }

    /// A writer waits here, and neither in SQLite nor on the worker, so that reads can go on.
    fn wait_for_lock<T>(
        &self,
        behavior: TransactionBehavior,
        mut work: impl FnOnce(&Transaction<'_>) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<T> {
        let start = Instant::now();
        loop {
            thread::sleep(start.elapsed().clamp(Duration::from_millis(1), LONGEST_PAUSE));
            let error;
            (work, error) = match self.attempt(behavior, work)? {
                Attempt::Done(outcome) => return Ok(outcome),
                Attempt::Locked(work, error) => (work, error),
            };
            let limit = if self.seems_locked.load(Relaxed) {
                SHORT_LOCK_WAIT
            } else {
                self.schema.lock_wait
            };
            if start.elapsed() > limit {
                self.seems_locked.store(true, Relaxed);
                return Err(error);
            }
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
