use std::{fs, path::Path, sync::Arc};

use mcpweave_fixture::{RestApi, RestRequest};
use mcpweave_openapi_forge::OpenApiConnector;
use mcpweave_registry_core::{
    CallContext, ConnectContext, Connection, Connector, Json, ListKind, Object, Request, ServiceId,
    ServiceLog,
    config::{Entry, Environment, Reader},
};
use serde_json::{Value, json};
use tempfile::TempDir;

/// Returns an OpenAPI 3.0 spec in YAML with `rest` as its other top-level keys.
pub(crate) fn spec(rest: &str) -> String {
    format!("openapi: 3.0.3\ninfo: {{title: Test, version: '1'}}\n{rest}")
}

/// Returns a spec whose only operation, `op`, has these further keys.
pub(crate) fn one(route: &str, keys: &str) -> String {
    let (method, path) = route.split_once(' ').unwrap();
    spec(&format!("paths:\n  '{path}':\n    {method}: {{operationId: op, {keys}}}\n"))
}

pub(crate) fn entry(settings: &Value) -> Entry {
    let mut reading = Reader::default().read_entry("api", settings);
    assert_eq!(reading.diagnostics, []);
    reading.services.pop().unwrap().entry.resolve(&Environment::current()).unwrap()
}

pub(crate) struct Folder(TempDir);

impl Folder {
    pub(crate) fn with_spec(text: impl AsRef<[u8]>) -> Folder {
        Folder(TempDir::new().unwrap()).with("spec", text)
    }

    /// Writes in one step, so that a reload never sees half of the file.
    pub(crate) fn with(self, name: &str, content: impl AsRef<[u8]>) -> Folder {
        fs::create_dir_all(self.path().join(name).parent().unwrap()).unwrap();
        fs::write(self.path().join("draft"), content).unwrap();
        fs::rename(self.path().join("draft"), self.path().join(name)).unwrap();
        self
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    /// Returns `settings` with this folder's spec.
    pub(crate) fn entry(&self, mut settings: Value) -> Entry {
        settings["openapi"] = json!(self.path().join("spec"));
        entry(&settings)
    }

    /// Returns what `check` reports, each as `message; fix`.
    pub(crate) async fn findings(&self, mut settings: Value) -> Vec<String> {
        settings["base_url"] = json!("http://api.invalid");
        let (connector, service) = (OpenApiConnector::default(), ServiceId::global("api"));
        let found = connector.examine(&service, &self.entry(settings), true).await;
        let folder = format!("{}{}", self.path().display(), std::path::MAIN_SEPARATOR);
        found.iter().map(|it| it.to_string().replace(&folder, "")).collect()
    }
}

pub(crate) struct Served(pub(crate) Arc<dyn Connection>);

impl Served {
    pub(crate) async fn open(
        connector: &OpenApiConnector,
        entry: &Entry,
    ) -> Result<Served, String> {
        let context = ConnectContext::new(ServiceLog::new("api"));
        connector.connect(entry, &context).await.map(Served).map_err(|failure| failure.reason)
    }

    pub(crate) fn tools(&self) -> Vec<Value> {
        let catalog = self.0.catalog().borrow().clone();
        catalog.list(ListKind::Tools).iter().map(|it| Json::from(it.body()).to().unwrap()).collect()
    }

    pub(crate) fn names(&self) -> Vec<String> {
        self.tools().iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
    }

    pub(crate) async fn request(&self, request: Request, context: &CallContext) -> Value {
        let result: Object = self.0.request(request, context).await.unwrap();
        Json::from(&result).to().unwrap()
    }

    pub(crate) async fn call(&self, tool: &str, arguments: &str) -> Value {
        let request = Request::call_tool(tool, Json::parse(arguments).unwrap());
        self.request(request, &CallContext::new()).await
    }

    /// The text of a call of `op` that has to succeed.
    pub(crate) async fn text(&self, arguments: &str) -> String {
        let result = self.call("op", arguments).await;
        assert_ne!(result["isError"], true, "{result}");
        result["content"][0]["text"].as_str().unwrap().to_owned()
    }

    /// The text of a call of `op` that has to fail.
    pub(crate) async fn error(&self, arguments: &str) -> String {
        let result = self.call("op", arguments).await;
        assert_eq!(result["isError"], true, "{result}");
        result["content"][0]["text"].as_str().unwrap().to_owned()
    }
}

/// A spec, served with its writes in front of a scripted API.
pub(crate) struct Scene {
    pub(crate) api: RestApi,
    pub(crate) served: Served,
    pub(crate) folder: Folder,
}

impl Scene {
    pub(crate) async fn quiet(spec: &str) -> Scene {
        Scene::set(spec, json!({})).await
    }

    pub(crate) async fn set(spec: &str, settings: Value) -> Scene {
        Scene::new(RestApi::answering("{}").await, Folder::with_spec(spec), settings).await
    }

    pub(crate) async fn new(api: RestApi, folder: Folder, settings: Value) -> Scene {
        let mut all = json!({"base_url": api.url(), "writes": true});
        all.as_object_mut().unwrap().extend(settings.as_object().cloned().unwrap());
        let served = Served::open(&OpenApiConnector::default(), &folder.entry(all)).await.unwrap();
        Scene { api, served, folder }
    }

    /// Calls `op`, and returns what the API received.
    pub(crate) async fn sent(&self, arguments: &str) -> RestRequest {
        self.served.text(arguments).await;
        self.api.last()
    }

    /// Calls `op`, which has to refuse without a request, and returns why.
    pub(crate) async fn refusal(&self, arguments: &str) -> String {
        let before = self.api.requests().len();
        let text = self.served.error(arguments).await;
        assert_eq!(self.api.requests().len(), before, "{arguments} was sent");
        text
    }

    /// The input schema of the first tool.
    pub(crate) fn schema(&self) -> Value {
        self.served.tools()[0]["inputSchema"].clone()
    }
}

#[track_caller]
pub(crate) fn assert_has(text: &str, words: &[&str]) {
    assert!(words.iter().all(|word| text.contains(word)), "{words:?} are not all in {text}");
}
