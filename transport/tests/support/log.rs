//! The gateway's log. Each test has one thread, and so a log of its own.

use std::{cell::RefCell, io};

use mcpweave_fixture::eventually;

thread_local! {
    static LOG: RefCell<Vec<u8>> = RefCell::default();
}

struct ThreadLog;

impl io::Write for ThreadLog {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LOG.with_borrow_mut(|log| log.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) fn start_anew() {
    // Only the first call in the process sets the subscriber.
    let _ = tracing_subscriber::fmt().with_writer(|| ThreadLog).with_target(false).try_init();
    LOG.take();
}

/// Waits for a line that has all of `parts`, and returns it.
pub(crate) async fn wait_log(parts: &[&str]) -> String {
    eventually(async || {
        let log = LOG.with_borrow(|log| String::from_utf8_lossy(log).into_owned());
        let line = log.lines().find(|line| parts.iter().all(|part| line.contains(part)));
        line.map(str::to_owned).ok_or_else(|| format!("no line has {parts:?}:\n{log}"))
    })
    .await
}
