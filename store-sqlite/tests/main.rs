//! The database as a whole: its contracts, its files, and many processes at once.

mod crashes;
mod daas;
mod files;

use std::time::SystemTime;

use mcpweave_registry_core::{
    ServiceId,
    storage::{Batch, Cursor, Journal, Key, LogLine, LogQuery, Retention, Store, contract},
};
use mcpweave_store_sqlite::open;
use tempfile::TempDir;

#[tokio::test]
async fn the_store_and_the_journal_keep_their_contracts() {
    let folder = TempDir::new().unwrap();
    let fresh = async || open(TempDir::new_in(&folder).unwrap().keep().join("a.db")).await.unwrap();
    contract::check_store(async || fresh().await.0).await;
    contract::check_journal(async || fresh().await.1).await;
    contract::check_shared_records(&fresh().await.1).await;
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

fn lines(service: &str, numbers: std::ops::Range<u32>) -> Vec<LogLine> {
    let line = |n| LogLine::new(SystemTime::now(), ServiceId::global(service), format!("{n:1000}"));
    numbers.map(line).collect()
}

#[tokio::test]
async fn a_noisy_service_loses_its_oldest_lines_and_costs_nothing_else() {
    let folder = TempDir::new().unwrap();
    let journal = open(folder.path().join("a.db")).await.unwrap().1;
    journal.set_retention(100_000).await.unwrap();
    journal.append_calls(vec!["[]".into()]).await.unwrap();
    journal.append_logs(lines("quiet", 0..5)).await.unwrap();
    for burst in 0..50 {
        journal.append_logs(lines("noisy", burst * 40..(burst + 1) * 40)).await.unwrap();
    }
    let kept = journal.logs(&LogQuery::last(usize::MAX)).await.unwrap();
    assert!((90..=100).contains(&kept.len()), "{}", kept.len());
    assert_eq!(kept.last().unwrap().text.trim(), "1999");
    assert_eq!(kept.iter().filter(|line| line.service.name == "quiet").count(), 5);
    assert_eq!(journal.calls(Cursor::After(0), 9).await.unwrap().len(), 1);
    assert!(!journal.retention().await.unwrap().has_dropped_calls);
    drop(journal);
    assert!(folder.path().join("a.db.d/journal.db").metadata().unwrap().len() < 300_000);
}

#[tokio::test]
async fn a_limit_holds_for_whoever_opens_the_journal_next() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("a.db");
    open(&path).await.unwrap().1.set_retention(3_500).await.unwrap();
    let journal = open(&path).await.unwrap().1;
    journal.append_calls((0..9).map(|n| format!("{n:1000}")).collect()).await.unwrap();
    let kept = journal.calls(Cursor::After(0), 9).await.unwrap();
    assert_eq!(Vec::from_iter(kept.iter().map(|(_, batch)| batch.trim())), ["6", "7", "8"]);
    assert_eq!(journal.retention().await.unwrap(), Retention::new(Some(3_500), true));
}
