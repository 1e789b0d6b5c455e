//! The tests that every [`Store`] and [`Journal`] must pass. They panic on failure.

use std::time::{Duration, SystemTime};

use super::{
    Batch, Cursor, EventBatch, Journal, Key, LogLine, LogQuery, RunQuery, RunRecord, SharedRecord,
    StorageError, Store,
};
use crate::{ServiceId, ServiceStatus, Status};

/// Tests a store implementation. `empty` creates a new, empty store.
pub async fn check_store<S: Store>(empty: impl AsyncFn() -> S) {
    documents_come_back_by_key_kind_and_owner(&empty().await).await;
    a_stale_batch_writes_nothing(&empty().await).await;
    changes_hold_the_last_word_on_each_key(&empty().await).await;
}

/// Tests a journal implementation. `empty` creates a new, empty journal.
pub async fn check_journal<J: Journal>(empty: impl AsyncFn() -> J) {
    reports_last_as_long_as_their_lease(&empty().await).await;
    the_last_memo_is_recalled(&empty().await).await;
    logs_are_read_from_the_end_or_from_a_line(&empty().await).await;
    calls_are_read_in_either_direction(&empty().await).await;
    events_are_read_by_period_and_deleted_by_age(&empty().await).await;
    a_run_has_a_gateway_only_while_that_lives(&empty().await).await;
    a_paused_run_outlasts_any_number_of_others_and_resumes_once(&empty().await).await;
}

/// Checks the shared records of a journal, which only one that sessions are to outlive needs.
pub async fn check_shared_records(journal: &impl Journal) {
    const HOUR: Duration = Duration::from_secs(3_600);
    let record = |key: &str, version, text: &str, lifetime| {
        SharedRecord::new(key.into(), version, text.into(), lifetime)
    };
    let write = async |records| journal.write_shared_records(records).await.unwrap();
    let first = write(vec![
        record("a", 0, "1", HOUR),
        record("b'天", 0, "1", HOUR),
        record("a", 0, "2", HOUR),
    ])
    .await;
    let [Some(a), Some(b), None] = first[..] else { panic!("{first:?}") };
    let second = write(vec![
        record("a", b, "3", HOUR),
        record("a", a, "4", HOUR),
        record("c", a, "1", HOUR),
    ])
    .await;
    let [None, Some(newest), None] = second[..] else { panic!("{second:?}") };
    assert!(0 < a && a < b && b < newest);

    let read = journal.shared_record("a").await.unwrap().unwrap();
    assert_eq!((read.version, &*read.text), (newest, "4"));
    assert!(HOUR / 2 < read.lifetime && read.lifetime <= HOUR);
    let keys = async |after, limit| {
        Vec::from_iter(
            journal.shared_records(after, limit).await.unwrap().into_iter().map(|it| it.key),
        )
    };
    assert_eq!(keys(0, 10).await, ["b'天", "a"]);
    assert_eq!(keys(0, 1).await, ["b'天"]);
    assert_eq!(keys(b, 10).await, ["a"]);

    let expired = write(vec![record("a", newest, "5", Duration::ZERO)]).await[0].unwrap();
    assert_eq!(journal.shared_record("a").await.unwrap(), None);
    assert_eq!(keys(0, 10).await, ["b'天"]);
    let again =
        write(vec![record("a", expired, "6", HOUR), record("a", 0, "7", Duration::MAX)]).await;
    assert!(again[0].is_none() && again[1] > Some(expired), "{again:?}");
    assert_eq!(journal.shared_record("a").await.unwrap().unwrap().text, "7");
}

fn key(name: &str) -> Key {
    Key::new("note", "", name)
}

async fn apply(store: &impl Store, fill: impl FnOnce(&mut Batch)) -> Result<u64, StorageError> {
    let mut batch = Batch::default();
    fill(&mut batch);
    store.apply(batch).await
}

async fn bodies(store: &impl Store, kind: &str, owner: Option<&str>) -> Vec<String> {
    let snapshot = store.snapshot(kind, owner).await.unwrap();
    assert_eq!(snapshot.revision, store.revision().await.unwrap());
    snapshot.documents.into_iter().map(|document| document.body).collect()
}

async fn documents_come_back_by_key_kind_and_owner(store: &impl Store) {
    assert_eq!(store.revision().await.unwrap(), 0);
    let mut signal = store.signal();
    let odd = Key::new("note", "a'%_", "天气\"; --");
    let revision = apply(store, |batch| {
        batch.put(&key("b"), "2").put(&key("B"), "1").put(&odd, "3");
        batch.put(&Key::new("other", "", "b"), "4");
    });
    let revision = revision.await.unwrap();
    signal.changed().await.unwrap();

    let found = store.get(&odd).await.unwrap().unwrap();
    assert_eq!((&found.key, found.generation, &*found.body), (&odd, revision, "3"));
    assert!(store.get(&key("c")).await.unwrap().is_none());
    assert_eq!(bodies(store, "note", None).await, ["1", "2", "3"]);
    assert_eq!(bodies(store, "note", Some("")).await, ["1", "2"]);
    assert_eq!(bodies(store, "note", Some("a'%_")).await, ["3"]);
}

