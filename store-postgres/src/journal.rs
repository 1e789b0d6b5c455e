use std::{
    collections::BTreeMap,
    ops::RangeInclusive,
    time::{Duration, SystemTime},
};

use async_trait::async_trait;
use mcpweave_registry_core::{
    ServiceId,
    storage::{
        Cursor, EventBatch, GatewayReport, Journal, Lease, LogLine, LogQuery, Retention, RunQuery,
        RunRecord, SharedRecord, StorageError,
    },
};

use crate::{
    columns::{Columns, bigint, each, encode_service, milliseconds},
    database::Database,
    lease::Leases,
    runs, shared_records,
};

/// A journal that keeps statuses, catalogs, logs, calls, runs and the audit in PostgreSQL.
pub struct PostgresJournal {
    database: Database,
    leases: Leases,
}

impl PostgresJournal {
    pub(crate) fn new(database: Database) -> Self {
        Self { leases: Leases::new(database.clone()), database }
    }
}

impl PostgresJournal {
    async fn select_events(
        &self,
        select: &'static str,
        period: RangeInclusive<SystemTime>,
        position: u64,
        limit: usize,
    ) -> Result<Vec<(u64, EventBatch)>, StorageError> {
        let [start, end] = [period.start(), period.end()].map(|time| milliseconds(*time));
        let rows =
            self.database.query(select, &[&start, &end, &bigint(position), &bigint(limit)]).await?;
        let read = |row: &Columns| {
            let period = row.time("first_ms")?..=row.time("last_ms")?;
            Ok((row.number("sequence")?, EventBatch::new(period, row.text("events")?)))
        };
        rows.iter().map(read).collect()
    }
}

#[async_trait]
impl Journal for PostgresJournal {
    async fn enlist(&self, source: Option<&str>) -> Result<Box<dyn Lease>, StorageError> {
        self.leases.take(source).await
    }

    async fn gateways(
        &self,
        service: Option<&ServiceId>,
    ) -> Result<Vec<GatewayReport>, StorageError> {
        self.leases.end_dropped().await?;
        let select = "
            SELECT * FROM mcpweave_live_gateways
            LEFT JOIN mcpweave_statuses ON gateway = id AND ($1 IS NULL OR service = $1)
            ORDER BY service";
        let (service, mut reports) = (service.map(encode_service), BTreeMap::new());
        for row in self.database.query(select, &[&service.as_deref()]).await? {
            let (id, source, revision) =
                (row.number("id")?, row.optional_text("source")?, row.number("revision")?);
            let report =
                reports.entry(id).or_insert_with(|| GatewayReport::new(id, source, revision));
            // A later release may report a status that this one does not know.
            report
                .services
                .extend(row.service()?.zip(serde_json::from_str(&row.text("status")?).ok()));
        }
        Ok(reports.into_values().collect())
    }

    async fn remember(&self, memos: Vec<(String, String)>) -> Result<(), StorageError> {
        // With the keys in order, two writers cannot deadlock.
        let memos: BTreeMap<_, _> =
            memos.iter().map(|(key, text)| (key.as_bytes(), text.as_bytes())).collect();
        let (keys, texts): (Vec<_>, Vec<_>) = memos.into_iter().unzip();
        let write = "
            INSERT INTO mcpweave_memos (key, text) SELECT * FROM unnest($1, $2)
            ON CONFLICT (key) DO UPDATE SET text = excluded.text, written = now()";
        self.database.execute(write, &[&keys, &texts]).await?;
        self.database
            .execute("DELETE FROM mcpweave_memos WHERE written < now() - interval '90 days'", &[])
            .await
    }

    async fn recall(&self, key: &str) -> Result<Option<String>, StorageError> {
        let rows = self
            .database
            .query("SELECT text FROM mcpweave_memos WHERE key = $1", &[&key.as_bytes()])
            .await?;
        rows.first().map(|row| row.text("text")).transpose()
    }

    async fn claim(&self, key: &str, period: Duration) -> Result<bool, StorageError> {
        let claim = "
            INSERT INTO mcpweave_memos AS known (key, text) VALUES ($1, '')
            ON CONFLICT (key) DO UPDATE SET written = now()
            WHERE extract(epoch FROM now() - known.written) * 1000 >= $2 RETURNING key";
        let key = format!("claim:{key}");
        Ok(!self
            .database
            .query(claim, &[&key.as_bytes(), &bigint(period.as_millis())])
            .await?
            .is_empty())
    }

    async fn append_logs(&self, lines: Vec<LogLine>) -> Result<(), StorageError> {
        let (times, services) = (
            each(&lines, |line| milliseconds(line.time)),
            each(&lines, |line| encode_service(&line.service)),
        );
        self.database
            .execute(
                "SELECT mcpweave_append_logs($1, $2, $3)",
                &[&times, &services, &each(&lines, |line| line.text.as_bytes())],
            )
            .await
    }

