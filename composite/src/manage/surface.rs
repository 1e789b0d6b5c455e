//! A surface with management tools beside its own.

use std::sync::{Arc, OnceLock, Weak};

use async_trait::async_trait;
use mcpweave_registry_core::{
    CallContext, CallError, Catalog, Definition, Freshness, ListKind, Method, Object, Provider,
    Request,
};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::{Manage, Manager, specs::Spec};

pub(super) struct Managed {
    surface: Arc<dyn Provider>,
    manager: Manager,
    tools: Vec<Definition>,
    /// The surface's catalog that ours was last made from.
    source: Mutex<Option<Arc<Catalog>>>,
    catalog: watch::Sender<Arc<Catalog>>,
    follower: OnceLock<AbortOnDropHandle<()>>,
    confined: OnceLock<Arc<dyn Provider>>,
}

impl Managed {
    pub(super) fn new(surface: Arc<dyn Provider>, manager: Manager) -> Arc<Self> {
        let (changes, tools) =
            (surface.catalog(), manager.specs().filter_map(Spec::definition).collect());
        let (source, catalog, follower, confined) = Default::default();
        let managed =
            Arc::new(Self { surface, manager, tools, source, catalog, follower, confined });
        managed.refresh();
        let follower = tokio::spawn(follow(Arc::downgrade(&managed), changes));
        managed.follower.get_or_init(|| AbortOnDropHandle::new(follower));
        managed
    }

    fn refresh(&self) {
        let mut source = self.source.lock();
        let current = self.surface.catalog().borrow().clone();
        if source.replace(current.clone()).is_some_and(|last| Arc::ptr_eq(&last, &current)) {
            return;
        }
        let mut catalog = Catalog::clone(&current);
        let tools = catalog.list_mut(ListKind::Tools);
        for hidden in tools.extract_if(.., |tool| self.spec(tool.key()).is_some()) {
            tracing::warn!("the management tool {} hides a service's tool", hidden.key());
        }
        tools.extend(self.tools.iter().cloned());
        self.catalog.send_replace(Arc::new(catalog));
    }

    fn spec(&self, name: &str) -> Option<&'static Spec> {
        // Every call passes through here.
        let may_be_ours = name.starts_with("composite_") || name.starts_with("workflow_");
        may_be_ours.then(|| self.manager.specs().find(|spec| spec.name == name)).flatten()
    }
}

async fn follow(managed: Weak<Managed>, mut changes: watch::Receiver<Arc<Catalog>>) {
    while changes.changed().await.is_ok() {
        let Some(managed) = managed.upgrade() else { return };
        managed.refresh();
    }
}

#[async_trait]
impl Provider for Managed {
    fn catalog(&self) -> watch::Receiver<Arc<Catalog>> {
        self.catalog.subscribe()
    }

    async fn ready(&self, freshness: Freshness) {
        self.surface.ready(freshness).await;
        self.refresh();
    }

    /// `edit` would let it widen its own surface, and outside a composite `read` shows all of them.
    fn confined(&self) -> Option<Arc<dyn Provider>> {
        let Manager { composites, composite, .. } = &self.manager;
        let level = if composite.is_some() { Manage::Read } else { Manage::Off };
        let confine = || composites.manage(self.surface.clone(), composite.as_deref(), Some(level));
        (self.manager.level > level).then(|| self.confined.get_or_init(confine).clone())
    }

    async fn request(&self, request: Request, context: &CallContext) -> Result<Object, CallError> {
        match self.spec(&request.target).filter(|_| request.method == Method::CallTool) {
            Some(spec) => Ok(Box::pin(self.manager.call(spec, &request, context)).await),
            None => self.surface.request(request, context).await,
        }
    }
}
