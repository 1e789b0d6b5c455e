//! Sums up the recent calls: over time, and by who made them.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use mcpweave_registry_core::monitor::{CallRecord, CallWindow};
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    calls::CallFilter,
    common::{PAGE_SIZE, Params, RECENT_RECORDS, Reply, Time, milliseconds, reply},
};
use crate::state::App;

const MAX_INTERVALS: u64 = 60;
const MIN_INTERVALS: u64 = 30;
/// Round lengths, in seconds, keep a plot from shifting with each new call.
const INTERVAL_LENGTHS: [u64; 12] = [1, 2, 5, 10, 30, 60, 300, 900, 3_600, 21_600, 86_400, 604_800];

#[derive(Serialize, ToSchema)]
pub(crate) struct Activity {
    pub(crate) total: Statistics,
    /// Whether there are older records than the 5,000 that this is drawn from.
    pub(crate) is_partial: bool,
    /// When the first interval begins. The last one includes the present.
    pub(crate) start: Time,
    pub(crate) interval_seconds: u64,
    pub(crate) intervals: Vec<Statistics>,
    /// The 50 callers who have made the most calls, separately for each project.
    pub(crate) usage: Vec<Usage>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Statistics {
    pub(crate) calls: usize,
    pub(crate) errors: usize,
    pub(crate) p50_ms: Option<f64>,
    pub(crate) p95_ms: Option<f64>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Usage {
    pub(crate) caller: Option<String>,
    pub(crate) project: Option<String>,
    pub(crate) services: Vec<String>,
    pub(crate) calls: usize,
    pub(crate) last_call: Time,
}

impl Statistics {
    fn of(calls: &[&CallRecord]) -> Self {
        let mut durations: Vec<_> = calls.iter().map(|it| it.duration()).collect();
        durations.sort_unstable();
        let within = |percent: usize| {
            Some(milliseconds(durations[(calls.len() * percent).div_ceil(100).checked_sub(1)?]))
        };
        let errors = calls.iter().filter(|it| it.outcome.is_failure()).count();
        Self { calls: calls.len(), errors, p50_ms: within(50), p95_ms: within(95) }
    }
}

impl Activity {
    fn of(calls: &[&CallRecord], is_partial: bool, now: SystemTime) -> Self {
        let seconds =
            |time: SystemTime| time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let times = || calls.iter().map(|it| seconds(it.time())).chain([seconds(now)]);
        // Another gateway's clock may be ahead of ours.
        let (first, last) = (times().min().unwrap_or_default(), times().max().unwrap_or_default());
        let shortest = (last - first) / (MAX_INTERVALS - 1) + 1;
        let length = INTERVAL_LENGTHS.into_iter().find(|&it| it >= shortest).unwrap_or(shortest);
        // If older calls were left out, empty intervals before the first would claim that there were none.
        let count =
            (last / length - first / length + 1).max(if is_partial { 1 } else { MIN_INTERVALS });
        let start = (last / length + 1).saturating_sub(count);
        let mut intervals = vec![Vec::new(); count as usize];
        calls.iter().for_each(|&call| {
            intervals[(seconds(call.time()) / length - start) as usize].push(call)
        });
        Self {
            total: Statistics::of(calls),
            is_partial,
            start: Time(UNIX_EPOCH + Duration::from_secs(start * length)),
            interval_seconds: length,
            intervals: intervals.iter().map(|it| Statistics::of(it)).collect(),
            usage: usage(calls),
        }
    }
}

fn usage(calls: &[&CallRecord]) -> Vec<Usage> {
    let mut groups = BTreeMap::<_, (BTreeSet<&str>, usize, SystemTime)>::new();
    for call in calls {
        let key = (call.caller.as_deref(), call.project.as_deref());
        let (services, count, last) = groups.entry(key).or_insert((BTreeSet::new(), 0, UNIX_EPOCH));
        services.extend(call.service.as_deref());
        (*count, *last) = (*count + 1, call.time().max(*last));
    }
    let mut usage =
        Vec::from_iter(groups.into_iter().map(|((caller, project), (services, calls, last))| {
            Usage {
                caller: caller.map(str::to_owned),
                project: project.map(str::to_owned),
                services: services.into_iter().map(str::to_owned).collect(),
                calls,
                last_call: Time(last),
            }
        }));
    usage.sort_by_key(|it| Reverse(it.calls));
    usage.truncate(PAGE_SIZE);
    usage
}

impl From<&CallWindow> for Activity {
    fn from(window: &CallWindow) -> Self {
        let calls: Vec<_> = window.calls.iter().map(|(_, record)| record).collect();
        Self::of(&calls, window.stopped_at.is_some(), SystemTime::now())
    }
}

/// Sum up those of the last 5,000 calls that match
#[utoipa::path(get, path = "/activity", params(CallFilter), responses((status = OK, body = Activity)))]
pub(crate) async fn get_activity(app: App, Params(filter): Params<CallFilter>) -> Reply<Activity> {
    reply(Activity::from(&filter.read(&app, RECENT_RECORDS).await?))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn call(second: u64, milliseconds: u64, outcome: &str) -> CallRecord {
        let record = json!({
            "time_ms": second * 1_000, "tool": "t", "caller": "zed", "service": "files",
            "duration_us": milliseconds * 1_000, "request_bytes": 0, "result_bytes": 0, "outcome": outcome,
        });
        serde_json::from_str(&record.to_string()).unwrap()
    }

    #[test]
    fn calls_are_counted_in_round_intervals_up_to_the_present() {
        let calls = [call(6_000, 10, "ok"), call(6_059, 30, "timeout"), call(6_060, 20, "ok")];

        let activity =
            Activity::of(&Vec::from_iter(&calls), false, UNIX_EPOCH + Duration::from_secs(9_000));

        assert_eq!((activity.interval_seconds, activity.intervals.len()), (60, 51));
        assert_eq!(activity.start.0, UNIX_EPOCH + Duration::from_secs(6_000));
        let counts: Vec<_> =
            activity.intervals[..3].iter().map(|it| (it.calls, it.errors, it.p95_ms)).collect();
        assert_eq!(counts, [(2, 1, Some(30.0)), (1, 0, Some(20.0)), (0, 0, None)]);
        assert_eq!((activity.total.p50_ms, activity.usage[0].calls), (Some(20.0), 3));
    }

    #[test]
    fn calls_of_any_age_fit_even_from_the_future() {
        for second in [0, 1, 1_799_999_941, 1_800_000_000, 4_000_000_000] {
            let activity = Activity::of(
                &[&call(second, 1, "ok")],
                false,
                UNIX_EPOCH + Duration::from_secs(1_800_000_000),
            );

            assert!(activity.intervals.len() as u64 <= MAX_INTERVALS);
            assert_eq!(activity.intervals.iter().map(|it| it.calls).sum::<usize>(), 1);
        }
    }
}
