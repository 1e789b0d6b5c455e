//! Keeps a peer that floods us with messages from delaying everyone else on the same thread.

use std::time::{Duration, Instant};

/// Other tasks get a turn after this much work.
const SLICE: Duration = Duration::from_micros(15);
/// After this much work without a break, the reader rests, which also slows the sender down.
const BURST: Duration = Duration::from_micros(250);
/// It rests this many times as long as it has worked.
const REST_FACTOR: u32 = 4;
const MAX_REST: Duration = Duration::from_millis(20);
/// A gap of this length between messages is a break.
const BREAK: Duration = Duration::from_millis(1);

/// Limits the share of a thread that one peer's unrequested messages take.
#[derive(Debug, Default)]
pub struct Pacer {
    since_turn: Duration,
    since_rest: Duration,
    last_ended: Option<Instant>,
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
        let work = began.elapsed();
        self.since_turn += work;
        self.since_rest += work;
        if self.since_rest >= BURST && self.last_ended.is_some() {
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
    async fn a_lone_message_is_not_delayed_and_a_flood_rests_longer_than_it_works() {
        let (mut pacer, start) = (Pacer::default(), tokio::time::Instant::now());
        let long_ago = Pacer::now() - Duration::from_secs(1);
        pacer.pace(long_ago).await;
        assert_eq!(start.elapsed(), Duration::ZERO);
        pacer.pace(long_ago).await;
        assert_eq!(start.elapsed(), MAX_REST);
    }
}
