//! Finds the surface for an HTTP route.

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use mcpweave_registry_core::{self as core, Directory, Provider};
use parking_lot::RwLock;

use crate::{Composites, Manage};

type ByName = RwLock<HashMap<String, Arc<dyn Provider>>>;

pub(super) struct Routes {
    composites: Composites,
    level: Option<Manage>,
    /// A name's surface never changes, so neither does the one that adds the tools to it.
    managed_composites: ByName,
    managed_agents: ByName,
}

impl Routes {
    pub(super) fn new(composites: Composites, level: Option<Manage>) -> Self {
        let (managed_composites, managed_agents) = Default::default();
        Self { composites, level, managed_composites, managed_agents }
    }
}

#[async_trait]
impl Directory for Routes {
    async fn find(&self, kind: &str, name: &str) -> Result<Option<Arc<dyn Provider>>, core::Error> {
        let (surface, managed, composite) = match kind {
            "composites" => {
                (self.composites.serve(name).await?, &self.managed_composites, Some(name))
            }
            _ => match self.composites.hub.registry.find(kind, name).await? {
                Some(surface) if kind == "agents" => (surface, &self.managed_agents, None),
                other => return Ok(other),
            },
        };
        if let Some(known) = managed.read().get(name) {
            return Ok(Some(known.clone()));
        }
        let manage = || self.composites.manage(surface, composite, self.level);
        Ok(Some(managed.write().entry(name.to_owned()).or_insert_with(manage).clone()))
    }
}
