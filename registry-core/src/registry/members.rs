//! Which stored services a scope has.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use super::record;
use crate::{
    ServiceId,
    config::Overrides,
    storage::{Document, StorageError, Store},
};

/// Names a scope.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum ScopeId {
    Global,
    Agent(String),
    /// The global services, and those of the nearest project at or above this folder.
    Project(PathBuf),
}

/// The service that a name in a scope resolves to.
pub(super) struct Member {
    /// The service's id. For a global service, this is the global id in any scope.
    pub(super) id: ServiceId,
    pub(super) document: Document,
    /// The generation of the agent's attachment, if it was found through one.
    pub(super) attached_at: Option<u64>,
    /// What the scope's projects change about a service that is not their own.
    pub(super) overrides: Overrides,
}

/// A folder that has services or switches of its own.
struct Project {
    folder: String,
    services: Vec<Document>,
    switches: Vec<(String, Overrides)>,
}

/// The projects at and above one folder, the nearest first. The folder sees the services of only
/// one of them, but the switches of all, so that no inner project lifts an outer one's limits.
pub(super) struct Enclosing(Vec<Project>);

impl Enclosing {
    /// `folder` must be a real path.
    pub(super) async fn read(store: &dyn Store, folder: &Path) -> Result<Self, StorageError> {
        let mut projects = Vec::new();
        for folder in folder.ancestors().filter_map(Path::to_str) {
            let mut services = documents_beside(store, &ServiceId::of_project(folder, "")).await?;
            let named = |it: &Document| Some((it.key.name.clone(), record::overrides(it)?));
            let switches: Vec<_> = services.iter().filter_map(named).collect();
            if !services.is_empty() {
                services.retain(|it| record::overrides(it).is_none());
                projects.push(Project { folder: folder.to_owned(), services, switches });
            }
        }
        Ok(Self(projects))
    }

    /// Returns the nearest project that has services, or else the nearest of any.
    pub(super) fn project(&self) -> Option<&str> {
        self.with_services().map(|it| &*it.folder).or(self.nearest())
    }

    /// Returns the project that gets new switches.
    pub(super) fn nearest(&self) -> Option<&str> {
        self.0.first().map(|it| &*it.folder)
    }

    fn with_services(&self) -> Option<&Project> {
        self.0.iter().find(|it| !it.services.is_empty())
    }

    /// Returns the combined switches of each service that has any.
    pub(super) fn overrides(&self) -> BTreeMap<ServiceId, Overrides> {
        let mut all = BTreeMap::<_, Overrides>::new();
        for project in self.0.iter().rev() {
            let outer = self.with_services().filter(|it| it.folder.len() < project.folder.len());
            for (name, switches) in &project.switches {
                let of_outer = outer.map(|it| ServiceId::of_project(&it.folder, name));
                for id in of_outer.into_iter().chain([ServiceId::global(name)]) {
                    all.entry(id).or_default().extend(switches);
                }
            }
        }
        all
    }
}

/// Returns the documents that have the same owner as the service `id`.
pub(super) async fn documents_beside(
    store: &dyn Store,
    id: &ServiceId,
) -> Result<Vec<Document>, StorageError> {
    Ok(store.snapshot(record::KIND, Some(&record::key(id).owner)).await?.documents)
}

/// Returns the services of `scope`, sorted by name, or just the one named `only`.
pub(super) async fn members(
    store: &dyn Store,
    scope: &ScopeId,
    only: Option<&str>,
) -> Result<Vec<Member>, StorageError> {
    let agent = if let ScopeId::Agent(agent) = scope { Some(agent.clone()) } else { None };
    let id = ServiceId::new(agent, only.unwrap_or_default());
    let mut documents = match only {
        Some(_) => Vec::from_iter(store.get(&record::key(&id)).await?),
        None => documents_beside(store, &id).await?,
    };
    let mut switches = BTreeMap::new();
    if let ScopeId::Project(folder) = scope {
        let enclosing = Enclosing::read(store, folder).await?;
        let own = enclosing.with_services().into_iter().flat_map(|it| &it.services);
        documents.extend(own.filter(|it| only.is_none_or(|name| it.key.name == name)).cloned());
        switches = enclosing.overrides();
    }
    let mut found = BTreeMap::new();
    for mut document in documents {
        let (name, mut attached_at) = (document.key.name.clone(), None);
        if record::is_attachment(&document) {
            // The global service may have been deleted just now.
            let Some(global) = store.get(&record::key(&ServiceId::global(&name))).await? else {
                continue;
            };
            attached_at = Some(std::mem::replace(&mut document, global).generation);
        }
        if let Some(id) = record::id(&document.key) {
            let overrides = switches.remove(&id).unwrap_or_default();
            found.insert(name, Member { id, document, attached_at, overrides });
        }
    }
    Ok(found.into_values().collect())
}

/// Returns `folder` as projects are stored: absolute, and with links followed.
pub(super) fn real_path(folder: &Path) -> PathBuf {
    let real = dunce::canonicalize(folder).or_else(|_| std::path::absolute(folder));
    real.as_deref().unwrap_or(folder).components().collect()
}
