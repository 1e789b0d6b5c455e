//! Search mode: a few tools that find and call the others, in place of a list of them all.

mod index;
mod tools;

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use async_trait::async_trait;
use mcpweave_registry_core::{
    CallContext, CallError, Catalog, Definition, Freshness, Json, ListKind, Method, Object,
    Provider, Request, config::ToolFilter,
};
use parking_lot::RwLock;
use tokio::sync::watch;

pub use self::index::ToolFinder;
use self::tools::CallTool;
use super::derived::DerivedCatalog;
use crate::{manifest::reserved::SEARCH_TOOLS, results};

/// Wraps `surface` so that it lists `search_tools` and three `call_…` tools instead of its own.
///
/// This has to be called within a tokio runtime.
pub fn search(surface: Arc<dyn Provider>) -> Arc<dyn Provider> {
    SearchProvider::new(surface, Some(&[]))
}

/// The tools that stay listed, or `None` while search mode is off.
type Mode = RwLock<Option<ToolFilter>>;

pub(crate) struct SearchProvider {
    surface: Arc<dyn Provider>,
    mode: Arc<Mode>,
    derived: Arc<DerivedCatalog>,
    index: ToolFinder,
    has_waited: AtomicBool,
}

impl SearchProvider {
    pub(crate) fn new(surface: Arc<dyn Provider>, listed: Option<&[String]>) -> Arc<Self> {
        let mode = Arc::new(RwLock::new(listed.map(filter)));
        let shared = mode.clone();
        let derived = DerivedCatalog::new(&*surface, move |source| match &*shared.read() {
            Some(listed) => Arc::new(listing(source, listed)),
            None => source.clone(),
        });
        let (index, has_waited) = Default::default();
        Arc::new(Self { surface, mode, derived, index, has_waited })
    }

    /// Sets the names or globs that stay listed. `None` turns search mode off.
    pub(crate) fn set(&self, listed: Option<&[String]>) {
        *self.mode.write() = listed.map(filter);
        self.derived.remake();
    }

    async fn search(&self, request: &Request) -> Result<Object, String> {
        let (query, limit) = tools::read_search(request)?;
        // A client without a session may not have listed the tools first.
        if !self.has_waited.load(SeqCst) {
            self.ready(Freshness::Cached).await;
        }
        let found = self
            .index
            .find(&*self.surface, &query, limit)
            .await
            .map_err(|error| error.to_string())?;
        let hit = |tool: &Definition| {
            tool.body().clone().with("call_with", Json::string(CallTool::of(tool).name()))
        };
        let found = Json::array(&Vec::from_iter(found.iter().map(hit)));
        Ok(results::structured(Json::from(&Object::new().with("tools", found)), false))
    }

    async fn call(
        &self,
        by: CallTool,
        mut request: Request,
        context: &CallContext,
    ) -> Result<Object, CallError> {
        let (name, arguments) = match tools::read_call(&request) {
            Ok(call) => call,
            Err(reason) => return Ok(Object::text_result(&reason, true)),
        };
        request.record_as(&name);
        (request.target, request.refuses_destruction) = (name, by != CallTool::Destructive);
        request.params.set("arguments", arguments);
        match self.call_if_allowed(by, request, context).await {
            // The `call_…` tool itself exists, so return a tool error that the model can act on.
            Err(unknown @ CallError::NotFound { .. }) => {
                Ok(Object::text_result(&unknown.to_string(), true))
            }
            outcome => outcome,
        }
    }

    async fn call_if_allowed(
        &self,
        by: CallTool,
        request: Request,
        context: &CallContext,
    ) -> Result<Object, CallError> {
        let name = &request.target;
        let listed = self.surface.catalog().borrow().tool(name).cloned();
        let tool = match listed {
            Some(tool) => Some(tool),
            None => self.surface.find_tool(name).await,
        };
        let Some(tool) = tool.filter(Definition::is_for_models) else {
            return Err(self.surface.why_missing(&request));
        };
        if by.may_call(&tool) {
            // A host knows only the `call_…` tool, which has no view.
            let viewless = context
                .caller()
                .hosts_apps()
                .then(|| context.clone().with_caller(context.caller().without_apps()));
            return self.surface.request(request, viewless.as_ref().unwrap_or(context)).await;
        }
        let (by, right) = (by.name(), CallTool::of(&tool).name());
        Ok(Object::text_result(&format!("{by} cannot call `{name}`; call it with {right}"), true))
    }
}

fn filter(listed: &[String]) -> ToolFilter {
    let mut filter = ToolFilter::default();
    filter.include = Some(listed.to_vec());
    filter
}

fn listing(source: &Catalog, listed: &ToolFilter) -> Catalog {
    let mut catalog = source.clone();
    let tools = catalog.list_mut(ListKind::Tools);
    tools.retain(|tool| {
        (listed.allows(tool.key()) || !tool.is_for_models())
            && tool.key() != SEARCH_TOOLS
            && CallTool::named(tool.key()).is_none()
    });
    *tools = tools::definitions(source).chain(tools.drain(..)).collect();
    catalog
}

#[async_trait]
impl Provider for SearchProvider {
    fn catalog(&self) -> watch::Receiver<Arc<Catalog>> {
        self.derived.catalog()
    }

    async fn find_tool(&self, name: &str) -> Option<Definition> {
        let listed = self.catalog().borrow().tool(name).cloned();
        if listed.is_some() { listed } else { self.surface.find_tool(name).await }
    }

    async fn ready(&self, freshness: Freshness) {
        self.surface.ready(freshness).await;
        self.derived.refresh();
        self.has_waited.store(true, SeqCst);
    }

    fn counts_calls(&self) -> bool {
        self.surface.counts_calls()
    }

    async fn request(&self, request: Request, context: &CallContext) -> Result<Object, CallError> {
        let is_on = || request.method == Method::CallTool && self.mode.read().is_some();
        match (request.target.as_str(), CallTool::named(&request.target)) {
            (SEARCH_TOOLS, _) if is_on() => {
                let outcome = Box::pin(self.search(&request)).await;
                Ok(outcome.unwrap_or_else(|reason| Object::text_result(&reason, true)))
            }
            (_, Some(by)) if is_on() => Box::pin(self.call(by, request, context)).await,
            _ => self.surface.request(request, context).await,
        }
    }
}
