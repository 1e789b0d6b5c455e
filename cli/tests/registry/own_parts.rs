//! A program's own connector and store, given to `Options`.

use std::sync::Arc;

use async_trait::async_trait;
use mcpweave::config::{Diagnostic, Entry};
use mcpweave::storage::{MemoryJournal, MemoryStore, Store};
use mcpweave::{ConnectContext, Connection, Connector, Failure, Options};
use serde_json::json;

struct Unplugged;

#[async_trait]
impl Connector for Unplugged {
    fn kind(&self) -> &str {
        "device"
    }

    fn check(&self, _: &Entry) -> Vec<Diagnostic> {
        Vec::new()
    }

    async fn connect(&self, _: &Entry, _: &ConnectContext) -> Result<Arc<dyn Connection>, Failure> {
        Err(Failure::new("it is unplugged"))
    }
}

#[tokio::test]
async fn a_service_of_an_own_kind_is_kept_in_an_own_store_and_reaches_its_connector() {
    let (store, journal) = (Arc::new(MemoryStore::default()), Arc::new(MemoryJournal::default()));
    let options = Options::default().connector(Unplugged);
    let weave = options.open_store(store.clone(), journal).await.unwrap();

    weave.for_store().add_service(json!({"lamp": {"device": "usb"}})).await.unwrap();
    let error = weave.for_store().call_tool("lamp_on", json!({})).await.unwrap_err();

    assert!(error.to_string().contains("it is unplugged"), "{error}");
    assert_eq!(store.snapshot("service", None).await.unwrap().documents.len(), 1);
    weave.shutdown().await;
}
