use std::{collections::BTreeMap, time::Duration};

use async_trait::async_trait;
use mcpweave_registry_core::storage::{
    Batch, Changes, Document, Key, Snapshot, StorageError, Store,
};
use tokio::{sync::watch, time::sleep};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    Error,
    columns::{Columns, Parameter, bigint, bytes, each},
    database::Database,
};

/// A pooler does not pass notifications on, so the revision is polled.
const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// One statement reads the revision and the documents, so that they belong together.
const SELECT_WITH_REVISION: &str = "SELECT * FROM mcpweave_revision LEFT JOIN mcpweave_documents";

/// A store that keeps a registry in PostgreSQL.
pub struct PostgresStore {
    database: Database,
    signal: watch::Sender<()>,
    _polling: AbortOnDropHandle<()>,
}

async fn revision(database: &Database) -> Result<u64, StorageError> {
    database.query_one("SELECT revision FROM mcpweave_revision", &[]).await?.number("revision")
}

async fn poll(database: Database, signal: watch::Sender<()>, mut last: u64) {
    loop {
        sleep(POLL_INTERVAL).await;
        // A failure is left to whoever needs the database. The first good read catches up.
        if let Ok(now) = revision(&database).await
            && std::mem::replace(&mut last, now) != now
        {
            signal.send_replace(());
        }
    }
}

/// Returns the revision, and each row's key with its document, unless that is deleted.
fn read_rows(rows: &[Columns]) -> Result<Changes, StorageError> {
    let mut changes = Changes::at(rows.first().map_or(Ok(0), |row| row.number("revision"))?);
    for row in rows {
        let Some(generation) = row.optional_number("generation")? else { continue };
        let key = Key::new(row.text("kind")?, row.text("owner")?, row.text("name")?);
        match row.optional_text("body")? {
            Some(body) => changes.written.push(Document::new(key, generation, body)),
            None => changes.deleted.push(key),
        }
    }
    Ok(changes)
}

impl PostgresStore {
    pub(crate) async fn open(database: Database) -> Result<Self, Error> {
        let first =
            revision(&database).await.map_err(|error| database.failed(error.to_string()))?;
        let signal = watch::Sender::new(());
        let polling = tokio::spawn(poll(database.clone(), signal.clone(), first));
        Ok(Self { database, signal, _polling: AbortOnDropHandle::new(polling) })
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
        revision(&self.database).await
    }

    async fn get(&self, key: &Key) -> Result<Option<Document>, StorageError> {
        let select = format!("{SELECT_WITH_REVISION} ON (kind, owner, name) = ($1, $2, $3)");
        let rows = self
            .database
            .query(&select, &[&key.kind.as_bytes(), &key.owner.as_bytes(), &key.name.as_bytes()])
            .await?;
        Ok(read_rows(&rows)?.written.pop())
    }

    async fn snapshot(&self, kind: &str, owner: Option<&str>) -> Result<Snapshot, StorageError> {
        let filter = "kind = $1 AND ($2 IS NULL OR owner = $2) AND body IS NOT NULL";
        let select = format!("{SELECT_WITH_REVISION} ON {filter} ORDER BY owner, name");
        let found = read_rows(
            &self.database.query(&select, &[&kind.as_bytes(), &owner.map(str::as_bytes)]).await?,
        )?;
        Ok(Snapshot::new(found.revision, found.written))
    }

    async fn changes_since(&self, revision: u64) -> Result<Changes, StorageError> {
        let select = format!("{SELECT_WITH_REVISION} ON generation > $1 ORDER BY generation");
        read_rows(&self.database.query(&select, &[&bigint(revision)]).await?)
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

    fn signal(&self) -> watch::Receiver<()> {
        self.signal.subscribe()
    }
}
