//! How fast clients and faults follow one another.

use std::cell::Cell;
use std::time::Duration;

use fastrand::Rng;
use tokio::time::sleep;

/// A greeting that takes this long doubles every rest.
const SLUGGISH: Duration = Duration::from_millis(40);
const LONGEST_STRETCH: f64 = 8.0;

/// Slows the run down on a busy machine, where a fixed load would only make every start time out.
#[derive(Default)]
pub(crate) struct Pace {
    /// A moving average of how long a greeting takes, which needs no upstream.
    greeting: Cell<Duration>,
}

impl Pace {
    pub(crate) fn note_greeting(&self, took: Duration) {
        self.greeting.update(|average| (average * 7 + took) / 8);
    }

    /// A [`pause`] that is stretched while the gateway is slow.
    pub(crate) async fn rest(&self, rng: &mut Rng, longest: u64) {
        let stretch = 1.0 + self.greeting.get().div_duration_f64(SLUGGISH);
        sleep(up_to(rng, longest).mul_f64(stretch.min(LONGEST_STRETCH))).await;
    }
}

/// Sleeps for a random time, of at most `longest` milliseconds.
pub(crate) async fn pause(rng: &mut Rng, longest: u64) {
    sleep(up_to(rng, longest)).await;
}

fn up_to(rng: &mut Rng, longest: u64) -> Duration {
    Duration::from_millis(rng.u64(..=longest))
}
