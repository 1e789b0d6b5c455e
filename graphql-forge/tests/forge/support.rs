use std::{fs, path::Path};

use mcpweave_fixture::{GraphqlApi, Message};
use mcpweave_graphql_forge::{Forge, ForgeError, ForgeOptions, check};
use mcpweave_registry_core::{CallContext, Json, ListKind, Provider, Request};
use serde_json::Value;
use tempfile::TempDir;

pub(crate) const SHOP: &str = include_str!("../data/shop.graphql");

pub(crate) struct Folder(TempDir);

impl Folder {
    /// `settings` are the lines of forge.yaml besides its `url`.
    pub(crate) fn new(api: &GraphqlApi, settings: &str) -> Folder {
        Folder(TempDir::new().unwrap())
            .with("forge.yaml", format!("url: {}\n{settings}", api.url()))
    }

    pub(crate) fn shop(api: &GraphqlApi, settings: &str) -> Folder {
        Folder::new(api, &format!("schema: shop.graphql\n{settings}")).with("shop.graphql", SHOP)
    }

    pub(crate) fn with(self, name: &str, content: impl AsRef<[u8]>) -> Folder {
        self.write(name, content);
        self
    }

    /// In one step, so that a reload never sees half of it.
    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path().join("draft"), content).unwrap();
        fs::rename(self.path().join("draft"), self.path().join(name)).unwrap();
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    pub(crate) async fn open(&self) -> Served {
        let mut options = ForgeOptions::default();
        options.command_folder = Some(self.path().to_owned());
        Served(Forge::open(self.path(), options).await.unwrap())
    }

    /// Each as `severity: file:line:column: message; fix`.
    pub(crate) async fn findings(&self) -> Vec<String> {
        let found = match check(self.path(), &ForgeOptions::default()).await {
            Ok(report) => report.diagnostics,
            Err(ForgeError::Invalid(diagnostics)) => diagnostics,
            Err(other) => return vec![other.to_string()],
        };
        let folder = format!("{}{}", self.path().display(), std::path::MAIN_SEPARATOR);
        found.iter().map(|it| format!("{}: {it}", it.severity).replace(&folder, "")).collect()
    }
}

pub(crate) struct Served(pub(crate) Forge);

impl Served {
    pub(crate) fn list(&self, kind: ListKind) -> Vec<Value> {
        let catalog = self.0.catalog().borrow().clone();
        catalog.list(kind).iter().map(|it| Json::from(it.body()).to().unwrap()).collect()
    }

    pub(crate) fn names(&self) -> Vec<String> {
        let name = |tool: Value| tool["name"].as_str().unwrap().to_owned();
        self.list(ListKind::Tools).into_iter().map(name).collect()
    }

    pub(crate) fn tool(&self, name: &str) -> Value {
        self.list(ListKind::Tools).into_iter().find(|tool| tool["name"] == name).unwrap()
    }

    /// The result, as a message's `result`.
    pub(crate) async fn call(&self, tool: &str, arguments: &str) -> Message {
        let request = Request::call_tool(tool, Json::parse(arguments).unwrap());
        let result = self.0.request(request, &CallContext::new()).await.unwrap();
        Message::new(format!(r#"{{"result":{result}}}"#))
    }

    /// The text of a call that has to succeed.
    pub(crate) async fn text(&self, tool: &str, arguments: &str) -> String {
        let reply = self.call(tool, arguments).await;
        assert!(!reply.is_tool_error(), "{reply:?}");
        reply.string("/result/content/0/text").unwrap()
    }

    /// The text of a call that has to fail.
    pub(crate) async fn error(&self, tool: &str, arguments: &str) -> String {
        let reply = self.call(tool, arguments).await;
        assert!(reply.is_tool_error(), "{reply:?}");
        reply.string("/result/content/0/text").unwrap()
    }
}

pub(crate) async fn quiet_api() -> GraphqlApi {
    GraphqlApi::answering(r#"{"data":{"ok":true}}"#).await
}

#[track_caller]
pub(crate) fn assert_has(text: &str, words: &[&str]) {
    assert!(words.iter().all(|word| text.contains(word)), "{words:?} are not all in {text}");
}
