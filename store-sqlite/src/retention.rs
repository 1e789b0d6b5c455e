//! Limits the size of the logs and the call records, and decides which rows are deleted first.
//!
//! The newest row of a table is never deleted, so that its sequence numbers never restart.

use mcpweave_registry_core::storage::Retention;
use rusqlite::{Connection, OptionalExtension, Result};

pub(crate) fn read(connection: &Connection) -> Result<Retention> {
    connection.query_row("SELECT max_bytes, has_dropped_calls FROM retention", [], |row| {
        Ok(Retention::new(Some(row.get(0)?), row.get(1)?))
    })
}

pub(crate) fn set(connection: &Connection, max_bytes: u64) -> Result<()> {
    let max_bytes = i64::try_from(max_bytes).unwrap_or(i64::MAX);
    connection.execute("UPDATE retention SET max_bytes = ?", [max_bytes]).map(drop)
}

/// Deletes the oldest call records until they fit the limit.
pub(crate) fn trim_calls(connection: &Connection) -> Result<()> {
    let mut drop_oldest = connection.prepare_cached(
        "DELETE FROM calls WHERE sequence = (SELECT min(sequence) FROM calls)
         AND sequence < (SELECT max(sequence) FROM calls)
         AND (SELECT call_bytes > max_bytes FROM retention)",
    )?;
    while drop_oldest.execute([])? > 0 {}
    Ok(())
}

/// Deletes the oldest lines of the largest service log, so a noisy service affects only itself.
pub(crate) fn trim_logs(connection: &Connection) -> Result<()> {
    let mut largest = connection.prepare_cached(
        "SELECT service, bytes, (SELECT sum(bytes) FROM log_sizes) - max_bytes AS excess
         FROM log_sizes, retention WHERE excess > 0 ORDER BY bytes DESC LIMIT 1",
    )?;
    let mut drop_oldest = connection.prepare_cached(
        "DELETE FROM logs WHERE sequence = (SELECT min(sequence) FROM logs WHERE service = ?1)
         AND sequence < (SELECT max(sequence) FROM logs)
         AND (SELECT bytes > ?2 FROM log_sizes WHERE service = ?1)",
    )?;
    while let Some((service, bytes, excess)) =
        largest.query_row([], |row| <(String, i64, i64)>::try_from(row)).optional()?
    {
        // Trim at most an eighth at a time, since another log may then be the largest.
        let target = bytes - excess.min(bytes / 8 + 1);
        if drop_oldest.execute((&service, target))? == 0 {
            break;
        }
        while drop_oldest.execute((&service, target))? > 0 {}
    }
    Ok(())
}
