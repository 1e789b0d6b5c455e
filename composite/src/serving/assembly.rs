//! Joins one manifest to the services that its upstreams are.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use mcpweave_registry_core::{
    HeldService, Registry,
    routing::{Mount, Surface},
};
use serde_json::json;

use crate::{
    Error, Manifest,
    binding::Registered,
    curation::{self, Shape},
    engine::{Program, Tool},
    manifest::{Target, Upstream},
    workflow::Library,
};

pub(crate) struct Assembly<'a> {
    pub(super) registry: &'a Registry,
    pub(super) manifest: &'a Manifest,
    registered: Registered,
    upstreams: HashMap<&'a str, Arc<HeldService>>,
    /// The keys of the upstreams that anything is served from or calls.
    used: BTreeSet<&'a str>,
    /// By key, an upstream with its selection, for the steps whose tools have fixed arguments.
    selections: HashMap<&'a str, Arc<Surface>>,
}

/// The service that `upstream` is. It is not started.
pub(crate) async fn hold(registry: &Registry, upstream: &Upstream) -> Result<HeldService, Error> {
    Ok(match &upstream.target {
        Target::Service(name) => registry.hold(name).await?,
        Target::Inline(entry) => registry.hold_inline(&upstream.key, entry).await?,
    })
}

impl<'a> Assembly<'a> {
    pub(crate) async fn new(registry: &'a Registry, manifest: &'a Manifest) -> Result<Self, Error> {
        let mut upstreams = HashMap::new();
        for upstream in &manifest.upstreams {
            upstreams.insert(upstream.key.as_str(), Arc::new(hold(registry, upstream).await?));
        }
        let registered = match manifest.workflows.is_empty() {
            true => Registered::none(),
            false => Registered::read(registry).await?,
        };
        let (used, selections) = Default::default();
        Ok(Self { registry, manifest, registered, upstreams, used, selections })
    }

    /// The tools, prompts and resources that are selected.
    pub(super) fn mounts(&mut self, shape: &Shape) -> Vec<Mount> {
        let mount = |key| {
            let mount =
                curation::mount(self.manifest, key, self.upstreams[key].clone(), Some(shape))?;
            self.used.insert(key);
            Some(mount)
        };
        self.manifest.keys().filter_map(mount).collect()
    }

    /// A workflow whose steps call this composite's upstreams, and nothing else.
    pub(crate) fn bind(&mut self, library: Library) -> Result<Program, String> {
        let is_chain = library.root.is_chain();
        let mut destinations = library.has_secrets().then(Vec::new);
        let mut program = Program::bind(library, &mut |server, tool| {
            let upstream = match is_chain {
                true => self.manifest.upstream(server).map_err(|error| error.to_string())?,
                false => {
                    self.registered.upstream(self.manifest, server).map_err(|it| it.to_string())?
                }
            };
            if let Some(destinations) = &mut destinations {
                let rules = self.manifest.fixing_rules(&upstream.key, tool);
                let fixed: Vec<_> =
                    rules.iter().map(|rule| (&rule.alias, &rule.arguments)).collect();
                destinations.push(json!([upstream.to_value(false), fixed]));
            }
            Ok(self.tool(&upstream.key, tool))
        })?;
        program.destinations = destinations.map(|all| crate::secrets::digest(&all.into()));
        Ok(program)
    }

    pub(super) fn used_upstreams(&self) -> Vec<Arc<HeldService>> {
        self.used.iter().map(|key| self.upstreams[key].clone()).collect()
    }

    /// A step is bound by the fixed arguments that a direct call has, so it takes the same way.
    fn tool(&mut self, key: &'a str, tool: &str) -> Tool {
        self.used.insert(key);
        let service = self.upstreams[key].clone();
        let rules = self.manifest.rules_of_step(key, tool).into_iter().cloned().collect();
        let Some(rule) = self.manifest.step_rule(key, tool) else {
            return Tool { provider: service.clone(), name: tool.to_owned(), service, rules };
        };
        let selection = self.selections.entry(key).or_insert_with(|| {
            let surface = Surface::new(self.registry.limits().start_wait);
            surface.set(
                curation::mount(self.manifest, key, service.clone(), None).into_iter().collect(),
                None,
            );
            surface
        });
        Tool { provider: selection.clone(), name: rule.served_name(tool), service, rules }
    }
}
