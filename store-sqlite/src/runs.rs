//! The journal's table of workflow runs.

use std::path::Path;

use mcpweave_registry_core::storage::{RunQuery, RunRecord};
use rusqlite::{Connection, OptionalExtension, Result, params};

use crate::lease;

/// How many recent runs are kept, in addition to older ones that are paused or in progress.
const KEPT: u64 = 10_000;

pub(crate) fn save(connection: &Connection, runs: Vec<RunRecord>) -> Result<()> {
    let mut write = connection.prepare_cached(
        "INSERT INTO runs (id, workflow, gateway, summary, state) VALUES (?1, ?2, ?3, ?4, ?5)
         ON CONFLICT (id) DO UPDATE SET gateway = ?3, summary = ?4, state = ?5",
    )?;
    for run in runs {
        write.execute(params![run.id, run.workflow, run.gateway, run.summary, run.state])?;
    }
    let mut drop_oldest = connection.prepare_cached(
        "DELETE FROM runs WHERE sequence <= (SELECT max(sequence) FROM runs) - ? AND state IS NULL
         AND (gateway IS NULL OR gateway NOT IN (SELECT id FROM gateways))",
    )?;
    drop_oldest.execute([KEPT]).map(drop)
}

/// Returns the runs that match `query`. `leases` is the folder of the gateways' lock files.
pub(crate) fn find(
    connection: &Connection,
    query: &RunQuery,
    leases: &Path,
) -> Result<Vec<RunRecord>> {
    let mut statement = connection.prepare_cached(&format!(
        "SELECT id, workflow, summary, gateway, coalesce(octet_length(state), 0) FROM runs
         WHERE {} AND (?2 IS NULL OR workflow = ?2) AND {}
         ORDER BY id DESC LIMIT ?3",
        if query.id.is_some() { "id = ?1" } else { "?1 IS NULL" },
        if query.paused { "state IS NOT NULL" } else { "TRUE" }
    ))?;
    let limit = i64::try_from(query.limit).unwrap_or(i64::MAX);
    let rows = statement.query_map(params![query.id, query.workflow, limit], |row| {
        let (id, workflow, summary, gateway, state_bytes): (_, _, _, Option<u64>, _) =
            row.try_into()?;
        let mut run = RunRecord::new(id, workflow, summary);
        run.gateway = gateway.filter(|&gateway| lease::is_alive(leases, gateway));
        run.state_bytes = state_bytes;
        Ok(run)
    })?;
    rows.collect()
}

pub(crate) fn state(connection: &Connection, id: &str) -> Result<Option<String>> {
    let state = connection.query_row("SELECT state FROM runs WHERE id = ?", [id], |row| row.get(0));
    state.optional().map(Option::flatten)
}

pub(crate) fn resume(connection: &Connection, run: &RunRecord, state: &str) -> Result<bool> {
    let update = "UPDATE runs SET gateway = ?, summary = ?, state = ? WHERE id = ? AND state = ?";
    Ok(connection.execute(update, params![run.gateway, run.summary, run.state, run.id, state])? > 0)
}

pub(crate) fn forget(connection: &Connection, ids: &[String]) -> Result<()> {
    let mut delete = connection.prepare("DELETE FROM runs WHERE id = ?")?;
    ids.iter().try_for_each(|id| delete.execute([id]).map(drop))
}
