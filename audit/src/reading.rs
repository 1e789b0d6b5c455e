//! Reads the events of the store and of the journal as one list.

use std::{
    collections::VecDeque,
    ops::RangeInclusive,
    time::{Duration, SystemTime},
};

use mcpweave_registry_core::{
    monitor::{Actor, ActorKind, Event, EventKind},
    storage::StorageError,
};

use crate::{Audit, KIND, changes::is_of_retention, store::events_in};

const BATCHES_PER_READ: usize = 64;
/// An open end of a period. Another machine's clock may be ahead of ours.
const FAR_AHEAD: Duration = Duration::from_secs(100 * 366 * 24 * 60 * 60);

/// Which events to read. An event must match every filter that is set.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Query {
    /// Selects the events at this time or later.
    pub since: Option<SystemTime>,
    /// Selects the events at this time or earlier.
    pub until: Option<SystemTime>,
    /// Selects the events of this actor, and the decisions about their calls. It is a name, which may
    /// follow `user:` or `token:`.
    pub caller: Option<String>,
    /// Selects the events of this kind.
    pub kind: Option<EventKind>,
}

/// The events that match a query, which are read a page at a time, since there may be millions.
pub struct Events {
    audit: Audit,
    query: Query,
    period: RangeInclusive<SystemTime>,
    /// The store's events that are still to be given, the oldest first.
    changes: VecDeque<Event>,
    /// The number of the journal's last batch that was read, or `None` after the last.
    position: Option<u64>,
    gaps: usize,
}

type Period = RangeInclusive<SystemTime>;

impl Query {
    /// A change of the retention never expires.
    pub(crate) fn selects_stored(&self, event: &Event, asked: &Period, kept: &Period) -> bool {
        self.matches(event)
            && if is_of_retention(event) { asked } else { kept }.contains(&event.time())
    }
    pub(crate) fn matches(&self, event: &Event) -> bool {
        let is_caller = |wanted: &String| {
            names(&event.actor, wanted)
                || event.details.get("caller").is_some_and(|name| name == wanted)
        };
        self.kind.is_none_or(|kind| kind == event.kind)
            && self.caller.as_ref().is_none_or(is_caller)
    }
}

fn names(actor: &Actor, wanted: &str) -> bool {
    let bare = match actor.kind {
        ActorKind::User => wanted.strip_prefix("user:"),
        ActorKind::Token => wanted.strip_prefix("token:"),
        _ => None,
    };
    actor.name.as_deref().is_some_and(|name| name == wanted || Some(name) == bare)
}

impl Audit {
    /// Returns the period that `query` asks for, and the part of it whose events are still kept.
    pub(crate) async fn periods(&self, query: &Query) -> Result<(Period, Period), StorageError> {
        let asked = query.since.unwrap_or(SystemTime::UNIX_EPOCH)
            ..=query.until.unwrap_or_else(|| SystemTime::now() + FAR_AHEAD);
        let kept = *asked.start().max(&self.oldest_kept().await?)..=*asked.end();
        Ok((asked, kept))
    }
    /// Returns the events that match `query`, the oldest first. A long call may come after later events.
    pub async fn events(&self, query: &Query) -> Result<Events, StorageError> {
        let (asked, period) = self.periods(query).await?;
        let documents = self.store.snapshot(KIND, None).await?.documents;
        let stored: Vec<_> = documents.iter().flat_map(events_in).collect();
        let gaps = stored
            .iter()
            .filter(|it| it.kind == EventKind::Gap && period.contains(&it.time()))
            .count();
        let changes =
            stored.into_iter().filter(|it| query.selects_stored(it, &asked, &period)).collect();
        let position = (query.kind != Some(EventKind::Change)).then_some(0);
        Ok(Events { audit: self.clone(), query: query.clone(), period, changes, position, gaps })
    }
}

impl Events {
    /// Returns the next events, which may be none, or `None` after the last.
    pub async fn next_page(&mut self) -> Result<Option<Vec<Event>>, StorageError> {
        let Some(position) = self.position else {
            return Ok(
                Some(Vec::from(std::mem::take(&mut self.changes))).filter(|rest| !rest.is_empty())
            );
        };
        let batches =
            self.audit.journal.events(self.period.clone(), position, BATCHES_PER_READ).await?;
        self.position = batches.get(BATCHES_PER_READ - 1).map(|(number, _)| *number);
        let all = batches.iter().flat_map(|(_, batch)| Event::all_in(batch));
        let mut page: Vec<_> = all.filter(|event| self.period.contains(&event.time())).collect();
        self.gaps += page.iter().filter(|event| event.kind == EventKind::Gap).count();
        page.retain(|event| self.query.matches(event));

        let end = batches
            .iter()
            .map(|(_, batch)| *batch.period.end())
            .max()
            .filter(|_| self.position.is_some());
        let due = self
            .changes
            .iter()
            .take_while(|change| end.is_none_or(|end| change.time() <= end))
            .count();
        page.extend(self.changes.drain(..due));
        page.sort_by_key(Event::time);
        Ok(Some(page))
    }

    /// Returns how many gaps the period has had so far, also if the query does not select them.
    pub fn gaps(&self) -> usize {
        self.gaps
    }
}
