//! A limit on how often something may happen.

use std::{num::NonZeroU32, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;

const MINUTE: Duration = Duration::from_secs(60);

/// Allows a number of calls a minute, which may all come in one burst.
///
/// A call has to pass both its caller's rate and its service's, so a call can be given back.
#[derive(Debug)]
pub struct Rate {
    per_minute: NonZeroU32,
    /// When the whole allowance is available again.
    full_at: Mutex<Instant>,
}

impl Rate {
    /// Creates a rate whose whole allowance is available.
    pub fn per_minute(calls: NonZeroU32) -> Self {
        Self { per_minute: calls, full_at: Mutex::new(Instant::now()) }
    }

    /// Returns the number of calls a minute.
    pub fn limit(&self) -> NonZeroU32 {
        self.per_minute
    }

    /// Counts a call. The error is how long to wait until one is allowed.
    pub fn take(&self) -> Result<(), Duration> {
        let (now, mut full_at) = (Instant::now(), self.full_at.lock());
        let after = (*full_at).max(now) + self.interval();
        match (after - now).checked_sub(MINUTE).filter(|wait| !wait.is_zero()) {
            Some(wait) => Err(wait),
            None => {
                *full_at = after;
                Ok(())
            }
        }
    }

    /// Undoes a [`take`](Self::take) for a call that was not made.
    pub fn give_back(&self) {
        *self.full_at.lock() -= self.interval();
    }

    fn interval(&self) -> Duration {
        MINUTE / self.per_minute.get()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_burst_is_allowed_and_then_one_call_for_each_interval() {
        let rate = Rate::per_minute(NonZeroU32::new(3).unwrap());
        assert_eq!([(); 3].map(|()| rate.take()), [Ok(()); 3]);
        assert_eq!(rate.take(), Err(Duration::from_secs(20)));

        rate.give_back();
        assert_eq!(rate.take(), Ok(()));

        tokio::time::advance(Duration::from_secs(3_600)).await;
        assert_eq!((0..10).filter(|_| rate.take().is_ok()).count(), 3);
    }
}
