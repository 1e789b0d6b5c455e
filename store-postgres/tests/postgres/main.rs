//! These need PostgreSQL and PgBouncer, so only `cargo xtask postgres` runs them.
#![cfg(unix)]

use std::{
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use futures_util::future::join_all;
use mcpweave_fixture::{Postgres, eventually};
use mcpweave_registry_core::{
    Registry, ServiceId,
    storage::{
        Batch, Cursor, Journal, Key, LogLine, LogQuery, RunRecord, StorageError, Store, contract,
    },
};
use mcpweave_store_postgres::{Error, open};

fn key(name: &str) -> Key {
    Key::new("note", "", name)
}

async fn put(store: &impl Store, name: &str, body: &str) -> Result<u64, StorageError> {
    let mut batch = Batch::default();
    batch.put(&key(name), body);
    store.apply(batch).await
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn it_keeps_the_contracts_directly_and_through_a_pooler() {
    let server = Postgres::start();
    contract::check_store(async || open(&server.database()).await.unwrap().0).await;
    contract::check_journal(async || open(&server.database()).await.unwrap().1).await;
    let with_copy =
        async || open(&server.database()).await.unwrap().0.with_copy("audit").await.unwrap();
    contract::check_store(with_copy).await;
    contract::check_shared_records(&open(&server.database()).await.unwrap().1).await;
    let _pooler = server.pooler().await;
    contract::check_shared_records(&open(&server.pooled_database()).await.unwrap().1).await;
    contract::check_store(async || open(&server.pooled_database()).await.unwrap().0).await;
    contract::check_journal(async || open(&server.pooled_database()).await.unwrap().1).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn processes_that_start_and_write_together_lose_nothing_and_do_nothing_twice() {
    let server = Postgres::start();
    let _pooler = server.pooler().await;
    for url in [server.database(), server.pooled_database()] {
        let all: Vec<_> =
            join_all((0..8).map(|_| open(&url))).await.into_iter().map(Result::unwrap).collect();
        let increment = async |store: &dyn Store| loop {
            let (found, mut batch) = (store.get(&key("count")).await.unwrap(), Batch::default());
            let count = found.as_ref().map_or(0, |it| it.body.parse().unwrap());
            batch.expect(&key("count"), found.as_ref()).put(&key("count"), (count + 1).to_string());
            match store.apply(batch).await {
                Err(StorageError::Conflict) => {}
                applied => break applied.unwrap(),
            }
        };
        let mut revisions =
            join_all(all.iter().cycle().take(32).map(|(store, _)| increment(store))).await;
        revisions.sort();
        assert_eq!(revisions, Vec::from_iter(1..=32));
        assert_eq!(all[0].0.get(&key("count")).await.unwrap().unwrap().body, "32");

        let run = RunRecord::new("id".into(), "w".into(), String::new());
        let mut paused = run.clone();
        paused.state = Some("state".into());
        all[0].1.save_runs(vec![run.clone(), paused]).await.unwrap();
        let resumed =
            join_all(all.iter().map(|(_, it)| it.resume_run(run.clone(), "state".into()))).await;
        let claimed =
            join_all(all.iter().map(|(_, it)| it.claim("task", Duration::from_secs(600)))).await;
        for outcomes in [resumed, claimed] {
            assert_eq!(
                outcomes.into_iter().map(Result::unwrap).filter(|&has_won| has_won).count(),
                1
            );
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn after_a_crash_it_has_each_acknowledged_change_and_catches_up_by_itself() {
    let server = Postgres::start();
    let url = server.database();
    let ((writer, _), (reader, _)) = (open(&url).await.unwrap(), open(&url).await.unwrap());
    put(&writer, "nul\0", "before\0").await.unwrap();

    server.stop();
    let refusal = put(&writer, "refused", "").await.unwrap_err().to_string();
    assert!(refusal.contains(&format!("the database at 127.0.0.1:{}", server.port)), "{refusal}");
    server.resume();

    let signal = reader.signal();
    let revision =
        eventually(async || put(&writer, "after", "").await.map_err(|it| it.to_string())).await;
    eventually(async || signal.has_changed().unwrap().then_some(()).ok_or(String::new())).await;
    let changes = reader.changes_since(0).await.unwrap();
    let written: Vec<_> = changes.written.iter().map(|it| (&*it.key.name, &*it.body)).collect();
    assert_eq!((changes.revision, written), (revision, vec![("nul\0", "before\0"), ("after", "")]));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn tls_verifies_the_authority_and_the_name() {
    let server = Postgres::start();
    let by_address = server.database() + "?sslmode=require";
    let by_name = by_address.replace("127.0.0.1", "localhost");
    let trust = format!("&sslrootcert={}", server.path("authority.pem").display());

    open(&(by_name.clone() + &trust)).await.unwrap();
    for (url, cause) in [
        (by_name.clone(), "UnknownIssuer"),
        (by_address + &trust, "not valid for name"),
        (by_name + "&sslrootcert=missing.pem", "missing.pem"),
    ] {
        let error = open(&url).await.err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_newer_database_is_refused() {
    let server = Postgres::start();
    let url = server.database();
    open(&url).await.unwrap();
    server.execute(&url, "INSERT INTO mcpweave_migrations VALUES (99)");
    assert!(matches!(open(&url).await, Err(Error::TooNew(99))));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_silent_gateway_is_gone_and_later_gets_one_gap() {
    let server = Postgres::start();
    let url = server.database();
    let (_, journal) = open(&url).await.unwrap();
    for (silence, is_alive, gaps) in
        [("10 s", true, 0), ("20 s", false, 0), ("3 min", false, 1), ("3 min", false, 2)]
    {
        let insert = format!(
            "INSERT INTO mcpweave_gateways (source, last_batch, renewed) VALUES ('{silence}', 'gap', now() - interval '{silence}')"
        );
        server.execute(&url, &insert);
        let gateways = journal.gateways(None).await.unwrap();
        assert_eq!(gateways.iter().any(|it| it.source.as_deref() == Some(silence)), is_alive);
        journal.tidy_events(UNIX_EPOCH).await.unwrap();
        let events =
            journal.events(UNIX_EPOCH..=SystemTime::now() + Duration::from_secs(60), 0, 9).await;
        assert_eq!(events.unwrap().len(), gaps);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_noisy_service_loses_only_its_own_logs_and_the_oldest_calls_go_first() {
    let server = Postgres::start();
    let (_, journal) = open(&server.database()).await.unwrap();
    journal.set_retention(20_000).await.unwrap();
    let line = |service, number: usize| {
        LogLine::new(UNIX_EPOCH, ServiceId::global(service), format!("{number:046}"))
    };
    journal.append_logs(vec![line("quiet", 0)]).await.unwrap();
    journal.append_logs((1..=2_000).map(|number| line("noisy", number)).collect()).await.unwrap();
    let lines = journal.logs(&LogQuery::last(9_999)).await.unwrap();
    assert_eq!(
        (&*lines[0].service.name, &lines.last().unwrap().text),
        ("quiet", &line("noisy", 2_000).text)
    );
    assert!((190..=200).contains(&lines.len()), "{}", lines.len());

    assert!(!journal.retention().await.unwrap().has_dropped_calls);
    journal.append_calls((0..100).map(|number| format!("{number:0968}")).collect()).await.unwrap();
    let calls = journal.calls(Cursor::After(0), 999).await.unwrap();
    assert_eq!(
        Vec::from_iter(calls.iter().map(|(_, text)| text.parse::<u32>().unwrap())),
        Vec::from_iter(79..100)
    );
    assert!(journal.retention().await.unwrap().has_dropped_calls);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn two_registries_share_their_services() {
    let server = Postgres::start();
    let url = server.database();
    let registry = async || {
        let (store, journal) = open(&url).await.unwrap();
        Registry::builder().store(Arc::new(store)).journal(Arc::new(journal)).open().await.unwrap()
    };
    let (first, second) = (registry().await, registry().await);
    first
        .for_store()
        .add_service(r#"{"notes": {"command": "notes", "enabled": false}}"#)
        .await
        .unwrap();
    assert_eq!(second.for_store().list_services().await.unwrap().len(), 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_copy_answers_during_an_outage_and_a_database_that_went_back_is_not_used() {
    let server = Postgres::start();
    let url = server.database();
    let store = open(&url).await.unwrap().0.with_copy("audit").await.unwrap();
    put(&open(&url).await.unwrap().0, "a", "known").await.unwrap();
    let body = async || store.get(&key("a")).await.unwrap().unwrap().body;
    let until_outage = async |is_out: bool| {
        eventually(async || (store.outage().is_some() == is_out).then_some(()).ok_or(String::new()))
            .await
    };
    assert_eq!(body().await, "known");

    server.stop();
    assert_eq!(body().await, "known");
    until_outage(true).await;
    assert_eq!(store.snapshot("note", None).await.unwrap().documents.len(), 1);
    let refusal = put(&store, "a", "refused").await.unwrap_err().to_string();
    assert!(refusal.contains("nothing was changed"), "{refusal}");
    server.resume();
    until_outage(false).await;
    assert_eq!(body().await, "known");

    server.execute(&url, "UPDATE mcpweave_revision SET revision = 0");
    until_outage(true).await;
    let refusal = put(&store, "a", "refused").await.unwrap_err().to_string();
    assert!(refusal.contains("gone back"), "{refusal}");
}
