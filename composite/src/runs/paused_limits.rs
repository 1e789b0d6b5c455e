//! Limits the paused runs, which the journal never prunes. One caller may have half of each limit.

use mcpweave_registry_core::storage::RunRecord;

use super::Run;

pub(super) const MAX_PAUSED: usize = 2_000;
const MAX_STATE_BYTES: usize = 1024 << 20;

/// Checks that `new` may be stored beside the `others`.
pub(super) fn check(new: &RunRecord, others: &[RunRecord]) -> Result<(), String> {
    let caller = |record| Run::of_record(record).and_then(|run| run.caller);
    let (own_caller, own_bytes) = (caller(new), new.state.as_ref().map_or(0, String::len));
    let own = others.iter().filter(|other| caller(other) == own_caller).collect();
    for (whose, runs, divisor) in
        [("this caller", own, 2), ("all callers", Vec::from_iter(others), 1)]
    {
        let (max_runs, max_bytes) = (MAX_PAUSED / divisor, MAX_STATE_BYTES / divisor);
        if runs.len() >= max_runs {
            return Err(format!("{max_runs} runs are paused, which is the limit for {whose}"));
        }
        if runs.iter().map(|run| run.state_bytes).sum::<usize>() + own_bytes > max_bytes {
            let limit = max_bytes >> 20;
            return Err(format!(
                "paused runs would hold over {limit} MiB, which is the limit for {whose}"
            ));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paused(caller: &str, state_bytes: usize) -> RunRecord {
        let summary = serde_json::json!({
            "run_id": "r", "workflow": "w", "version": 1, "status": "paused", "steps": [],
            "started_at": "2026-01-01T00:00:00Z", "caller": caller,
        });
        let mut record = RunRecord::new("r".into(), "w".into(), summary.to_string());
        (record.state, record.state_bytes) = (Some("{}".into()), state_bytes);
        record
    }

    #[test]
    fn one_caller_gets_half_of_the_runs_and_of_the_bytes() {
        let half = MAX_STATE_BYTES / 2;
        for (runs, bytes, fits) in
            [(999, 1, true), (1_000, 1, false), (1, half - 2, true), (1, half - 1, false)]
        {
            let others = vec![paused("a", bytes); runs];
            assert_eq!(check(&paused("a", 0), &others).is_ok(), fits, "{runs} of {bytes}");
            assert_eq!(check(&paused("b", 0), &others), Ok(()));
        }
        let full = [paused("a", half), paused("b", half)];
        assert!(check(&paused("c", 0), &full).unwrap_err().contains("all callers"));
    }
}
