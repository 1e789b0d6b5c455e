//! A limit on how often something may happen.

use std::{fmt, num::NonZeroU32, time::Duration};

use async_trait::async_trait;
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

/// Counts rates for several gateways together.
#[async_trait]
pub trait SharedRates: fmt::Debug + Send + Sync {
    /// Like [`Rate::take`], for the rate of `owner` that allows `limit` calls a minute.
    async fn take(&self, owner: &str, limit: NonZeroU32) -> Result<(), Duration>;

    /// Like [`Rate::give_back`].
    async fn give_back(&self, owner: &str, limit: NonZeroU32);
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

    /// Returns how long it takes until the whole allowance is available again.
    pub fn time_to_refill(&self) -> Duration {
        self.full_at.lock().saturating_duration_since(Instant::now())
    }

    /// Takes over the [state](Self::time_to_refill) of the same rate in another process.
    pub fn set_time_to_refill(&self, time: Duration) {
        *self.full_at.lock() = Instant::now() + time.min(MINUTE);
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
