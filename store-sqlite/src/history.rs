//! The journal's table of call records.

use mcpweave_registry_core::storage::Cursor;
use rusqlite::{Connection, Result};

use crate::retention;

pub(crate) fn append_calls(connection: &Connection, batches: Vec<String>) -> Result<()> {
    let mut write = connection.prepare_cached("INSERT INTO calls (records) VALUES (?)")?;
    batches.iter().try_for_each(|batch| write.execute([batch]).map(drop))?;
    retention::trim_calls(connection)
}

pub(crate) fn calls(
    connection: &Connection,
    cursor: Cursor,
    limit: usize,
) -> Result<Vec<(u64, String)>> {
    let (select, from) = match cursor {
        Cursor::Before(from) => {
            ("SELECT * FROM calls WHERE sequence < ? ORDER BY 1 DESC LIMIT ?", from)
        }
        Cursor::After(from) => ("SELECT * FROM calls WHERE sequence > ? ORDER BY 1 LIMIT ?", from),
    };
    let numbers = [from, limit as u64].map(|number| i64::try_from(number).unwrap_or(i64::MAX));
    connection.prepare_cached(select)?.query_map(numbers, |row| row.try_into())?.collect()
}
