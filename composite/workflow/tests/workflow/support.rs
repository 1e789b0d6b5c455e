use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use mcpweave_registry_core::{
    CallContext, CallError, Catalog, Definition, Json, ListKind, Object, Provider, Request,
};
use mcpweave_workflow::{End, Engine, Options, RunStatus, StepReport};
use serde_json::{Value, json};
use tokio::{sync::watch, time::sleep};

/// A variable that cargo sets for every test, and that these engines let workflows read.
pub(crate) const ALLOWED: &str = "CARGO_PKG_NAME";

/// A server whose tools do as their names and arguments say.
#[derive(Default)]
pub(crate) struct Server {
    calls: Mutex<Vec<String>>,
}

impl Server {
    pub(crate) fn calls(&self) -> Vec<String> {
        self.calls.lock().unwrap().clone()
    }
}

#[async_trait]
impl Provider for Server {
    fn catalog(&self) -> watch::Receiver<Arc<Catalog>> {
        let wrapped = json!({"name": "wrapped", "outputSchema": {"x-fastmcp-wrap-result": true}});
        let mut catalog = Catalog::default();
        catalog
            .list_mut(ListKind::Tools)
            .extend(Definition::new(ListKind::Tools, wrapped.try_into().unwrap()));
        watch::channel(Arc::new(catalog)).1
    }

    async fn request(&self, request: Request, context: &CallContext) -> Result<Object, CallError> {
        self.calls.lock().unwrap().push(request.target.clone());
        let raw = request.params.get("arguments").unwrap().clone();
        let arguments = raw.to_object().unwrap();
        let number = |name| arguments.get(name).and_then(|it| it.to::<u64>().ok()).unwrap_or(0);
        let structured =
            |content: Json| Object::text_result("", false).with("structuredContent", content);
        if number("approval_seconds") > 0 {
            let _waiting = context.wait_for_person();
            sleep(Duration::from_secs(number("approval_seconds"))).await;
        }
        sleep(Duration::from_secs(number("seconds"))).await;
        Ok(match request.target.as_str() {
            "text" => Object::text_result(&arguments.get_str("text").unwrap(), false),
            "fail" => Object::text_result(&format!("it failed on {raw}"), true),
            "flaky" if self.calls().len() as u64 <= number("failures") => {
                Object::text_result("not yet", true)
            }
            "wrapped" => structured(json!({"result": [7, 8]}).into()),
            _ if number("fail") > 0 => Object::text_result("as asked", true),
            _ => structured(raw),
        })
    }
}

/// An engine whose servers `a` and `b` are both the one that is returned.
pub(crate) fn engine() -> (Engine, Arc<Server>) {
    let mut options = Options::default();
    options.allowed_env = vec![ALLOWED.into(), "NEVER_SET".into()];
    let (mut engine, server) = (Engine::new(options), Arc::new(Server::default()));
    engine.add_server("a", server.clone());
    engine.add_server("b", server.clone());
    (engine, server)
}

#[derive(Debug)]
pub(crate) struct Ended {
    pub(crate) status: RunStatus,
    pub(crate) outputs: Option<Json>,
    pub(crate) error: Option<String>,
    pub(crate) steps: Vec<StepReport>,
}

pub(crate) async fn run(yaml: &str, params: &str) -> (Ended, Arc<Server>) {
    let (engine, server) = engine();
    (run_in(engine, yaml, params).await, server)
}

/// Adds `yaml` as the workflow `w`, and runs it to its end or its first checkpoint.
pub(crate) async fn run_in(mut engine: Engine, yaml: &str, params: &str) -> Ended {
    engine.add_workflow(format!("name: w\n{yaml}")).unwrap();
    let (end, steps) = match engine.start("w", Object::parse(params).unwrap(), &CallContext::new())
    {
        Ok(mut run) => (run.proceed().await, run.steps().to_vec()),
        Err(error) => (End::Failed(error.to_string()), Vec::new()),
    };
    let (status, outputs, error) = match end {
        End::Completed(outputs) => (RunStatus::Completed, Some(outputs), None),
        End::Failed(error) => (RunStatus::Failed, None, Some(error)),
        End::Paused => (RunStatus::Paused, None, None),
    };
    Ended { status, outputs, error, steps }
}

#[track_caller]
pub(crate) fn outputs(run: &Ended) -> Value {
    run.outputs.as_ref().unwrap_or_else(|| panic!("{run:?}")).to().unwrap()
}

/// Each step as `ID STATUS`.
pub(crate) fn steps(run: &Ended) -> Vec<String> {
    run.steps.iter().map(|step| format!("{} {}", step.id, step.status)).collect()
}

#[track_caller]
pub(crate) fn assert_says(text: impl ToString, words: &[&str]) {
    let text = text.to_string();
    assert!(words.iter().all(|word| text.contains(word)), "{words:?} in {text}");
}
