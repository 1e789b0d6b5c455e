//! The journal's table of the records that gateways share.

use std::time::{Duration, SystemTime};

use mcpweave_registry_core::storage::SharedRecord;
use rusqlite::{Connection, OptionalExtension, Result, Row, params};

use crate::events::milliseconds;

const SELECT: &str =
    "SELECT key, version, text, expires_ms - ?1 FROM shared_records WHERE expires_ms > ?1";

fn now() -> i64 {
    milliseconds(SystemTime::now())
}

fn integer(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

fn read(row: &Row<'_>) -> Result<SharedRecord> {
    let [version, left] = [row.get(1)?, row.get(3)?].map(i64::unsigned_abs);
    Ok(SharedRecord::new(row.get(0)?, version, row.get(2)?, Duration::from_millis(left)))
}

pub(crate) fn get(connection: &Connection, key: &str) -> Result<Option<SharedRecord>> {
    connection
        .prepare_cached(&format!("{SELECT} AND key = ?2"))?
        .query_row((now(), key), read)
        .optional()
}

pub(crate) fn after(
    connection: &Connection,
    version: u64,
    limit: usize,
) -> Result<Vec<SharedRecord>> {
    let mut select =
        connection.prepare(&format!("{SELECT} AND version > ?2 ORDER BY version LIMIT ?3"))?;
    select.query_map([now(), integer(version), integer(limit)], read)?.collect()
}

pub(crate) fn write(connection: &Connection, records: &[SharedRecord]) -> Result<Vec<Option<u64>>> {
    let now = now();
    connection
        .prepare_cached("DELETE FROM shared_records WHERE expires_ms <= ?")?
        .execute([now])?;
    let mut replace = connection.prepare_cached(
        "REPLACE INTO shared_records SELECT NULL, ?1, ?2, ?3
         WHERE ?4 = coalesce((SELECT version FROM shared_records WHERE key = ?1), 0)",
    )?;
    let write = |SharedRecord { key, version, text, lifetime, .. }: &SharedRecord| {
        let expires = now.saturating_add(integer(lifetime.as_millis()));
        let written = replace.execute(params![key, expires, text, integer(*version)])?;
        Ok((written > 0).then(|| connection.last_insert_rowid().unsigned_abs()))
    };
    records.iter().map(write).collect()
}
