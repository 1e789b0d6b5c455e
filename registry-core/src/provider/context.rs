use std::{fmt, sync::Arc, time::Duration};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::CallError;
use crate::{Json, Object, config::Secret};

/// Who is calling.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Caller {
    /// The caller's session with a front, if it has one.
    pub session: Option<Arc<str>>,
    /// The MCP capabilities that it declared.
    pub capabilities: Option<Json>,
    /// Whether it answers an `input_required` result by calling again, as in MCP 2026-07-28.
    pub retries: bool,
    /// The headers of its request, if that came over HTTP.
    pub headers: Option<Arc<dyn CallerHeaders>>,
}

impl Caller {
    /// Those of the headers `names` that its request had, with their values.
    pub fn forwarded<'a>(&'a self, names: &'a [String]) -> impl Iterator<Item = (&'a str, Secret)> {
        names.iter().filter_map(|name| Some((name.as_str(), self.headers.as_ref()?.get(name)?)))
    }
}

/// The headers of a caller's request, less any that were meant for the gateway alone.
pub trait CallerHeaders: fmt::Debug + Send + Sync {
    /// The value of the header `name`, in any case.
    fn get(&self, name: &str) -> Option<Secret>;
}

/// The way back to a caller while its call runs.
#[async_trait]
pub trait CallerChannel: Send + Sync {
    /// Whether the caller asked for progress.
    fn wants_progress(&self) -> bool;

    /// Takes the parameters of a progress notification. Must not block: it is called from the task
    /// that reads a shared upstream.
    fn progress(&self, params: Object);

    /// Puts an MCP request, such as `elicitation/create`, to the caller.
    async fn ask(&self, method: &str, _params: Object) -> Result<Object, CallError> {
        Err(CallError::cannot_answer(method))
    }
}

/// What travels with a call besides its parameters. Clones belong to the same call.
#[derive(Clone, Default)]
pub struct CallContext {
    caller: Caller,
    meta: Object,
    deadline: Option<Instant>,
    cancellation: CancellationToken,
    channel: Option<Arc<dyn CallerChannel>>,
    last_progress: Arc<Mutex<Option<Instant>>>,
}

impl CallContext {
    /// An anonymous call that is bounded by its service's timeout alone.
    pub fn new() -> Self {
        Self::default()
    }

    /// Says who is calling.
    #[must_use]
    pub fn with_caller(self, caller: Caller) -> Self {
        Self { caller, ..self }
    }

    /// Sets the `_meta` that is passed on, which holds the trace context.
    #[must_use]
    pub fn with_meta(self, meta: Object) -> Self {
        Self { meta, ..self }
    }

    /// Sets a time at which the call ends, whatever its progress.
    #[must_use]
    pub fn with_deadline(self, deadline: Instant) -> Self {
        Self { deadline: Some(deadline), ..self }
    }

    /// Lets progress and questions reach the caller.
    #[must_use]
    pub fn with_channel(self, channel: Arc<dyn CallerChannel>) -> Self {
        Self { channel: Some(channel), ..self }
    }

    /// Who is calling.
    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    /// The caller's `_meta`, less what belongs to one hop: `traceparent`, `tracestate`, `baggage`
    /// and any keys of its own.
    pub fn meta(&self) -> &Object {
        &self.meta
    }

    /// Cancel this to end the call; watch it in work that outlives the call's future.
    pub fn cancellation(&self) -> &CancellationToken {
        &self.cancellation
    }

    /// Whether progress would reach anyone.
    pub fn wants_progress(&self) -> bool {
        self.channel.as_ref().is_some_and(|channel| channel.wants_progress())
    }

    /// Reports progress, which also renews the call's timeout.
    pub fn progress(&self, params: Object) {
        *self.last_progress.lock() = Some(Instant::now());
        if let Some(channel) = self.channel.as_ref().filter(|channel| channel.wants_progress()) {
            channel.progress(params);
        }
    }

    /// Puts an MCP request to the caller, and waits for its result.
    pub async fn ask(&self, method: &str, params: Object) -> Result<Object, CallError> {
        match &self.channel {
            Some(channel) => channel.ask(method, params).await,
            None => Err(CallError::cannot_answer(method)),
        }
    }

    /// Runs `work` until it ends, the deadline passes, the caller cancels, or `patience` goes by
    /// without progress.
    pub async fn bound<T>(
        &self,
        patience: Duration,
        work: impl Future<Output = Result<T, CallError>>,
    ) -> Result<T, CallError> {
        tokio::select! {
            biased;
            () = self.cancellation.cancelled() => Err(CallError::Cancelled),
            outcome = work => outcome,
            waited = self.expiry(patience) => Err(CallError::TimedOut(waited)),
        }
    }

    async fn expiry(&self, patience: Duration) -> Duration {
        let start = Instant::now();
        loop {
            let since = self.last_progress.lock().map_or(start, |last| last.max(start));
            let Some(end) = since.checked_add(patience).into_iter().chain(self.deadline).min()
            else {
                return std::future::pending().await;
            };
            if end <= Instant::now() {
                return end.saturating_duration_since(since);
            }
            sleep_until(end).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    async fn report_for_five_minutes(context: &CallContext) -> Result<(), CallError> {
        for _ in 0..10 {
            sleep(MINUTE / 2).await;
            context.progress(Object::new());
        }
        Ok(())
    }

    #[tokio::test(start_paused = true)]
    async fn progress_renews_the_timeout_and_silence_does_not() {
        let context = CallContext::new();
        context.bound(MINUTE, report_for_five_minutes(&context)).await.unwrap();
        let silence = context.bound::<()>(MINUTE, std::future::pending()).await;
        assert!(matches!(silence, Err(CallError::TimedOut(MINUTE))), "{silence:?}");
    }

    #[tokio::test(start_paused = true)]
    async fn progress_does_not_move_the_deadline() {
        let start = Instant::now();
        let context = CallContext::new().with_deadline(start + MINUTE * 9 / 4);
        let outcome = context.bound(MINUTE, report_for_five_minutes(&context)).await;
        assert!(matches!(outcome, Err(CallError::TimedOut(_))), "{outcome:?}");
        assert_eq!(start.elapsed(), MINUTE * 9 / 4);
    }

    #[tokio::test]
    async fn a_cancelled_call_does_not_begin() {
        let context = CallContext::new();
        context.cancellation().cancel();
        let outcome = context.bound(MINUTE, async { Ok(()) }).await;
        assert!(matches!(outcome, Err(CallError::Cancelled)), "{outcome:?}");
    }
}
