//! Writes log lines from another thread, so that a client that never reads them cannot stall its calls.
//!
//! A user has many gateways at rest, so the thread and the queue exist only while there are lines.

use std::{io, mem, sync::Arc, thread, time::Duration};

use parking_lot::{Condvar, Mutex};

/// Lines are dropped while this much is waiting.
const MAX_QUEUED_BYTES: usize = 256 * 1024;
/// How long the thread waits for another line.
const LINGER: Duration = Duration::from_millis(500);
/// How long an exit waits for a reader.
const FLUSH_WAIT: Duration = Duration::from_secs(1);

type Output = dyn Fn(&[u8]) + Send + Sync;

#[derive(Clone)]
pub(crate) struct LogQueue(Arc<Shared>);

struct Shared {
    output: Box<Output>,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    queued: Vec<u8>,
    has_thread: bool,
    is_writing: bool,
}

impl LogQueue {
    pub(crate) fn new(output: impl Fn(&[u8]) + Send + Sync + 'static) -> Self {
        let output = Box::new(output);
        Self(Arc::new(Shared { output, state: Mutex::default(), changed: Condvar::new() }))
    }

    /// Waits until all lines are written, or for a short time if nobody reads them.
    pub(crate) fn drain(&self) {
        let is_busy = |state: &mut State| state.is_writing || !state.queued.is_empty();
        self.0.changed.wait_while_for(&mut self.0.state.lock(), is_busy, FLUSH_WAIT);
    }
}

impl io::Write for LogQueue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut state = self.0.state.lock();
        if state.queued.len() < MAX_QUEUED_BYTES {
            state.queued.extend_from_slice(line);
        }
        if !state.has_thread {
            let shared = self.0.clone();
            state.has_thread = thread::Builder::new().spawn(move || shared.write_queued()).is_ok();
        }
        self.0.changed.notify_all();
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Shared {
    fn write_queued(&self) {
        let mut state = self.state.lock();
        loop {
            self.changed.wait_while_for(&mut state, |state| state.queued.is_empty(), LINGER);
            let lines = mem::take(&mut state.queued);
            if lines.is_empty() {
                state.has_thread = false;
                return;
            }
            state.is_writing = true;
            drop(state);
            (self.output)(&lines);
            state = self.state.lock();
            state.is_writing = false;
            self.changed.notify_all();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{io::Write, sync::mpsc};

    use super::*;

    #[test]
    fn a_stalled_reader_costs_later_lines_and_never_blocks_the_logger() {
        let (sender, written) = mpsc::sync_channel(0);
        let mut queue = LogQueue::new(move |lines| sender.send(lines.to_vec()).unwrap());
        let line = |number: usize| format!("{number:01023}\n");
        let kept = MAX_QUEUED_BYTES / 1024;

        (0..4 * kept).for_each(|number| queue.write_all(line(number).as_bytes()).unwrap());
        drop(queue);

        // The channel ends with the thread, which holds the last reference to the queue.
        let text = String::from_utf8(written.iter().flatten().collect()).unwrap();
        assert!(text.starts_with(&String::from_iter((0..kept).map(line))));
        assert!(text.len() <= 2 * MAX_QUEUED_BYTES && text.lines().all(|it| it.len() == 1023));
    }
}
