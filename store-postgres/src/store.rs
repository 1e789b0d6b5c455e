use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use mcpweave_registry_core::storage::{
    Batch, Changes, Document, Key, Snapshot, StorageError, Store,
};
use parking_lot::RwLock;
use tokio::{sync::watch, time::sleep};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    Error,
    columns::{Columns, Parameter, bigint, bytes, each},
    copy::{Row, StoreCopy},
    database::Database,
};

/// A pooler does not pass notifications on, so the revision is polled.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// One statement reads the revision and the documents, so that they belong together.
const SELECT_WITH_REVISION: &str = "SELECT * FROM mcpweave_revision LEFT JOIN mcpweave_documents";

const SELECT_REVISION: &str = "SELECT revision FROM mcpweave_revision";

/// A store that keeps a registry in PostgreSQL.
pub struct PostgresStore {
    database: Database,
    copying: Option<Arc<Copying>>,
    signal: watch::Sender<()>,
    _polling: AbortOnDropHandle<()>,
    _following: Option<AbortOnDropHandle<()>>,
}

struct Copying {
    copy: RwLock<StoreCopy>,
    skipped_kind: &'static str,
}

async fn revision(database: &Database) -> Result<u64, StorageError> {
    database.query_one(SELECT_REVISION, &[]).await?.number("revision")
}

async fn poll(database: Database, signal: watch::Sender<()>, mut last: u64) {
    let probe = async || {
        let rows = database.probe(SELECT_REVISION).await.map_err(|error| error.reason())?;
        rows.first().map_or(Ok(0), |row| row.number("revision")).map_err(|error| error.to_string())
    };
    loop {
        sleep(POLL_INTERVAL).await;
        let now = match probe().await {
            // A connection that has been closed is no outage yet.
            Err(_) if !database.is_lost() => probe().await,
            outcome => outcome,
        };
        match now {
            // New changes would reuse revisions that have been seen, and so would be missed.
            Ok(now) if now < last => {
                database.set_outage(None);
                return database.set_outage(Some(
                    "it has gone back to an earlier state; restart this process".into(),
                ));
            }
            Ok(now) => {
                let is_back = database.is_lost();
                database.set_outage(None);
                if std::mem::replace(&mut last, now) != now || is_back {
                    signal.send_replace(());
                }
            }
            Err(reason) => database.set_outage(Some(reason)),
        }
    }
}

/// Returns the revision with the rows.
fn read_rows(rows: &[Columns]) -> Result<(u64, Vec<Row>), StorageError> {
    let mut read = Vec::new();
    for row in rows {
        let Some(generation) = row.optional_number("generation")? else { continue };
        let key = Key::new(row.text("kind")?, row.text("owner")?, row.text("name")?);
        read.push((key, generation, row.optional_text("body")?));
    }
    Ok((rows.first().map_or(Ok(0), |row| row.number("revision"))?, read))
}

fn read_changes(rows: &[Columns]) -> Result<Changes, StorageError> {
    let (revision, rows) = read_rows(rows)?;
    let mut changes = Changes::at(revision);
    for (key, generation, body) in rows {
        match body {
            Some(body) => changes.written.push(Document::new(key, generation, body)),
            None => changes.deleted.push(key),
        }
    }
    Ok(changes)
}

impl Copying {
    async fn update(&self, database: &Database) -> Result<(), StorageError> {
        let select = format!("{SELECT_WITH_REVISION} ON generation > $1 AND kind <> $2");
        let known = bigint(self.copy.read().revision);
        let (revision, rows) =
            read_rows(&database.query(&select, &[&known, &self.skipped_kind.as_bytes()]).await?)?;
        self.copy.write().update(revision, rows);
        Ok(())
    }
}

impl PostgresStore {
    pub(crate) async fn open(database: Database) -> Result<Self, Error> {
        let first =
            revision(&database).await.map_err(|error| database.failed(error.to_string()))?;
        let signal = watch::Sender::new(());
        let polling = tokio::spawn(poll(database.clone(), signal.clone(), first));
        Ok(Self {
            database,
            copying: None,
            signal,
            _polling: AbortOnDropHandle::new(polling),
            _following: None,
        })
    }

