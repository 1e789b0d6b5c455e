use std::{fmt, sync::Arc, time::Duration};

use futures_util::future::OptionFuture;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

use super::{CallError, Caller, CallerChannel, Cancellation, Delivery, Notice, Question};
use crate::Object;

/// A call's caller, metadata, deadline and cancellation. Clones belong to the same call.
#[derive(Clone, Default)]
pub struct CallContext(Arc<Call>);

/// This is shared, since a connection keeps a clone of each call in flight.
#[derive(Clone, Default)]
struct Call {
    caller: Caller,
    meta: Object,
    deadline: Option<Instant>,
    cancellation: Cancellation,
    channel: Option<Arc<dyn CallerChannel>>,
    activity: Arc<Mutex<Activity>>,
    delivery: Option<Delivery>,
}

#[derive(Default)]
struct Activity {
    /// When progress was last reported, or the timeout last resumed after a pause.
    renewed: Option<Instant>,
    pauses: usize,
    /// How many calls wait for a person's approval or sign-in, and when the last such wait ended.
    waits_for_people: (usize, Option<Instant>),
    subscribed: bool,
    leaves_task: bool,
    progress_count: u64,
}

struct TimeoutPauseGuard(Arc<Mutex<Activity>>);

impl Drop for TimeoutPauseGuard {
    fn drop(&mut self) {
        let mut activity = self.0.lock();
        activity.pauses -= 1;
        activity.renewed = Some(Instant::now());
    }
}

struct PersonWaitGuard(Arc<Mutex<Activity>>);

impl Drop for PersonWaitGuard {
    fn drop(&mut self) {
        let waits = &mut self.0.lock().waits_for_people;
        *waits = (waits.0 - 1, Some(Instant::now()));
    }
}

/// The output omits `_meta`, since that may hold secrets.
impl fmt::Debug for CallContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CallContext").field("caller", &self.0.caller).finish_non_exhaustive()
    }
}

impl CallContext {
    /// Creates a context for an anonymous call that only its service's timeout limits.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the caller.
    #[must_use]
    pub fn with_caller(mut self, caller: Caller) -> Self {
        Arc::make_mut(&mut self.0).caller = caller;
        self
    }

    /// Sets the `_meta` to forward, which holds the trace context.
    #[must_use]
    pub fn with_meta(mut self, meta: Object) -> Self {
        Arc::make_mut(&mut self.0).meta = meta;
        self
    }

    /// Sets a time at which the call ends, whatever its progress.
    #[must_use]
    pub fn with_deadline(mut self, deadline: Instant) -> Self {
        Arc::make_mut(&mut self.0).deadline = Some(deadline);
        self
    }

    /// Sets the channel through which progress, notifications and requests reach the caller.
    #[must_use]
    pub fn with_channel(mut self, channel: Arc<dyn CallerChannel>) -> Self {
        Arc::make_mut(&mut self.0).channel = Some(channel);
        self
    }

    /// Records in `delivery` whether the call was sent.
    #[must_use]
    pub fn with_delivery(mut self, delivery: Delivery) -> Self {
        Arc::make_mut(&mut self.0).delivery = Some(delivery);
        self
    }

    /// Records that the call may reach its server from now on.
    pub fn note_sent(&self) {
        self.0.delivery.iter().for_each(|delivery| delivery.set(true));
    }

    /// Records that the call failed before it could run, so it is safe to retry.
    pub fn note_not_sent(&self) {
        self.0.delivery.iter().for_each(|delivery| delivery.set(false));
    }

    /// Returns the caller.
    pub fn caller(&self) -> &Caller {
        &self.0.caller
    }

    /// Returns the caller's `_meta` without the keys that apply to one hop only. This leaves
    /// `traceparent`, `tracestate`, `baggage` and any custom keys.
    pub fn meta(&self) -> &Object {
        &self.0.meta
    }

    /// Returns the call's cancellation. Watch it in work that outlives the call's future.
    pub fn cancellation(&self) -> &Cancellation {
        &self.0.cancellation
    }

    /// Returns whether the caller would receive progress.
    pub fn wants_progress(&self) -> bool {
        self.0.channel.as_ref().is_some_and(|channel| channel.wants_progress())
    }

    /// Reports progress, which also restarts the call's timeout.
    pub fn progress(&self, params: Object) {
        {
            let mut activity = self.0.activity.lock();
            activity.renewed = Some(Instant::now());
            activity.progress_count += 1;
        }
        if let Some(channel) = self.0.channel.as_ref().filter(|channel| channel.wants_progress()) {
            channel.progress(params);
        }
    }

    /// Returns how often progress has been reported.
    pub fn progress_count(&self) -> u64 {
        self.0.activity.lock().progress_count
    }

    /// Sends a notification to the caller.
    pub fn notify(&self, notice: Notice) {
        if let Notice::Subscribed = notice {
            self.0.activity.lock().subscribed = true;
        }
        if let Some(channel) = &self.0.channel {
            channel.notify(notice);
        }
    }

