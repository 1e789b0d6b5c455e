//! Reads the newest events first, a page at a time, at a cost that does not grow with the audit.

use std::{
    cmp::Reverse,
    collections::HashSet,
    sync::Arc,
    time::{Duration, SystemTime},
};

use mcpweave_registry_core::{
    monitor::{Event, EventKind},
    storage::StorageError,
};

use crate::{Audit, KIND, Query, store::events_in};

const BATCHES_PER_READ: usize = 8;
/// The resolution of an event's time.
const TICK: Duration = Duration::from_micros(1);
/// A journal may round the end of a batch down by up to this much.
const ROUNDING: Duration = Duration::from_micros(999);

/// Some events, the newest first.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Page {
    /// The events.
    pub events: Vec<Event>,
    /// The [`until`](Query::until) that gives the next page, if there may be one.
    pub next_until: Option<SystemTime>,
}

/// The store's events by time, with the revision at which they were read.
pub(crate) type StoredChanges = Option<(u64, Arc<Vec<Event>>)>;

impl Audit {
    /// A store is read whole, so the result is kept until the store changes.
    async fn stored_changes(&self) -> Result<Arc<Vec<Event>>, StorageError> {
        let (mut known, revision) =
            (self.stored_changes.lock().await, self.store.revision().await?);
        if let Some((_, events)) = known.as_ref().filter(|(read_at, _)| *read_at == revision) {
            return Ok(events.clone());
        }
        let documents = self.store.snapshot(KIND, None).await?.documents;
        let parsing = tokio::task::spawn_blocking(move || {
            let mut events: Vec<_> = documents.iter().flat_map(events_in).collect();
            events.sort_by_key(Event::time);
            Arc::new(events)
        });
        let events = parsing.await.map_err(|error| StorageError::Backend(error.into()))?;
        Ok(known.insert((revision, events)).1.clone())
    }
    /// Returns the last `limit` events that match `query`, and any others of the same instant.
    ///
    /// It gives up after it has looked at about `max_searched` events, so a page may be short or
    /// empty and still have a next one.
    pub async fn latest(
        &self,
        query: &Query,
        limit: usize,
        max_searched: usize,
    ) -> Result<Page, StorageError> {
        let (asked, period) = self.periods(query).await?;
        let mut events = Vec::<Event>::new();
        let changes = self.stored_changes().await?;
        let until = changes.partition_point(|it| it.time() <= *period.end());
        for change in
            changes[..until].iter().rev().filter(|it| query.selects_stored(it, &asked, &period))
        {
            events.push(change.clone());
            // This one shows that there is a next page.
            if events.get(limit.saturating_sub(1)).is_some_and(|last| change.time() < last.time()) {
                break;
            }
        }
        // Every event after this time has been read.
        let mut unread_until = None;
        let (mut seen, mut skipped, mut searched) = (HashSet::new(), 0, 0);
        'reading: while query.kind != Some(EventKind::Change) {
            let batches =
                self.journal.latest_events(period.clone(), skipped, BATCHES_PER_READ).await?;
            skipped += batches.len();
            // A batch that is added meanwhile makes another one come twice.
            for (_, batch) in batches.iter().filter(|(number, _)| seen.insert(*number)) {
                let end = *batch.period.end() + ROUNDING;
                let is_full = || events.iter().filter(|event| event.time() > end).count() >= limit;
                if end < *period.end() && (searched >= max_searched || is_full()) {
                    unread_until = Some(end);
                    break 'reading;
                }
                let all = Event::all_in(batch);
                searched += all.len();
                // Other tasks get a turn between two batches.
                tokio::task::yield_now().await;
                events.extend(
                    all.into_iter().filter(|it| period.contains(&it.time()) && query.matches(it)),
                );
            }
            if batches.len() < BATCHES_PER_READ {
                break;
            }
        }
        events.sort_by_key(|event| Reverse(event.time()));
        let last_wanted = events.get(limit.saturating_sub(1)).map(Event::time);
        let beyond_limit =
            last_wanted.filter(|&time| events.last().is_some_and(|it| it.time() < time));
        let next_until = unread_until.max(beyond_limit.and_then(|time| time.checked_sub(TICK)));
        events.retain(|event| next_until.is_none_or(|until| event.time() > until));
        Ok(Page { events, next_until })
    }
}

#[cfg(test)]
mod tests {

    use mcpweave_registry_core::storage::{EventBatch, Journal, MemoryJournal, MemoryStore};
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn pages_give_every_match_once_also_from_overlapping_batches() {
        let (journal, start) =
            (Arc::new(MemoryJournal::default()), SystemTime::now() - Duration::from_secs(600));
        let at = |second: u64| start + Duration::from_secs(second);
        let micros =
            |second| at(second).duration_since(SystemTime::UNIX_EPOCH).unwrap().as_micros() as u64;
        // The third batch has only a long call, which began before those of the first two.
        let batches: [&[u64]; 5] = [&[10, 11, 11, 11], &[12, 30], &[5], &[13, 14, 15], &[31]];
        for seconds in batches {
            let event = |&second: &u64| json!({"time_us": micros(second), "kind": "call", "actor": {"kind": "client", "name": format!("c{}", second % 5)}, "target": second.to_string(), "outcome": "ok"});
            let text = json!({"events": Vec::from_iter(seconds.iter().map(event))}).to_string();
            let period = at(seconds[0])..=at(seconds[seconds.len() - 1]);
            journal.append_events(vec![EventBatch::new(period, text)]).await.unwrap();
        }
        let audit = Audit::new(Arc::new(MemoryStore::default()), journal);

        for (caller, expected) in
            [(None, "31 30 15 14 13 12 11 11 11 10 5"), (Some("c0"), "30 15 10 5")]
        {
            for (limit, max_searched) in [(1, 100), (2, 1), (3, 4), (50, 1), (50, 100)] {
                let (mut query, mut found) =
                    (Query { caller: caller.map(Into::into), ..Query::default() }, Vec::new());
                loop {
                    let page = audit.latest(&query, limit, max_searched).await.unwrap();
                    found.extend(page.events.into_iter().map(|event| event.target));
                    let Some(until) = page.next_until else { break };
                    query.until = Some(until);
                }
                assert_eq!(found.join(" "), expected, "{limit} of at most {max_searched}");
            }
        }
    }
}
