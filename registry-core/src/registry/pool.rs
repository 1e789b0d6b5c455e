//! The set of running services, and the logic that keeps it in sync with the store.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::{Arc, Weak},
};

use parking_lot::RwLock;
use tokio::sync::{Mutex, MutexGuard, watch};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{Extension, record};
use crate::{
    ServiceId, ServiceStatus,
    config::{Entry, Reader, Reading},
    routing::{Mount, Surface},
    storage::{self, Document, StorageError, Store},
    supervision::{DesiredConfig, Host, Service},
};

pub(super) struct Pool {
    pub(super) store: Arc<dyn Store>,
    pub(super) host: Arc<Host>,
    pub(super) transient: bool,
    pub(super) extensions: Vec<Arc<dyn Extension>>,
    pub(super) config: RwLock<Option<Arc<Reading>>>,
    state: Mutex<State>,
    /// The scopes that are in use. Calls read this, never `state`.
    surfaces: RwLock<HashMap<Option<String>, InUse>>,
    /// The services that are served individually, and so are hosted whenever they exist.
    served: RwLock<HashMap<ServiceId, Arc<Service>>>,
    /// Owns the tasks that follow the store and write to the journal.
    background_tasks: TaskTracker,
}

struct InUse {
    surface: Arc<Surface>,
    hosted: bool,
}

/// The loaded services. Only those that are requested are loaded, so a large store costs nothing.
#[derive(Default)]
struct State {
    revision: u64,
    services: HashMap<ServiceId, Weak<Service>>,
    scopes: HashMap<Option<String>, Members>,
    /// The services that were added or waited for here, and are hosted until they are deleted.
    kept: HashMap<ServiceId, Arc<Service>>,
    /// How many handles there are to each service that has any.
    held: HashMap<ServiceId, usize>,
}

struct Members {
    surface: Arc<Surface>,
    services: BTreeMap<String, Arc<Service>>,
    /// Whether the scope's services start eagerly instead of on demand.
    hosted: bool,
}

impl Members {
    fn mount(&self) {
        let mounts = self.services.iter().map(|(name, service)| Mount::new(name, service.clone()));
        self.surface.set(mounts.collect(), None);
    }
}

impl Pool {
    pub(super) async fn open(
        store: Arc<dyn Store>,
        host: Host,
        transient: bool,
        extensions: Vec<Arc<dyn Extension>>,
    ) -> Result<Arc<Self>, StorageError> {
        let signal = store.signal();
        let revision = store.revision().await?;
        host.recorder.applied(revision);
        let pool = Arc::new(Self {
            store,
            host: Arc::new(host),
            transient,
            extensions,
            config: RwLock::default(),
            state: Mutex::new(State { revision, ..State::default() }),
            surfaces: RwLock::default(),
            served: RwLock::default(),
            background_tasks: TaskTracker::new(),
        });

        let (host, services_stopped) = (pool.host.clone(), CancellationToken::new());
        pool.background_tasks
            .spawn(host.recorder.clone().run(host.journal.clone(), services_stopped.clone()));
        pool.background_tasks.spawn(host.monitor.clone().run(services_stopped.clone()));
        let follower = follow(Arc::downgrade(&pool), signal);
        pool.background_tasks.spawn(async move {
            host.stopping.run_until_cancelled(follower).await;
            host.tasks.close();
            host.tasks.wait().await;
            services_stopped.cancel();
        });
        pool.background_tasks.close();
        Ok(pool)
    }

    pub(super) async fn shutdown(&self) {
        self.host.stopping.cancel();
        self.background_tasks.wait().await;
        for connector in &self.host.connectors {
            connector.finish().await;
        }
    }

    pub(super) fn reader(&self) -> Reader {
        let kinds = self.host.connectors.iter().map(|connector| connector.kind());
        let own = kinds.filter(|kind| !matches!(*kind, "local" | "remote"));
        Reader::default().kinds(own.map(str::to_owned))
    }

    /// Applies the store's latest changes to the loaded services.
    pub(super) async fn converge(&self) -> Result<(), StorageError> {
        self.current().await.map(drop)
    }

