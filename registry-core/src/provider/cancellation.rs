use tokio_util::sync::CancellationToken;

/// Ends a call, and tells whoever works on it. Clones are one.
#[derive(Debug, Clone, Default)]
pub struct Cancellation(CancellationToken);

impl Cancellation {
    /// Ends the call.
    pub fn cancel(&self) {
        self.0.cancel();
    }

    /// Ends the call when what this returns is dropped.
    #[must_use]
    pub fn cancel_on_drop(&self) -> impl Send {
        self.0.drop_guard_ref()
    }

    /// Whether it has been cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled()
    }

    /// Resolves once it is cancelled.
    pub fn cancelled(&self) -> impl Future<Output = ()> + Send {
        self.0.cancelled()
    }

    /// What `work` gives, unless the call is cancelled first.
    pub fn unless_cancelled<F: Future>(&self, work: F) -> impl Future<Output = Option<F::Output>> {
        self.0.run_until_cancelled(work)
    }
}
