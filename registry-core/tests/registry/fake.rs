//! Services of the kind `{"fake": "SOURCE"}`, whose behaviour a test steers.

use std::{
    collections::{HashMap, HashSet},
    future::pending,
    sync::{Arc, Mutex, MutexGuard},
};

use async_trait::async_trait;
use mcpweave_registry_core::{
    CallContext, CallError, Catalog, ConnectContext, Connection, Connector, Definition, Error,
    Failure, Json, ListKind, Object, Provider, Registry, RegistryBuilder, Request, Scope, Status,
    config::{Diagnostic, Endpoint, Entry},
    storage::{MemoryJournal, MemoryStore},
};
use serde_json::json;
use tokio::{sync::watch, time::Instant};
use tokio_util::sync::CancellationToken;

/// The servers, and a store and journal that any number of registries share.
#[derive(Clone, Default)]
pub(crate) struct World {
    servers: Arc<Mutex<Servers>>,
    store: Arc<MemoryStore>,
    journal: Arc<MemoryJournal>,
    /// Whether this connects the entries that have a `url`, which is then their source.
    is_remote: bool,
}

/// By source.
#[derive(Default)]
pub(crate) struct Servers {
    pub(crate) refusing: HashSet<String>,
    pub(crate) never_starting: HashSet<String>,
    pub(crate) deaf_to_probes: HashSet<String>,
    starts: HashMap<String, Vec<Instant>>,
    /// Cancelled once a connection has ended.
    connections: HashMap<String, Vec<CancellationToken>>,
}

impl World {
    pub(crate) fn builder(&self) -> RegistryBuilder {
        let builder = Registry::builder().connector(self.clone());
        let builder = builder.connector(Self { is_remote: true, ..self.clone() });
        builder.store(self.store.clone()).journal(self.journal.clone())
    }

    pub(crate) async fn gateway(&self) -> Registry {
        self.builder().open().await.unwrap()
    }

    pub(crate) async fn command(&self) -> Registry {
        self.builder().transient().open().await.unwrap()
    }

    pub(crate) fn servers(&self) -> MutexGuard<'_, Servers> {
        self.servers.lock().unwrap()
    }

    pub(crate) fn starts(&self, source: &str) -> Vec<Instant> {
        self.servers().starts.get(source).cloned().unwrap_or_default()
    }

    pub(crate) fn running(&self, source: &str) -> usize {
        let servers = self.servers();
        servers
            .connections
            .get(source)
            .into_iter()
            .flatten()
            .filter(|it| !it.is_cancelled())
            .count()
    }

    pub(crate) fn crash(&self, source: &str) {
        self.servers().connections[source].iter().for_each(CancellationToken::cancel);
    }
}

#[async_trait]
impl Connector for World {
    fn kind(&self) -> &str {
        if self.is_remote { "remote" } else { "fake" }
    }

    fn check(&self, _: &Entry) -> Vec<Diagnostic> {
        Vec::new()
    }

    async fn connect(
        &self,
        entry: &Entry,
        _: &ConnectContext,
    ) -> Result<Arc<dyn Connection>, Failure> {
        let source = match &entry.endpoint {
            Endpoint::Other { source, .. } => source,
            Endpoint::Remote(remote) => &remote.url,
            _ => panic!("{entry:?}"),
        };
        self.servers().starts.entry(source.clone()).or_default().push(Instant::now());
        if self.servers().never_starting.contains(source) {
            pending::<()>().await;
        }
        if self.servers().refusing.contains(source) {
            return Err(Failure::new("not today"));
        }
        let ended = CancellationToken::new();
        self.servers().connections.entry(source.clone()).or_default().push(ended.clone());
        Ok(Arc::new(Server { world: self.clone(), source: source.clone(), ended }))
    }
}

/// Its tool `who` gives its source, and `hang` never answers.
struct Server {
    world: World,
    source: String,
    ended: CancellationToken,
}

#[async_trait]
impl Provider for Server {
    fn catalog(&self) -> watch::Receiver<Arc<Catalog>> {
        let tool =
            |name| Definition::new(ListKind::Tools, Object::new().with("name", Json::string(name)));
        let mut catalog = Catalog::default();
        catalog.list_mut(ListKind::Tools).extend(["who", "hang"].into_iter().filter_map(tool));
        watch::channel(Arc::new(catalog)).1
    }

    async fn request(&self, request: Request, _: &CallContext) -> Result<Object, CallError> {
        if request.target == "hang" {
            self.ended.cancelled().await;
            return Err(CallError::Unavailable("it ended".into()));
        }
        Ok(Object::new().with("source", Json::string(&self.source)))
    }
}

#[async_trait]
impl Connection for Server {
    async fn probe(&self) -> Result<(), Failure> {
        if self.world.servers().deaf_to_probes.contains(&self.source) {
            pending::<()>().await;
        }
        Ok(())
    }

    async fn lost(&self) -> Failure {
        self.ended.cancelled().await;
        Failure::new("it crashed")
    }

    async fn close(&self) {
        self.ended.cancel();
    }
}

pub(crate) async fn add(scope: &Scope, name: &str, source: &str) {
    scope.add_service(json!({"name": name, "fake": source})).await.unwrap();
}

/// The source of the service that a scope reaches under `name`.
pub(crate) async fn who(scope: &Scope, name: &str) -> Result<String, Error> {
    let result = scope.call_tool(&format!("{name}_who"), json!({})).await?;
    Ok(result.get_str("source").unwrap().into())
}

pub(crate) async fn status(scope: &Scope, name: &str) -> Status {
    scope.get_service_status(name).await.unwrap().status
}

pub(crate) async fn names(scope: &Scope) -> Vec<String> {
    scope.list_services().await.unwrap().iter().map(|info| info.name().to_owned()).collect()
}

pub(crate) async fn pass(seconds: f64) {
    tokio::time::sleep(std::time::Duration::from_secs_f64(seconds)).await;
}
