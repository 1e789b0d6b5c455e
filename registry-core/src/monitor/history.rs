//! Reads the call records of all gateways that share a journal.

use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime},
};

use super::{CallRecord, Monitor};
use crate::storage::{Cursor, StorageError};

const BATCHES_PER_READ: usize = 64;

/// Which calls to read. A call must match every filter that is set.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct CallQuery {
    /// Selects the calls of this tool, by its served name or its service's own name for it.
    pub tool: Option<String>,
    /// Selects the calls that reached this service.
    pub service: Option<String>,
    /// Selects the calls of this caller.
    pub caller: Option<String>,
    /// Selects the calls on this surface.
    pub surface: Option<String>,
    /// Selects the calls in the project of this folder.
    pub project: Option<String>,
    /// Selects the calls that failed.
    pub failed: bool,
    /// Selects the calls that began at this time or later.
    pub since: Option<SystemTime>,
}

/// A page of call records, in the order in which the calls ended.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct CallPage {
    /// The records.
    pub records: Vec<CallRecord>,
    /// Whether earlier records were omitted because of the limit.
    pub is_truncated: bool,
    /// The position to pass to [`Monitor::calls_after`] for the next page.
    pub position: u64,
}

/// Statistics for the calls of one tool, across all surfaces.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ToolSummary {
    /// The tool's service, if it has one.
    pub service: Option<String>,
    /// The tool's name in that service.
    pub tool: String,
    /// How many calls there were.
    pub calls: usize,
    /// How many of them failed.
    pub errors: usize,
    /// The median duration.
    pub p50: Duration,
    /// The 99th percentile of the duration.
    pub p99: Duration,
}

impl CallQuery {
    pub(super) fn matches(&self, record: &CallRecord) -> bool {
        let is = |wanted: &Option<String>, value: Option<&str>| {
            wanted.is_none() || wanted.as_deref() == value
        };
        (is(&self.tool, Some(&record.tool)) || is(&self.tool, record.service_tool.as_deref()))
            && is(&self.service, record.service.as_deref())
            && is(&self.caller, record.caller.as_deref())
            && is(&self.surface, record.surface.as_deref())
            && is(&self.project, record.project.as_deref())
            && (!self.failed || record.outcome.is_failure())
            && self.since.is_none_or(|since| record.time() >= since)
    }

    /// Returns a batch's matching records. A later release's batch may be unreadable, giving none.
    fn select(&self, batch: &str) -> Vec<CallRecord> {
        let mut records: Vec<CallRecord> = serde_json::from_str(batch).unwrap_or_default();
        records.retain(|record| self.matches(record));
        records
    }
}

impl Monitor {
    /// Returns the last `limit` calls that match `query`.
    pub async fn calls(&self, query: &CallQuery, limit: usize) -> Result<CallPage, StorageError> {
        let mut records = Vec::new();
        let position = self.walk_back(query, |record| {
            records.push(record);
            records.len() <= limit
        });
        let position = position.await?;
        let is_truncated = records.len() > limit;
        records.truncate(limit);
        records.reverse();
        Ok(CallPage { records, is_truncated, position })
    }

    /// Returns when the oldest recorded call began, if earlier calls that `query` covers are gone.
    pub async fn dropped_before(
        &self,
        query: &CallQuery,
    ) -> Result<Option<SystemTime>, StorageError> {
        if !self.0.journal.retention().await?.has_dropped_calls {
            return Ok(None);
        }
        let first = self.0.journal.calls(Cursor::After(0), 1).await?;
        let records = first.iter().flat_map(|(_, batch)| CallQuery::default().select(batch));
        let oldest = records.map(|record| record.time()).min();
        Ok(oldest.filter(|oldest| query.since.is_none_or(|since| since < *oldest)))
    }

    /// Returns the next page of calls after `position`. It is empty if there are no new calls yet.
    pub async fn calls_after(
        &self,
        query: &CallQuery,
        position: u64,
    ) -> Result<CallPage, StorageError> {
        let batches = self.0.journal.calls(Cursor::After(position), BATCHES_PER_READ).await?;
        Ok(CallPage {
            records: batches.iter().flat_map(|(_, batch)| query.select(batch)).collect(),
            is_truncated: false,
            position: batches.last().map_or(position, |(sequence, _)| *sequence),
        })
    }

    /// Returns the statistics of each tool, the most called first.
    pub async fn summary(&self, query: &CallQuery) -> Result<Vec<ToolSummary>, StorageError> {
        let mut tools = BTreeMap::<_, (Vec<Duration>, usize)>::new();
        let counting = self.walk_back(query, |record| {
            let (durations, errors) =
                tools.entry((record.service.clone(), record.own_name().to_owned())).or_default();
            durations.push(record.duration());
            *errors += usize::from(record.outcome.is_failure());
            true
        });
        counting.await?;
        let summaries = tools.into_iter().map(|((service, tool), (mut durations, errors))| {
            durations.sort_unstable();
            let within = |percent: usize| durations[(durations.len() * percent).div_ceil(100) - 1];
            let (service, calls) = (service.as_deref().map(str::to_owned), durations.len());
            ToolSummary { service, tool, calls, errors, p50: within(50), p99: within(99) }
        });
        let mut summaries: Vec<_> = summaries.collect();
        summaries.sort_by_key(|summary| std::cmp::Reverse(summary.calls));
        Ok(summaries)
    }

    /// Passes the records to `take`, newest first, until it returns `false`. Returns the position
    /// of the newest batch.
    async fn walk_back(
        &self,
        query: &CallQuery,
        mut take: impl FnMut(CallRecord) -> bool,
    ) -> Result<u64, StorageError> {
        let (mut cursor, mut last) = (Cursor::Before(u64::MAX), 0);
        loop {
            let batches = self.0.journal.calls(cursor, BATCHES_PER_READ).await?;
            for (sequence, batch) in &batches {
                (cursor, last) = (Cursor::Before(*sequence), last.max(*sequence));
                if !query.select(batch).into_iter().rev().all(&mut take) {
                    return Ok(last);
                }
            }
            if batches.len() < BATCHES_PER_READ {
                return Ok(last);
            }
        }
    }
}