    /// Keeps a copy of the documents in memory, which answers reads during an outage. Those of
    /// `skipped_kind` are left out, also of [`changes_since`](Store::changes_since).
    pub async fn with_copy(mut self, skipped_kind: &'static str) -> Result<Self, StorageError> {
        let copying = Arc::new(Copying { copy: RwLock::default(), skipped_kind });
        copying.update(&self.database).await?;
        self.copying = Some(copying.clone());
        let (mut signal, database) = (self.signal(), self.database.clone());
        signal.mark_changed();
        self._following = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            while signal.changed().await.is_ok() {
                if copying.update(&database).await.is_err() {
                    sleep(POLL_INTERVAL).await;
                    signal.mark_changed();
                }
            }
        })));
        Ok(self)
    }

    /// Returns the host and port of the database's server.
    pub fn server(&self) -> &str {
        self.database.server()
    }

    /// Returns the copy, up to date unless there is an outage. It is `None` if it lacks this `kind`.
    async fn copy(&self, kind: &str) -> Option<&RwLock<StoreCopy>> {
        let copying = self.copying.as_ref().filter(|it| it.skipped_kind != kind)?;
        let is_current = tokio::select! {
            biased;
            () = self.database.lost() => true,
            updated = copying.update(&self.database) => updated.is_ok(),
        };
        // Whoever follows the store has to read again. After an outage, the poll tells them so.
        if !is_current {
            let signal = self.signal.clone();
            tokio::spawn(async move {
                sleep(POLL_INTERVAL).await;
                signal.send_replace(());
            });
        }
        Some(&copying.copy)
    }

    async fn write(&self, batch: Batch, keeps_generations: bool) -> Result<u64, StorageError> {
        let last_writes: BTreeMap<_, _> =
            batch.writes.iter().map(|(key, body)| (key, bytes(body))).collect();
        let (keys, bodies): (Vec<_>, Vec<_>) = last_writes.into_iter().unzip();
        let expected = &batch.expected;
        let parameters: [&dyn Parameter; 10] = [
            &batch.expected_revision.map(bigint),
            &each(expected, |(key, _)| key.kind.as_bytes()),
            &each(expected, |(key, _)| key.owner.as_bytes()),
            &each(expected, |(key, _)| key.name.as_bytes()),
            &each(expected, |(_, generation)| generation.map(bigint)),
            &each(&keys, |key| key.kind.as_bytes()),
            &each(&keys, |key| key.owner.as_bytes()),
            &each(&keys, |key| key.name.as_bytes()),
            &bodies,
            &keeps_generations,
        ];
        let apply = "SELECT mcpweave_apply($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) AS revision";
        let revision =
            self.database.query_one(apply, &parameters).await?.optional_number("revision")?;
        self.signal.send_replace(());
        revision.ok_or(StorageError::Conflict)
    }
}

#[async_trait]
impl Store for PostgresStore {
    async fn revision(&self) -> Result<u64, StorageError> {
        match self.copy("").await {
            Some(copy) => Ok(copy.read().revision),
            None => revision(&self.database).await,
        }
    }

    async fn get(&self, key: &Key) -> Result<Option<Document>, StorageError> {
        if let Some(copy) = self.copy(&key.kind).await {
            return Ok(copy.read().get(key));
        }
        let select = format!("{SELECT_WITH_REVISION} ON (kind, owner, name) = ($1, $2, $3)");
        let rows = self
            .database
            .query(&select, &[&key.kind.as_bytes(), &key.owner.as_bytes(), &key.name.as_bytes()])
            .await?;
        Ok(read_changes(&rows)?.written.pop())
    }

    async fn snapshot(&self, kind: &str, owner: Option<&str>) -> Result<Snapshot, StorageError> {
        if let Some(copy) = self.copy(kind).await {
            return Ok(copy.read().snapshot(kind, owner));
        }
        let filter = "kind = $1 AND ($2 IS NULL OR owner = $2) AND body IS NOT NULL";
        let select = format!("{SELECT_WITH_REVISION} ON {filter} ORDER BY owner, name");
        let found = read_changes(
            &self.database.query(&select, &[&kind.as_bytes(), &owner.map(str::as_bytes)]).await?,
        )?;
        Ok(Snapshot::new(found.revision, found.written))
    }

    async fn changes_since(&self, revision: u64) -> Result<Changes, StorageError> {
        if let Some(copy) = self.copy("").await {
            return Ok(copy.read().changes_since(revision));
        }
        let select = format!("{SELECT_WITH_REVISION} ON generation > $1 ORDER BY generation");
        read_changes(&self.database.query(&select, &[&bigint(revision)]).await?)
    }

    async fn apply(&self, batch: Batch) -> Result<u64, StorageError> {
        self.write(batch, false).await
    }

    async fn reencode(&self, batch: Batch) -> Result<u64, StorageError> {
        self.write(batch, true).await
    }

    /// This rewrites the table. The server's write-ahead log and its backups are beyond a client's reach.
    async fn erase_old_data(&self) -> Result<(), StorageError> {
        Ok(self.database.maintain("VACUUM FULL mcpweave_documents").await?)
    }

    fn outage(&self) -> Option<Duration> {
        self.database.silence()
    }

    fn signal(&self) -> watch::Receiver<()> {
        self.signal.subscribe()
    }
}
