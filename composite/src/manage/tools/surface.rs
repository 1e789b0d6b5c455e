//! A provider that adds management tools to a surface.

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use mcpweave_registry_core::{
    CallContext, CallError, Catalog, Definition, Freshness, ListKind, Method, Object, Provider,
    Request, monitor::Actor,
};
use tokio::sync::watch;

use super::{Manage, Manager, specs::Spec};
use crate::serve::derived::DerivedCatalog;

pub(super) struct ManagedProvider {
    surface: Arc<dyn Provider>,
    manager: Manager,
    derived: Arc<DerivedCatalog>,
    confined: OnceLock<Arc<dyn Provider>>,
}

impl ManagedProvider {
    pub(super) fn new(surface: Arc<dyn Provider>, manager: Manager) -> Arc<Self> {
        let ours: Vec<Definition> = manager.specs().filter_map(Spec::definition).collect();
        let derived = DerivedCatalog::new(&*surface, move |source| {
            let mut catalog = Catalog::clone(source);
            let tools = catalog.list_mut(ListKind::Tools);
            for hidden in tools.extract_if(.., |tool| ours.iter().any(|it| it.key() == tool.key()))
            {
                tracing::warn!("the management tool {} hides a service's tool", hidden.key());
            }
            tools.extend(ours.iter().cloned());
            Arc::new(catalog)
        });
        Arc::new(Self { surface, manager, derived, confined: OnceLock::new() })
    }

    fn spec(&self, name: &str) -> Option<&'static Spec> {
        // Every call passes through here, so check the prefix first.
        let may_be_ours = name.starts_with("composite_") || name.starts_with("workflow_");
        may_be_ours.then(|| self.manager.specs().find(|spec| spec.name == name)).flatten()
    }
}

#[async_trait]
impl Provider for ManagedProvider {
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
    }

    /// Lowers the level for a token limited to this surface: `edit` would let the caller widen the
    /// surface, and outside a composite `read` shows all composites.
    fn confined(&self) -> Option<Arc<dyn Provider>> {
        let Manager { composites, composite, .. } = &self.manager;
        let level = if composite.is_some() { Manage::Read } else { Manage::Off };
        let confine = || composites.manage(self.surface.clone(), composite.as_deref(), Some(level));
        (self.manager.level > level).then(|| self.confined.get_or_init(confine).clone())
    }

    fn counts_calls(&self) -> bool {
        self.surface.counts_calls()
    }

    async fn request(&self, request: Request, context: &CallContext) -> Result<Object, CallError> {
        match self.spec(&request.target).filter(|_| request.method == Method::CallTool) {
            Some(spec) => {
                let call =
                    Actor::of(context.caller()).acting(self.manager.call(spec, &request, context));
                Ok(Box::pin(call).await)
            }
            None => self.surface.request(request, context).await,
        }
    }
}
