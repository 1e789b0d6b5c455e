//! The journal's table of the audit's events.

use std::{
    ops::RangeInclusive,
    path::Path,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use mcpweave_registry_core::storage::EventBatch;
use rusqlite::{Connection, Result, params};

use crate::lease;

pub(crate) fn milliseconds(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis().try_into().unwrap_or(0))
}

pub(crate) fn append(connection: &Connection, batches: &[EventBatch]) -> Result<()> {
    let mut write = connection.prepare_cached("INSERT INTO events VALUES (NULL, ?, ?, ?)")?;
    batches.iter().try_for_each(|EventBatch { period, text, .. }| {
        write
            .execute(params![milliseconds(*period.start()), milliseconds(*period.end()), text])
            .map(drop)
    })
}

pub(crate) fn find(
    connection: &Connection,
    period: RangeInclusive<SystemTime>,
    after: u64,
    limit: usize,
) -> Result<Vec<(u64, EventBatch)>> {
    // The index gives the first number in the period, so that older batches are not read at all.
    let sql = "SELECT sequence, first_ms, last_ms, events FROM events
         WHERE sequence > iif(?3 > 0, ?3, (SELECT min(+sequence) - 1 FROM events WHERE last_ms >= ?1))
         AND +last_ms >= ?1 AND first_ms <= ?2 ORDER BY sequence LIMIT ?4";
    select(connection, sql, period, after, limit)
}

pub(crate) fn latest(
    connection: &Connection,
    period: RangeInclusive<SystemTime>,
    skip: usize,
    limit: usize,
) -> Result<Vec<(u64, EventBatch)>> {
    let sql = "SELECT sequence, first_ms, last_ms, events FROM events WHERE last_ms >= ?1 AND first_ms <= ?2
         ORDER BY last_ms DESC, first_ms DESC, sequence DESC LIMIT ?4 OFFSET ?3";
    select(connection, sql, period, skip as u64, limit)
}

fn select(
    connection: &Connection,
    sql: &str,
    period: RangeInclusive<SystemTime>,
    position: u64,
    limit: usize,
) -> Result<Vec<(u64, EventBatch)>> {
    let [start, end] = [period.start(), period.end()].map(|time| milliseconds(*time));
    let mut select = connection.prepare_cached(sql)?;
    let rows = select.query_map(
        params![start, end, position, i64::try_from(limit).unwrap_or(i64::MAX)],
        |row| {
            let (sequence, first, last, text) = row.try_into()?;
            let [first, last] = [first, last].map(|time| UNIX_EPOCH + Duration::from_millis(time));
            Ok((sequence, EventBatch::new(first..=last, text)))
        },
    )?;
    rows.collect()
}

pub(crate) fn delete_before(connection: &Connection, time: SystemTime) -> Result<()> {
    connection.execute("DELETE FROM events WHERE last_ms < ?", [milliseconds(time)]).map(drop)
}

pub(crate) fn set_last_batch(
    connection: &Connection,
    gateway: u64,
    text: Option<String>,
) -> Result<()> {
    match text {
        Some(text) => {
            connection.execute("REPLACE INTO last_batches VALUES (?, ?)", params![gateway, text])
        }
        None => connection.execute("DELETE FROM last_batches WHERE gateway = ?", [gateway]),
    }
    .map(drop)
}

/// Appends the last batch of each gateway that has died. `leases` is the folder of their lock files.
pub(crate) fn append_last_batches(connection: &Connection, leases: &Path) -> Result<()> {
    let mut select = connection.prepare("SELECT gateway, events FROM last_batches")?;
    let all: Vec<(u64, String)> =
        select.query_map([], |row| row.try_into())?.collect::<Result<_>>()?;
    for (gateway, text) in all.into_iter().filter(|(gateway, _)| !lease::is_alive(leases, *gateway))
    {
        let now = SystemTime::now();
        append(connection, &[EventBatch::new(now..=now, text)])?;
        set_last_batch(connection, gateway, None)?;
    }
    Ok(())
}
