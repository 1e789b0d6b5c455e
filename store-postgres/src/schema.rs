//! Creates and upgrades the tables.

use mcpweave_registry_core::storage::StorageError;

use crate::{Error, columns::bigint, database::Database};

/// A released migration must never change. A change of the tables is a new file at the end.
const MIGRATIONS: [&str; 1] = [include_str!("migrations/1.sql")];
/// The key of the advisory lock, which spells `mcpweave`.
const LOCK: i64 = i64::from_be_bytes(*b"mcpweave");

pub(crate) async fn migrate(database: &Database) -> Result<(), Error> {
    let found = version(database).await?;
    if found > bigint(MIGRATIONS.len()) {
        return Err(Error::TooNew(found));
    }
    for (next, migration) in (1..).zip(MIGRATIONS).filter(|(next, _)| *next > found) {
        // The lock ends with the transaction, so a pooler cannot leave it behind. Another process may
        // have made this step while we waited for it.
        let step = format!(
            "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
             SELECT pg_advisory_xact_lock({LOCK});
             CREATE TABLE IF NOT EXISTS mcpweave_migrations (version bigint PRIMARY KEY);
             DO $step$ BEGIN
                 INSERT INTO mcpweave_migrations VALUES ({next}) ON CONFLICT DO NOTHING;
                 IF FOUND THEN {migration} END IF;
             END $step$"
        );
        database.maintain(&step).await?;
    }
    Ok(())
}

/// This takes no lock, and needs no right to create tables.
async fn version(database: &Database) -> Result<i64, Error> {
    let unreadable = |error: StorageError| database.failed(error.to_string());
    let table = database
        .query_one("SELECT to_regclass('mcpweave_migrations') IS NOT NULL AS exists", &[])
        .await?;
    if !table.flag("exists").map_err(unreadable)? {
        return Ok(0);
    }
    let last = database
        .query_one("SELECT coalesce(max(version), 0) AS version FROM mcpweave_migrations", &[])
        .await?;
    last.number("version").map(bigint).map_err(unreadable)
}
