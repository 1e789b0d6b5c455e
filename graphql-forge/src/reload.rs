//! Loads a folder again when it changes.

use std::{path::PathBuf, sync::Arc, time::Duration};

use mcpweave_file_watch::FileWatcher;
use mcpweave_registry_core::{ServiceLog, config::Diagnostic};
use tokio::time::timeout;

use crate::{
    ForgeError, ForgeOptions,
    error::run_blocking,
    files,
    folder::{Base, Folder},
    served::Served,
    settings::Settings,
};

const INTROSPECT_AGAIN_AFTER: Duration = Duration::from_secs(10);

pub(crate) struct Reloader {
    path: PathBuf,
    options: ForgeOptions,
    log: ServiceLog,
    /// Set by each load, for the files that it reads.
    watcher: Option<FileWatcher>,
    /// The warnings from the last load, sorted, so that they are not logged again.
    logged: Vec<String>,
}

impl Reloader {
    pub(crate) fn new(path: PathBuf, options: ForgeOptions, log: ServiceLog) -> Self {
        Self { path, options, log, watcher: None, logged: Vec::new() }
    }

    pub(crate) async fn load(&mut self, earlier: Option<&Folder>) -> Result<Folder, ForgeError> {
        // Watching begins before the reading, so that an edit during it is not missed.
        let (path, options) = (self.path.clone(), self.options.clone());
        let settings = run_blocking(move || Settings::read(&path, &options)).await;
        let schema = settings.ok().and_then(|(it, _)| it.schema_file().map(PathBuf::from));
        let path = self.path.clone();
        self.watcher = Some(FileWatcher::files(move || files::all(&path, schema.as_deref())).await);

        let folder = Base::load(&self.path, &self.options, earlier).await?.compile().await?;
        let line = |finding: &Diagnostic| match finding.is_error() {
            true => format!("{finding} (the tool is left out)"),
            false => finding.to_string(),
        };
        self.log_new(folder.diagnostics.iter().map(line).collect());
        Ok(folder)
    }

    pub(crate) async fn follow(mut self, served: Arc<Served>) {
        let mut retry_after = Duration::MAX;
        while let Some(watcher) = &mut self.watcher {
            let _ = timeout(retry_after, watcher.changed()).await;
            retry_after = Duration::MAX;
            match self.load(Some(&served.folder.load_full())).await {
                Ok(folder) => served.replace(folder),
                Err(error) => {
                    if matches!(error, ForgeError::Introspection(_)) {
                        retry_after = INTROSPECT_AGAIN_AFTER;
                    }
                    self.log_new(vec![format!("{error} (the last good version is still served)")]);
                }
            }
        }
    }

    fn log_new(&mut self, mut lines: Vec<String>) {
        let is_new = |line: &&String| self.logged.binary_search(line).is_err();
        lines.iter().filter(is_new).for_each(|line| self.log.warn(line));
        lines.sort();
        self.logged = lines;
    }
}