    async fn current(&self) -> Result<MutexGuard<'_, State>, StorageError> {
        let mut state = self.state.lock().await;
        let changes = self.store.changes_since(state.revision).await?;
        let written = changes.written.iter().map(|document| (&document.key, Some(document)));
        let deleted = changes.deleted.iter().map(|key| (key, None));
        let mut touched = HashSet::new();
        for (key, document) in deleted.chain(written) {
            if let Some(id) = record::id(key) {
                self.apply(&mut state, &id, document).await?;
                touched.insert(id.agent);
            }
        }
        touched.iter().filter_map(|agent| state.scopes.get(agent)).for_each(Members::mount);
        if std::mem::replace(&mut state.revision, changes.revision) != changes.revision {
            self.host.recorder.applied(changes.revision);
        }
        Ok(state)
    }

    async fn apply(
        &self,
        state: &mut State,
        id: &ServiceId,
        document: Option<&Document>,
    ) -> Result<(), StorageError> {
        if let Some(service) = state.loaded(id) {
            let desired = self.desired(document);
            if desired.is_none() {
                state.kept.remove(id);
            }
            service.set_desired(desired);
            if self.served.read().contains_key(id) || state.held.contains_key(id) {
                service.set_hosted(true);
            }
        } else {
            state.services.remove(id);
        }
        if !state.scopes.contains_key(&id.agent) {
            return Ok(());
        }
        let member = match document {
            Some(document) => Some(self.member(state, id, document).await?),
            None => None,
        };
        let Some(members) = state.scopes.get_mut(&id.agent) else { return Ok(()) };
        let former = match member {
            Some(service) => {
                if members.hosted {
                    service.set_hosted(true);
                }
                members.services.insert(id.name.clone(), service)
            }
            None => members.services.remove(&id.name),
        };
        if let Some(former) = former.filter(|former| !self.uses(state, &id.name, former)) {
            former.set_hosted(false);
        }
        Ok(())
    }

    fn desired(&self, document: Option<&Document>) -> Option<DesiredConfig> {
        let document = document.filter(|document| !record::is_attachment(document))?;
        let entry =
            record::entry(&document.key.name, record::value(document).as_ref(), &self.reader());
        let entry = entry.map(Arc::new);
        Some(DesiredConfig { generation: document.generation, entry })
    }

    /// Returns the service that a scope's `document` refers to, following an attachment.
    async fn member(
        &self,
        state: &mut State,
        id: &ServiceId,
        document: &Document,
    ) -> Result<Arc<Service>, StorageError> {
        if record::is_attachment(document) {
            return self.load(state, &ServiceId::global(&id.name)).await;
        }
        Ok(state.loaded(id).unwrap_or_else(|| self.create(state, id, self.desired(Some(document)))))
    }

    async fn load(&self, state: &mut State, id: &ServiceId) -> Result<Arc<Service>, StorageError> {
        if let Some(service) = state.loaded(id) {
            return Ok(service);
        }
        let document = self.store.get(&record::key(id)).await?;
        Ok(self.create(state, id, self.desired(document.as_ref())))
    }

    fn create(
        &self,
        state: &mut State,
        id: &ServiceId,
        desired: Option<DesiredConfig>,
    ) -> Arc<Service> {
        let service = Service::new(id.clone(), self.host.clone(), desired);
        state.services.insert(id.clone(), Arc::downgrade(&service));
        service
    }

    /// Returns a scope's services as one provider. If `hosted` is set, they all run from now on,
    /// including those added later. Otherwise each starts on demand.
    pub(super) async fn surface(
        &self,
        agent: &Option<String>,
        hosted: bool,
    ) -> Result<Arc<Surface>, StorageError> {
        if let Some(known) = self.surfaces.read().get(agent).filter(|it| it.hosted || !hosted) {
            return Ok(known.surface.clone());
        }
        let mut state = self.current().await?;
        let mut members = match state.scopes.remove(agent) {
            Some(members) => members,
            None => self.members(&mut state, agent.as_deref()).await?,
        };
        if hosted && !std::mem::replace(&mut members.hosted, true) {
            members.services.values().for_each(|service| service.set_hosted(true));
            self.host.recorder.begin_hosting();
        }
        let surface = members.surface.clone();
        self.surfaces
            .write()
            .insert(agent.clone(), InUse { surface: surface.clone(), hosted: members.hosted });
        state.scopes.insert(agent.clone(), members);
        Ok(surface)
    }

    pub(super) fn is_serving(&self, agent: &Option<String>) -> bool {
        self.surfaces.read().get(agent).is_some_and(|it| it.hosted)
    }

    /// Returns this process's object for a service, which may not be running.
    pub(super) async fn service(&self, id: &ServiceId) -> Result<Arc<Service>, StorageError> {
        self.load(&mut *self.current().await?, id).await
    }

    /// Runs these services until they are deleted.
    pub(super) async fn host_all(
        &self,
        ids: impl IntoIterator<Item = &ServiceId>,
    ) -> Result<(), StorageError> {
        let mut state = self.current().await?;
        for id in ids {
            let service = self.load(&mut state, id).await?;
            service.set_hosted(true);
            state.kept.insert(id.clone(), service);
        }
        Ok(())
    }

    pub(super) async fn serve_alone(&self, id: &ServiceId) -> Result<Arc<Service>, StorageError> {
        let mut state = self.current().await?;
        let service = self.load(&mut state, id).await?;
        service.set_hosted(true);
        self.served.write().insert(id.clone(), service.clone());
        Ok(service)
    }

    /// Returns a service that counts as used until it is [released](Self::release).
    pub(super) async fn hold(
        &self,
        id: &ServiceId,
        inline: Option<&Entry>,
    ) -> Result<Arc<Service>, StorageError> {
        let mut state = self.current().await?;
        let service = match (state.loaded(id), inline) {
            (None, Some(entry)) => {
                let desired = DesiredConfig { generation: 0, entry: Ok(Arc::new(entry.clone())) };
                self.create(&mut state, id, Some(desired))
            }
            _ => self.load(&mut state, id).await?,
        };
        *state.held.entry(id.clone()).or_default() += 1;
        Ok(service)
    }

    pub(super) async fn release(&self, service: &Arc<Service>) {
        let (mut state, id) = (self.state.lock().await, service.id());
        if let Some(others @ 1..) = state.held.remove(id).map(|handles| handles - 1) {
            state.held.insert(id.clone(), others);
        } else if !self.uses(&state, &id.name, service) {
            service.set_hosted(false);
        }
    }

    pub(super) fn served(&self, id: &ServiceId) -> Option<Arc<Service>> {
        self.served.read().get(id).filter(|service| service.exists()).cloned()
    }

    /// Returns the statuses of the services that this process hosts.
    pub(super) async fn statuses(
        &self,
        only: Option<&ServiceId>,
    ) -> Result<Vec<(ServiceId, ServiceStatus)>, StorageError> {
        let state = self.current().await?;
        let status = |id: &ServiceId| Some((id.clone(), state.loaded(id)?.status()?));
        Ok(match only {
            Some(id) => status(id).into_iter().collect(),
            None => state.services.keys().filter_map(status).collect(),
        })
    }

    fn uses(&self, state: &State, name: &str, service: &Arc<Service>) -> bool {
        let mut in_scopes = state.scopes.values().filter_map(|members| members.services.get(name));
        in_scopes.any(|member| Arc::ptr_eq(member, service))
            || state.kept.contains_key(service.id())
            || state.held.contains_key(service.id())
            || self.served.read().contains_key(service.id())
    }

    async fn members(
        &self,
        state: &mut State,
        agent: Option<&str>,
    ) -> Result<Members, StorageError> {
        let mut services = BTreeMap::new();
        let snapshot = self.store.snapshot(record::KIND, Some(&record::owner(agent))).await?;
        for document in &snapshot.documents {
            if let Some(id) = record::id(&document.key) {
                services.insert(id.name.clone(), self.member(state, &id, document).await?);
            }
        }
        let surface = Surface::new(self.host.limits.start_wait);
        let members = Members { surface, services, hosted: false };
        members.mount();
        Ok(members)
    }
}

impl State {
    fn loaded(&self, id: &ServiceId) -> Option<Arc<Service>> {
        self.services.get(id)?.upgrade()
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.host.stopping.cancel();
    }
}

async fn follow(pool: Weak<Pool>, signal: watch::Receiver<()>) {
    let converge = || async {
        let Some(pool) = pool.upgrade() else { return Ok(()) };
        pool.converge().await
    };
    storage::follow(signal, "the registry", converge).await;
    // The services keep running as they are, until the pool stops them.
    std::future::pending().await
}
