//! A workflow whose steps are bound to a registry's services.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use mcpweave_registry_core::{ServiceHandle, config::Approver};
use mcpweave_workflow::engine::{Program, Tool};

pub(crate) struct BoundWorkflow {
    pub(crate) program: Program,
    /// The service of each tool's `server`.
    pub(crate) services: HashMap<String, Arc<ServiceHandle>>,
    /// A digest of the steps' upstreams and fixed arguments, for an embedded workflow with secrets.
    pub(crate) destinations: Option<String>,
    /// Who has to approve a run as a whole, if the composite marks the workflow.
    pub(crate) approver: Option<Approver>,
}

impl BoundWorkflow {
    /// Returns the per-client services that are called both in the first `steps` and after them.
    pub(super) fn per_client_services_across(&self, steps: usize) -> Vec<String> {
        let per_client = |tools: Vec<&Tool>| -> BTreeSet<_> {
            let services = tools.into_iter().map(|tool| &self.services[&tool.server]);
            services.filter(|it| it.is_per_client()).map(|it| it.id().to_string()).collect()
        };
        let [before, after] = self.program.tools_around(steps).map(per_client);
        before.intersection(&after).cloned().collect()
    }

    /// Returns a (service, lowercase header name) pair for each header that the steps forward.
    pub(super) fn forwarding(&self) -> BTreeSet<(String, String)> {
        let pairs = self.services.values().flat_map(|service| {
            let pair = |name: String| (service.id().name.clone(), name.to_ascii_lowercase());
            service.forward_headers().into_iter().map(pair)
        });
        pairs.collect()
    }
}
