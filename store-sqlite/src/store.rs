use std::{path::Path, sync::Arc};

use async_trait::async_trait;
use mcpweave_registry_core::storage::{
    Batch, Changes, Document, Key, Snapshot, StorageError, Store,
};
use rusqlite::{Connection, OptionalExtension, Row, params};
use tokio::sync::watch;

use crate::{Error, ErrorKind, database::Database, schema, watcher::Watcher};

/// A store that keeps a registry in a SQLite file.
pub struct SqliteStore {
    database: Arc<Database>,
    watcher: Watcher,
}

impl SqliteStore {
    pub(crate) fn open(path: &Path, is_read_only: bool) -> Result<Self, Error> {
        let database = Database::open(path, &schema::STORE, is_read_only)?;
        let watcher = Watcher::start(&database, path)
            .map_err(|cause| Error::new(path, ErrorKind::Access, Some(cause.into())))?;
        Ok(Self { database, watcher })
    }

    async fn write(&self, batch: Batch, keeps_generations: bool) -> Result<u64, StorageError> {
        let applied = self.database.write(move |it| apply(it, &batch, keeps_generations)).await?;
        self.watcher.announce_commit();
        applied.ok_or(StorageError::Conflict)
    }

    /// Keeps the store from using one of Linux's few inotify instances, for a program of which a user
    /// runs many copies. Call this right after opening.
    ///
    /// A change that is made in another network namespace can then take 2 s to be noticed.
    pub fn avoid_inotify(&self) {
        self.watcher.avoid_inotify();
    }
}

fn revision(connection: &Connection) -> rusqlite::Result<u64> {
    let query = "SELECT coalesce(max(generation), 0) FROM documents";
    connection.prepare_cached(query)?.query_row([], |row| row.get(0))
}

/// Reads a `SELECT *` row into its key and, unless it is deleted, its document.
fn read_row(row: &Row<'_>) -> rusqlite::Result<(Key, Option<Document>)> {
    let key = Key { kind: row.get("kind")?, owner: row.get("owner")?, name: row.get("name")? };
    let (generation, body): (_, Option<String>) = (row.get("generation")?, row.get("body")?);
    Ok((key.clone(), body.map(|body| Document::new(key, generation, body))))
}

fn get(connection: &Connection, key: &Key) -> rusqlite::Result<Option<Document>> {
    let query = "SELECT * FROM documents WHERE kind = ? AND owner = ? AND name = ?";
    let row =
        connection.prepare_cached(query)?.query_row([&key.kind, &key.owner, &key.name], read_row);
    Ok(row.optional()?.and_then(|(_, document)| document))
}

/// Applies `batch` and returns the new revision, or `None` if a precondition failed.
fn apply(
    connection: &Connection,
    batch: &Batch,
    keeps_generations: bool,
) -> rusqlite::Result<Option<u64>> {
    let before = revision(connection)?;
    if batch.expected_revision.is_some_and(|expected| expected != before) {
        return Ok(None);
    }
    for (key, expected) in &batch.expected {
        if get(connection, key)?.map(|document| document.generation) != *expected {
            return Ok(None);
        }
    }
    let mut write = connection.prepare_cached(
        "REPLACE INTO documents (kind, owner, name, generation, body) VALUES (?, ?, ?, ?, ?)",
    )?;
    for (key, body) in &batch.writes {
        let old = if keeps_generations && body.is_some() { get(connection, key)? } else { None };
        let generation = old.map_or(before + 1, |old| old.generation);
        write.execute(params![key.kind, key.owner, key.name, generation, body])?;
    }
    revision(connection).map(Some)
}

#[async_trait]
impl Store for SqliteStore {
    async fn revision(&self) -> Result<u64, StorageError> {
        self.database.read(|transaction| revision(transaction)).await
    }

    async fn get(&self, key: &Key) -> Result<Option<Document>, StorageError> {
        let key = key.clone();
        self.database.read(move |transaction| get(transaction, &key)).await
    }

    async fn snapshot(&self, kind: &str, owner: Option<&str>) -> Result<Snapshot, StorageError> {
        let query = match owner {
            Some(_) => "SELECT * FROM documents WHERE kind = ?1 AND owner = ?2 ORDER BY name",
            None => "SELECT * FROM documents WHERE kind = ?1 AND ?2 IS NULL ORDER BY owner, name",
        };
        let filter = (kind.to_owned(), owner.map(str::to_owned));
        self.database
            .read(move |transaction| {
                let mut statement = transaction.prepare_cached(query)?;
                let rows = statement.query_map(filter, |row| Ok(read_row(row)?.1))?;
                let documents = rows.filter_map(Result::transpose).collect::<Result<_, _>>()?;
                Ok(Snapshot::new(revision(transaction)?, documents))
            })
            .await
    }

    async fn changes_since(&self, since: u64) -> Result<Changes, StorageError> {
        self.database
            .read(move |transaction| {
                let mut changes = Changes::at(revision(transaction)?);
                let query = "SELECT * FROM documents WHERE generation > ?";
                for row in transaction.prepare_cached(query)?.query_map([since], read_row)? {
                    match row? {
                        (_, Some(document)) => changes.written.push(document),
                        (key, None) => changes.deleted.push(key),
                    }
                }
                Ok(changes)
            })
            .await
    }

    async fn apply(&self, batch: Batch) -> Result<u64, StorageError> {
        self.write(batch, false).await
    }

    async fn reencode(&self, batch: Batch) -> Result<u64, StorageError> {
        self.write(batch, true).await
    }

    async fn erase_old_data(&self) -> Result<(), StorageError> {
        self.database.erase_old_pages().await
    }

    fn signal(&self) -> watch::Receiver<()> {
        self.watcher.subscribe()
    }
}
