//! What waits for clients to read it.
//!
//! A slow client cannot be waited for, since that would hold up every other that shares a server.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use bytes::Bytes;
use tokio::sync::Notify;

/// An answer up to this size is always sent: there is only one for each open request.
pub(super) const SMALL_ANSWER_BYTES: usize = 16 * 1024;
/// What one stream may have waiting, before progress and logs are dropped.
const MAX_QUEUED_BYTES: usize = 1024 * 1024;

/// The bytes of a whole front.
pub(super) struct Backlog {
    bytes: AtomicUsize,
    pub(super) limit: usize,
    shrunk: Notify,
}

struct Counted(Vec<u8>, Arc<Backlog>);

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.1.bytes.fetch_sub(self.0.len(), SeqCst);
        self.1.shrunk.notify_waiters();
    }
}

impl Backlog {
    pub(super) fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { bytes: AtomicUsize::new(0), limit, shrunk: Notify::new() })
    }

    pub(super) fn is_full(&self) -> bool {
        self.bytes.load(SeqCst) >= self.limit
    }

    /// Counts `message` until it has been written, or is dropped.
    pub(super) fn count(self: &Arc<Self>, message: Vec<u8>) -> Bytes {
        self.bytes.fetch_add(message.len(), SeqCst);
        Bytes::from_owner(Counted(message, self.clone()))
    }

    /// Resolves once there is room enough for the answers to further requests.
    pub(super) async fn has_room(&self) {
        loop {
            let shrunk = self.shrunk.notified();
            if self.bytes.load(SeqCst) <= self.limit / 4 {
                return;
            }
            shrunk.await;
        }
    }
}

/// How much a client would miss a message.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Weight {
    /// Progress and logs, which go when there is no room.
    Passing,
    /// Word of a change. It has room of its own, and waits only once however often it is said.
    Change,
    /// What someone waits on.
    Needed,
}

/// The messages of one stream.
#[derive(Default)]
pub(super) struct Queue {
    messages: VecDeque<Bytes>,
    bytes: usize,
}

impl Queue {
    /// Says whether the client will get it.
    pub(super) fn push(
        &mut self,
        message: Vec<u8>,
        weight: Weight,
        backlog: &Arc<Backlog>,
    ) -> bool {
        let has_room = match weight {
            Weight::Passing => self.bytes < MAX_QUEUED_BYTES && !backlog.is_full(),
            Weight::Change => self.bytes < 2 * MAX_QUEUED_BYTES,
            Weight::Needed => self.bytes < MAX_QUEUED_BYTES || !backlog.is_full(),
        };
        if has_room && !(weight == Weight::Change && self.messages.iter().any(|it| *it == message))
        {
            self.bytes += message.len();
            self.messages.push_back(backlog.count(message));
        }
        has_room
    }

    pub(super) fn pop(&mut self) -> Option<Bytes> {
        self.messages.pop_front().inspect(|message| self.bytes -= message.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_cut_off_and_leaves_room_for_word_of_a_change() {
        let (backlog, mut queue) = (Backlog::new(usize::MAX), Queue::default());
        let taken = (0..10_000).filter(|_| queue.push(vec![0; 1_024], Weight::Passing, &backlog));
        assert_eq!(taken.count(), 1_024);
        for _ in 0..3 {
            assert!(queue.push(b"changed".into(), Weight::Change, &backlog));
        }
        let left: Vec<_> = std::iter::from_fn(|| queue.pop()).skip(1_024).collect();
        assert_eq!(left, ["changed"]);
        assert_eq!(backlog.bytes.load(SeqCst), "changed".len());
    }
}
