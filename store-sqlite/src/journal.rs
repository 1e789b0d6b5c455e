use std::{
    ops::RangeInclusive,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use async_trait::async_trait;
use mcpweave_registry_core::{
    ServiceId, ServiceStatus,
    storage::{
        Cursor, EventBatch, GatewayReport, Journal, Lease, LogLine, LogQuery, Retention, RunQuery,
        RunRecord, SharedRecord, StorageError,
    },
};
use rusqlite::{Connection, OptionalExtension, params};
use serde_json::json;

use crate::{
    Error,
    database::Database,
    events::{self, milliseconds},
    history,
    lease::{self, LivenessLock},
    retention, runs, schema, shared_records,
};

const MEMO_TTL: Duration = Duration::from_secs(90 * 24 * 60 * 60);

/// A journal that keeps statuses, catalogs, logs, calls, runs and the audit in a SQLite file.
pub struct SqliteJournal {
    database: Arc<Database>,
    folder: Arc<Path>,
}

impl SqliteJournal {
    pub(crate) fn open(folder: PathBuf) -> Result<Self, Error> {
        let database = Database::open(&folder.join("journal.db"), &schema::JOURNAL, false)?;
        Ok(Self { database, folder: folder.into() })
    }
}

/// A project's service is the JSON array `[null, name, null, folder]`.
fn encode(service: &ServiceId) -> String {
    match (&service.inline, &service.project) {
        (Some(digest), _) => json!([service.agent, service.name, digest]),
        (None, Some(project)) => json!([null, service.name, null, project]),
        (None, None) => json!([service.agent, service.name]),
    }
    .to_string()
}

fn decode(service: &str) -> Option<ServiceId> {
    let mut parts = serde_json::from_str::<Vec<Option<String>>>(service).ok()?.into_iter();
    let (agent, mut id) = (parts.next()?, ServiceId::global(parts.next()??));
    (id.agent, id.inline, id.project) = (agent, parts.next().flatten(), parts.next().flatten());
    Some(id)
}

/// Returns every registered gateway, alive or not, without its services.
fn enlisted(connection: &Connection) -> rusqlite::Result<Vec<GatewayReport>> {
    let mut statement = connection.prepare_cached("SELECT id, source, revision FROM gateways")?;
    let rows = statement.query_map([], |row| {
        let (gateway, source, revision) = row.try_into()?;
        Ok(GatewayReport::new(gateway, source, revision))
    })?;
    rows.collect()
}

fn statuses(
    connection: &Connection,
    gateway: u64,
    service: Option<&str>,
) -> rusqlite::Result<Vec<(ServiceId, ServiceStatus)>> {
    let mut statement = connection.prepare_cached(match service {
        Some(_) => "SELECT service, status FROM statuses WHERE gateway = ?1 AND service = ?2",
        None => "SELECT service, status FROM statuses WHERE gateway = ?1 AND ?2 IS NULL",
    })?;
    let rows = statement.query_map((gateway, service), |row| {
        let (service, status): (String, String) = row.try_into()?;
        // A later release may report a status that this one does not know.
        Ok(decode(&service).zip(serde_json::from_str(&status).ok()))
    })?;
    rows.filter_map(Result::transpose).collect()
}

#[async_trait]
impl Journal for SqliteJournal {
    async fn enlist(&self, source: Option<&str>) -> Result<Box<dyn Lease>, StorageError> {
        let (folder, source) = (self.folder.clone(), source.map(str::to_owned));
        let enlisting = self.database.write(move |transaction| {
            for GatewayReport { gateway, .. } in enlisted(transaction)? {
                if !lease::is_alive(&folder, gateway) {
                    transaction.execute("DELETE FROM gateways WHERE id = ?", [gateway])?;
                    lease::clear(&folder, gateway);
                }
            }
            let insert = "INSERT INTO gateways (source) VALUES (?) RETURNING id";
            let gateway = transaction.query_row(insert, [source], |row| row.get(0))?;
            // Lock before the commit, or another process could mistake the new gateway for dead.
            Ok((gateway, LivenessLock::take(&folder, gateway)))
        });
        let (gateway, lock) = enlisting.await?;
        let lock = lock.map_err(|cause| Error::create(&self.folder, cause))?;
        Ok(Box::new(SqliteLease {
            database: self.database.clone(),
            folder: self.folder.clone(),
            gateway,
            _lock: lock,
        }))
    }

    async fn gateways(
        &self,
        service: Option<&ServiceId>,
    ) -> Result<Vec<GatewayReport>, StorageError> {
        let (folder, service) = (self.folder.clone(), service.map(encode));
        self.database
            .read(move |transaction| {
                let mut reports = enlisted(transaction)?;
                reports.retain(|report| lease::is_alive(&folder, report.gateway));
                for report in &mut reports {
                    report.services = statuses(transaction, report.gateway, service.as_deref())?;
                }
                Ok(reports)
            })
            .await
    }

    async fn remember(&self, memos: Vec<(String, String)>) -> Result<(), StorageError> {
        self.database
            .write(move |transaction| {
                let now = SystemTime::now();
                let mut write =
                    transaction.prepare_cached("REPLACE INTO memos VALUES (?, ?, ?)")?;
                for (key, text) in memos {
                    write.execute((key, milliseconds(now), text))?;
                }
                let too_old = now.checked_sub(MEMO_TTL).map_or(0, milliseconds);
                transaction.execute("DELETE FROM memos WHERE written_ms < ?", [too_old]).map(drop)
            })
            .await
    }

    async fn shared_record(&self, key: &str) -> Result<Option<SharedRecord>, StorageError> {
        let key = key.to_owned();
        self.database.read(move |it| shared_records::get(it, &key)).await
    }

    async fn shared_records(
        &self,
        after: u64,
        limit: usize,
    ) -> Result<Vec<SharedRecord>, StorageError> {
        self.database.read(move |it| shared_records::after(it, after, limit)).await
    }

    async fn write_shared_records(
        &self,
        records: Vec<SharedRecord>,
    ) -> Result<Vec<Option<u64>>, StorageError> {
        self.database.write(move |it| shared_records::write(it, &records)).await
    }

    async fn recall(&self, key: &str) -> Result<Option<String>, StorageError> {
        let (query, key) = ("SELECT text FROM memos WHERE key = ?", key.to_owned());
        self.database
            .read(move |it| it.prepare_cached(query)?.query_row([key], |row| row.get(0)).optional())
            .await
    }

    async fn claim(&self, key: &str, period: Duration) -> Result<bool, StorageError> {
        let query = "INSERT INTO memos VALUES (?1, ?2, '') ON CONFLICT (key) DO UPDATE \
            SET written_ms = ?2 WHERE written_ms NOT BETWEEN ?3 AND ?2";
        let key = format!("claim:{key}");
        self.database
            .write(move |transaction| {
                let now = SystemTime::now();
                let expired = now.checked_sub(period).map_or(0, milliseconds);
                Ok(transaction.execute(query, (key, milliseconds(now), expired))? == 1)
            })
            .await
    }

    async fn append_logs(&self, lines: Vec<LogLine>) -> Result<(), StorageError> {
        self.database
            .write(move |transaction| {
                let mut write =
                    transaction.prepare_cached("INSERT INTO logs VALUES (NULL, ?, ?, ?)")?;
                for line in lines {
                    write.execute((milliseconds(line.time), encode(&line.service), line.text))?;
                }
                retention::trim_logs(transaction)
            })
            .await
    }

    async fn logs(&self, query: &LogQuery) -> Result<Vec<LogLine>, StorageError> {
        let services =
            query.services.as_ref().map(|only| only.iter().map(encode).collect::<Vec<_>>());
        let services = services.map(|only| json!(only).to_string());
        let (after, limit) = (query.after, i64::try_from(query.limit).unwrap_or(i64::MAX));
        let select = format!(
            "SELECT sequence, time_ms, service, text FROM logs
             WHERE sequence > ?1 AND (?2 IS NULL OR service IN (SELECT value FROM json_each(?2)))
             ORDER BY sequence {} LIMIT ?3",
            if after.is_some() { "ASC" } else { "DESC" }
        );
        let reading = self.database.read(move |transaction| {
            let mut statement = transaction.prepare_cached(&select)?;
            let rows =
                statement.query_map(params![after.unwrap_or(0), services, limit], |row| {
                    let (sequence, time, service, text): (u64, u64, String, String) =
                        row.try_into()?;
                    Ok(decode(&service).map(|service| {
                        let mut line =
                            LogLine::new(UNIX_EPOCH + Duration::from_millis(time), service, text);
                        line.sequence = sequence;
                        line
                    }))
                })?;
            rows.filter_map(Result::transpose).collect::<Result<Vec<_>, _>>()
        });
        let mut lines = reading.await?;
        lines.sort_by_key(|line| line.sequence);
        Ok(lines)
    }

    async fn append_calls(&self, batches: Vec<String>) -> Result<(), StorageError> {
        self.database.write(move |it| history::append_calls(it, batches)).await
    }

    async fn calls(
        &self,
        cursor: Cursor,
        limit: usize,
    ) -> Result<Vec<(u64, String)>, StorageError> {
        self.database.read(move |it| history::calls(it, cursor, limit)).await
    }

    async fn retention(&self) -> Result<Retention, StorageError> {
        self.database.read(|it| retention::read(it)).await
    }

    async fn set_retention(&self, max_bytes: u64) -> Result<(), StorageError> {
        self.database.write(move |it| retention::set(it, max_bytes)).await
    }

    async fn append_events(&self, batches: Vec<EventBatch>) -> Result<(), StorageError> {
        self.database.write(move |it| events::append(it, &batches)).await
    }

    async fn events(
        &self,
        period: RangeInclusive<SystemTime>,
        after: u64,
        limit: usize,
    ) -> Result<Vec<(u64, EventBatch)>, StorageError> {
        self.database.read(move |it| events::find(it, period, after, limit)).await
    }

    async fn latest_events(
        &self,
        period: RangeInclusive<SystemTime>,
        skip: usize,
        limit: usize,
    ) -> Result<Vec<(u64, EventBatch)>, StorageError> {
        self.database.read(move |it| events::latest(it, period, skip, limit)).await
    }

    async fn tidy_events(&self, time: SystemTime) -> Result<(), StorageError> {
        let folder = self.folder.clone();
        self.database
            .write(move |transaction| {
                events::append_last_batches(transaction, &folder)?;
                events::delete_before(transaction, time)
            })
            .await
    }

    async fn erase_old_data(&self) -> Result<(), StorageError> {
        self.database.erase_old_pages().await
    }

    async fn save_runs(&self, records: Vec<RunRecord>) -> Result<(), StorageError> {
        self.database.write(move |it| runs::save(it, records)).await
    }

    async fn runs(&self, query: &RunQuery) -> Result<Vec<RunRecord>, StorageError> {
        let (query, folder) = (query.clone(), self.folder.clone());
        self.database.read(move |it| runs::find(it, &query, &folder)).await
    }

    async fn paused_state(&self, id: &str) -> Result<Option<String>, StorageError> {
        let id = id.to_owned();
        self.database.read(move |it| runs::state(it, &id)).await
    }

    async fn resume_run(&self, run: RunRecord, state: String) -> Result<bool, StorageError> {
        self.database.write(move |it| runs::resume(it, &run, &state)).await
    }

    async fn forget_runs(&self, ids: Vec<String>) -> Result<(), StorageError> {
        self.database.write(move |it| runs::forget(it, &ids)).await
    }
}

struct SqliteLease {
    database: Arc<Database>,
    folder: Arc<Path>,
    gateway: u64,
    _lock: LivenessLock,
}

#[async_trait]
impl Lease for SqliteLease {
    async fn set_last_batch(&self, text: Option<String>) -> Result<(), StorageError> {
        let (gateway, folder) = (self.gateway, self.folder.clone());
        self.database
            .write(move |transaction| {
                // This dates the gap of a gateway that died by the start of its successor.
                events::append_last_batches(transaction, &folder)?;
                events::set_last_batch(transaction, gateway, text)
            })
            .await
    }
    fn gateway(&self) -> u64 {
        self.gateway
    }

    async fn report(
        &self,
        revision: u64,
        changes: Vec<(ServiceId, Option<ServiceStatus>)>,
    ) -> Result<(), StorageError> {
        let gateway = self.gateway;
        self.database
            .write(move |transaction| {
                transaction.execute(
                    "UPDATE gateways SET revision = ? WHERE id = ?",
                    [revision, gateway],
                )?;
                let mut write =
                    transaction.prepare_cached("REPLACE INTO statuses VALUES (?, ?, ?)")?;
                let mut delete = transaction
                    .prepare_cached("DELETE FROM statuses WHERE gateway = ? AND service = ?")?;
                for (service, status) in changes {
                    match status {
                        Some(status) => {
                            write.execute((gateway, encode(&service), json!(status).to_string()))?
                        }
                        None => delete.execute((gateway, encode(&service)))?,
                    };
                }
                Ok(())
            })
            .await
    }
}
