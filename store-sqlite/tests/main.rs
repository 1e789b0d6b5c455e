//! The database as a whole: its contracts, its files, and many processes at once.

mod crashes;
mod daas;
mod files;

use std::time::SystemTime;

use mcpweave_registry_core::{
    ServiceId,
    storage::{Batch, Journal, Key, LogLine, LogQuery, Store, contract},
};
use mcpweave_store_sqlite::open;
use tempfile::TempDir;

#[tokio::test]
async fn the_store_and_the_journal_keep_their_contracts() {
    let folder = TempDir::new().unwrap();
    let fresh = async || open(TempDir::new_in(&folder).unwrap().keep().join("a.db")).await.unwrap();
    contract::check_store(async || fresh().await.0).await;
    contract::check_journal(async || fresh().await.1).await;
}

#[tokio::test]
async fn a_change_through_another_connection_is_signalled() {
    let folder = TempDir::new().unwrap();
    let (watching, _) = open(folder.path().join("a.db")).await.unwrap();
    let (writing, _) = open(folder.path().join("a.db")).await.unwrap();
    let mut signal = watching.signal();
    let mut batch = Batch::default();
    batch.put(&Key::new("note", "", "a"), "1");
    let revision = writing.apply(batch).await.unwrap();
    signal.changed().await.unwrap();
    assert_eq!(watching.revision().await.unwrap(), revision);
}

#[tokio::test]
async fn the_oldest_log_lines_go_first() {
    let folder = TempDir::new().unwrap();
    let journal = open(folder.path().join("a.db")).await.unwrap().1.max_log_bytes(100_000);
    for burst in 0..50 {
        let line = |n| LogLine::new(SystemTime::now(), ServiceId::global("a"), format!("{n:1000}"));
        journal.append_logs((burst * 40..(burst + 1) * 40).map(line).collect()).await.unwrap();
    }
    let kept = journal.logs(&LogQuery::last(usize::MAX)).await.unwrap();
    assert!((90..=100).contains(&kept.len()), "{}", kept.len());
    assert_eq!(kept.last().unwrap().text.trim(), "1999");
    drop(journal);
    assert!(folder.path().join("a.db.d/journal.db").metadata().unwrap().len() < 300_000);
}
