//! Handles the signals that stop a command.

use std::io;

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows::{CtrlC, CtrlClose, ctrl_c, ctrl_close};

/// A listener for the stop signals, which are caught from the moment that it is created.
pub(crate) struct Stop {
    #[cfg(unix)]
    signals: (Signal, Signal, Signal),
    #[cfg(windows)]
    signals: (CtrlC, CtrlClose),
}

impl Stop {
    pub(crate) fn listen() -> io::Result<Self> {
        #[cfg(unix)]
        let signals = (
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
            signal(SignalKind::hangup())?,
        );
        #[cfg(windows)]
        let signals = (ctrl_c()?, ctrl_close()?);
        Ok(Self { signals })
    }

    /// Runs `work`, and returns `None` if a signal arrives before it is done.
    pub(crate) async fn interrupt<T>(self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            outcome = work => Some(outcome),
            () = self.requested() => None,
        }
    }

    pub(crate) async fn requested(mut self) {
        #[cfg(unix)]
        let hangup = self.signals.2.recv();
        #[cfg(windows)]
        let hangup = std::future::pending::<()>();
        tokio::select! {
            _ = self.signals.0.recv() => {}
            _ = self.signals.1.recv() => {}
            _ = hangup => {}
        }
    }
}
