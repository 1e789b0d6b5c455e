//! Reading the records of all gateways on one journal.

use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime},
};

use super::{CallRecord, Monitor};
use crate::storage::{Cursor, StorageError};

const BATCHES_A_READ: usize = 64;

/// Which calls to read. All that is set has to hold.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct CallQuery {
    /// Only of this tool, by its served name or its service's own.
    pub tool: Option<String>,
    /// Only those that reached this service.
    pub service: Option<String>,
    /// Only this caller's.
    pub caller: Option<String>,
    /// Only on this surface.
    pub surface: Option<String>,
    /// Only those that failed.
    pub failed: bool,
    /// Only those that began at this time or later.
    pub since: Option<SystemTime>,
}

/// Records, in the order in which the calls ended.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct CallPage {
    /// The records.
    pub records: Vec<CallRecord>,
    /// Whether earlier ones were left out for the limit.
    pub is_truncated: bool,
    /// Where [`Monitor::calls_after`] goes on.
    pub position: u64,
}

/// The calls of one tool, on whichever surfaces.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ToolSummary {
    /// Its service, if it has one.
    pub service: Option<String>,
    /// Its name there.
    pub tool: String,
    /// How many calls there were.
    pub calls: usize,
    /// How many of them failed.
    pub errors: usize,
    /// The time within which half of them ended.
    pub p50: Duration,
    /// The time within which 99 in 100 ended.
    pub p99: Duration,
}

impl CallQuery {
    /// The records of a batch that are asked for. One from a later release may be unreadable.
    fn select(&self, batch: &str) -> Vec<CallRecord> {
        let is = |wanted: &Option<String>, value: Option<&str>| {
            wanted.is_none() || wanted.as_deref() == value
        };
        let mut records: Vec<CallRecord> = serde_json::from_str(batch).unwrap_or_default();
        records.retain(|record| {
            (is(&self.tool, Some(&record.tool)) || is(&self.tool, record.service_tool.as_deref()))
                && is(&self.service, record.service.as_deref())
                && is(&self.caller, record.caller.as_deref())
                && is(&self.surface, record.surface.as_deref())
                && (!self.failed || record.outcome.is_failure())
                && self.since.is_none_or(|since| record.time() >= since)
        });
        records
    }
}

impl Monitor {
    /// The last `limit` calls.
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

    /// When the oldest call on record began, if earlier ones that `query` covers have been dropped.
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

    /// Some of the calls that ended after an earlier page, or none if there are none yet.
    pub async fn calls_after(
        &self,
        query: &CallQuery,
        position: u64,
    ) -> Result<CallPage, StorageError> {
        let batches = self.0.journal.calls(Cursor::After(position), BATCHES_A_READ).await?;
        Ok(CallPage {
            records: batches.iter().flat_map(|(_, batch)| query.select(batch)).collect(),
            is_truncated: false,
            position: batches.last().map_or(position, |(sequence, _)| *sequence),
        })
    }

    /// Each tool's figures, the most called first.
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

    /// Gives `take` the records from the last on, for as long as it wants more. Returns the position
    /// of the last.
    async fn walk_back(
        &self,
        query: &CallQuery,
        mut take: impl FnMut(CallRecord) -> bool,
    ) -> Result<u64, StorageError> {
        let (mut cursor, mut last) = (Cursor::Before(u64::MAX), 0);
        loop {
            let batches = self.0.journal.calls(cursor, BATCHES_A_READ).await?;
            for (sequence, batch) in &batches {
                (cursor, last) = (Cursor::Before(*sequence), last.max(*sequence));
                if !query.select(batch).into_iter().rev().all(&mut take) {
                    return Ok(last);
                }
            }
            if batches.len() < BATCHES_A_READ {
                return Ok(last);
            }
        }
    }
}
