//! Loads a folder again when it changes.
//!
//! It polls. That works on network and container mounts, and through editors' renames.

use std::{path::PathBuf, sync::Arc, time::Duration};

use mcpweave_registry_core::{ServiceLog, config::Diagnostic};
use tokio::time::{Instant, sleep};

use crate::{
    ForgeError, ForgeOptions,
    error::off_thread,
    files::Stamp,
    folder::{Base, Folder},
    forge::Served,
    settings::Settings,
};

const POLL_EVERY: Duration = Duration::from_millis(400);
const INTROSPECT_AGAIN_AFTER: Duration = Duration::from_secs(10);

pub(crate) struct Follower {
    path: PathBuf,
    options: ForgeOptions,
    log: ServiceLog,
    schema_file: Option<PathBuf>,
    stamp: Stamp,
    /// What the log has been told, and still holds.
    said: Vec<String>,
}

impl Follower {
    pub(crate) fn new(path: PathBuf, options: ForgeOptions, log: ServiceLog) -> Self {
        Self { path, options, log, schema_file: None, stamp: Stamp::default(), said: Vec::new() }
    }

    pub(crate) async fn load(&mut self, earlier: Option<&Folder>) -> Result<Folder, ForgeError> {
        // The stamp comes before the reading, so that an edit during it is not missed.
        let path = self.path.clone();
        let settings = off_thread(move || Settings::read(&path, None)).await;
        self.schema_file = settings.ok().and_then(|(it, _)| it.schema_file().map(PathBuf::from));
        self.stamp = self.look().await?;

        let folder = Base::load(&self.path, &self.options, earlier).await?.compile().await?;
        let line = |finding: &Diagnostic| match finding.is_error() {
            true => format!("{finding} (the tool is left out)"),
            false => finding.to_string(),
        };
        self.say(folder.diagnostics.iter().map(line).collect());
        Ok(folder)
    }

    pub(crate) async fn follow(mut self, served: Arc<Served>) {
        let mut try_again = None;
        loop {
            sleep(POLL_EVERY).await;
            let is_due = try_again.is_some_and(|time| time <= Instant::now());
            if !is_due && self.look().await.is_ok_and(|stamp| stamp == self.stamp) {
                continue;
            }
            try_again = None;
            match self.load(Some(&served.folder.load_full())).await {
                Ok(folder) => served.replace(folder),
                Err(error) => {
                    if matches!(error, ForgeError::Introspection(_)) {
                        try_again = Some(Instant::now() + INTROSPECT_AGAIN_AFTER);
                    }
                    self.say(vec![format!("{error} (the last good version is still served)")]);
                }
            }
        }
    }

    async fn look(&self) -> Result<Stamp, ForgeError> {
        let (path, schema) = (self.path.clone(), self.schema_file.clone());
        off_thread(move || Ok(Stamp::of(&path, schema.as_deref()))).await
    }

    fn say(&mut self, mut lines: Vec<String>) {
        let is_news = |line: &&String| self.said.binary_search(line).is_err();
        lines.iter().filter(is_news).for_each(|line| self.log.warn(line));
        lines.sort();
        self.said = lines;
    }
}
