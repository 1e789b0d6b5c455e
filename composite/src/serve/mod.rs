//! The composites that are in use in this process, kept in sync with the store.

mod assembly;
pub(crate) mod curation;
pub(crate) mod derived;
pub(crate) mod search;
mod workflow_tools;

use std::{
    collections::HashMap,
    sync::{
        Arc, OnceLock, Weak,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use mcpweave_registry_core::{Registry, ServiceHandle, routing::Surface, storage};
use parking_lot::RwLock;
use tokio::sync::{Mutex, watch};
use tokio_util::task::AbortOnDropHandle;

use self::search::SearchProvider;
pub(crate) use self::{assembly::Assembly, workflow_tools::definition};
use crate::{
    Error, Settings,
    runs::Runner,
    store::{self, CompositeStore},
};

pub(crate) struct ServedComposites {
    registry: Registry,
    runner: Arc<Runner>,
    settings: Settings,
    /// The store revision that the open composites reflect. Hold this lock to change one.
    revision: Mutex<u64>,
    open: RwLock<HashMap<String, Arc<OpenComposite>>>,
    follower: OnceLock<AbortOnDropHandle<()>>,
}

struct OpenComposite {
    surface: Arc<Surface>,
    /// The provider that sessions hold. It stays the same through edits and deletion.
    provider: Arc<SearchProvider>,
    /// `None` while there is no such composite.
    parts: parking_lot::Mutex<Option<Parts>>,
    /// Whether its upstreams start eagerly instead of on first use.
    hosted: AtomicBool,
}

struct Parts {
    _upstreams: Vec<Arc<ServiceHandle>>,
    has_workflows: bool,
}

impl ServedComposites {
    pub(crate) fn new(registry: Registry, runner: Arc<Runner>, settings: Settings) -> Arc<Self> {
        let (revision, open, follower) = Default::default();
        Arc::new(Self { registry, runner, settings, revision, open, follower })
    }

    /// Returns the composite as a provider. With `hosted`, its upstreams run from now on.
    pub(crate) async fn surface(
        self: &Arc<Self>,
        name: &str,
        hosted: bool,
    ) -> Result<Arc<SearchProvider>, Error> {
        let known = self.open.read().get(name).cloned();
        if let Some(open) = known.filter(|open| open.is_ready(hosted)) {
            return Ok(open.provider.clone());
        }
        self.follower.get_or_init(|| {
            let signal = self.registry.store().signal();
            AbortOnDropHandle::new(tokio::spawn(follow(Arc::downgrade(self), signal)))
        });
        let mut revision = self.revision.lock().await;
        let known = self.open.read().get(name).cloned();
        if self.open.read().is_empty() {
            *revision = self.registry.store().revision().await?;
        }
        let open = known.unwrap_or_else(|| {
            let surface = Surface::new(self.registry.limits().start_wait);
            let provider = SearchProvider::new(surface.clone(), None);
            Arc::new(OpenComposite {
                surface,
                provider,
                parts: Default::default(),
                hosted: Default::default(),
            })
        });
        // Another request may have opened it meanwhile.
        if !open.is_ready(hosted) {
            open.hosted.fetch_or(hosted, SeqCst);
            self.load(name, &open).await?;
            self.open.write().insert(name.to_owned(), open.clone());
        }
        Ok(open.provider.clone())
    }

    /// Returns the composite as a provider, if this process is serving it.
    pub(crate) fn hosted(&self, name: &str) -> Option<Arc<SearchProvider>> {
        self.open.read().get(name).filter(|open| open.is_ready(true)).map(|it| it.provider.clone())
    }

    /// Applies what has changed in the store.
    pub(crate) async fn converge(&self) -> Result<(), Error> {
        let mut revision = self.revision.lock().await;
        let all: Vec<_> = self.open.read().clone().into_iter().collect();
        if all.is_empty() {
            return Ok(());
        }
        let changes = self.registry.store().changes_since(*revision).await?;
        let keys = || changes.written.iter().map(|document| &document.key).chain(&changes.deleted);
        // A service's settings can decide what a step's `server` means.
        let affects_steps = keys().any(|key| key.kind == "service" || key.kind == store::WORKFLOW);
        for (name, open) in all {
            let has_workflows = open.parts.lock().as_ref().is_some_and(|it| it.has_workflows);
            let own = store::composite_key(&name);
            if !(has_workflows && affects_steps || keys().any(|key| *key == own)) {
                continue;
            }
            match self.load(&name, &open).await {
                Ok(()) => {}
                Err(error) if error.is_storage() => return Err(error),
                Err(error) => {
                    tracing::warn!("composite {name} now serves nothing: {error}");
                    open.surface.set(Vec::new(), None);
                    open.provider.set(None);
                    open.parts.lock().take();
                }
            }
        }
        *revision = changes.revision;
        Ok(())
    }

    async fn load(&self, name: &str, open: &OpenComposite) -> Result<(), Error> {
        let manifest = CompositeStore(&self.registry).composite(name).await?;
        let mut assembly = Assembly::new(&self.registry, &manifest).await?;
        manifest.check_encoder(&self.settings)?;
        let shape = curation::shape_of(&manifest, &self.settings);
        let mut mounts = assembly.mounts(&shape);
        mounts.extend(workflow_tools::mount(&mut assembly, self.runner.clone(), shape).await?);
        let upstreams = assembly.used_upstreams();
        if open.hosted.load(SeqCst) {
            upstreams.iter().for_each(|upstream| upstream.start());
        }
        open.surface.set(mounts, Some(curation::about(&manifest)));
        open.provider.set(manifest.listed_in_search(&self.settings));
        // Drop the old parts last, so that an upstream that is still in use keeps running.
        *open.parts.lock() =
            Some(Parts { _upstreams: upstreams, has_workflows: !manifest.workflows.is_empty() });
        Ok(())
    }
}

impl OpenComposite {
    fn is_ready(&self, hosted: bool) -> bool {
        (!hosted || self.hosted.load(SeqCst)) && self.parts.lock().is_some()
    }
}

async fn follow(served: Weak<ServedComposites>, signal: watch::Receiver<()>) {
    let converge = || async {
        let Some(served) = served.upgrade() else { return Ok(()) };
        served.converge().await
    };
    storage::follow(signal, "composites", converge).await;
}
