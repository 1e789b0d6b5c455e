//! Logs, on standard error.

use std::fmt;

use mcpweave::config::Severity;
use tracing::{Event, Level, Subscriber};

use tracing_subscriber::{
    filter::{LevelFilter, Targets},
    fmt::{FmtContext, FormatEvent, FormatFields, format::Writer},
    prelude::*,
    registry::LookupSpan,
};

use crate::{
    args::{Global, LogFormat},
    log_queue::LogQueue,
    spinner,
    styled::label,
};

/// The target of each call's span, and of the event at its end.
const CALLS: &str = "mcpweave::call";

/// A guard that flushes queued log lines when it is dropped.
pub(crate) struct Logs {
    #[cfg(feature = "otlp")]
    _export: Option<crate::otlp::Export>,
    _drain: Drain,
}

struct Drain(LogQueue);

impl Drop for Drain {
    fn drop(&mut self) {
        self.0.drain();
    }
}

pub(crate) fn start(global: &Global, verbosity: u8) -> Logs {
    let level = match global.verbose.saturating_add(verbosity) {
        0 => LevelFilter::OFF,
        1 => LevelFilter::WARN,
        2 => LevelFilter::INFO,
        _ => LevelFilter::DEBUG,
    };
    let queue = LogQueue::new(spinner::write_to_stderr);
    let writer = queue.clone();
    // Log only our own targets: dependencies quote URLs and messages, which hold secrets.
    let ours = Targets::new().with_target("mcpweave", level);
    let lines = tracing_subscriber::fmt::layer().with_writer(move || writer.clone());
    let lines = match global.log_format {
        LogFormat::Text => lines.event_format(Plain).with_filter(ours).boxed(),
        LogFormat::Json => {
            let json = lines.json().flatten_event(true).with_span_list(false);
            json.with_filter(ours.with_target(CALLS, Level::DEBUG)).boxed()
        }
    };
    let subscriber = tracing_subscriber::registry().with(lines);
    #[cfg(feature = "otlp")]
    let (export, spans) = crate::otlp::start(CALLS).unzip();
    #[cfg(feature = "otlp")]
    let subscriber = subscriber.with(spans);
    subscriber.init();
    Logs {
        #[cfg(feature = "otlp")]
        _export: export,
        _drain: Drain(queue),
    }
}

struct Plain;

impl<S, N> FormatEvent<S, N> for Plain
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut writer: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        match *event.metadata().level() {
            Level::ERROR => write!(writer, "{}", label(Severity::Error))?,
            Level::WARN => write!(writer, "{}", label(Severity::Warning))?,
            _ => {}
        }
        context.format_fields(writer.by_ref(), event)?;
        writeln!(writer)
    }
}
