//! Where a lock is kept: beside a config file, or else in the store.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use atomic_write_file::AtomicWriteFile;
use mcpweave_registry_core::{
    Registry,
    config::{Diagnostic, decode_text},
    storage::{Batch, Key, Store},
};
use tokio::task::spawn_blocking;

use super::{Lock, Record, format};
use crate::Error;

const FILE_NAME: &str = "mcpweave.lock";
const MAX_FILE_BYTES: u64 = 256 * 1024 * 1024;

#[derive(Clone)]
pub(crate) enum LockLocation {
    /// The lock's path, and the name of the config file beside it.
    File(PathBuf, String),
    Store(Arc<dyn Store>),
}

pub(super) fn key() -> Key {
    Key::new("lock", "", "")
}

impl LockLocation {
    pub(crate) fn of(registry: &Registry) -> Result<Self, Error> {
        match registry.config_file() {
            Some(config) => Self::beside(Path::new(config)),
            None => Ok(Self::Store(registry.store().clone())),
        }
    }

    pub(super) fn beside(config: &Path) -> Result<Self, Error> {
        if config.starts_with("/dev") || config.metadata().is_ok_and(|it| !it.is_file()) {
            let problem =
                Diagnostic::error("the config is not a regular file, so it cannot have a lock");
            return Err(problem.in_file(config).with_fix("save the config to a file").into());
        }
        let name = config.file_name().unwrap_or_default().to_string_lossy();
        Ok(Self::File(config.with_file_name(FILE_NAME), name.into()))
    }

    pub(crate) fn file(&self) -> Option<&Path> {
        if let Self::File(path, _) = self { Some(path) } else { None }
    }

    pub(super) fn config(&self) -> Option<String> {
        if let Self::File(_, config) = self { Some(config.clone()) } else { None }
    }

    /// Checks whether `record` belongs to another config file in the same folder.
    pub(crate) fn is_from_other_config(&self, record: &Record) -> bool {
        let (Self::File(path, ours), Some(its)) = (self, &record.config) else { return false };
        its != ours && path.with_file_name(its).is_file()
    }

    /// Attaches the lock's location to `problem`.
    pub(crate) fn place(&self, problem: Diagnostic) -> Diagnostic {
        match self.file() {
            Some(file) => problem.in_file(file),
            None => problem.for_service("the database"),
        }
    }

    /// Loads the lock, and fails if there is none.
    pub(crate) async fn load(&self) -> Result<Lock, Error> {
        let absent = || Diagnostic::error("there is no lock").with_fix("run `mcpweave lock`");
        let lock = self.text().await?.ok_or_else(absent).and_then(|text| format::read(&text));
        Ok(lock.map_err(|problem| self.place(problem))?)
    }

    pub(super) async fn text(&self) -> Result<Option<String>, Error> {
        let path = match self {
            Self::Store(store) => return Ok(store.get(&key()).await?.map(|it| it.body)),
            Self::File(path, _) => path.clone(),
        };
        let read = move || match path.metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Ok(found) if found.len() > MAX_FILE_BYTES => Err(io::Error::other(format!(
                "it is larger than the limit of {MAX_FILE_BYTES} bytes"
            ))),
            _ => decode_text(&fs::read(path)?).map(Some).map_err(io::Error::other),
        };
        self.on_disk("read", read).await
    }

    /// Replaces the lock atomically, so that a gateway never reads half of it.
    pub(super) async fn save(&self, text: String) -> Result<(), Error> {
        let path = match self {
            Self::Store(store) => {
                let mut batch = Batch::default();
                batch.put(&key(), text);
                return Ok(store.apply(batch).await.map(drop)?);
            }
            Self::File(path, _) => dunce::canonicalize(path).unwrap_or(path.clone()),
        };
        let write = move || {
            let mut file = AtomicWriteFile::open(path)?;
            file.write_all(text.as_bytes())?;
            file.commit()
        };
        self.on_disk("written", write).await
    }

    async fn on_disk<T: Send + 'static>(
        &self,
        done: &str,
        work: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let outcome = spawn_blocking(work).await.unwrap_or_else(|error| Err(error.into()));
        outcome.map_err(|error| {
            let problem = Diagnostic::error(format!("the lock cannot be {done}: {error}"));
            self.place(problem.with_fix("it has to be a UTF-8 file that you have access to")).into()
        })
    }
}
