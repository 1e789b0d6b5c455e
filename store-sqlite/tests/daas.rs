use mcpweave_store_sqlite::{ErrorKind, read_daas};
use serde_json::json;

#[tokio::test]
async fn an_fd_daas_database_is_read_as_manifests_and_any_other_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("daas.db");
    let database = rusqlite::Connection::open(&path).unwrap();
    database.execute_batch("CREATE TABLE notes (id INTEGER PRIMARY KEY)").unwrap();
    assert_eq!(read_daas(&path).await.err().unwrap().kind(), ErrorKind::NotDaas);

    let tables = "CREATE TABLE composites (id INTEGER PRIMARY KEY, name);
        CREATE TABLE upstreams (id INTEGER PRIMARY KEY, composite_id, key, transport, url);
        INSERT INTO composites VALUES (1, 'c');
        INSERT INTO upstreams VALUES (1, 1, 'data', 'http', 'http://x'), (2, 2, 'left', 'http', 'http://y');";
    database.execute_batch(tables).unwrap();
    let content = read_daas(&path).await.unwrap();
    let upstream = json!({"key": "data", "transport": "http", "url": "http://x"});
    assert_eq!(content.composites[0]["upstreams"], json!([upstream]));
    assert_eq!(content.skipped, ["the upstream `left`: its composite was deleted"]);
}
