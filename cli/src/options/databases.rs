//! Opens the store and the journal, or does without what is not needed for serving.

use std::{path::Path, sync::Arc};

use mcpweave_registry_core::monitor::Event;
use mcpweave_registry_core::storage::{Journal, MemoryJournal, MemoryStore, StorageError, Store};
use mcpweave_store_sqlite::{self as sqlite, ErrorKind, SqliteStore};

use super::Options;

type Databases = (Arc<dyn Store>, Arc<dyn Journal>);

/// Opens a database that holds the services.
pub(super) async fn open(path: &Path, options: &Options) -> Result<Databases, StorageError> {
    let is_tolerant = options.tolerates_unusable_storage;
    let store = store(path, options, is_tolerant).await?;
    Ok((store.clone(), journal(path, is_tolerant, Some(&store).filter(|_| options.shared)).await?))
}

/// Opens a database that holds no services, and so is optional.
pub(super) async fn open_optional(
    path: Option<&Path>,
    options: &Options,
) -> Result<Databases, StorageError> {
    let in_memory =
        || (Arc::new(MemoryStore::default()) as _, Arc::new(MemoryJournal::default()) as _);
    let Some(path) = path else { return Ok(in_memory()) };
    match store(path, options, true).await {
        Ok(store) => {
            Ok((store.clone(), journal(path, true, Some(&store).filter(|_| options.shared)).await?))
        }
        // A database that has any content may hold the tokens that keep strangers out of an HTTP front.
        Err(error)
            if options.session.client.is_some()
                || path.metadata().map_or(true, |file| file.len() == 0) =>
        {
            tracing::warn!("{error} (going on without logins, cached catalogs, status or logs)");
            Ok(in_memory())
        }
        Err(error) => Err(error.into()),
    }
}

async fn store(
    path: &Path,
    options: &Options,
    is_tolerant: bool,
) -> Result<Arc<dyn Store>, sqlite::Error> {
    let store: SqliteStore = match sqlite::open_store(path).await {
        Err(error)
            if is_tolerant
                && matches!(
                    error.kind(),
                    ErrorKind::Full | ErrorKind::ReadOnly | ErrorKind::Access
                ) =>
        {
            let Ok(store) = sqlite::open_store_read_only(path).await else { return Err(error) };
            tracing::warn!("{error} (going on, but nothing in it can be changed)");
            store
        }
        opened => opened?,
    };
    // There is a gateway for each entry of each open session.
    if options.session.client.is_some() {
        store.avoid_inotify();
    }
    Ok(Arc::new(store))
}

/// `audited` is the store that gets a gap for its audit if the journal is not used.
async fn journal(
    path: &Path,
    is_tolerant: bool,
    audited: Option<&Arc<dyn Store>>,
) -> Result<Arc<dyn Journal>, sqlite::Error> {
    match sqlite::open_journal(path).await {
        Ok(journal) => Ok(Arc::new(journal)),
        Err(error) if is_tolerant => {
            tracing::warn!(
                "{error} (going on, with catalogs, statuses, logs, runs and audit events kept only in memory)"
            );
            if let Some(store) = audited {
                // The store may be as unusable as the journal.
                let _ = mcpweave_audit::record(&**store, Event::gap("no_journal")).await;
            }
            Ok(Arc::new(MemoryJournal::default()))
        }
        Err(error) => Err(error),
    }
}
