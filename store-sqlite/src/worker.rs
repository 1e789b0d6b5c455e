//! Runs a connection's jobs in turn on one thread.
//!
//! With a blocking task for each, a gateway would start a dozen threads. The allocator keeps
//! separate pages for each thread, and SQLite's lasting allocations would hold them all in memory.

use std::{
    sync::{Arc, mpsc},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::sync::oneshot;

/// How long the thread waits for the next job. A runtime that is being dropped waits as long.
const LINGER: Duration = Duration::from_millis(5);

type Job = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub(crate) struct Worker {
    /// `None` while no thread is taking jobs.
    queue: Arc<Mutex<Option<mpsc::Sender<Job>>>>,
}

impl Worker {
    /// Queues `work`, which runs even if the receiver of its outcome is dropped. If that starts the
    /// thread, the thread runs `when_idle` once it has no more jobs.
    pub(crate) fn submit<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
        when_idle: impl FnOnce() + Send + 'static,
    ) -> oneshot::Receiver<T> {
        let (sender, outcome) = oneshot::channel();
        let (job, mut queue): (Job, _) =
            (Box::new(move || drop(sender.send(work()))), self.queue.lock());
        let unsent = match &*queue {
            // This fails if the thread has ended with its runtime, or with a panic.
            Some(running) => running.send(job).err().map(|error| error.0),
            None => Some(job),
        };
        if let Some(first) = unsent {
            let ((sender, jobs), shared) = (mpsc::channel(), self.queue.clone());
            *queue = Some(sender);
            tokio::task::spawn_blocking(move || {
                let last = || {
                    let mut queue = shared.lock();
                    let job = jobs.try_recv().ok();
                    queue.take_if(|_| job.is_none());
                    job
                };
                first();
                while let Some(job) = jobs.recv_timeout(LINGER).ok().or_else(last) {
                    job();
                }
                when_idle();
            });
        }
        outcome
    }
}
