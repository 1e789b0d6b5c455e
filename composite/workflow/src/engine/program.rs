//! A workflow whose steps are bound to the tools that they call.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use mcpweave_registry_core::{Provider, config::Secret};
use serde_json::{Map, Value};

use crate::model::{Action, Workflow, WorkflowSet, secrets};

pub struct Program {
    /// Only the outermost program has the nested workflows.
    pub workflow_set: WorkflowSet,
    /// The credentials written in `workflow_set`. Only the outermost program has them.
    pub(super) secrets: Vec<Secret>,
    pub(super) actions: Vec<BoundAction>,
    pub(super) is_nested: bool,
}

/// A tool, under its provider's name for it.
#[derive(Clone)]
pub struct Tool {
    pub provider: Arc<dyn Provider>,
    pub name: String,
    /// The name that steps use for the tool's server. The engine only passes it back to its caller.
    pub server: String,
    /// Annotations that take the place of the tool's own, such as `readOnlyHint`.
    pub annotations: Arc<Map<String, Value>>,
}

impl Tool {
    /// Refers to the tool `name` of `provider`, without overriding its annotations.
    pub fn new(server: &str, provider: Arc<dyn Provider>, name: &str) -> Self {
        Self {
            provider,
            name: name.to_owned(),
            server: server.to_owned(),
            annotations: Arc::default(),
        }
    }
}

pub(super) enum BoundAction {
    Tool(Tool),
    Workflow(Arc<Program>),
    Nothing,
}

type FindTool<'a> = dyn FnMut(&str, &str) -> Result<Tool, String> + 'a;

impl Program {
    /// Binds each step to its tool. `find_tool` receives the step's `server` and `tool`.
    pub fn bind(workflow_set: WorkflowSet, find_tool: &mut FindTool<'_>) -> Result<Self, String> {
        workflow_set.check().map_err(|problem| problem.to_string())?;
        let actions = actions(&workflow_set.root, &workflow_set, find_tool, &mut HashMap::new())?;
        let secrets = workflow_set.all().flat_map(|it| secrets::within(&it.source)).collect();
        Ok(Self { workflow_set, secrets, actions, is_nested: false })
    }

    /// Returns the tool of each step, including those of nested workflows.
    pub fn tools(&self) -> Vec<&Tool> {
        tools_of(&self.actions)
    }

    /// Returns the tools of the first `steps` steps, and those of the remaining steps.
    pub fn tools_around(&self, steps: usize) -> [Vec<&Tool>; 2] {
        let (before, after) = self.actions.split_at(steps.min(self.actions.len()));
        [before, after].map(tools_of)
    }
}

fn actions<'l>(
    workflow: &'l Workflow,
    workflow_set: &'l WorkflowSet,
    find_tool: &mut FindTool<'_>,
    bound: &mut HashMap<&'l str, Arc<Program>>,
) -> Result<Vec<BoundAction>, String> {
    let bind = |action: &'l Action| match action {
        Action::Nothing => Ok(BoundAction::Nothing),
        Action::Tool { server, tool } => find_tool(server, tool).map(BoundAction::Tool),
        Action::Workflow(name) => {
            if let Some(program) = bound.get(name.as_str()) {
                return Ok(BoundAction::Workflow(program.clone()));
            }
            let nested =
                workflow_set.nested.get(name).ok_or(format!("there is no workflow `{name}`"))?;
            let actions = actions(nested, workflow_set, find_tool, bound)?;
            let program = Arc::new(Program {
                workflow_set: WorkflowSet::of(nested.clone()),
                secrets: Vec::new(),
                actions,
                is_nested: true,
            });
            bound.insert(name, program.clone());
            Ok(BoundAction::Workflow(program))
        }
    };
    workflow.steps.iter().map(|step| &step.action).map(bind).collect()
}

fn tools_of(actions: &[BoundAction]) -> Vec<&Tool> {
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    let mut pending: Vec<_> = actions.iter().collect();
    while let Some(action) = pending.pop() {
        match action {
            BoundAction::Tool(tool) => found.push(tool),
            BoundAction::Workflow(nested) if seen.insert(Arc::as_ptr(nested)) => {
                pending.extend(&nested.actions);
            }
            _ => {}
        }
    }
    found
}
