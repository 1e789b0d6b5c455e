//! Shows on a terminal that a command is waiting, and for what.

use std::{
    io::Write,
    pin::pin,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use indicatif::{ProgressBar, ProgressStyle};
use mcpweave::{CallContext, CallerChannel, Object};

use crate::styled::one_line;

/// How long to wait before showing the spinner, so that quick work does not flicker.
const DELAY: Duration = Duration::from_millis(250);
const TICK: Duration = Duration::from_millis(100);

static SHOWN: Mutex<Option<ProgressBar>> = Mutex::new(None);

/// Runs `work` beside a spinner, which is drawn only if standard error is a terminal.
pub(crate) async fn during<T>(what: &str, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    if let Ok(outcome) = tokio::time::timeout(DELAY, &mut work).await {
        return outcome;
    }
    let style = ProgressStyle::with_template("{spinner} {prefix} ({elapsed}) {wide_msg}");
    let bar = ProgressBar::new_spinner().with_prefix(one_line(what));
    bar.set_style(style.expect("the template is valid"));
    bar.enable_steady_tick(TICK);
    show(Some(bar));
    let _hide = Hide;
    work.await
}

/// Returns a call context that shows the call's progress beside the spinner.
pub(crate) fn context() -> CallContext {
    CallContext::new().with_channel(Arc::new(Progress))
}

fn show(bar: Option<ProgressBar>) -> Option<ProgressBar> {
    std::mem::replace(&mut SHOWN.lock().unwrap_or_else(PoisonError::into_inner), bar)
}

fn shown() -> Option<ProgressBar> {
    SHOWN.lock().unwrap_or_else(PoisonError::into_inner).clone()
}

/// Clears the line, also when Ctrl-C drops the work.
struct Hide;

impl Drop for Hide {
    fn drop(&mut self) {
        show(None).inspect(|bar| bar.finish_and_clear());
    }
}

struct Progress;

impl CallerChannel for Progress {
    /// Asks for progress even without a terminal, since progress resets a call's timeout.
    fn wants_progress(&self) -> bool {
        true
    }

    fn progress(&self, params: Object) {
        let Some(bar) = shown() else { return };
        let number = |key| params.get(key)?.to::<f64>().ok();
        let share = number("progress").zip(number("total").filter(|total| *total > 0.0));
        let percent = share.map(|(done, total)| format!("{:.0}% ", 100.0 * done / total));
        let message = params.get_str("message").unwrap_or_default();
        bar.set_message(percent.unwrap_or_default() + &one_line(&message));
    }
}

/// Writes to standard error, above the spinner, and in colour only where that is wanted.
pub(crate) fn write_to_stderr(bytes: &[u8]) {
    let write = || anstream::stderr().write_all(bytes);
    // There is nowhere else to report a failure.
    let _ = shown().map_or_else(write, |bar| bar.suspend(write));
}
