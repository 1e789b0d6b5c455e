use std::{fmt::Debug, sync::Arc};

use mcpweave_composite::{
    CompositeExtension, Composites, Error, Manage, Pins, Run, RunRequest, Settings, Workflows,
};
use mcpweave_registry_core::{
    CallContext, CallError, Freshness, ListKind, Object, Provider, Registry, RegistryBuilder,
    Request,
    storage::{MemoryJournal, MemoryStore},
};
use serde_json::{Value, json};

use super::server::Servers;

/// A variable that cargo sets for every test, and that these gateways let workflows read.
pub(super) const ALLOWED: &str = "CARGO_PKG_NAME";

/// A registry with the services `a` and `b`.
pub(super) struct Gateway {
    pub(super) servers: Servers,
    pub(super) registry: Registry,
    pub(super) composites: Composites,
    pub(super) workflows: Workflows,
    storage: (Arc<MemoryStore>, Arc<MemoryJournal>),
}

impl Gateway {
    pub(super) async fn new() -> Self {
        let gateway = Self::open(Servers::default(), Default::default(), Registry::builder()).await;
        gateway.add(json!({"a": {"fake": "a"}, "b": {"fake": "b"}})).await;
        gateway
    }

    /// Another gateway on the same store and journal.
    pub(super) async fn another(&self) -> Self {
        Self::open(self.servers.clone(), self.storage.clone(), Registry::builder()).await
    }

    /// Another gateway, which enforces the store's lock.
    pub(super) async fn locked(&self) -> Self {
        let pins = Pins::in_store(self.storage.0.clone()).await.unwrap();
        Self::open(self.servers.clone(), self.storage.clone(), Registry::builder().screen(pins))
            .await
    }

    async fn open(
        servers: Servers,
        storage: (Arc<MemoryStore>, Arc<MemoryJournal>),
        builder: RegistryBuilder,
    ) -> Self {
        let builder = builder.connector(servers.clone()).transient();
        let builder = builder.store(storage.0.clone()).journal(storage.1.clone());
        let registry = builder.extension(CompositeExtension::default()).open().await.unwrap();
        let mut settings = Settings::default();
        settings.allowed_env = vec![ALLOWED.into(), "NEVER_SET".into()];
        let composites = Composites::new(registry.clone(), settings);
        Self { servers, registry, workflows: composites.workflows(), composites, storage }
    }

    pub(super) async fn add(&self, services: Value) {
        self.registry.for_store().add_service(services).await.unwrap();
    }

    /// Creates and serves the composite `c`, whose upstream `up` is `a`. `more` is more YAML.
    pub(super) async fn serve(&self, more: &str) -> Client {
        let manifest = format!("name: c\nupstreams: [{{key: up, service: a}}]\n{more}");
        self.composites.create(manifest).await.unwrap();
        Client(self.composites.serve("c").await.unwrap())
    }

    /// The management tools alone.
    pub(super) async fn manager(&self, level: Manage) -> Client {
        let nothing = self.registry.for_agent("manager").provider().await.unwrap();
        Client(self.composites.manage(nothing, None, Some(level)))
    }

    /// Registers the workflow `w`, which is `yaml` with that name.
    pub(super) async fn register(&self, yaml: &str) {
        self.workflows.register(format!("name: w\n{yaml}")).await.unwrap();
    }

    pub(super) async fn run(&self, params: &str) -> Run {
        let request = RunRequest::new("w", Object::parse(params).unwrap());
        self.workflows.run(request, &CallContext::new()).await.unwrap()
    }
}

/// Registers and runs a workflow in a gateway of its own.
pub(super) async fn run(yaml: &str, params: &str) -> (Run, Servers) {
    let gateway = Gateway::new().await;
    gateway.register(yaml).await;
    (gateway.run(params).await, gateway.servers)
}

#[track_caller]
pub(super) fn outputs(run: &Run) -> Value {
    run.outputs.as_ref().unwrap_or_else(|| panic!("{run:?}")).to().unwrap()
}

/// Each step as `ID STATUS`.
pub(super) fn steps(run: &Run) -> Vec<String> {
    run.steps.iter().map(|step| format!("{} {}", step.id, step.status)).collect()
}

#[track_caller]
pub(super) fn assert_says(text: impl ToString, words: &[&str]) {
    let text = text.to_string();
    assert!(words.iter().all(|word| text.contains(word)), "{words:?} in {text}");
}

#[track_caller]
pub(super) fn assert_refused(outcome: Result<impl Debug, Error>, words: &[&str]) {
    assert_says(outcome.unwrap_err(), words);
}

pub(super) struct Client(pub(super) Arc<dyn Provider>);

impl Client {
    pub(super) async fn list(&self, kind: ListKind) -> Vec<Value> {
        self.0.ready(Freshness::Live).await;
        let catalog = self.0.catalog().borrow().clone();
        catalog.list(kind).iter().map(|it| it.body().to_string().parse().unwrap()).collect()
    }

    pub(super) async fn names(&self, kind: ListKind) -> Vec<String> {
        self.list(kind)
            .await
            .iter()
            .map(|it| it[kind.key_field()].as_str().unwrap().into())
            .collect()
    }

    pub(super) async fn tools(&self) -> Vec<String> {
        self.names(ListKind::Tools).await
    }

    pub(super) async fn try_call(&self, tool: &str, arguments: Value) -> Result<Value, CallError> {
        let result =
            self.0.request(Request::call_tool(tool, arguments.into()), &CallContext::new()).await;
        Ok(result?.to_string().parse().unwrap())
    }

    /// The structured content of a call that has to succeed.
    pub(super) async fn call(&self, tool: &str, arguments: Value) -> Value {
        let mut result = self.try_call(tool, arguments).await.unwrap();
        assert_eq!(result.get("isError"), None, "{tool}: {result}");
        result["structuredContent"].take()
    }

    /// The text of a call that has to fail with `isError`.
    pub(super) async fn failure(&self, tool: &str, arguments: Value) -> String {
        let result = self.try_call(tool, arguments).await.unwrap();
        assert_eq!(result["isError"], true, "{tool}: {result}");
        result["content"][0]["text"].as_str().unwrap().to_owned()
    }
}
