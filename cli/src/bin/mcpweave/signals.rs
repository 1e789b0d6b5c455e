use std::io;

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows::{CtrlC, CtrlClose, ctrl_c, ctrl_close};

/// The signals that ask us to stop, caught from the moment that this is made.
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

    /// `None` if a signal comes before `work` is done.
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
