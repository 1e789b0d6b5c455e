//! Enforcing a lock.

use std::{
    path::Path,
    sync::{Arc, OnceLock, Weak},
};

use mcpweave_registry_core::{
    Catalog, ListKind, Screen, ServiceId, Withheld, config::Entry, storage::Store,
};
use parking_lot::RwLock;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::{
    Lock, Record,
    home::{Home, Stamp, Watch},
};
use crate::{Error, inventory::Slot};

/// Withholds from a registry each tool that is not as its lock has it, and follows the lock.
///
/// It is given to [`RegistryBuilder::screen`](mcpweave_registry_core::RegistryBuilder::screen).
pub struct Pins {
    lock: RwLock<Lock>,
    changed: watch::Sender<()>,
    follower: OnceLock<AbortOnDropHandle<()>>,
}

impl Pins {
    /// Those of the `mcpweave.lock` beside a config file, which has to be there.
    pub async fn beside(config: impl AsRef<Path>) -> Result<Arc<Self>, Error> {
        Self::open(Home::beside(config.as_ref())?).await
    }

    /// Those of the lock in a registry's store, which has to be there.
    pub async fn in_store(store: Arc<dyn Store>) -> Result<Arc<Self>, Error> {
        Self::open(Home::Store(store)).await
    }

    async fn open(home: Home) -> Result<Arc<Self>, Error> {
        let (watch, stamp) = (home.watch(), home.stamp().await?);
        let (changed, follower) = Default::default();
        let pins = Arc::new(Self { lock: RwLock::new(home.load().await?), changed, follower });
        let follower = tokio::spawn(follow(Arc::downgrade(&pins), home, watch, stamp));
        pins.follower.get_or_init(|| AbortOnDropHandle::new(follower));
        Ok(pins)
    }
}

async fn follow(pins: Weak<Pins>, home: Home, mut watch: Watch, mut loaded: Stamp) {
    loop {
        watch.next().await;
        let Some(stamp) = home.stamp().await.ok().filter(|stamp| *stamp != loaded) else {
            continue;
        };
        loaded = stamp;
        match (home.load().await, pins.upgrade()) {
            (_, None) => return,
            (Err(error), _) => tracing::error!("{error} (the last good lock is still enforced)"),
            (Ok(lock), Some(pins)) => {
                *pins.lock.write() = lock;
                pins.changed.send_replace(());
            }
        }
    }
}

impl Screen for Pins {
    fn apply(&self, service: &ServiceId, entry: &Entry, catalog: &mut Catalog) {
        let (live, lock) = (Record::of(entry, catalog), self.lock.read());
        let named: Vec<&Record> = match service.inline {
            None => lock.get(&Slot::of_stored(service)).into_iter().collect(),
            // Composites share an inline upstream, and each has locked what it uses of it.
            Some(_) => {
                let is_it =
                    |slot: &Slot| matches!(slot, Slot::Inline { key, .. } if *key == service.name);
                lock.iter().filter(|(slot, _)| is_it(slot)).map(|(_, record)| record).collect()
            }
        };
        let records: Vec<_> = named.iter().filter(|record| record.source == live.source).collect();
        let withhold = |tool, is_locked: bool| {
            let why = match (records.is_empty(), named.is_empty(), is_locked) {
                (true, false, _) => "its command or URL has changed since the lock",
                (_, _, true) => "changed since the lock",
                _ => "not in the lock",
            };
            Withheld::new(
                tool,
                format!(
                    "{why}; review it with `mcpweave check --locked`, and accept it with `mcpweave lock`"
                ),
            )
        };
        let mut withheld = Vec::new();
        for (name, tool) in &live.tools {
            let mut locked = records.iter().filter_map(|record| record.tools.get(name)).peekable();
            let is_locked = locked.peek().is_some();
            if !locked.any(|locked| locked == tool) {
                withheld.push(withhold(Some(name), is_locked));
            }
        }
        let is_withheld = |name: &str| {
            withheld.binary_search_by_key(&Some(name), |it: &Withheld| it.tool.as_deref()).is_ok()
        };
        catalog.list_mut(ListKind::Tools).retain(|tool| !is_withheld(tool.key()));
        if live.instructions.is_some()
            && records.iter().all(|it| it.instructions != live.instructions)
        {
            catalog.instructions = records.first().and_then(|record| record.instructions.clone());
            withheld.push(withhold(None, catalog.instructions.is_some()));
        }
        catalog.withheld = withheld;
    }

    fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }
}
