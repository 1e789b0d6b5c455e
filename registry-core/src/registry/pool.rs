//! The set of running services, and the logic that keeps it in sync with the store.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Weak},
};

use parking_lot::RwLock;
use tokio::sync::{Mutex, MutexGuard, watch};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    Extension,
    members::{Enclosing, ScopeId, members},
    record,
};
use crate::{
    ServiceId, ServiceStatus,
    config::{Entry, Overrides, Reader, Reading, ToolFilter},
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
    surfaces: RwLock<HashMap<ScopeId, InUse>>,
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
    scopes: HashMap<ScopeId, View>,
    /// The switches of the session's project.
    overrides: BTreeMap<ServiceId, Overrides>,
    /// The services that were added or waited for here, and are hosted until they are deleted.
    kept: HashMap<ServiceId, Arc<Service>>,
    /// How many handles there are to each service that has any.
    held: HashMap<ServiceId, usize>,
}

/// The services of a scope that is in use.
struct View {
    surface: Arc<Surface>,
    services: BTreeMap<String, Arc<Service>>,
    /// Whether the scope's services start eagerly instead of on demand.
    hosted: bool,
}

impl Pool {
    pub(super) async fn open(
        store: Arc<dyn Store>,
        host: Host,
        extensions: Vec<Arc<dyn Extension>>,
    ) -> Result<Arc<Self>, StorageError> {
        let transient = host.is_transient;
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

        pool.read_project(&mut *pool.state.lock().await).await?;
        let (host, services_stopped) = (pool.host.clone(), CancellationToken::new());
        pool.background_tasks
            .spawn(host.recorder.clone().run(host.journal.clone(), services_stopped.clone()));
        // Clients often kill a gateway of their own, so only a team's counts as a gap in the audit.
        let reports_death = host.inheritance.is_shared && !transient;
        pool.background_tasks
            .spawn(host.monitor.clone().run(reports_death, services_stopped.clone()));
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
        let changed = deleted.chain(written).filter_map(|(key, it)| Some((record::id(key)?, it)));
        let changed: Vec<_> = changed.collect();
        if changed.iter().any(|(id, _)| id.project.is_some()) {
            self.read_project(&mut state).await?;
        }
        changed.iter().for_each(|(id, document)| self.apply(&mut state, id, *document));
        let is_touched = |scope: &ScopeId, view: &View| {
            changed.iter().any(|(id, _)| match (scope, &id.agent) {
                (ScopeId::Agent(own), Some(agent)) => own == agent,
                (ScopeId::Agent(_), None) => view.services.contains_key(&id.name),
                (_, agent) => agent.is_none(),
            })
        };
        let touched = state.scopes.iter().filter(|(scope, view)| is_touched(scope, view));
        for scope in Vec::from_iter(touched.map(|(scope, _)| scope.clone())) {
            self.refresh(&mut state, &scope, false).await?;
        }
        if std::mem::replace(&mut state.revision, changes.revision) != changes.revision {
            self.host.recorder.applied(changes.revision);
        }
        Ok(state)
    }

    /// Finds the session's project, and applies its switches to the loaded services.
    async fn read_project(&self, state: &mut State) -> Result<(), StorageError> {
        let Some(folder) = &self.host.session.folder else { return Ok(()) };
        let enclosing = Enclosing::read(&*self.store, folder).await?;
        self.host.monitor.set_project(enclosing.project());
        let (now, mut affected) = (enclosing.overrides(), Vec::new());
        for id in state.overrides.keys().chain(now.keys()) {
            affected.push((self.store.get(&record::key(id)).await?, id.clone()));
        }
        state.overrides = now;
        affected.iter().for_each(|(document, id)| self.apply(state, id, document.as_ref()));
        Ok(())
    }

    fn apply(&self, state: &mut State, id: &ServiceId, document: Option<&Document>) {
        let Some(service) = state.loaded(id) else {
            state.services.remove(id);
            return;
        };
        let desired = self.desired(state, id, document);
        if desired.is_none() {
            state.kept.remove(id);
        }
        service.set_desired(desired);
        if self.served.read().contains_key(id) || state.held.contains_key(id) {
            service.set_hosted(true);
        }
    }