    #[doc(hidden)]
    pub fn is_subscribed(&self) -> bool {
        self.0.activity.lock().subscribed
    }

    /// Lets the server's task go on when this call ends, since its caller has not cancelled it.
    pub fn leave_task_running(&self) {
        self.0.activity.lock().leaves_task = true;
    }

    /// Returns whether [`leave_task_running`](Self::leave_task_running) was called.
    pub fn leaves_task_running(&self) -> bool {
        self.0.activity.lock().leaves_task
    }

    /// Sends a request to the caller and waits for the result, with the call's timeout paused.
    pub async fn ask(&self, question: Question) -> Result<Object, CallError> {
        let Some(channel) = &self.0.channel else {
            return Err(CallError::cannot_answer(&question.method));
        };
        let _paused = self.pause_timeout();
        channel.ask(question).await
    }

    /// Resolves once the caller has cancelled, or can no longer get the result.
    pub async fn caller_left(&self) {
        let Call { cancellation, channel, caller, .. } = &*self.0;
        let session_left = OptionFuture::from(caller.session.as_ref().map(|it| it.left()));
        let disconnected = OptionFuture::from(channel.as_ref().map(|it| it.caller_left()));
        tokio::select! {
        () = cancellation.cancelled() => {}
        Some(()) = session_left => {}
        Some(()) = disconnected => {}
        }
    }

    /// Pauses the call's timeout until the returned guard is dropped. The timeout then restarts.
    #[must_use]
    pub fn pause_timeout(&self) -> impl Send + use<> {
        self.0.activity.lock().pauses += 1;
        TimeoutPauseGuard(self.0.activity.clone())
    }

    /// Records that the call waits for a person before it is sent, until the returned guard is dropped.
    #[must_use]
    pub fn wait_for_person(&self) -> impl Send + use<> {
        self.0.activity.lock().waits_for_people.0 += 1;
        (PersonWaitGuard(self.0.activity.clone()), self.pause_timeout())
    }

    /// Resolves once `limit` has passed without a [wait for a person](Self::wait_for_person).
    pub async fn time_limit(&self, limit: Duration) {
        let start = Instant::now();
        loop {
            let since = match self.0.activity.lock().waits_for_people {
                (0, ended) => ended.map_or(start, |ended| ended.max(start)),
                _ => Instant::now(),
            };
            match since.checked_add(limit) {
                Some(end) if end <= Instant::now() => return,
                Some(end) => sleep_until(end).await,
                None => std::future::pending().await,
            }
        }
    }

    /// Runs `work` until it ends, the deadline passes, the caller cancels, or `call_timeout`
    /// elapses without progress.
    pub async fn bound<T>(
        &self,
        call_timeout: Duration,
        work: impl Future<Output = Result<T, CallError>>,
    ) -> Result<T, CallError> {
        tokio::select! {
            biased;
            () = self.0.cancellation.cancelled() => Err(CallError::Cancelled),
            outcome = work => outcome,
            waited = self.expiry(call_timeout) => Err(CallError::TimedOut(waited)),
        }
    }

    async fn expiry(&self, call_timeout: Duration) -> Duration {
        let start = Instant::now();
        loop {
            let since = match *self.0.activity.lock() {
                Activity { pauses: 0, renewed, .. } => {
                    renewed.map_or(start, |last| last.max(start))
                }
                _ => Instant::now(),
            };
            let Some(end) =
                since.checked_add(call_timeout).into_iter().chain(self.0.deadline).min()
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

    struct SlowToAnswer;

    #[async_trait::async_trait]
    impl CallerChannel for SlowToAnswer {
        fn wants_progress(&self) -> bool {
            false
        }

        fn progress(&self, _: Object) {}

        async fn ask(&self, _: Question) -> Result<Object, CallError> {
            sleep(MINUTE * 7 / 2).await;
            Ok(Object::new())
        }
    }

    #[tokio::test(start_paused = true)]
    async fn the_timeout_counts_anew_from_an_answer() {
        let (start, context) = (Instant::now(), CallContext::new());
        let context = context.with_channel(Arc::new(SlowToAnswer));
        let outcome = context.bound::<()>(MINUTE, async {
            context.ask(Question::new("q", "elicitation/create", Object::new())).await?;
            std::future::pending().await
        });
        assert!(matches!(outcome.await, Err(CallError::TimedOut(MINUTE))));
        assert_eq!(start.elapsed(), MINUTE * 9 / 2);
    }

    #[tokio::test]
    async fn a_cancelled_call_does_not_begin() {
        let context = CallContext::new();
        context.cancellation().cancel();
        let outcome = context.bound(MINUTE, async { Ok(()) }).await;
        assert!(matches!(outcome, Err(CallError::Cancelled)), "{outcome:?}");
    }
}