async fn a_stale_batch_writes_nothing(store: &impl Store) {
    let a = key("a");
    let first = apply(store, |batch| _ = batch.expect(&a, None).put(&a, "1")).await.unwrap();
    let original = store.get(&a).await.unwrap();
    apply(store, |batch| _ = batch.expect(&a, original.as_ref()).delete(&a)).await.unwrap();
    let last = apply(store, |batch| _ = batch.expect(&a, None).put(&a, "1")).await.unwrap();

    let stale: [&(dyn Fn(&mut Batch) + Sync); 3] = [
        &|batch| _ = batch.expect(&a, None),
        &|batch| _ = batch.expect(&a, original.as_ref()),
        &|batch| batch.expected_revision = Some(first),
    ];
    for expectation in stale {
        let outcome = apply(store, |batch| expectation(batch.put(&key("b"), "2"))).await;
        assert!(matches!(outcome, Err(StorageError::Conflict)), "{outcome:?}");
    }
    assert_eq!(bodies(store, "note", None).await, ["1"]);
    let next = apply(store, |batch| batch.delete(&a).expected_revision = Some(last)).await;
    assert!(next.unwrap() > last);
}

async fn changes_hold_the_last_word_on_each_key(store: &impl Store) {
    let [a, b, c] = ["a", "b", "c"].map(key);
    let start = apply(store, |batch| _ = batch.put(&a, "1").put(&b, "1").put(&c, "1")).await;
    apply(store, |batch| _ = batch.delete(&a).delete(&b)).await.unwrap();
    let end = apply(store, |batch| _ = batch.put(&b, "2").put(&b, "3")).await.unwrap();

    let changes = store.changes_since(start.unwrap()).await.unwrap();
    let written: Vec<_> = changes.written.iter().map(|found| (&found.key, &*found.body)).collect();
    assert_eq!((changes.revision, written, changes.deleted), (end, vec![(&b, "3")], vec![a]));
    let none = store.changes_since(end).await.unwrap();
    assert!(none.written.is_empty() && none.deleted.is_empty());
}

async fn reports_last_as_long_as_their_lease(journal: &impl Journal) {
    let (shop, private) = (ServiceId::global("shop"), ServiceId::of_agent("coder", "shop"));
    let healthy = ServiceStatus::new(Status::Healthy);
    let mut failing = ServiceStatus::new(Status::Reconnecting);
    (failing.error, failing.exit_code) = (Some("exited".into()), Some(3));
    failing.stderr = vec!["no such table".into()];

    let first = journal.enlist(None).await.unwrap();
    let second = journal.enlist(Some("mcp.json")).await.unwrap();
    let both =
        vec![(shop.clone(), Some(healthy.clone())), (private.clone(), Some(healthy.clone()))];
    first.report(1, both.clone()).await.unwrap();
    second.report(1, both).await.unwrap();
    let changes = vec![(shop.clone(), Some(failing.clone())), (private.clone(), None)];
    first.report(2, changes).await.unwrap();

    let all = journal.gateways(None).await.unwrap();
    let of = |gateway| all.iter().find(|report| report.gateway == gateway).unwrap();
    assert_eq!((of(first.gateway()).revision, &of(first.gateway()).source), (2, &None));
    assert_eq!(of(first.gateway()).services, [(shop, failing)]);
    assert_eq!(of(second.gateway()).source.as_deref(), Some("mcp.json"));

    let gone = first.gateway();
    drop(first);
    let left = journal.gateways(Some(&private)).await.unwrap();
    assert_eq!(left.len(), 1);
    assert_eq!(left[0].services, [(private, healthy)]);
    drop(second);
    assert_ne!(journal.enlist(None).await.unwrap().gateway(), gone);
}

async fn the_last_memo_is_recalled(journal: &impl Journal) {
    journal.remember(vec![("a".into(), "old".into()), ("b".into(), "kept".into())]).await.unwrap();
    journal.remember(vec![("a".into(), "new".into())]).await.unwrap();
    for (key, expected) in [("a", Some("new")), ("b", Some("kept")), ("c", None)] {
        assert_eq!(journal.recall(key).await.unwrap().as_deref(), expected);
    }
}

async fn logs_are_read_from_the_end_or_from_a_line(journal: &impl Journal) {
    let time = SystemTime::UNIX_EPOCH + Duration::from_millis(1_700_000_000_123);
    let services = [ServiceId::global("shop"), ServiceId::of_agent("coder", "shop")];
    let lines = (0..6).map(|n| LogLine::new(time, services[n % 2].clone(), n.to_string()));
    journal.append_logs(lines.collect()).await.unwrap();
    let texts = async |query| -> Vec<String> {
        journal.logs(&query).await.unwrap().into_iter().map(|line| line.text).collect()
    };

    assert_eq!(texts(LogQuery::last(2)).await, ["4", "5"]);
    let of = |only: &[ServiceId]| LogQuery { services: Some(only.into()), ..LogQuery::last(2) };
    assert_eq!(texts(of(&services[..1])).await, ["2", "4"]);
    assert_eq!(texts(of(&services[1..])).await, ["3", "5"]);
    assert!(texts(of(&[])).await.is_empty());
    let first = &journal.logs(&LogQuery::last(9)).await.unwrap()[0];
    assert_eq!((first.time, &first.service), (time, &services[0]));
    let after = Some(first.sequence);
    assert_eq!(texts(LogQuery { after, ..LogQuery::last(2) }).await, ["1", "2"]);
}

