//! Eight processes write to one database, from its creation on, and half of them are killed.

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    io::{BufRead, BufReader},
    path::Path,
    process::{Command, Stdio},
    sync::Arc,
    thread,
};

use mcpweave_registry_core::Registry;
use serde_json::{Map, Value, json};

const THIS_TEST: &str = "crashes::no_acknowledged_change_is_lost_and_no_batch_is_left_half";
const DATABASE: &str = "CRASH_TEST_DATABASE";
const WRITER: &str = "CRASH_TEST_WRITER";
const WRITERS: usize = 8;
const BATCHES: usize = 12;
const BATCH_SIZE: usize = 20;

async fn registry(path: &Path) -> Registry {
    let (store, journal) = mcpweave_store_sqlite::open(path).await.unwrap();
    let builder = Registry::builder().store(Arc::new(store)).journal(Arc::new(journal));
    builder.transient().open().await.unwrap()
}

/// Adds batches, and after each notes its name in the one entry that all writers contend for.
async fn write(path: &Path, writer: usize) {
    let store = registry(path).await.for_store();
    let entry = json!({"url": "http://localhost/mcp"});
    let _ = store.add_service(json!({"contended": entry})).await;
    // Those that are to be killed never run out of work.
    for number in 0..if writer.is_multiple_of(2) { 100 * BATCHES } else { BATCHES } {
        let batch = format!("w{writer}b{number}");
        let services: Map<_, _> =
            (0..BATCH_SIZE).map(|n| (format!("{batch}/{n}"), entry.clone())).collect();
        store.add_service(Value::from(services)).await.unwrap();
        println!("\nadded {batch}");
        store.patch_service("contended", json!({"x-seen": {&batch: true}})).await.unwrap();
        println!("\npatched {batch}");
    }
}

/// Runs this test again as a writer, and returns what that acknowledged.
fn run_writer(path: &Path, writer: usize) -> Vec<String> {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args([THIS_TEST, "--exact", "--nocapture"]).stdout(Stdio::piped());
    let mut child = command.env(DATABASE, path).env(WRITER, writer.to_string()).spawn().unwrap();
    let mut acknowledged = Vec::new();
    for line in BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap) {
        if line.starts_with("added ") || line.starts_with("patched ") {
            acknowledged.push(line);
        }
        // By now it is at its next write. Each dies at another point of the run.
        if writer.is_multiple_of(2) && acknowledged.len() == 3 + writer * 3 / 2 {
            child.kill().unwrap();
        }
    }
    assert_eq!(child.wait().unwrap().success(), writer % 2 == 1, "writer {writer}");
    acknowledged
}

#[tokio::test]
async fn no_acknowledged_change_is_lost_and_no_batch_is_left_half() {
    if let (Some(path), Ok(writer)) = (env::var_os(DATABASE), env::var(WRITER)) {
        return write(path.as_ref(), writer.parse().unwrap()).await;
    }
    let folder = tempfile::tempdir().unwrap();
    let path = &folder.path().join("a.db");
    let acknowledged: Vec<String> = thread::scope(|scope| {
        let writers: Vec<_> =
            (0..WRITERS).map(|n| scope.spawn(move || run_writer(path, n))).collect();
        writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect()
    });
    assert!(acknowledged.len() > WRITERS * BATCHES);

    let config = registry(path).await.for_store().show_config().await.unwrap();
    let services = config["mcpServers"].as_object().unwrap();
    let mut sizes = BTreeMap::<_, usize>::new();
    for (batch, _) in services.keys().filter_map(|name| name.split_once('/')) {
        *sizes.entry(batch).or_default() += 1;
    }
    assert!(sizes.values().all(|&size| size == BATCH_SIZE), "{sizes:?}");
    let seen = services["contended"]["x-seen"].as_object().unwrap().keys();
    let stored: BTreeSet<_> = (sizes.keys().map(|batch| format!("added {batch}")))
        .chain(seen.map(|batch| format!("patched {batch}")))
        .collect();
    let lost: Vec<_> = acknowledged.iter().filter(|change| !stored.contains(*change)).collect();
    assert!(lost.is_empty(), "{lost:?}");
}
