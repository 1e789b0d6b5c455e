//! The tools of each scope with their costs. They are worked out once for each catalog, so that a page
//! takes no longer for 10,000 tools than for 100.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use mcpweave_composite::{Cost, ToolFinder};
use mcpweave_registry_core::{
    Catalog, Definition, Freshness, ListKind, Provider, Scope, routing::served_name,
};
use parking_lot::Mutex;
use tokio::task::spawn_blocking;

use crate::failure::{Failure, Result};

/// By the name of the scope or composite.
#[derive(Default)]
pub(crate) struct ToolLists(Mutex<HashMap<String, Arc<Surface>>>);

/// What clients of one scope or composite are served.
pub(crate) struct Surface {
    pub(crate) provider: Arc<dyn Provider>,
    /// `None` for a composite.
    scope: Option<Scope>,
    pub(crate) finder: ToolFinder,
    latest: tokio::sync::Mutex<Arc<ToolList>>,
}

#[derive(Default)]
pub(crate) struct ToolList {
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) tokens: usize,
    positions: HashMap<String, usize>,
    pub(crate) tools: Vec<ListedTool>,
    pub(crate) all: Orders,
    pub(crate) by_service: BTreeMap<String, Orders>,
}

/// Positions in [`ToolList::tools`].
#[derive(Default)]
pub(crate) struct Orders {
    pub(crate) as_listed: Vec<usize>,
    pub(crate) by_cost: Vec<usize>,
}

pub(crate) struct ListedTool {
    pub(crate) definition: Definition,
    pub(crate) lowercase_name: String,
    /// The service's own name for the tool. A composite's tools have none.
    pub(crate) own_name: Option<String>,
    pub(crate) tokens: usize,
}

impl ToolLists {
    pub(crate) fn get(&self, name: &str) -> Option<Arc<Surface>> {
        self.0.lock().get(name).cloned()
    }

    pub(crate) fn insert(
        &self,
        name: String,
        provider: Arc<dyn Provider>,
        scope: Option<Scope>,
    ) -> Arc<Surface> {
        let (finder, latest) = Default::default();
        self.0
            .lock()
            .entry(name)
            .or_insert(Arc::new(Surface { provider, scope, finder, latest }))
            .clone()
    }

    pub(crate) fn remove(&self, name: &str) {
        self.0.lock().remove(name);
    }
}

impl Surface {
    /// Returns the tools as a client would get them now.
    pub(crate) async fn list(&self) -> Result<Arc<ToolList>> {
        self.provider.ready(Freshness::Cached).await;
        let mut latest = self.latest.lock().await;
        let catalog = self.provider.catalog().borrow().clone();
        if !Arc::ptr_eq(&catalog, &latest.catalog) {
            let (own_names, earlier) = (self.own_names().await?, latest.clone());
            let list = spawn_blocking(move || ToolList::new(catalog, own_names, &earlier));
            *latest = Arc::new(list.await.map_err(Failure::internal)?);
        }
        Ok(latest.clone())
    }

    /// Maps served names back to the services' own, since a long or unusual name is served shortened.
    async fn own_names(&self) -> Result<HashMap<String, String>> {
        let (Some(scope), mut names) = (&self.scope, HashMap::new()) else {
            return Ok(HashMap::new());
        };
        for service in scope.list_services().await? {
            // The service may have been deleted meanwhile.
            let tools =
                scope.get_service_info(service.name()).await.map(|it| it.tools).unwrap_or_default();
            names.extend(
                tools
                    .iter()
                    .map(|it| (served_name(Some(service.name()), it.key()), it.key().to_owned())),
            );
        }
        Ok(names)
    }
}

impl ToolList {
    fn new(catalog: Arc<Catalog>, mut own_names: HashMap<String, String>, earlier: &Self) -> Self {
        let mut list = Self { catalog: catalog.clone(), ..Self::default() };
        for (position, definition) in catalog.list(ListKind::Tools).iter().enumerate() {
            let name = definition.key();
            let unchanged =
                earlier.get(name).filter(|it| it.definition.body() == definition.body());
            let tokens = unchanged
                .map_or_else(|| Cost::of(std::slice::from_ref(definition)).tokens, |it| it.tokens);
            list.tokens += tokens;
            list.positions.insert(name.to_owned(), position);
            list.all.as_listed.push(position);
            if let Some(origin) = definition.origin() {
                list.by_service.entry(origin.key.clone()).or_default().as_listed.push(position);
            }
            let (lowercase_name, own_name) = (name.to_lowercase(), own_names.remove(name));
            list.tools.push(ListedTool {
                definition: definition.clone(),
                lowercase_name,
                own_name,
                tokens,
            });
        }
        for orders in list.by_service.values_mut().chain([&mut list.all]) {
            orders.by_cost = orders.as_listed.clone();
            orders.by_cost.sort_by_key(|&position| Reverse(list.tools[position].tokens));
        }
        list
    }

    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }

    pub(crate) fn get(&self, name: &str) -> Option<&ListedTool> {
        self.tools.get(self.position(name)?)
    }
}
