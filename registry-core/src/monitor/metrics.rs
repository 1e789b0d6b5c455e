//! Counts, in the text format of Prometheus.

use std::{collections::BTreeMap, fmt::Write, sync::Arc};

use super::{CallOutcome, CallRecord};
use crate::{ServiceId, Status};

/// Tools come and go in a process that runs for months.
const MAX_TOOLS: usize = 1_000;
const UNKNOWN_TOOL: &str = "(unknown)";
const OTHER: &str = "(other)";
const BUCKET_SECONDS: [f64; 10] = [0.001, 0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 120.0];

#[derive(Default)]
pub(super) struct Metrics {
    /// By service, and then by tool.
    series: BTreeMap<Arc<str>, BTreeMap<String, Series>>,
    tools: usize,
}

#[derive(Default)]
struct Series {
    outcomes: BTreeMap<CallOutcome, u64>,
    /// How many took no longer than each of `BUCKET_SECONDS`.
    within: [u64; BUCKET_SECONDS.len()],
    seconds: f64,
    request_bytes: usize,
    result_bytes: usize,
}

impl Metrics {
    pub(super) fn count(&mut self, record: &CallRecord, is_known: bool) {
        let service = record.service.as_deref().unwrap_or_default();
        let tool = if is_known { record.own_name() } else { UNKNOWN_TOOL };
        let series = match self.series.get_mut(service).and_then(|tools| tools.get_mut(tool)) {
            Some(series) => series,
            None => {
                let (service, tool) =
                    if self.tools < MAX_TOOLS { (service, tool) } else { (OTHER, OTHER) };
                self.tools = MAX_TOOLS.min(self.tools + 1);
                self.series.entry(service.into()).or_default().entry(tool.to_owned()).or_default()
            }
        };
        let seconds = record.duration().as_secs_f64();
        *series.outcomes.entry(record.outcome).or_default() += 1;
        for (count, limit) in series.within.iter_mut().zip(BUCKET_SECONDS) {
            *count += u64::from(seconds <= limit);
        }
        series.seconds += seconds;
        series.request_bytes += record.request_bytes;
        series.result_bytes += record.result_bytes;
    }

    pub(super) fn render(&self, statuses: &BTreeMap<ServiceId, Status>, dropped: u64) -> String {
        let all: Vec<_> = (self.series.iter())
            .flat_map(|(service, tools)| tools.iter().map(move |(tool, it)| (service, tool, it)))
            .map(|(service, tool, it)| {
                (format!("service={},tool={}", label(service), label(tool)), it)
            })
            .collect();
        let mut text = Text::default();

        text.begin("calls_total", "counter", "Tool calls that have ended.");
        for (labels, series) in &all {
            for (outcome, count) in &series.outcomes {
                text.sample("", &format!("{labels},outcome=\"{outcome}\""), count);
            }
        }
        text.begin("call_duration_seconds", "histogram", "How long tool calls took.");
        for (labels, series) in &all {
            let total: u64 = series.outcomes.values().sum();
            for (count, limit) in series.within.iter().zip(BUCKET_SECONDS) {
                text.sample("_bucket", &format!("{labels},le=\"{limit}\""), count);
            }
            text.sample("_bucket", &format!("{labels},le=\"+Inf\""), total);
            text.sample("_sum", labels, series.seconds);
            text.sample("_count", labels, total);
        }
        text.begin("call_request_bytes_total", "counter", "The size of tool calls' arguments.");
        all.iter().for_each(|(labels, series)| text.sample("", labels, series.request_bytes));
        text.begin("call_result_bytes_total", "counter", "The size of tool calls' results.");
        all.iter().for_each(|(labels, series)| text.sample("", labels, series.result_bytes));

        text.begin("services", "gauge", "The services that run here, by name and status.");
        // Inline upstreams may have one name.
        let mut counts = BTreeMap::<_, u64>::new();
        for (id, status) in statuses {
            *counts
                .entry(format!("service={},status=\"{status}\"", label(&id.to_string())))
                .or_default() += 1;
        }
        counts.iter().for_each(|(labels, count)| text.sample("", labels, count));
        text.begin("call_records_dropped_total", "counter", "Calls that have no record.");
        text.sample("", "", dropped);
        text.lines
    }
}

#[derive(Default)]
struct Text {
    lines: String,
    name: &'static str,
}

impl Text {
    fn begin(&mut self, name: &'static str, kind: &str, help: &str) {
        self.name = name;
        let _ =
            writeln!(self.lines, "# HELP mcpweave_{name} {help}\n# TYPE mcpweave_{name} {kind}");
    }

    fn sample(&mut self, suffix: &str, labels: &str, value: impl std::fmt::Display) {
        let (open, close) = if labels.is_empty() { ("", "") } else { ("{", "}") };
        let _ = writeln!(self.lines, "mcpweave_{}{suffix}{open}{labels}{close} {value}", self.name);
    }
}

/// Control characters are spelled out, so that distinct names stay distinct and none reaches a
/// terminal.
fn label(text: &str) -> String {
    let spelled = text.chars().map(|c| match c {
        '\\' | '"' | '\n' => c.escape_default().to_string(),
        _ if c.is_control() => format!("\\{}", c.escape_unicode()),
        _ => c.to_string(),
    });
    format!("\"{}\"", spelled.collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(tool: &str) -> CallRecord {
        let record = serde_json::json!({
            "time_ms": 0, "tool": tool, "service": "s", "duration_us": 2_000,
            "request_bytes": 1, "result_bytes": 2, "outcome": "ok",
        });
        serde_json::from_str(&record.to_string()).unwrap()
    }

    #[test]
    fn labels_are_bounded_and_no_call_goes_uncounted() {
        let mut metrics = Metrics::default();
        (0..50).for_each(|n| metrics.count(&record(&format!("made up {n}")), false));
        (0..5_000).for_each(|n| metrics.count(&record(&n.to_string()), true));
        let text = metrics.render(&BTreeMap::new(), 0);
        let counts = text.lines().filter(|line| line.starts_with("mcpweave_calls_total"));
        let counts: Vec<u64> =
            counts.map(|it| it.rsplit(' ').next().unwrap().parse().unwrap()).collect();
        assert_eq!((counts.len(), counts.iter().sum()), (MAX_TOOLS + 1, 5_050));
        assert!(text.contains(r#"_bucket{service="s",tool="(unknown)",le="0.001"} 0"#));
        assert!(text.contains(r#"_bucket{service="s",tool="(unknown)",le="0.005"} 50"#));
    }

    #[test]
    fn no_name_breaks_out_of_its_label() {
        assert_eq!(label("a\"} 1\n\\\u{1b}天"), r#""a\"} 1\n\\\\u{1b}天""#);
    }
}
