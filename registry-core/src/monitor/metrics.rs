//! The Prometheus metrics of calls and services.

use std::{collections::BTreeMap, sync::Arc};

use prometheus_client::{
    encoding::prometheus_text,
    metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram},
    registry::Registry,
};

use super::{CallOutcome, CallRecord};
use crate::{ServiceId, Status};

/// Bounds the label sets, since tools come and go in a process that runs for months.
const MAX_TOOLS: usize = 1_000;
const UNKNOWN_TOOL: &str = "(unknown)";
const OTHER: &str = "(other)";
const BUCKET_SECONDS: [f64; 10] = [0.001, 0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 120.0];

type Labels = Vec<(&'static str, String)>;

pub(super) struct Metrics {
    calls: Family<Labels, Counter>,
    durations: Family<Labels, Histogram, fn() -> Histogram>,
    request_bytes: Family<Labels, Counter>,
    result_bytes: Family<Labels, Counter>,
    /// Cached series, by service and then by tool, so that counting a call allocates no labels.
    series: BTreeMap<Arc<str>, BTreeMap<String, Series>>,
    tools: usize,
}

/// One tool's members of the families in [`Metrics`].
struct Series {
    labels: Labels,
    outcomes: BTreeMap<CallOutcome, Counter>,
    duration: Histogram,
    request_bytes: Counter,
    result_bytes: Counter,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            calls: Family::default(),
            durations: Family::new_with_constructor(|| Histogram::new(BUCKET_SECONDS)),
            request_bytes: Family::default(),
            result_bytes: Family::default(),
            series: BTreeMap::new(),
            tools: 0,
        }
    }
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
                let labels = vec![("service", printable(service)), ("tool", printable(tool))];
                let tools = self.series.entry(service.into()).or_default();
                tools.entry(tool.to_owned()).or_insert_with(|| Series {
                    outcomes: BTreeMap::new(),
                    duration: self.durations.get_or_create_owned(&labels),
                    request_bytes: self.request_bytes.get_or_create_owned(&labels),
                    result_bytes: self.result_bytes.get_or_create_owned(&labels),
                    labels,
                })
            }
        };
        let calls = series.outcomes.entry(record.outcome).or_insert_with(|| {
            let mut labels = series.labels.clone();
            labels.push(("outcome", record.outcome.to_string()));
            self.calls.get_or_create_owned(&labels)
        });
        calls.inc();
        series.duration.observe(record.duration().as_secs_f64());
        series.request_bytes.inc_by(record.request_bytes as u64);
        series.result_bytes.inc_by(record.result_bytes as u64);
    }

    pub(super) fn render(&self, statuses: &BTreeMap<ServiceId, Status>, dropped: u64) -> String {
        let services = Family::<Labels, Gauge>::default();
        for (id, status) in statuses {
            let labels =
                vec![("service", printable(&id.to_string())), ("status", status.to_string())];
            // Several inline upstreams may have the same name.
            services.get_or_create(&labels).inc();
        }
        let dropped_records = <Counter>::default();
        dropped_records.inc_by(dropped);

        let mut registry = Registry::with_prefix("mcpweave");
        registry.register("calls", "Tool calls that have ended", self.calls.clone());
        registry.register(
            "call_duration_seconds",
            "How long tool calls took",
            self.durations.clone(),
        );
        registry.register(
            "call_request_bytes",
            "The size of tool calls' arguments",
            self.request_bytes.clone(),
        );
        registry.register(
            "call_result_bytes",
            "The size of tool calls' results",
            self.result_bytes.clone(),
        );
        registry.register("services", "The services that run here, by name and status", services);
        registry.register("call_records_dropped", "Calls that have no record", dropped_records);
        let mut text = String::new();
        // Writing to a string does not fail.
        let _ = prometheus_text::encode(&mut text, &registry);
        text
    }
}

/// Escapes control characters, so that distinct names stay distinct and none reaches a terminal.
/// The encoder escapes line feeds itself.
fn printable(name: &str) -> String {
    let escape = |c: char| match c.is_control() && c != '\n' {
        true => c.escape_unicode().to_string(),
        false => c.to_string(),
    };
    name.chars().map(escape).collect()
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
        let mut metrics = Metrics::default();
        metrics.count(&record("a\"} 1\n\\\u{1b}天"), true);
        let text = metrics.render(&BTreeMap::new(), 0);
        assert!(text.contains(r#"tool="a\"} 1\n\\\\u{1b}天""#), "{text}");
    }
}
