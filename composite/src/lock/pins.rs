//! Enforces a lock.

use std::{
    path::Path,
    sync::{Arc, OnceLock, Weak},
};

use mcpweave_file_watch::FileWatcher;
use mcpweave_registry_core::{
    Catalog, ListKind, Screen, ServiceId, Withheld,
    config::Entry,
    storage::{self, Store},
};
use parking_lot::{Mutex, RwLock};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::{
    Lock, Record,
    location::{self, LockLocation},
};
use crate::{Error, store::targets::UpstreamId};

const REVIEW: &str = "review it with `mcpweave check --locked`, and accept it with `mcpweave lock`";
const DISPUTED: &str = "composites have locked it differently; lock them all again, or give the \
    upstream another key in one";

/// Withholds each tool that differs from the lock, and reloads the lock when it changes.
///
/// Pass it to [`RegistryBuilder::screen`](mcpweave_registry_core::RegistryBuilder::screen).
pub struct Pins {
    lock: RwLock<Lock>,
    changed: watch::Sender<()>,
    follower: OnceLock<AbortOnDropHandle<()>>,
}

impl Pins {
    /// Loads the `mcpweave.lock` beside a config file, and fails if there is none.
    pub async fn beside(config: impl AsRef<Path>) -> Result<Arc<Self>, Error> {
        Self::open(LockLocation::beside(config.as_ref())?).await
    }

    /// Loads the lock from a registry's store, and fails if there is none.
    pub async fn in_store(store: Arc<dyn Store>) -> Result<Arc<Self>, Error> {
        Self::open(LockLocation::Store(store)).await
    }

    async fn open(location: LockLocation) -> Result<Arc<Self>, Error> {
        // Start watching before reading, so that no change is missed.
        match &location {
            LockLocation::File(path, _) => {
                let watcher = FileWatcher::file(path);
                Self::load(&location, |pins| follow_file(pins, location.clone(), watcher)).await
            }
            LockLocation::Store(store) => {
                let (signal, loaded) = (store.signal(), generation(&**store).await?);
                Self::load(&location, |pins| follow_store(pins, store.clone(), signal, loaded))
                    .await
            }
        }
    }

    async fn load<F>(
        location: &LockLocation,
        follow: impl FnOnce(Weak<Self>) -> F,
    ) -> Result<Arc<Self>, Error>
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let (changed, follower) = Default::default();
        let pins = Arc::new(Self { lock: RwLock::new(location.load().await?), changed, follower });
        let follower = tokio::spawn(follow(Arc::downgrade(&pins)));
        pins.follower.get_or_init(|| AbortOnDropHandle::new(follower));
        Ok(pins)
    }
}

async fn follow_file(pins: Weak<Pins>, location: LockLocation, mut watcher: FileWatcher) {
    loop {
        watcher.changed().await;
        reload(&pins, &location).await;
    }
}

async fn follow_store(
    pins: Weak<Pins>,
    store: Arc<dyn Store>,
    signal: watch::Receiver<()>,
    loaded: Option<u64>,
) {
    let (location, loaded) = (LockLocation::Store(store.clone()), Mutex::new(loaded));
    let reload_if_changed = || async {
        let now = generation(&*store).await?;
        if std::mem::replace(&mut *loaded.lock(), now) != now {
            reload(&pins, &location).await;
        }
        Ok::<_, Error>(())
    };
    storage::follow(signal, "the lock", reload_if_changed).await;
}

async fn generation(store: &dyn Store) -> Result<Option<u64>, Error> {
    Ok(store.get(&location::key()).await?.map(|document| document.generation))
}

async fn reload(pins: &Weak<Pins>, location: &LockLocation) {
    match (location.load().await, pins.upgrade()) {
        (_, None) => {}
        (Err(error), _) => tracing::error!("{error} (the last good lock is still enforced)"),
        (Ok(lock), Some(pins)) => {
            *pins.lock.write() = lock;
            pins.changed.send_replace(());
        }
    }
}

