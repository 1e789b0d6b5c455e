//! Reads the newest call records first, at a cost that does not grow with the journal.

use std::{fmt, num::ParseIntError, str::FromStr};

use tokio::task::spawn_blocking;

use super::{CallQuery, CallRecord, Monitor};
use crate::storage::{Cursor, StorageError};

/// A busy gateway's batches are large, so the first read takes few. A quiet one's have one call each.
const BATCHES_PER_READ: std::ops::RangeInclusive<usize> = 2..=512;

/// The place of a record in the journal. As text, it can be put in a URL.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallPosition {
    batch: u64,
    index: usize,
}

/// The calls that match a query among a stretch of records.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct CallWindow {
    /// The calls, starting with the one that ended last.
    pub calls: Vec<(CallPosition, CallRecord)>,
    /// How many records were looked at.
    pub searched: usize,
    /// Where the search stopped, unless that was at the oldest record.
    pub stopped_at: Option<CallPosition>,
}

impl Monitor {
    /// Looks back from `before`, or else from the last call, until it has found `limit` calls that match
    /// `query` or has looked at `max_searched`.
    pub async fn latest_calls(
        &self,
        query: &CallQuery,
        before: Option<CallPosition>,
        limit: usize,
        max_searched: usize,
    ) -> Result<CallWindow, StorageError> {
        let mut cursor = before.map_or(u64::MAX, |it| it.batch.saturating_add(1));
        let (mut window, mut count) = (CallWindow::default(), *BATCHES_PER_READ.start());
        let mut batches_read = 0;
        loop {
            let batches = self.0.journal.calls(Cursor::Before(cursor), count).await?;
            let Some(&(oldest, _)) = batches.last() else { return Ok(window) };
            (cursor, batches_read) = (oldest, batches_read + batches.len());
            let query = query.clone();
            // Parsing would hold up the calls that this thread relays.
            let search = spawn_blocking(move || {
                for (batch, text) in batches {
                    let records: Vec<CallRecord> = serde_json::from_str(&text).unwrap_or_default();
                    for (index, record) in records.into_iter().enumerate().rev() {
                        let position = CallPosition { batch, index };
                        if before.is_some_and(|before| position >= before) {
                            continue;
                        }
                        if window.calls.len() >= limit || window.searched >= max_searched {
                            window.stopped_at = Some(CallPosition { batch, index: index + 1 });
                            return window;
                        }
                        window.searched += 1;
                        window.calls.extend(query.matches(&record).then_some((position, record)));
                    }
                }
                window
            });
            window = search.await.map_err(|error| StorageError::Backend(error.into()))?;
            if window.stopped_at.is_some() {
                return Ok(window);
            }
            let wanted = max_searched.saturating_sub(window.searched).saturating_mul(batches_read)
                / window.searched.max(1);
            count = wanted
                .saturating_add(1)
                .min(count * 4)
                .clamp(*BATCHES_PER_READ.start(), *BATCHES_PER_READ.end());
        }
    }
}

impl fmt::Display for CallPosition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.batch, self.index)
    }
}

impl FromStr for CallPosition {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, ParseIntError> {
        let (batch, index) = text.split_once('-').unwrap_or((text, ""));
        Ok(Self { batch: batch.parse()?, index: index.parse()? })
    }
}