    fn desired(
        &self,
        state: &State,
        id: &ServiceId,
        document: Option<&Document>,
    ) -> Option<DesiredConfig> {
        let is_service =
            |it: &&Document| !record::is_attachment(it) && record::overrides(it).is_none();
        let document = document.filter(is_service)?;
        let overrides = state.overrides.get(id);
        let stored = record::entry(&id.name, record::value(document).as_ref(), self.reader());
        let adapted = stored
            .map(|it| self.host.session.adapt(id, it, overrides.cloned().unwrap_or_default()));
        let off_here = adapted.as_ref().ok().and_then(|(_, reason)| *reason);
        let entry = adapted.map(|(entry, _)| Arc::new(entry));
        Some(DesiredConfig { generation: document.generation, entry, off_here })
    }

    /// Reads which services `scope` has, and mounts them. If `hosted` is set, they run from now on.
    async fn refresh(
        &self,
        state: &mut State,
        scope: &ScopeId,
        hosted: bool,
    ) -> Result<Arc<Surface>, StorageError> {
        let (mut services, mut mounts) = (BTreeMap::new(), Vec::new());
        for mut member in members(&*self.store, scope, None).await? {
            if member.id.project.is_some()
                && self.host.session.kept_global.contains(&member.id.name)
            {
                let global =
                    members(&*self.store, &ScopeId::Global, Some(&member.id.name)).await?.pop();
                let Some(global) = global else { continue };
                member = global;
            }
            let (id, overrides) = (&member.id, &member.overrides);
            // The session's own project has its switches applied in the service itself.
            let is_applied =
                *overrides == Overrides::default() || state.overrides.get(id) == Some(overrides);
            if !is_applied && (overrides.denied || overrides.enabled == Some(false)) {
                continue;
            }
            let service = state.loaded(id).unwrap_or_else(|| {
                let desired = self.desired(state, id, Some(&member.document));
                self.create(state, id, desired)
            });
            let mut mount = Mount::new(&id.name, service.clone());
            if !is_applied {
                let mut filter = ToolFilter::default();
                (filter.exclude, filter.denied) =
                    (overrides.exclude_tools.clone(), overrides.denied_tools.clone());
                mount = mount.selecting(Arc::new(filter));
            }
            mounts.push(mount);
            services.insert(id.name.clone(), service);
        }
        let view = state.scopes.entry(scope.clone()).or_insert_with(|| View {
            surface: Surface::new(self.host.limits.start_wait),
            services: BTreeMap::new(),
            hosted,
        });
        view.hosted |= hosted;
        services.values().filter(|_| view.hosted).for_each(|service| service.set_hosted(true));
        view.surface.set(mounts, None);
        let (surface, former) =
            (view.surface.clone(), std::mem::replace(&mut view.services, services));
        let unused = former.iter().filter(|(name, service)| !self.uses(state, name, service));
        unused.for_each(|(_, service)| service.set_hosted(false));
        Ok(surface)
    }

    async fn load(&self, state: &mut State, id: &ServiceId) -> Result<Arc<Service>, StorageError> {
        if let Some(service) = state.loaded(id) {
            return Ok(service);
        }
        let document = self.store.get(&record::key(id)).await?;
        let desired = self.desired(state, id, document.as_ref());
        Ok(self.create(state, id, desired))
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
        scope: &ScopeId,
        hosted: bool,
    ) -> Result<Arc<Surface>, StorageError> {
        if let Some(known) = self.surfaces.read().get(scope).filter(|it| it.hosted || !hosted) {
            return Ok(known.surface.clone());
        }
        let mut state = self.current().await?;
        let surface = self.refresh(&mut state, scope, hosted).await?;
        if hosted {
            self.host.recorder.begin_hosting();
        }
        let hosted = hosted || self.is_serving(scope);
        self.surfaces.write().insert(scope.clone(), InUse { surface: surface.clone(), hosted });
        Ok(surface)
    }

    pub(super) fn is_serving(&self, scope: &ScopeId) -> bool {
        self.surfaces.read().get(scope).is_some_and(|it| it.hosted)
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
                let entry = Ok(Arc::new(entry.clone()));
                let desired = DesiredConfig { generation: 0, entry, off_here: None };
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