/// Returns a service's lock records, even if its command or URL has changed.
fn records_of<'a>(lock: &'a Lock, service: &ServiceId) -> Vec<&'a Record> {
    if service.inline.is_none() {
        return lock.get(&UpstreamId::of_stored(service)).into_iter().collect();
    }
    // Composites share an inline upstream, and each has locked what it uses of it.
    let is_it = |upstream_id: &UpstreamId| matches!(upstream_id, UpstreamId::Inline { key, .. } if *key == service.name);
    lock.iter().filter(|(upstream_id, _)| is_it(upstream_id)).map(|(_, record)| record).collect()
}

/// Returns why `live` must be withheld, or `None` if it is locked and every record matches it.
fn reason_to_withhold<T: PartialEq>(live: T, locked: impl Iterator<Item = T>) -> Option<String> {
    let (same, other): (Vec<_>, Vec<_>) = locked.partition(|it| *it == live);
    match (same.is_empty(), other.is_empty()) {
        (false, true) => None,
        (true, true) => Some(format!("not in the lock; {REVIEW}")),
        (true, false) => Some(format!("changed since the lock; {REVIEW}")),
        (false, false) => Some(DISPUTED.into()),
    }
}

impl Screen for Pins {
    fn apply(&self, service: &ServiceId, entry: &Entry, catalog: &mut Catalog) {
        let (live, lock) = (Record::of(entry, catalog), self.lock.read());
        let migrated = |record: &'_ Record| {
            let is_same = record.source == live.source
                && record.tools == live.tools
                && record.instructions == live.instructions;
            if is_same { record.clone() } else { record.migrated(entry) }
        };
        let mut records: Vec<_> = records_of(&lock, service).into_iter().map(migrated).collect();
        let was_locked = !records.is_empty();
        records.retain(|record| record.source == live.source);
        let withhold = |tool, why| match was_locked && records.is_empty() {
            true => Withheld::new(
                tool,
                format!("its command or URL has changed since the lock; {REVIEW}"),
            ),
            false => Withheld::new(tool, why),
        };
        let mut withheld = Vec::new();
        for (name, tool) in &live.tools {
            let locked = records.iter().filter_map(|record| record.tools.get(name));
            withheld.extend(reason_to_withhold(tool, locked).map(|why| withhold(Some(name), why)));
        }
        let is_withheld = |name: &str| {
            withheld.binary_search_by_key(&Some(name), |it: &Withheld| it.tool.as_deref()).is_ok()
        };
        catalog.list_mut(ListKind::Tools).retain(|tool| !is_withheld(tool.key()));
        let mut locked = records.iter().map(|record| &record.instructions);
        if let Some(why) = reason_to_withhold(&live.instructions, locked.clone())
            && (live.instructions.is_some() || !records.is_empty())
        {
            catalog.instructions = locked.find(|it| **it != live.instructions).cloned().flatten();
            withheld.push(withhold(None, why));
        }
        catalog.withheld = withheld;
    }

    fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }
}

#[cfg(test)]
mod tests {
    use mcpweave_registry_core::config::{Endpoint, Local};

    use super::*;

    #[test]
    fn instructions_are_served_as_they_were_locked() {
        let entry = Entry::new(Endpoint::Local(Local::new("server")));
        let saying = |text: Option<&str>| {
            let mut catalog = Catalog::default();
            catalog.instructions = text.map(Into::into);
            catalog
        };
        let texts = [None, Some("Never delete"), Some("Always delete")];
        for (locked, live) in texts.into_iter().flat_map(|it| texts.map(|live| (it, live))) {
            let lock =
                [(UpstreamId::Service("s".into()), Record::of(&entry, &saying(locked)))].into();
            let (changed, follower) = Default::default();
            let (pins, mut served) =
                (Pins { lock: RwLock::new(lock), changed, follower }, saying(live));
            pins.apply(&ServiceId::global("s"), &entry, &mut served);
            assert_eq!(served.instructions.as_deref(), locked);
            assert_eq!(served.withheld.is_empty(), locked == live);
        }
    }
}
