use std::{fs, path::Path};

use mcpweave_registry_core::storage::{Batch, Journal, Key, Store};
use mcpweave_store_sqlite::{ErrorKind, open};
use rusqlite::Connection;
use tempfile::TempDir;

/// The bytes of a sound registry of a few pages.
async fn sound_database() -> Vec<u8> {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("a.db");
    let mut batch = Batch::default();
    for n in 0..100 {
        batch.put(&Key::new("note", "", n.to_string()), "x".repeat(200));
    }
    open(&path).await.unwrap().0.apply(batch).await.unwrap();
    Connection::open(&path).unwrap().pragma_update(None, "wal_checkpoint", "TRUNCATE").unwrap();
    fs::read(path).unwrap()
}

async fn assert_refused(expected: ErrorKind, prepare: impl FnOnce(&Path)) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("a.db");
    prepare(&path);
    let before = fs::read(&path).unwrap();
    let error = open(&path).await.err().unwrap();
    assert_eq!(error.kind(), expected, "{error}");
    assert!(error.to_string().starts_with(path.to_str().unwrap()), "{error}");
    assert!(fs::read(&path).unwrap() == before, "the file was changed");
    assert!(!folder.path().join("a.db.d").exists());
}

#[tokio::test]
async fn a_damaged_file_is_refused_and_left_untouched() {
    let sound = sound_database().await;
    let mut overwritten = sound.clone();
    overwritten[5 * 4096..6 * 4096].fill(0xAB);
    for bytes in [br#"{"mcpServers": {}}"#, &sound[..sound.len() / 2], &overwritten[..]] {
        assert_refused(ErrorKind::Damaged, |path| fs::write(path, bytes).unwrap()).await;
    }
}

#[tokio::test]
async fn a_newer_or_foreign_database_is_refused_and_left_untouched() {
    let sound = sound_database().await;
    let run = |path: &Path, sql| Connection::open(path).unwrap().execute_batch(sql).unwrap();
    assert_refused(ErrorKind::Newer, |path| {
        fs::write(path, sound).unwrap();
        run(path, "PRAGMA user_version = 999");
    })
    .await;
    assert_refused(ErrorKind::Foreign, |path| run(path, "CREATE TABLE composites (id)")).await;
}

#[cfg(unix)]
#[tokio::test]
async fn everything_is_created_for_its_owner_alone() {
    use std::os::unix::fs::PermissionsExt;

    let root = TempDir::new().unwrap();
    let folder = root.path().join("new/folder");
    let (_store, journal) = open(folder.join("a.db")).await.unwrap();
    let _lease = journal.enlist(None).await.unwrap();
    let entries = [&folder, &folder.join("a.db.d")].map(|it| fs::read_dir(it).unwrap());
    let mut paths: Vec<_> =
        entries.into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
    assert!(paths.contains(&folder.join("a.db-wal")), "{paths:?}");
    paths.push(folder);
    for path in paths {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}
