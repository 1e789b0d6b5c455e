//! A workflow whose steps know whom they call.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use mcpweave_registry_core::{HeldService, Provider, config::Secret};

use crate::{
    manifest::Rule,
    secrets,
    workflow::{Action, Library, Workflow},
};

pub(crate) struct Program {
    /// Only the outermost program has the nested workflows.
    pub(crate) library: Library,
    /// If it has secrets and is embedded, a digest of where its steps go and what is fixed in them.
    pub(crate) destinations: Option<String>,
    /// The credentials that are written into the library's workflows. Only the outermost has them.
    pub(super) secrets: Vec<Secret>,
    pub(super) actions: Vec<Bound>,
    pub(super) is_nested: bool,
}

/// A tool, under its provider's name for it.
#[derive(Clone)]
pub(crate) struct Tool {
    pub(crate) provider: Arc<dyn Provider>,
    pub(crate) name: String,
    /// The service that it ends up at.
    pub(crate) service: Arc<HeldService>,
    /// The rules of its composite that select it, and so may annotate it.
    pub(crate) rules: Arc<[Rule]>,
}

pub(super) enum Bound {
    Tool(Tool),
    Workflow(Arc<Program>),
    Nothing,
}

type FindTool<'a> = dyn FnMut(&str, &str) -> Result<Tool, String> + 'a;

impl Program {
    /// `find_tool` takes a step's `server` and `tool`.
    pub(crate) fn bind(library: Library, find_tool: &mut FindTool<'_>) -> Result<Self, String> {
        library.check().map_err(|problem| problem.to_string())?;
        let actions = actions(&library.root, &library, find_tool, &mut HashMap::new())?;
        let secrets = library.all().flat_map(|it| secrets::within(&it.source)).collect();
        Ok(Self { library, destinations: None, secrets, actions, is_nested: false })
    }

    /// The tool of each step, also in the workflows that it runs.
    pub(crate) fn tools(&self) -> Vec<&Tool> {
        tools_of(&self.actions)
    }

    /// The per-client services that are called both within the first `steps` and after them.
    pub(crate) fn per_client_services_across(&self, steps: usize) -> Vec<String> {
        let services = |actions| -> BTreeSet<_> {
            let tools = tools_of(actions).into_iter().filter(|tool| tool.service.is_per_client());
            tools.map(|tool| tool.service.id().to_string()).collect()
        };
        let (before, after) = self.actions.split_at(steps.min(self.actions.len()));
        services(before).intersection(&services(after)).cloned().collect()
    }

    /// Each service that a step calls with each header that it passes on, which is in lower case.
    pub(crate) fn forwarding(&self) -> BTreeSet<(String, String)> {
        let pairs = self.tools().into_iter().flat_map(|Tool { service, .. }| {
            let pair = |name: String| (service.id().name.clone(), name.to_ascii_lowercase());
            service.forward_headers().into_iter().map(pair)
        });
        pairs.collect()
    }
}

fn actions<'l>(
    workflow: &'l Workflow,
    library: &'l Library,
    find_tool: &mut FindTool<'_>,
    bound: &mut HashMap<&'l str, Arc<Program>>,
) -> Result<Vec<Bound>, String> {
    let bind = |action: &'l Action| match action {
        Action::Nothing => Ok(Bound::Nothing),
        Action::Tool { server, tool } => find_tool(server, tool).map(Bound::Tool),
        Action::Workflow(name) => {
            if let Some(program) = bound.get(name.as_str()) {
                return Ok(Bound::Workflow(program.clone()));
            }
            let nested =
                library.nested.get(name).ok_or(format!("there is no workflow `{name}`"))?;
            let actions = actions(nested, library, find_tool, bound)?;
            let program = Arc::new(Program {
                library: Library::of(nested.clone()),
                destinations: None,
                secrets: Vec::new(),
                actions,
                is_nested: true,
            });
            bound.insert(name, program.clone());
            Ok(Bound::Workflow(program))
        }
    };
    workflow.steps.iter().map(|step| &step.action).map(bind).collect()
}

fn tools_of(actions: &[Bound]) -> Vec<&Tool> {
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    let mut pending: Vec<_> = actions.iter().collect();
    while let Some(action) = pending.pop() {
        match action {
            Bound::Tool(tool) => found.push(tool),
            Bound::Workflow(nested) if seen.insert(Arc::as_ptr(nested)) => {
                pending.extend(&nested.actions);
            }
            _ => {}
        }
    }
    found
}
