//! Services of the kind `{"fake": "SOURCE"}`, which all have the same tools.

use std::{
    future::pending,
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use mcpweave_registry_core::{
    CallContext, CallError, Catalog, ConnectContext, Connection, Connector, Definition, Failure,
    Json, ListKind, Method, Object, Provider, Request,
    config::{Diagnostic, Endpoint, Entry},
};
use serde_json::{Value, json};
use tokio::{sync::watch, time::sleep};

pub(super) const TOOLS: [&str; 8] =
    ["echo", "text", "fail", "flaky", "sleep", "wrapped", "delete_one", "delete_all"];

/// What all the servers have seen.
#[derive(Clone, Default)]
pub(super) struct Servers(Arc<Mutex<Seen>>);

#[derive(Default)]
struct Seen {
    starts: Vec<String>,
    /// Whether servers that start from now on describe `echo` differently.
    is_upgraded: bool,
    /// Each as `SOURCE.TOOL`, with its arguments.
    calls: Vec<(String, String)>,
}

impl Servers {
    pub(super) fn starts(&self) -> Vec<String> {
        self.0.lock().unwrap().starts.clone()
    }

    pub(super) fn upgrade(&self) {
        self.0.lock().unwrap().is_upgraded = true;
    }

    pub(super) fn calls(&self) -> Vec<String> {
        self.0.lock().unwrap().calls.iter().map(|(call, _)| call.clone()).collect()
    }

    pub(super) fn last_arguments(&self) -> String {
        self.0.lock().unwrap().calls.last().unwrap().1.clone()
    }

    pub(super) fn server(&self, source: &str) -> Server {
        let mut catalog = Catalog::default();
        let mut add = |kind, body: Value| {
            catalog.list_mut(kind).extend(Definition::new(kind, body.try_into().unwrap()));
        };
        for name in TOOLS {
            let mut tool =
                json!({"name": name, "description": "Its own", "inputSchema": {"type": "object"}});
            match name {
                "echo" => {
                    if self.0.lock().unwrap().is_upgraded {
                        tool["description"] = "Changed".into();
                    }
                    tool["inputSchema"]["properties"] = json!({"owner": {}, "repo": {}});
                    tool["inputSchema"]["required"] = json!(["owner", "repo"]);
                    tool["annotations"] = json!({"title": "Echo", "readOnlyHint": false});
                }
                "text" => tool["inputSchema"]["additionalProperties"] = false.into(),
                "delete_all" => tool["inputSchema"]["properties"] = json!({"sure": {}}),
                "wrapped" => tool["outputSchema"] = json!({"x-fastmcp-wrap-result": true}),
                _ => {}
            }
            add(ListKind::Tools, tool);
        }
        add(ListKind::Prompts, json!({"name": "greet"}));
        add(ListKind::Prompts, json!({"name": "scold"}));
        add(ListKind::Resources, json!({"uri": "doc://open"}));
        add(ListKind::Resources, json!({"uri": "doc://closed"}));
        add(ListKind::ResourceTemplates, json!({"uriTemplate": "row://{id}"}));
        let catalog = watch::Sender::new(Arc::new(catalog));
        Server { servers: self.clone(), source: source.to_owned(), catalog }
    }
}

#[async_trait]
impl Connector for Servers {
    fn kind(&self) -> &str {
        "fake"
    }

    fn check(&self, _: &Entry) -> Vec<Diagnostic> {
        Vec::new()
    }

    async fn connect(
        &self,
        entry: &Entry,
        _: &ConnectContext,
    ) -> Result<Arc<dyn Connection>, Failure> {
        let Endpoint::Other { source, .. } = &entry.endpoint else { panic!("{entry:?}") };
        self.0.lock().unwrap().starts.push(source.clone());
        if source == "down" {
            return Err(Failure::new("not today"));
        }
        Ok(Arc::new(self.server(source)))
    }
}

pub(super) struct Server {
    servers: Servers,
    source: String,
    catalog: watch::Sender<Arc<Catalog>>,
}

#[async_trait]
impl Provider for Server {
    fn catalog(&self) -> watch::Receiver<Arc<Catalog>> {
        self.catalog.subscribe()
    }

    /// It answers to any name, so that only the gateway can keep a caller from one.
    async fn request(&self, request: Request, _: &CallContext) -> Result<Object, CallError> {
        let raw = request.params.get("arguments").cloned().unwrap_or(json!({}).into());
        let (call, arguments) =
            (format!("{}.{}", self.source, request.target), raw.to_object().unwrap());
        let times = {
            let calls = &mut self.servers.0.lock().unwrap().calls;
            calls.push((call.clone(), raw.to_string()));
            if request.target == "flaky" {
                calls.iter().filter(|it| it.0 == call).count()
            } else {
                0
            }
        };
        let number = |name| arguments.get(name).and_then(|it| it.to::<u64>().ok()).unwrap_or(0);
        let structured =
            |content: Json| Object::text_result("", false).with("structuredContent", content);
        sleep(Duration::from_secs(number("seconds"))).await;
        Ok(match request.target.as_str() {
            _ if request.method != Method::CallTool => Object::new(),
            "text" => Object::text_result(&arguments.get_str("text").unwrap_or_default(), false),
            "fail" => Object::text_result(&format!("it failed on {raw}"), true),
            "flaky" if times as u64 <= number("failures") => Object::text_result("not yet", true),
            "wrapped" => structured(json!({"result": [7, 8]}).into()),
            _ if number("fail") > 0 => Object::text_result("as asked", true),
            _ => structured(raw),
        })
    }
}

#[async_trait]
impl Connection for Server {
    async fn probe(&self) -> Result<(), Failure> {
        Ok(())
    }

    async fn lost(&self) -> Failure {
        pending().await
    }

    async fn close(&self) {}
}
