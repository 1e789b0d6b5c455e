//! Opens the store and the journal, or does without what is not needed for serving.

use std::{path::Path, sync::Arc};

use mcpweave_registry_core::monitor::Event;
use mcpweave_registry_core::storage::{Journal, MemoryJournal, MemoryStore, StorageError, Store};
use mcpweave_store_sqlite::{self as sqlite, ErrorKind, SqliteStore};

use crate::Options;

/// A store and a journal as they are opened.
pub(crate) struct Databases {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) journal: Arc<dyn Journal>,
    /// The `HOST:PORT` of their server, if they are no files.
    pub(crate) server: Option<String>,
}

impl Databases {
    pub(super) fn new(store: Arc<dyn Store>, journal: Arc<dyn Journal>) -> Self {
        Self { store, journal, server: None }
    }
}

/// Returns `database` as text if it is a URL, such as `postgres://…`, and not a path.
pub fn database_url(database: &Path) -> Option<&str> {
    let text = database.to_str()?.trim();
    // A URL in quotes, or libpq's other form, must be refused and not become a file's name.
    let has_settings =
        text.split(' ').any(|word| ["host=", "dbname="].iter().any(|it| word.starts_with(it)));
    (text.contains("://") || has_settings).then_some(text)
}

#[cfg(feature = "postgres")]
async fn connect(url: &str, options: &Options) -> Result<Databases, StorageError> {
    let (mut store, journal) = Box::pin(mcpweave_store_postgres::open(url)).await?;
    if !options.transient {
        store = store.with_copy(mcpweave_audit::KIND).await?;
    }
    let server = Some(store.server().to_owned());
    Ok(Databases { store: Arc::new(store), journal: Arc::new(journal), server })
}

#[cfg(not(feature = "postgres"))]
async fn connect(_url: &str, _options: &Options) -> Result<Databases, StorageError> {
    Err(StorageError::Backend(
        "the database is a URL, and this mcpweave was built without the feature `postgres`".into(),
    ))
}

/// Opens a database that holds the services.
pub(super) async fn open(path: &Path, options: &Options) -> Result<Databases, StorageError> {
    if let Some(url) = database_url(path) {
        return connect(url, options).await;
    }
    let is_tolerant = options.tolerates_unusable_storage;
    let store = store(path, options, is_tolerant).await?;
    Ok(Databases::new(
        store.clone(),
        journal(path, is_tolerant, Some(&store).filter(|_| options.shared)).await?,
    ))
}

/// Opens a database that holds no services, and so is optional.
pub(super) async fn open_optional(
    path: Option<&Path>,
    options: &Options,
) -> Result<Databases, StorageError> {
    let in_memory =
        || Databases::new(Arc::new(MemoryStore::default()), Arc::new(MemoryJournal::default()));
    let Some(path) = path else { return Ok(in_memory()) };
    if let Some(url) = database_url(path) {
        return connect(url, options).await;
    }
    match store(path, options, true).await {
        Ok(store) => Ok(Databases::new(
            store.clone(),
            journal(path, true, Some(&store).filter(|_| options.shared)).await?,
        )),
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