async fn calls_are_read_in_either_direction(journal: &impl Journal) {
    journal.append_calls(vec!["a".into(), "b".into()]).await.unwrap();
    journal.append_calls(vec!["c".into()]).await.unwrap();
    let read = async |cursor| -> (Vec<u64>, Vec<String>) {
        journal.calls(cursor, 2).await.unwrap().into_iter().unzip()
    };
    let (numbers, last) = read(Cursor::Before(u64::MAX)).await;
    assert_eq!(last, ["c", "b"]);
    assert_eq!(read(Cursor::Before(numbers[1])).await.1, ["a"]);
    assert_eq!(read(Cursor::After(0)).await.1, ["a", "b"]);
    assert_eq!(read(Cursor::After(numbers[1])).await.1, ["c"]);
}

fn run(id: &str, workflow: &str) -> RunRecord {
    RunRecord::new(id.into(), workflow.into(), format!("summary of {id}"))
}

async fn events_are_read_by_period_and_deleted_by_age(journal: &impl Journal) {
    let at = |second| SystemTime::UNIX_EPOCH + Duration::from_secs(second);
    // A long call's batch begins before those that were written earlier.
    let batches = [(10, 20, "a"), (30, 40, "b"), (5, 50, "c")]
        .map(|(first, last, text)| EventBatch::new(at(first)..=at(last), text.into()));
    journal.append_events(batches.to_vec()).await.unwrap();
    let texts = async |first, last, after, limit| -> String {
        let found = journal.events(at(first)..=at(last), after, limit).await.unwrap();
        found.into_iter().map(|(_, batch)| batch.text).collect()
    };

    let all = journal.events(at(0)..=at(99), 0, 9).await.unwrap();
    assert!(all.iter().map(|(_, batch)| batch).eq(&batches));
    assert_eq!(texts(0, 99, all[0].0, 1).await, "b");
    assert_eq!(texts(20, 29, 0, 9).await, "ac");
    assert_eq!(texts(0, 9, 0, 9).await, "c");
    let latest = async |first, last, skip, limit| -> String {
        let found = journal.latest_events(at(first)..=at(last), skip, limit).await.unwrap();
        found.into_iter().map(|(_, batch)| batch.text).collect()
    };
    assert_eq!(latest(0, 99, 0, 9).await, "cba");
    assert_eq!(latest(0, 99, 1, 1).await, "b");
    assert_eq!(latest(20, 29, 0, 9).await, "ca");
    journal.tidy_events(at(40)).await.unwrap();
    assert_eq!(texts(0, 99, 0, 9).await, "bc");
}

async fn a_run_has_a_gateway_only_while_that_lives(journal: &impl Journal) {
    let lease = journal.enlist(None).await.unwrap();
    let going = RunRecord { gateway: Some(lease.gateway()), ..run("b", "report") };
    journal.save_runs(vec![going.clone(), run("c", "other"), run("a", "report")]).await.unwrap();
    let reports = RunQuery { workflow: Some("report".into()), ..RunQuery::last(9) };
    assert!(journal.runs(&reports).await.unwrap() == [going, run("a", "report")]);

    drop(lease);
    journal.forget_runs(vec!["a".into()]).await.unwrap();
    assert!(journal.runs(&reports).await.unwrap() == [run("b", "report")]);
    assert!(journal.runs(&RunQuery::last(1)).await.unwrap() == [run("c", "other")]);
}

async fn a_paused_run_outlasts_any_number_of_others_and_resumes_once(journal: &impl Journal) {
    let paused = RunRecord { state: Some("at 2".into()), ..run("a", "report") };
    journal.save_runs(vec![paused]).await.unwrap();
    let others = (0..20_000).map(|n| run(&format!("b{n:05}"), "other"));
    journal.save_runs(others.collect()).await.unwrap();
    assert!(journal.runs(&RunQuery::last(20_000)).await.unwrap().len() < 20_000);
    let only_paused = RunQuery { paused: true, ..RunQuery::last(9) };
    let listed = RunRecord { state_bytes: "at 2".len(), ..run("a", "report") };
    assert!(journal.runs(&only_paused).await.unwrap() == [listed]);
    assert_eq!(journal.paused_state("a").await.unwrap().as_deref(), Some("at 2"));

    for (state, resumed) in [("at 1", false), ("at 2", true), ("at 2", false)] {
        assert_eq!(journal.resume_run(run("a", "report"), state.into()).await.unwrap(), resumed);
    }
    assert_eq!(journal.paused_state("a").await.unwrap(), None);
    let by_id = RunQuery { id: Some("a".into()), ..RunQuery::last(9) };
    assert!(journal.runs(&by_id).await.unwrap() == [run("a", "report")]);
}
