//! The composites that are in use in this process, kept as the store has them.

mod assembly;
mod workflow_tools;

use std::{
    collections::HashMap,
    sync::{
        Arc, OnceLock, Weak,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use mcpweave_registry_core::{HeldService, Registry, routing::Surface};
use parking_lot::RwLock;
use tokio::sync::{Mutex, watch};
use tokio_util::task::AbortOnDropHandle;

pub(crate) use self::{
    assembly::{Assembly, hold},
    workflow_tools::definition,
};
use crate::{
    Error, Settings,
    curation::{self, Shape},
    runs::Runner,
    search::Searching,
    shelf,
    shelf::Shelf,
};

const RETRY_READ_AFTER: Duration = Duration::from_secs(1);

pub(crate) struct Served {
    registry: Registry,
    runner: Arc<Runner>,
    settings: Settings,
    /// The store's revision that they are up to. Whoever changes one holds this.
    revision: Mutex<u64>,
    open: RwLock<HashMap<String, Arc<Open>>>,
    follower: OnceLock<AbortOnDropHandle<()>>,
}

struct Open {
    surface: Arc<Surface>,
    /// What is served. It stays the same through edits and deletion, for sessions to hold on to.
    front: Arc<Searching>,
    /// `None` while there is no such composite.
    parts: parking_lot::Mutex<Option<Parts>>,
    /// Whether its upstreams run without being asked for.
    hosted: AtomicBool,
}

struct Parts {
    _upstreams: Vec<Arc<HeldService>>,
    has_workflows: bool,
}

impl Served {
    pub(crate) fn new(registry: Registry, runner: Arc<Runner>, settings: Settings) -> Arc<Self> {
        let (revision, open, follower) = Default::default();
        Arc::new(Self { registry, runner, settings, revision, open, follower })
    }

    /// The composite as a provider. With `hosted`, its upstreams run from now on.
    pub(crate) async fn surface(
        self: &Arc<Self>,
        name: &str,
        hosted: bool,
    ) -> Result<Arc<Searching>, Error> {
        let known = self.open.read().get(name).cloned();
        if let Some(open) = known.filter(|open| open.is_ready(hosted)) {
            return Ok(open.front.clone());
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
            let front = Searching::new(surface.clone(), None);
            Arc::new(Open { surface, front, parts: Default::default(), hosted: Default::default() })
        });
        // Another request may have opened it meanwhile.
        if !open.is_ready(hosted) {
            open.hosted.fetch_or(hosted, SeqCst);
            self.load(name, &open).await?;
            self.open.write().insert(name.to_owned(), open.clone());
        }
        Ok(open.front.clone())
    }

    /// The composite as a provider, if it is being served here.
    pub(crate) fn hosted(&self, name: &str) -> Option<Arc<Searching>> {
        self.open.read().get(name).filter(|open| open.is_ready(true)).map(|it| it.front.clone())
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
        let more_than_composites = keys().any(|key| key.kind != shelf::COMPOSITE);
        for (name, open) in all {
            let has_workflows = open.parts.lock().as_ref().is_some_and(|it| it.has_workflows);
            let own = shelf::composite_key(&name);
            if !(has_workflows && more_than_composites || keys().any(|key| *key == own)) {
                continue;
            }
            match self.load(&name, &open).await {
                Ok(()) => {}
                Err(error) if error.is_storage() => return Err(error),
                Err(error) => {
                    tracing::warn!("composite {name} now serves nothing: {error}");
                    open.surface.set(Vec::new(), None);
                    open.front.set(None);
                    open.parts.lock().take();
                }
            }
        }
        *revision = changes.revision;
        Ok(())
    }

    async fn load(&self, name: &str, open: &Open) -> Result<(), Error> {
        let manifest = Shelf(&self.registry).composite(name).await?;
        let mut assembly = Assembly::new(&self.registry, &manifest).await?;
        manifest.check_encoder(&self.settings)?;
        let shape = Shape::of(&manifest, &self.settings);
        let mut mounts = assembly.mounts(&shape);
        mounts.extend(workflow_tools::mount(&mut assembly, self.runner.clone(), shape).await?);
        let upstreams = assembly.used_upstreams();
        if open.hosted.load(SeqCst) {
            upstreams.iter().for_each(|upstream| upstream.start());
        }
        open.surface.set(mounts, Some(curation::about(&manifest)));
        open.front.set(manifest.listed_in_search(&self.settings));
        // The former parts go only now, so that an upstream that stays is held all along.
        *open.parts.lock() =
            Some(Parts { _upstreams: upstreams, has_workflows: !manifest.workflows.is_empty() });
        Ok(())
    }
}

impl Open {
    fn is_ready(&self, hosted: bool) -> bool {
        (!hosted || self.hosted.load(SeqCst)) && self.parts.lock().is_some()
    }
}

async fn follow(served: Weak<Served>, mut signal: watch::Receiver<()>) {
    while signal.changed().await.is_ok() {
        let Some(served) = served.upgrade() else { return };
        if let Err(error) = served.converge().await {
            tracing::warn!("cannot read the changes to composites: {error}");
            drop(served);
            tokio::time::sleep(RETRY_READ_AFTER).await;
            signal.mark_changed();
        }
    }
}
