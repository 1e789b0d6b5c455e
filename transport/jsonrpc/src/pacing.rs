//! Keeps a peer that floods us with messages from delaying everyone else on the same thread.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::{Duration, Instant},
};

/// Other tasks get a turn after this much work.
const SLICE: Duration = Duration::from_micros(15);
/// After this much work without a break, the reader rests if clients have sent requests meanwhile.
/// That slows the sender down too.
const BURST: Duration = Duration::from_micros(250);
/// It rests this many times as long as it has worked.
const REST_FACTOR: u32 = 4;
const MAX_REST: Duration = Duration::from_millis(20);
/// A gap of this length between messages is a break.
const BREAK: Duration = Duration::from_millis(1);
/// How long a client's request makes a flooding reader rest.
const CONTENTION: Duration = Duration::from_millis(100);

/// Counts the requests of this process's clients.
static REQUESTS: AtomicU64 = AtomicU64::new(0);

/// Notes that a client has sent a request. While none does, a flood delays no one.
pub fn note_request() {
    REQUESTS.fetch_add(1, Relaxed);
}

/// Limits the share of a thread that one peer's unrequested messages take.
#[derive(Debug, Default)]
pub struct Pacer {
    since_turn: Duration,
    since_rest: Duration,
    last_ended: Option<Instant>,
    requests_seen: Option<u64>,
    contended_until: Option<Instant>,
}

impl Pacer {
    /// Returns the time to pass to [`pace`](Self::pace). It is the real time, even in a test.
    pub fn now() -> Instant {
        Instant::now()
    }

    /// Counts the work on one message since `began`, and waits if there has been too much of it.
    pub async fn pace(&mut self, began: Instant) {
        if self.last_ended.is_some_and(|last| began.saturating_duration_since(last) > BREAK) {
            *self = Self::default();
        }
        let (now, requests) = (Self::now(), REQUESTS.load(Relaxed));
        if self.requests_seen.replace(requests).is_some_and(|seen| seen != requests) {
            self.contended_until = Some(now + CONTENTION);
        }
        self.since_turn += now - began;
        self.since_rest += now - began;
        if self.since_rest >= BURST && self.contended_until.is_some_and(|until| now < until) {
            tokio::time::sleep(MAX_REST.min(self.since_rest * REST_FACTOR)).await;
            (self.since_turn, self.since_rest) = Default::default();
        } else if self.since_turn >= SLICE {
            tokio::task::yield_now().await;
            self.since_turn = Duration::ZERO;
        }
        self.last_ended = Some(Self::now());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_flood_rests_only_once_a_client_has_sent_a_request() {
        let (mut pacer, start) = (Pacer::default(), tokio::time::Instant::now());
        let long_ago = Pacer::now() - Duration::from_secs(1);
        pacer.pace(long_ago).await;
        pacer.pace(long_ago).await;
        assert_eq!(start.elapsed(), Duration::ZERO);
        note_request();
        pacer.pace(long_ago).await;
        assert_eq!(start.elapsed(), MAX_REST);
    }
}
