//! The audit's events on their way to the journal.

use std::{collections::HashMap, num::NonZeroU32, time::SystemTime};

use super::{Actor, Event, EventKind};
use crate::{Rate, storage::EventBatch};

const MAX_QUEUED_EVENTS: usize = 32_768;
/// How much is kept for another try while the journal cannot be written.
const MAX_UNWRITTEN_BYTES: usize = 32 * 1024 * 1024;
/// Anyone can be refused, so strangers must not be able to fill the disk. Beyond this many events a
/// minute, their refusals wait, and the equal ones are counted in one event.
const STRANGERS_REFUSALS_A_MINUTE: NonZeroU32 = NonZeroU32::new(60).unwrap();
const MAX_WAITING_STRANGERS: usize = 1_000;

/// The events that are not calls of tools.
pub(super) struct EventQueue {
    events: Vec<Event>,
    /// The first refusal of each stranger for each reason, with the number of them.
    strangers: HashMap<(Actor, String), (Event, u64)>,
    strangers_rate: Rate,
    dropped: u64,
}

impl Default for EventQueue {
    fn default() -> Self {
        let strangers_rate = Rate::per_minute(STRANGERS_REFUSALS_A_MINUTE);
        Self { events: Vec::new(), strangers: HashMap::new(), strangers_rate, dropped: 0 }
    }
}

impl EventQueue {
    pub(super) fn push(&mut self, mut event: Event) {
        if event.kind == EventKind::Refusal && event.actor.name.is_none() {
            if self.strangers.len() >= MAX_WAITING_STRANGERS {
                event.actor.from = None;
            }
            let reason = event.details.get("reason").and_then(|it| it.as_str()).unwrap_or_default();
            let key = (event.actor.clone(), format!("{} {reason}", event.outcome));
            self.strangers.entry(key).or_insert((event, 0)).1 += 1;
        } else if self.events.len() < MAX_QUEUED_EVENTS {
            self.events.push(event);
        } else {
            self.dropped += 1;
        }
    }

    pub(super) fn has_waiting(&self) -> bool {
        !self.strangers.is_empty()
    }

    /// Returns the events to write, and how many have been dropped.
    pub(super) fn take(&mut self, is_last: bool) -> (Vec<Event>, u64) {
        let due = self.strangers.extract_if(|_, _| is_last || self.strangers_rate.take().is_ok());
        let counted =
            due.map(|(_, (event, count))| event.with("count", (count > 1).then_some(count)));
        self.events.extend(counted);
        (std::mem::take(&mut self.events), std::mem::take(&mut self.dropped))
    }
}

/// The batches that the journal has yet to take, and the events that it will never get.
#[derive(Default)]
pub(super) struct Unwritten {
    batches: Vec<EventBatch>,
    bytes: usize,
    /// How many events were lost, and when the first was.
    lost: Option<(u64, SystemTime)>,
}

impl Unwritten {
    pub(super) fn add(&mut self, batch: EventBatch, events: usize) {
        if self.bytes + batch.text.len() > MAX_UNWRITTEN_BYTES {
            return self.note_lost(events as u64);
        }
        self.bytes += batch.text.len();
        self.batches.push(batch);
    }

    pub(super) fn note_lost(&mut self, events: u64) {
        if events > 0 {
            self.lost.get_or_insert_with(|| (0, SystemTime::now())).0 += events;
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.batches.is_empty() && self.lost.is_none()
    }

    /// Returns all that there is to write, with an event for what was lost.
    pub(super) fn to_batches(&self) -> Vec<EventBatch> {
        let gap = self.lost.and_then(|(count, since)| {
            let seconds = since.elapsed().unwrap_or_default().as_secs() + 1;
            Event::batch_of(
                vec![Event::gap("dropped").with("count", count).with("in_last_sec", seconds)],
                None,
            )
        });
        self.batches.iter().cloned().chain(gap).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_strangers_flood_is_counted_in_few_events() {
        let (mut queue, mut events) = (EventQueue::default(), Vec::new());
        for round in 0..1_000 {
            for request in 0..10 {
                let route = format!("/{round}/{request}");
                queue.push(Event::new(EventKind::Refusal, Actor::default(), &route, "no_token"));
            }
            events.extend(queue.take(round == 999).0);
        }
        assert_eq!(events.len(), 61);
        assert_eq!(
            events.iter().map(|it| it.details["count"].as_u64().unwrap()).sum::<u64>(),
            10_000
        );
    }

    #[test]
    fn what_does_not_fit_becomes_a_gap_with_its_count() {
        let (mut unwritten, now) = (Unwritten::default(), SystemTime::now());
        for _ in 0..3 {
            unwritten.add(EventBatch::new(now..=now, " ".repeat(MAX_UNWRITTEN_BYTES / 2)), 500);
        }
        unwritten.note_lost(7);

        let batches = unwritten.to_batches();
        let [gap] = &Event::all_in(&batches[2])[..] else { panic!("not one event") };
        assert_eq!(
            (batches.len(), gap.kind, &gap.details["count"]),
            (3, EventKind::Gap, &507.into())
        );
    }
}
