//! Keeps state in this process up to date with a store.

use std::{fmt::Display, time::Duration};

use tokio::{sync::watch, time::sleep};

const RETRY_AFTER: Duration = Duration::from_secs(1);

/// Runs `apply` whenever a store's [`signal`](super::Store::signal) fires, until the store is gone.
///
/// A failure is logged and `apply` is retried. `subject` names what could not be read.
pub async fn follow<E: Display, F: Future<Output = Result<(), E>>>(
    mut signal: watch::Receiver<()>,
    subject: &str,
    apply: impl Fn() -> F,
) {
    while signal.changed().await.is_ok() {
        match apply().await {
            Ok(()) => continue,
            Err(error) => tracing::warn!("cannot read the changes to {subject}: {error}"),
        }
        sleep(RETRY_AFTER).await;
        signal.mark_changed();
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_failed_read_is_repeated_without_another_signal() {
        let (sender, signal) = watch::channel(());
        let attempts = Cell::new(0);
        sender.send_replace(());
        let following = follow(signal, "tests", || async {
            attempts.update(|count| count + 1);
            if attempts.get() < 3 { Err("locked") } else { Ok(()) }
        });

        assert!(tokio::time::timeout(RETRY_AFTER * 10, following).await.is_err());
        assert_eq!(attempts.get(), 3);
    }
}
