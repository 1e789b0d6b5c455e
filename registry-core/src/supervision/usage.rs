//! What a service's callers hold of its limits, in all and each on their own.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
};

use parking_lot::Mutex;
use tokio::time::Instant;

use super::Service;
use crate::{CallError, Caller, Denial, is_within_share};

#[derive(Default)]
pub(super) struct Usage {
    pub(super) calls: Counter,
    pub(super) bytes: Counter,
    pub(super) subscriptions: Counter,
    pub(super) last_call_ended: Mutex<Option<Instant>>,
    /// Set when a call times out. After that, a call in flight no longer excuses a missed probe.
    pub(super) timed_out: AtomicBool,
}

impl Usage {
    /// Returns whether a call is in flight, or has ended at `since` or later.
    pub(super) fn has_had_call(&self, since: Instant) -> bool {
        self.calls.total() > 0 || self.last_call_ended.lock().is_some_and(|ended| ended >= since)
    }
}

#[derive(Default)]
pub(super) struct Counter {
    total: AtomicUsize,
    /// The part of each caller who has an identity, by its key. Keys are digests, so comparing them
    /// ends at their first bytes, and is cheaper than hashing them.
    shares: Mutex<BTreeMap<Arc<str>, usize>>,
}

impl Counter {
    pub(super) fn total(&self) -> usize {
        self.total.load(SeqCst)
    }
}

/// An amount that was added to a counter, and is subtracted again on drop.
pub(super) struct Reservation<'a> {
    counter: &'a Counter,
    amount: usize,
    holder: Option<&'a Arc<str>>,
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.counter.total.fetch_sub(self.amount, SeqCst);
        let Some(holder) = self.holder else { return };
        let mut shares = self.counter.shares.lock();
        match shares.get_mut(holder) {
            Some(share) if *share > self.amount => *share -= self.amount,
            _ => _ = shares.remove(holder),
        }
    }
}

pub(super) struct RecordEndOnDrop<'a>(pub(super) &'a Usage);

impl Drop for RecordEndOnDrop<'_> {
    fn drop(&mut self) {
        *self.0.last_call_ended.lock() = Some(Instant::now());
    }
}

impl Service {
    /// Adds `amount` to `counter`, unless that is at its `limit`, or `caller` has its share of it.
    pub(super) fn reserve<'a>(
        &self,
        counter: &'a Counter,
        caller: &'a Caller,
        amount: usize,
        (limit, unit): (usize, &'static str),
    ) -> Result<Reservation<'a>, CallError> {
        let free = limit.saturating_sub(counter.total.fetch_add(amount, SeqCst));
        let holder = caller.identity.as_ref().map(|it| &it.key);
        let holds = holder.map_or(0, |holder| {
            let mut shares = counter.shares.lock();
            match shares.get_mut(holder) {
                Some(share) => std::mem::replace(share, *share + amount),
                None => shares.insert(holder.clone(), amount).unwrap_or(0),
            }
        });
        let reservation = Reservation { counter, amount, holder };
        match free {
            0 => Err(self.busy(limit, unit)),
            _ if is_within_share(holds, free) => Ok(reservation),
            _ => Err(self.over_share(holds, unit)),
        }
    }

    pub(super) fn busy(&self, limit: usize, unit: &'static str) -> CallError {
        CallError::busy(self.id.to_string(), limit, unit)
    }

    pub(super) fn over_share(&self, holds: usize, unit: &str) -> CallError {
        CallError::denied(
            Denial::Share,
            format!(
                "{} is busy: it has {holds} {unit} for you, which is the limit for one caller now; try again later",
                self.id
            ),
        )
    }
}
