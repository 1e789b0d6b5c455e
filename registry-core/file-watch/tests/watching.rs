//! Which edits are noticed.

use std::{fs, time::Duration};

use mcpweave_file_watch::FileWatcher;
use tokio::time::timeout;

async fn notices(watcher: &mut FileWatcher) -> bool {
    timeout(Duration::from_secs(10), watcher.changed()).await.is_ok()
}

#[tokio::test(start_paused = true)]
async fn each_creation_edit_and_removal_is_noticed_once() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("config");
    let mut watcher = FileWatcher::file(&file);

    for text in [Some("a"), Some("longer"), None] {
        assert!(!notices(&mut watcher).await);
        text.map_or_else(|| fs::remove_file(&file), |text| fs::write(&file, text)).unwrap();
        assert!(notices(&mut watcher).await, "{text:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_file_in_the_list_is_noticed() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().to_owned();
    let list = move || fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()).collect();
    let mut watcher = FileWatcher::files(list).await;

    assert!(!notices(&mut watcher).await);
    fs::write(folder.path().join("new"), "").unwrap();
    assert!(notices(&mut watcher).await);
}
