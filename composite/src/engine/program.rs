//! A workflow whose steps know whom they call.

use std::{collections::HashMap, sync::Arc};

use mcpweave_registry_core::{Provider, config::Secret};

use crate::{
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
}

/// A tool, under its provider's name for it.
#[derive(Clone)]
pub(crate) struct Tool {
    pub(crate) provider: Arc<dyn Provider>,
    pub(crate) name: String,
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
        Ok(Self { library, destinations: None, secrets, actions })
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
            });
            bound.insert(name, program.clone());
            Ok(Bound::Workflow(program))
        }
    };
    workflow.steps.iter().map(|step| &step.action).map(bind).collect()
}
