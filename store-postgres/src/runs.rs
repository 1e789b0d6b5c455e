//! The journal's table of workflow runs.

use std::collections::HashSet;

use mcpweave_registry_core::storage::{RunQuery, RunRecord, StorageError};

use crate::{
    columns::{Columns, bigint, bytes, each},
    database::Database,
};

/// How many recent runs are kept, in addition to older ones that are paused or in progress.
const KEPT: i64 = 10_000;

pub(crate) async fn save(
    database: &Database,
    mut runs: Vec<RunRecord>,
) -> Result<(), StorageError> {
    // One statement cannot change a row twice, so only a run's last record is kept.
    let mut seen = HashSet::new();
    runs.reverse();
    runs.retain(|run| seen.insert(run.id.clone()));
    runs.reverse();
    let save = "
        INSERT INTO mcpweave_runs (id, workflow, gateway, summary, state)
        SELECT * FROM unnest($1, $2, $3, $4, $5)
        ON CONFLICT (id) DO UPDATE
        SET gateway = excluded.gateway, summary = excluded.summary, state = excluded.state";
    let (ids, workflows) =
        (each(&runs, |run| run.id.as_bytes()), each(&runs, |run| run.workflow.as_bytes()));
    let (gateways, states) =
        (each(&runs, |run| run.gateway.map(bigint)), each(&runs, |run| bytes(&run.state)));
    database
        .execute(
            save,
            &[&ids, &workflows, &gateways, &each(&runs, |run| run.summary.as_bytes()), &states],
        )
        .await?;
    // Two gateways that do this at once must not wait for each other.
    let drop_oldest = "
        DELETE FROM mcpweave_runs WHERE id IN (
            SELECT id FROM mcpweave_runs
            WHERE sequence <= (SELECT max(sequence) FROM mcpweave_runs) - $1 AND state IS NULL
                AND NOT EXISTS (SELECT FROM mcpweave_live_gateways live WHERE live.id = gateway)
            FOR UPDATE SKIP LOCKED
        )";
    database.execute(drop_oldest, &[&KEPT]).await
}

pub(crate) async fn find(
    database: &Database,
    query: &RunQuery,
) -> Result<Vec<RunRecord>, StorageError> {
    let select = "
        SELECT runs.id, workflow, summary, live.id AS gateway, coalesce(length(state), 0)::bigint AS bytes
        FROM mcpweave_runs runs LEFT JOIN mcpweave_live_gateways live ON live.id = gateway
        WHERE ($1 IS NULL OR runs.id = $1) AND ($2 IS NULL OR workflow = $2)
            AND (NOT $3 OR state IS NOT NULL)
        ORDER BY runs.id DESC LIMIT $4";
    let rows = database
        .query(
            select,
            &[&bytes(&query.id), &bytes(&query.workflow), &query.paused, &bigint(query.limit)],
        )
        .await?;
    let read = |row: &Columns| {
        let mut run = RunRecord::new(row.text("id")?, row.text("workflow")?, row.text("summary")?);
        (run.gateway, run.state_bytes) =
            (row.optional_number("gateway")?, row.number("bytes")? as usize);
        Ok(run)
    };
    rows.iter().map(read).collect()
}

pub(crate) async fn state(database: &Database, id: &str) -> Result<Option<String>, StorageError> {
    let rows =
        database.query("SELECT state FROM mcpweave_runs WHERE id = $1", &[&id.as_bytes()]).await?;
    rows.first().map_or(Ok(None), |row| row.optional_text("state"))
}

pub(crate) async fn resume(
    database: &Database,
    run: &RunRecord,
    state: &str,
) -> Result<bool, StorageError> {
    let update = "
        UPDATE mcpweave_runs SET gateway = $3, summary = $4, state = $5
        WHERE id = $1 AND state = $2 RETURNING id";
    let (id, gateway) = (run.id.as_bytes(), run.gateway.map(bigint));
    let rows = database
        .query(
            update,
            &[&id, &state.as_bytes(), &gateway, &run.summary.as_bytes(), &bytes(&run.state)],
        )
        .await?;
    Ok(!rows.is_empty())
}

pub(crate) async fn forget(database: &Database, ids: &[String]) -> Result<(), StorageError> {
    database
        .execute("DELETE FROM mcpweave_runs WHERE id = ANY($1)", &[&each(ids, |id| id.as_bytes())])
        .await
}
