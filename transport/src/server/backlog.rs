//! Limits the messages that clients have not read yet.
//!
//! We cannot wait for a slow client, since that would block the other clients of the same server.

use std::{
    collections::{HashMap, HashSet, VecDeque, hash_map::Entry},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use bytes::Bytes;
use mcpweave_auth::Principal;
use parking_lot::Mutex;
use tokio::sync::Notify;

/// An answer up to this size is always sent: there is only one for each open request.
pub(super) const SMALL_ANSWER_BYTES: usize = 16 * 1024;
/// How much one stream may have queued before progress and log messages are dropped.
const MAX_QUEUED_BYTES: usize = 1024 * 1024;
const MAX_UNATTENDED_BYTES: usize = 32 * 1024;

/// Counts the bytes that a front holds for its clients, such as the answers that they have not read.
pub(super) struct Backlog {
    bytes: AtomicUsize,
    pub(super) limit: usize,
    /// The bytes of each client that has any, where a front has several clients.
    shares: Mutex<HashMap<Arc<str>, usize>>,
    shrunk: Notify,
}

/// Bytes that count against the backlog until this is dropped.
pub(super) struct Charge {
    bytes: usize,
    backlog: Arc<Backlog>,
    client: Option<Arc<str>>,
}

impl Charge {
    pub(super) fn add(&mut self, bytes: usize) {
        self.bytes += bytes;
        self.backlog.bytes.fetch_add(bytes, SeqCst);
        if let Some(client) = &self.client {
            *self.backlog.shares.lock().entry(client.clone()).or_default() += bytes;
        }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        if let Some(client) = self.client.take()
            && let Entry::Occupied(mut share) = self.backlog.shares.lock().entry(client)
        {
            *share.get_mut() -= self.bytes;
            if *share.get() == 0 {
                share.remove();
            }
        }
        self.backlog.bytes.fetch_sub(self.bytes, SeqCst);
        self.backlog.shrunk.notify_waiters();
    }
}

struct Counted(Vec<u8>, #[expect(dead_code, reason = "it is held")] Charge);

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Backlog {
    pub(super) fn new(limit: usize) -> Arc<Self> {
        let (bytes, shares, shrunk) = Default::default();
        Arc::new(Self { bytes, limit, shares, shrunk })
    }

    pub(super) fn is_full(&self) -> bool {
        self.bytes.load(SeqCst) >= self.limit
    }

    /// Whether `client` may have no more. One of several clients gets half of the limit.
    pub(super) fn is_full_for(&self, client: Option<&Arc<str>>) -> bool {
        let share = client.and_then(|client| self.shares.lock().get(client).copied());
        self.is_full() || share.is_some_and(|bytes| bytes >= self.limit / 2)
    }

    pub(super) fn charge(self: &Arc<Self>, bytes: usize, client: Option<&Arc<str>>) -> Charge {
        let mut charge = Charge { bytes: 0, backlog: self.clone(), client: client.cloned() };
        charge.add(bytes);
        charge
    }

    /// Counts `message` until it has been written, or is dropped.
    pub(super) fn count(self: &Arc<Self>, message: Vec<u8>, client: Option<&Arc<str>>) -> Bytes {
        let charge = self.charge(message.len(), client);
        Bytes::from_owner(Counted(message, charge))
    }

    /// Whether the answers to further requests are likely to fit.
    pub(super) fn has_room(&self) -> bool {
        self.bytes.load(SeqCst) <= self.limit / 4
    }

    pub(super) async fn room(&self) {
        while !self.has_room() {
            let shrunk = self.shrunk.notified();
            if !self.has_room() {
                shrunk.await;
            }
        }
    }
}

/// Returns the key that tells an HTTP client from others: that of its identity, or else `otherwise`.
pub(super) fn client_key(principal: &Principal, otherwise: Option<&Arc<str>>) -> Arc<str> {
    let personal = principal.identity.as_ref().map(|it| &it.key);
    personal.or(otherwise).cloned().unwrap_or_default()
}

/// Decides whether a message may be dropped when its queue is full.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Priority {
    /// Progress and log messages, which are dropped first.
    Droppable,
    /// A change notification. These have extra room, and duplicates are queued only once.
    Change,
    /// A message that someone is waiting for.
    Needed,
}

/// The messages of one stream.
#[derive(Default)]
pub(super) struct Queue {
    messages: VecDeque<Bytes>,
    /// The queued messages that are change notifications.
    changes: HashSet<Bytes>,
    bytes: usize,
}

impl Queue {
    /// Returns whether the message was queued. `backlog` is `None` while no stream is open. One may
    /// never open, so the queue then stays small and does not count against other clients.
    pub(super) fn push(
        &mut self,
        message: Vec<u8>,
        priority: Priority,
        backlog: Option<&Arc<Backlog>>,
    ) -> bool {
        if priority == Priority::Change && self.changes.contains(&*message) {
            return true;
        }
        let has_room = match (priority, backlog) {
            (Priority::Needed, None) => self.bytes < MAX_QUEUED_BYTES,
            (_, None) => self.bytes + message.len() <= MAX_UNATTENDED_BYTES,
            (Priority::Droppable, Some(all)) => self.bytes < MAX_QUEUED_BYTES && !all.is_full(),
            (Priority::Change, Some(_)) => self.bytes < 2 * MAX_QUEUED_BYTES,
            (Priority::Needed, Some(all)) => self.bytes < MAX_QUEUED_BYTES || !all.is_full(),
        };
        if has_room {
            self.bytes += message.len();
            let message = match backlog {
                Some(backlog) => backlog.count(message, None),
                None => message.into(),
            };
            self.changes.extend((priority == Priority::Change).then(|| message.clone()));
            self.messages.push_back(message);
        }
        has_room
    }

    pub(super) fn pop(&mut self) -> Option<Bytes> {
        let message = self.messages.pop_front()?;
        self.bytes -= message.len();
        if !self.changes.is_empty() {
            self.changes.remove(&message);
        }
        Some(message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_cut_off_and_leaves_room_for_word_of_a_change() {
        let (backlog, mut queue) = (Backlog::new(usize::MAX), Queue::default());
        let taken =
            (0..10_000).filter(|_| queue.push(vec![0; 1_024], Priority::Droppable, Some(&backlog)));
        assert_eq!(taken.count(), 1_024);
        for _ in 0..3 {
            assert!(queue.push(b"changed".into(), Priority::Change, Some(&backlog)));
        }
        let left: Vec<_> = std::iter::from_fn(|| queue.pop()).skip(1_024).collect();
        assert_eq!(left, ["changed"]);
        assert_eq!(backlog.bytes.load(SeqCst), "changed".len());
    }

    #[test]
    fn one_client_gets_half_of_the_limit_and_two_get_all() {
        let (backlog, [a, b, c]) = (Backlog::new(100), ["a", "b", "c"].map(Arc::from));
        let mut first = backlog.charge(49, Some(&a));
        assert!(!backlog.is_full_for(Some(&a)));
        first.add(1);
        assert!(backlog.is_full_for(Some(&a)) && !backlog.is_full_for(Some(&b)));
        let second = backlog.charge(50, Some(&b));
        assert!(backlog.is_full_for(Some(&c)));
        drop((first, second));
        assert!(!backlog.is_full_for(Some(&a)) && backlog.shares.lock().is_empty());
    }

    #[test]
    fn a_queue_without_a_stream_stays_small_and_costs_the_front_nothing() {
        let mut queue = Queue::default();
        let taken = (0..=255).filter(|&n| queue.push(vec![n; 1_024], Priority::Change, None));
        assert_eq!(taken.count(), 32);
    }
}
