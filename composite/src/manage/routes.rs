//! Finds the surface for an HTTP route.

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use mcpweave_registry_core::{self as core, Directory, Provider};
use parking_lot::RwLock;

use crate::{Composites, Manage, search};

type ByName = RwLock<HashMap<String, Arc<dyn Provider>>>;

pub(super) struct Routes {
    composites: Composites,
    level: Option<Manage>,
    /// A name's surface never changes, so neither does the one that is put before it.
    of_composites: ByName,
    of_agents: ByName,
    of_services: ByName,
}

impl Routes {
    pub(super) fn new(composites: Composites, level: Option<Manage>) -> Self {
        let (of_composites, of_agents, of_services) = Default::default();
        Self { composites, level, of_composites, of_agents, of_services }
    }
}

#[async_trait]
impl Directory for Routes {
    async fn find(&self, kind: &str, name: &str) -> Result<Option<Arc<dyn Provider>>, core::Error> {
        let hub = &self.composites.hub;
        let (surface, known) = match kind {
            "composites" => (self.composites.serve(name).await?, &self.of_composites),
            _ => match hub.registry.find(kind, name).await? {
                Some(surface) if kind == "agents" => (surface, &self.of_agents),
                Some(service) if hub.settings.search => (service, &self.of_services),
                other => return Ok(other),
            },
        };
        if let Some(known) = known.read().get(name) {
            return Ok(Some(known.clone()));
        }
        let present = || match kind {
            "composites" => self.composites.manage(surface, Some(name), self.level),
            "agents" if hub.settings.search => {
                self.composites.manage(search(surface), None, self.level)
            }
            "agents" => self.composites.manage(surface, None, self.level),
            _ => search(surface),
        };
        Ok(Some(known.write().entry(name.to_owned()).or_insert_with(present).clone()))
    }
}