    async fn logs(&self, query: &LogQuery) -> Result<Vec<LogLine>, StorageError> {
        let order = if query.after.is_some() { "ASC" } else { "DESC" };
        let select = format!(
            "SELECT * FROM mcpweave_logs WHERE sequence > $1 AND ($2 IS NULL OR service = ANY($2))
             ORDER BY sequence {order} LIMIT $3"
        );
        let services = query.services.as_ref().map(|only| each(only, encode_service));
        let mut lines = Vec::new();
        for row in self
            .database
            .query(&select, &[&bigint(query.after.unwrap_or(0)), &services, &bigint(query.limit)])
            .await?
        {
            let Some(service) = row.service()? else { continue };
            let mut line = LogLine::new(row.time("time_ms")?, service, row.text("text")?);
            line.sequence = row.number("sequence")?;
            lines.push(line);
        }
        lines.sort_by_key(|line| line.sequence);
        Ok(lines)
    }

    async fn append_calls(&self, batches: Vec<String>) -> Result<(), StorageError> {
        self.database
            .execute("SELECT mcpweave_append_calls($1)", &[&each(&batches, |it| it.as_bytes())])
            .await
    }

    async fn calls(
        &self,
        cursor: Cursor,
        limit: usize,
    ) -> Result<Vec<(u64, String)>, StorageError> {
        let (filter, from) = match cursor {
            Cursor::Before(from) => ("sequence < $1 ORDER BY sequence DESC", from),
            Cursor::After(from) => ("sequence > $1 ORDER BY sequence", from),
        };
        let select = format!("SELECT * FROM mcpweave_calls WHERE {filter} LIMIT $2");
        let rows = self.database.query(&select, &[&bigint(from), &bigint(limit)]).await?;
        rows.iter().map(|row| Ok((row.number("sequence")?, row.text("records")?))).collect()
    }

    async fn retention(&self) -> Result<Retention, StorageError> {
        let row = self.database.query_one("SELECT * FROM mcpweave_retention", &[]).await?;
        Ok(Retention::new(Some(row.number("max_bytes")?), row.flag("has_dropped_calls")?))
    }

    async fn set_retention(&self, max_bytes: u64) -> Result<(), StorageError> {
        self.database
            .execute("UPDATE mcpweave_retention SET max_bytes = $1", &[&bigint(max_bytes)])
            .await
    }

    async fn append_events(&self, batches: Vec<EventBatch>) -> Result<(), StorageError> {
        let (firsts, lasts) = (
            each(&batches, |it| milliseconds(*it.period.start())),
            each(&batches, |it| milliseconds(*it.period.end())),
        );
        let insert = "INSERT INTO mcpweave_events (first_ms, last_ms, events) SELECT * FROM unnest($1, $2, $3)";
        self.database
            .execute(insert, &[&firsts, &lasts, &each(&batches, |it| it.text.as_bytes())])
            .await
    }

    async fn events(
        &self,
        period: RangeInclusive<SystemTime>,
        after: u64,
        limit: usize,
    ) -> Result<Vec<(u64, EventBatch)>, StorageError> {
        let select = "
            SELECT * FROM mcpweave_events WHERE last_ms >= $1 AND first_ms <= $2 AND sequence > $3
            ORDER BY sequence LIMIT $4";
        self.select_events(select, period, after, limit).await
    }

    async fn latest_events(
        &self,
        period: RangeInclusive<SystemTime>,
        skip: usize,
        limit: usize,
    ) -> Result<Vec<(u64, EventBatch)>, StorageError> {
        let select = "
            SELECT * FROM mcpweave_events WHERE last_ms >= $1 AND first_ms <= $2
            ORDER BY last_ms DESC, sequence DESC OFFSET $3 LIMIT $4";
        self.select_events(select, period, skip as u64, limit).await
    }

    async fn tidy_events(&self, time: SystemTime) -> Result<(), StorageError> {
        self.leases.remove_dead().await?;
        self.database
            .execute("DELETE FROM mcpweave_events WHERE last_ms < $1", &[&milliseconds(time)])
            .await
    }

    async fn erase_old_data(&self) -> Result<(), StorageError> {
        Ok(self.database.maintain("VACUUM FULL mcpweave_runs").await?)
    }

    async fn save_runs(&self, records: Vec<RunRecord>) -> Result<(), StorageError> {
        runs::save(&self.database, records).await
    }

    async fn runs(&self, query: &RunQuery) -> Result<Vec<RunRecord>, StorageError> {
        self.leases.end_dropped().await?;
        runs::find(&self.database, query).await
    }

    async fn paused_state(&self, id: &str) -> Result<Option<String>, StorageError> {
        runs::state(&self.database, id).await
    }

    async fn resume_run(&self, run: RunRecord, state: String) -> Result<bool, StorageError> {
        runs::resume(&self.database, &run, &state).await
    }

    async fn forget_runs(&self, ids: Vec<String>) -> Result<(), StorageError> {
        runs::forget(&self.database, &ids).await
    }

    async fn shared_record(&self, key: &str) -> Result<Option<SharedRecord>, StorageError> {
        shared_records::get(&self.database, key).await
    }

    async fn shared_records(
        &self,
        after: u64,
        limit: usize,
    ) -> Result<Vec<SharedRecord>, StorageError> {
        shared_records::after(&self.database, after, limit).await
    }

    async fn write_shared_records(
        &self,
        records: Vec<SharedRecord>,
    ) -> Result<Vec<Option<u64>>, StorageError> {
        shared_records::write(&self.database, &records).await
    }
}
