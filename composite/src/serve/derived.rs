//! A catalog that is derived from another provider's catalog, and updated when that changes.

use std::sync::{Arc, OnceLock, Weak};

use mcpweave_registry_core::{Catalog, Provider};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

type Derive = Box<dyn Fn(&Arc<Catalog>) -> Arc<Catalog> + Send + Sync>;

pub(crate) struct DerivedCatalog {
    source: watch::Receiver<Arc<Catalog>>,
    derive: Derive,
    /// The source catalog that this one was last derived from.
    made_from: Mutex<Option<Arc<Catalog>>>,
    catalog: watch::Sender<Arc<Catalog>>,
    follower: OnceLock<AbortOnDropHandle<()>>,
}

impl DerivedCatalog {
    pub(crate) fn new(
        provider: &dyn Provider,
        derive: impl Fn(&Arc<Catalog>) -> Arc<Catalog> + Send + Sync + 'static,
    ) -> Arc<Self> {
        let (source, derive) = (provider.catalog(), Box::new(derive));
        let (made_from, catalog, follower) = Default::default();
        let derived = Arc::new(Self { source, derive, made_from, catalog, follower });
        let follower = follow(Arc::downgrade(&derived), derived.source.clone());
        derived.refresh();
        derived.follower.get_or_init(|| AbortOnDropHandle::new(tokio::spawn(follower)));
        derived
    }

    pub(crate) fn catalog(&self) -> watch::Receiver<Arc<Catalog>> {
        self.catalog.subscribe()
    }

    /// Updates the catalog now, without waiting for the background task.
    pub(crate) fn refresh(&self) {
        let mut made_from = self.made_from.lock();
        let current = self.source.borrow().clone();
        if made_from.replace(current.clone()).is_none_or(|last| !Arc::ptr_eq(&last, &current)) {
            self.catalog.send_replace((self.derive)(&current));
        }
    }

    /// Derives the catalog again, for when the settings that `derive` reads have changed.
    pub(crate) fn remake(&self) {
        self.made_from.lock().take();
        self.refresh();
    }
}

async fn follow(derived: Weak<DerivedCatalog>, mut changes: watch::Receiver<Arc<Catalog>>) {
    while changes.changed().await.is_ok() {
        let Some(derived) = derived.upgrade() else { return };
        derived.refresh();
    }
}
