//! Slows a caller who floods the gateway, but only while someone else would have to wait for it.
//!
//! One thread relays all calls, so a request waits behind every request that arrived before it. A
//! caller floods if it sends both faster than [`INTERVAL`] allows and several requests at once.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

/// The time between the requests of a caller who is being slowed.
const INTERVAL: Duration = Duration::from_millis(1);
/// How far a caller may be ahead of that pace before it counts as fast.
const BURST: Duration = Duration::from_millis(100);
/// A fast caller with no more requests than this in flight holds up nobody for long.
const HARMLESS_IN_FLIGHT: usize = 2;
/// How long a caller counts as present, or as flooding, after its last such request.
const MEMORY: Duration = Duration::from_secs(2);

/// What the callers of one gateway know about each other.
#[derive(Debug, Default)]
pub struct Fairness {
    /// The last two callers who were not flooding, each with the time of its last request.
    quiet: Mutex<[Option<(usize, Instant)>; 2]>,
}

/// One caller's recent traffic.
#[derive(Debug)]
pub struct Traffic {
    fairness: Arc<Fairness>,
    /// Whether others are slowed for this caller's sake.
    is_protected: bool,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    in_flight: usize,
    /// When the caller's requests so far would have been sent, had they kept to the pace.
    paced_until: Instant,
    flooded_at: Option<Instant>,
}

/// Counts a request as in flight until it is dropped.
#[derive(Debug)]
pub struct Turn<'a>(&'a Traffic);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.state.lock().in_flight -= 1;
    }
}

impl Fairness {
    /// Notes a request of `caller`, and returns whether another caller, who is not flooding, is present.
    fn note(&self, caller: usize, is_quiet: bool, now: Instant) -> bool {
        let mut quiet = self.quiet.lock();
        if is_quiet {
            if quiet[0].is_some_and(|(last, _)| last != caller) {
                quiet[1] = quiet[0];
            }
            quiet[0] = Some((caller, now));
        }
        quiet.iter().flatten().any(|&(other, time)| other != caller && now - time < MEMORY)
    }
}

impl Traffic {
    /// Creates the traffic of a new caller of the gateway that has this `fairness`.
    pub fn new(fairness: Arc<Fairness>) -> Self {
        let state = State { in_flight: 0, paced_until: Instant::now(), flooded_at: None };
        Self { fairness, is_protected: true, state: Mutex::new(state) }
    }

    /// Creates the traffic of the requests that are refused. They are slowed, but slow nobody.
    pub fn of_strangers(fairness: Arc<Fairness>) -> Self {
        Self { is_protected: false, ..Self::new(fairness) }
    }

    /// Waits until the caller's next request may be handled. That is at once, unless it is flooding.
    pub async fn turn(&self) -> Turn<'_> {
        let now = Instant::now();
        let (is_fast, is_quiet) = {
            let mut state = self.state.lock();
            state.in_flight += 1;
            let is_fast = state.paced_until > now + BURST;
            if !is_fast {
                state.paced_until = state.paced_until.max(now) + INTERVAL;
            } else if state.in_flight > HARMLESS_IN_FLIGHT {
                state.flooded_at = Some(now);
            }
            (is_fast, state.flooded_at.is_none_or(|time| now - time >= MEMORY))
        };
        let turn = Turn(self);
        if self.fairness.note(std::ptr::from_ref(self).addr(), is_quiet && self.is_protected, now)
            && is_fast
        {
            Box::pin(self.wait_if_flooding(now)).await;
        }
        turn
    }

    async fn wait_if_flooding(&self, now: Instant) {
        // A request that is answered without any waiting overlaps no other. This lets those that
        // have arrived together be counted together.
        tokio::task::yield_now().await;
        let due = {
            let mut state = self.state.lock();
            if state.in_flight <= HARMLESS_IN_FLIGHT {
                return;
            }
            state.flooded_at = Some(now);
            state.paced_until += INTERVAL;
            state.paced_until - BURST
        };
        sleep_until(due).await;
    }
}

#[cfg(test)]
mod tests {
    use tokio::task::{JoinSet, yield_now};

    use super::*;

    /// Returns how long `caller` takes for 1,000 requests, with `at_once` of them in flight.
    async fn time_of(caller: &Arc<Traffic>, at_once: usize) -> Duration {
        let (start, mut senders) = (Instant::now(), JoinSet::new());
        for _ in 0..at_once {
            let caller = caller.clone();
            senders.spawn(async move {
                for _ in 0..1_000 / at_once {
                    drop(caller.turn().await);
                    yield_now().await;
                }
            });
        }
        senders.join_all().await;
        start.elapsed()
    }

    #[tokio::test(start_paused = true)]
    async fn a_flood_is_slowed_only_while_another_caller_is_present() {
        let fairness = Arc::new(Fairness::default());
        let [flooder, other] = [(); 2].map(|()| Arc::new(Traffic::new(fairness.clone())));
        assert_eq!(time_of(&flooder, 20).await, Duration::ZERO);

        drop(other.turn().await);
        assert!(time_of(&flooder, 20).await >= INTERVAL * 900);
        assert_eq!(time_of(&other, 1).await, Duration::ZERO, "one at a time is no flood");

        tokio::time::advance(MEMORY).await;
        assert_eq!(time_of(&flooder, 20).await, Duration::ZERO);
    }
}
