//! The formats of the two databases, and how a file is brought up to date.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior, config::DbConfig};

use crate::{Error, ErrorKind, files};

pub(crate) struct Schema {
    /// Distinguishes this kind of database from any other SQLite file.
    application_id: i32,
    /// A file's `user_version` counts the migrations applied to it. Released ones never change.
    migrations: &'static [&'static str],
    synchronous: &'static str,
    /// A file up to this size gets an integrity check each time it is opened. Checking a larger
    /// file would noticeably slow down every command.
    checked_up_to: u64,
    /// How long to wait for another process's lock.
    pub(crate) lock_wait: Duration,
}

pub(crate) const STORE: Schema = Schema {
    application_id: i32::from_be_bytes(*b"MCWS"),
    migrations: &[include_str!("migrations/store-1.sql")],
    synchronous: "FULL",
    checked_up_to: 1024 * 1024,
    lock_wait: Duration::from_secs(30),
};

pub(crate) const JOURNAL: Schema = Schema {
    application_id: i32::from_be_bytes(*b"MCWJ"),
    migrations: &[
        include_str!("migrations/journal-1.sql"),
        include_str!("migrations/journal-2.sql"),
        include_str!("migrations/journal-3.sql"),
        include_str!("migrations/journal-4.sql"),
        include_str!("migrations/journal-5.sql"),
        include_str!("migrations/journal-6.sql"),
    ],
    synchronous: "NORMAL",
    checked_up_to: 0,
    lock_wait: Duration::from_secs(5),
};

/// The outer error is a SQLite failure, and the inner error is this crate's rejection of the file.
type Checked<T> = rusqlite::Result<Result<T, ErrorKind>>;

impl Schema {
    pub(crate) fn open(&self, path: &Path) -> Result<Connection, Error> {
        files::ensure_exists(path).map_err(|cause| Error::create(path, cause))?;
        let opened = self.open_existing(path).map_err(|cause| Error::sqlite(path, cause))?;
        opened.map_err(|kind| Error::new(path, kind, None))
    }

    /// Opens a file for reading where nothing can be written, not even SQLite's own side files.
    pub(crate) fn open_read_only(&self, path: &Path) -> Result<Connection, Error> {
        let mut log = path.as_os_str().to_owned();
        log.push("-wal");
        // Without a write-ahead log, the file itself has everything, and needs no index beside it.
        let has_log = Path::new(&log).metadata().is_ok_and(|log| log.len() > 0);
        let encoded = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
        let uri =
            format!("file:{encoded}?{}", if has_log { "readonly_shm=1" } else { "immutable=1" });
        let opened = Connection::open_with_flags(
            uri,
            OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI,
        );
        let checked = opened.and_then(|connection| Ok((self.version(&connection)?, connection)));
        match checked.map_err(|cause| Error::sqlite(path, cause))? {
            (Ok(version), connection) if version == self.migrations.len() => Ok(connection),
            (version, _) => {
                Err(Error::new(path, version.err().unwrap_or(ErrorKind::ReadOnly), None))
            }
        }
    }

    fn open_existing(&self, path: &Path) -> Checked<Connection> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut connection = Connection::open_with_flags(path, flags)?;
        connection.busy_timeout(self.lock_wait)?;
        // Until the file is known to be ours and intact, not even closing may write to it.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        let version = match self.version(&connection)? {
            Ok(version) => version,
            Err(kind) => return Ok(Err(kind)),
        };
        if path.metadata().is_ok_and(|file| file.len() <= self.checked_up_to) {
            let verdict: String =
                connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
            if verdict != "ok" {
                return Ok(Err(ErrorKind::Damaged));
            }
        }
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
        use_wal(&connection, self.lock_wait)?;
        connection.pragma_update(None, "synchronous", self.synchronous)?;
        connection.pragma_update(None, "foreign_keys", true)?;
        // A deleted entry's secrets should not linger in free pages.
        connection.pragma_update(None, "secure_delete", true)?;
        if version < self.migrations.len() {
            return Ok(self.migrate(&mut connection)?.map(|()| connection));
        }
        Ok(Ok(connection))
    }

    fn version(&self, connection: &Connection) -> Checked<usize> {
        // Use one statement, so that another process's migration is seen whole or not at all.
        let query = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                     FROM pragma_application_id, pragma_user_version";
        let (id, version, objects): (i32, i64, i64) =
            connection.query_row(query, [], |row| row.try_into())?;
        Ok(match usize::try_from(version) {
            Ok(0) if id == 0 && objects == 0 => Ok(0),
            _ if id != self.application_id => Err(ErrorKind::Foreign),
            Ok(version) if version <= self.migrations.len() => Ok(version),
            _ => Err(ErrorKind::Newer),
        })
    }

    fn migrate(&self, connection: &mut Connection) -> Checked<()> {
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        // Read the version again, now that the write lock is held.
        let version = match self.version(&transaction)? {
            Ok(version) => version,
            Err(kind) => return Ok(Err(kind)),
        };
        for migration in &self.migrations[version..] {
            transaction.execute_batch(migration)?;
        }
        transaction.pragma_update(None, "application_id", self.application_id)?;
        transaction.pragma_update(None, "user_version", self.migrations.len())?;
        transaction.commit().map(Ok)
    }
}

/// Switches to WAL mode, with retries. That needs an exclusive lock, and SQLite does not wait for
/// the lock as it does for a write.
fn use_wal(connection: &Connection, lock_wait: Duration) -> rusqlite::Result<()> {
    let start = Instant::now();
    loop {
        match connection.pragma_update(None, "journal_mode", "WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && start.elapsed() < lock_wait =>
            {
                std::thread::sleep(Duration::from_millis(5));
            }
            outcome => return outcome,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn schema(migrations: &'static [&'static str]) -> Schema {
        Schema { migrations, ..STORE }
    }

    const FIRST: &str = "CREATE TABLE t (a); INSERT INTO t VALUES (7);";

    fn read(connection: &Connection, query: &str) -> i64 {
        connection.query_row(query, [], |row| row.get(0)).unwrap()
    }

    #[test]
    fn later_migrations_run_once_and_keep_the_data() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.db");
        schema(&[FIRST]).open(&path).unwrap();
        for _ in 0..2 {
            let connection = schema(&[FIRST, "UPDATE t SET a = a + 1"]).open(&path).unwrap();
            assert_eq!(read(&connection, "SELECT a FROM t"), 8);
        }
    }

    #[test]
    fn a_migration_that_fails_leaves_the_old_version_whole() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.db");
        schema(&[FIRST]).open(&path).unwrap();
        schema(&[FIRST, "DELETE FROM t", "NOT SQL"]).open(&path).unwrap_err();
        assert_eq!(read(&schema(&[FIRST]).open(&path).unwrap(), "SELECT a FROM t"), 7);
    }
}
