#![doc = include_str!("../README.md")]

mod daas;
mod database;
mod error;
mod files;
mod history;
mod journal;
mod lease;
mod retention;
mod runs;
mod schema;
mod store;
mod watcher;

use std::path::{Path, PathBuf};

pub use self::{
    daas::{DaasContent, DaasWorkflow, read_daas},
    error::{Error, ErrorKind},
    journal::SqliteJournal,
    store::SqliteStore,
};

/// Opens the registry at `path` and the journal beside it, creating and upgrading them as needed.
pub async fn open(path: impl AsRef<Path>) -> Result<(SqliteStore, SqliteJournal), Error> {
    let path = path.as_ref().to_owned();
    database::run_blocking(&path.clone(), move || {
        // Absolute, so that `:memory:` and `file:…` are files like any other.
        let path = std::path::absolute(&path).map_err(|cause| Error::create(&path, cause))?;
        let store = SqliteStore::open(&path)?;
        // Resolve symlinks, so that all paths to one database share one journal.
        let mut folder = path.canonicalize().unwrap_or(path).into_os_string();
        folder.push(".d");
        Ok((store, SqliteJournal::open(PathBuf::from(folder))?))
    })
    .await
}
