//! Connects one manifest to the services behind its upstreams.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use mcpweave_registry_core::{
    Provider, Registry, ServiceHandle,
    routing::{Mount, Surface},
};
use mcpweave_workflow::{
    engine::{Program, Tool},
    model::{WorkflowSet, secrets},
};
use serde_json::json;

use super::curation::{self, Shape};
use crate::{
    Error, Manifest,
    runs::BoundWorkflow,
    store::binding::{RegisteredServices, hold},
};

pub(crate) struct Assembly<'a> {
    pub(super) registry: &'a Registry,
    pub(super) manifest: &'a Manifest,
    registered: RegisteredServices,
    upstreams: HashMap<&'a str, Arc<ServiceHandle>>,
    /// The keys of the upstreams that are served from or called by a step.
    used: BTreeSet<&'a str>,
    /// Each upstream with its selection applied, by key, for steps that have fixed arguments.
    selections: HashMap<&'a str, Arc<Surface>>,
}

impl<'a> Assembly<'a> {
    pub(crate) async fn new(registry: &'a Registry, manifest: &'a Manifest) -> Result<Self, Error> {
        let mut upstreams = HashMap::new();
        for upstream in &manifest.upstreams {
            upstreams.insert(upstream.key.as_str(), Arc::new(hold(registry, upstream).await?));
        }
        let registered = match manifest.workflows.is_empty() {
            true => RegisteredServices::none(),
            false => RegisteredServices::read(registry).await?,
        };
        let (used, selections) = Default::default();
        Ok(Self { registry, manifest, registered, upstreams, used, selections })
    }

    /// Returns the mounts for the selected tools, prompts and resources.
    pub(super) fn mounts(&mut self, shape: &Shape) -> Vec<Mount> {
        let manifest = self.manifest;
        let mount = |key| {
            let mount = curation::mount(manifest, key, self.provider(key), Some(shape))?;
            self.used.insert(key);
            Some(mount)
        };
        manifest.keys().filter_map(mount).collect()
    }

    /// Binds a workflow's steps to this composite's upstreams, and to nothing else.
    pub(crate) fn bind(&mut self, workflow_set: WorkflowSet) -> Result<BoundWorkflow, String> {
        let is_chain = workflow_set.root.is_chain();
        let approver =
            curation::approver_of_workflows(self.manifest, workflow_set.all().map(|it| &*it.name));
        let mut destinations = workflow_set.has_secrets().then(Vec::new);
        let program = Program::bind(workflow_set, &mut |server, tool| {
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
        let service = |tool: &Tool| (tool.server.clone(), self.upstreams[&*tool.server].clone());
        let services = program.tools().into_iter().map(service).collect();
        let destinations = destinations.map(|all| secrets::digest(&all.into()));
        Ok(BoundWorkflow { program, services, destinations, approver })
    }

    pub(super) fn used_upstreams(&self) -> Vec<Arc<ServiceHandle>> {
        self.used.iter().map(|key| self.upstreams[key].clone()).collect()
    }

    fn provider(&self, key: &str) -> Arc<dyn Provider> {
        curation::marked(self.manifest, key, self.upstreams[key].clone())
    }

    /// Resolves a step's tool. Fixed arguments apply to steps too, so it routes like a direct call.
    fn tool(&mut self, key: &'a str, tool: &str) -> Tool {
        self.used.insert(key);
        let service = self.provider(key);
        let rules = self.manifest.rules_of_step(key, tool).into_iter();
        let annotations = Arc::new(rules.flat_map(|rule| rule.annotations.clone()).collect());
        let Some(rule) = self.manifest.step_rule(key, tool) else {
            return Tool { annotations, ..Tool::new(key, service, tool) };
        };
        let selection = self.selections.entry(key).or_insert_with(|| {
            let surface = Surface::new(self.registry.limits().start_wait);
            surface.set(
                curation::mount(self.manifest, key, service.clone(), None).into_iter().collect(),
                None,
            );
            surface
        });
        Tool { annotations, ..Tool::new(key, selection.clone(), &rule.served_name(tool)) }
    }
}
