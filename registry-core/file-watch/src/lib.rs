#![doc = include_str!("../README.md")]

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, SystemTime},
};

use tokio::{task::spawn_blocking, time::sleep};

const FILE_INTERVAL: Duration = Duration::from_millis(150);
const FILES_INTERVAL: Duration = Duration::from_millis(400);
/// An editor may empty a file before writing it, so a change counts only once stable for this long.
const SETTLE_TIME: Duration = Duration::from_millis(30);

/// Each file with its modification time and size, or `None` if it is missing.
type Snapshot = Vec<(PathBuf, Option<(SystemTime, u64)>)>;

/// Polls files for changes. Create it before you read them, so that no edit is missed.
pub struct FileWatcher {
    watched: Watched,
    seen: Snapshot,
}

enum Watched {
    File(PathBuf),
    Files(Arc<dyn Fn() -> Vec<PathBuf> + Send + Sync>),
}

impl FileWatcher {
    /// Watches one file, which need not exist.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self { seen: snapshot(vec![path.clone()]), watched: Watched::File(path) }
    }

    /// Watches the files that `list` names at each poll. It runs on a thread that may block.
    pub async fn files(list: impl Fn() -> Vec<PathBuf> + Send + Sync + 'static) -> Self {
        let watched = Watched::Files(Arc::new(list));
        Self { seen: watched.snapshot().await, watched }
    }

    /// Waits until a file has been edited, added or removed. It is cancel safe.
    pub async fn changed(&mut self) {
        loop {
            sleep(self.watched.interval()).await;
            let now = self.watched.snapshot().await;
            if now == self.seen {
                continue;
            }
            sleep(SETTLE_TIME).await;
            if self.watched.snapshot().await == now {
                self.seen = now;
                return;
            }
        }
    }
}

impl Watched {
    fn interval(&self) -> Duration {
        match self {
            Self::File(_) => FILE_INTERVAL,
            Self::Files(_) => FILES_INTERVAL,
        }
    }

    async fn snapshot(&self) -> Snapshot {
        match self {
            // Reading one file's metadata does not justify the memory of a blocking thread.
            Self::File(path) => snapshot(vec![path.clone()]),
            Self::Files(list) => {
                let list = list.clone();
                spawn_blocking(move || snapshot(list())).await.unwrap_or_default()
            }
        }
    }
}

fn snapshot(paths: Vec<PathBuf>) -> Snapshot {
    let with_state = |path: PathBuf| {
        let state = path.metadata().and_then(|file| Ok((file.modified()?, file.len())));
        (path, state.ok())
    };
    paths.into_iter().map(with_state).collect()
}
