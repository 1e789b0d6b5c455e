//! The one count of bytes by which log lines and call records are numbered, and the oldest dropped.

use mcpweave_registry_core::storage::Cursor;
use rusqlite::{Connection, Result};

/// What SQLite spends on a row besides its texts, generously.
const ROW_BYTES: usize = 32;

pub(crate) struct Count(u64);

impl Count {
    pub(crate) fn read(connection: &Connection) -> Result<Self> {
        let last = "SELECT max((SELECT coalesce(max(sequence), 0) FROM logs),
                               (SELECT coalesce(max(sequence), 0) FROM calls))";
        connection.prepare_cached(last)?.query_row([], |row| row.get(0)).map(Self)
    }

    /// The number of a further row.
    pub(crate) fn add(&mut self, text_bytes: usize) -> u64 {
        self.0 += (ROW_BYTES + text_bytes) as u64;
        self.0
    }

    pub(crate) fn keep_last(self, bytes: u64, connection: &Connection) -> Result<()> {
        let deletions =
            ["DELETE FROM logs WHERE sequence < ?", "DELETE FROM calls WHERE sequence < ?"];
        deletions.iter().try_for_each(|deletion| {
            connection.prepare_cached(deletion)?.execute([self.0.saturating_sub(bytes)]).map(drop)
        })
    }
}

pub(crate) fn append_calls(
    connection: &Connection,
    batches: Vec<String>,
    limit: u64,
) -> Result<()> {
    let mut count = Count::read(connection)?;
    let mut write = connection.prepare_cached("INSERT INTO calls VALUES (?, ?)")?;
    for batch in batches {
        write.execute((count.add(batch.len()), batch))?;
    }
    count.keep_last(limit, connection)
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
