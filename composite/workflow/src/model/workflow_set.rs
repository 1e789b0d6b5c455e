//! A workflow together with all its nested workflows.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use mcpweave_registry_core::config::Diagnostic;

use super::{Action, MAX_WIDTH, OnFailure, Workflow, stages};

const MAX_NESTING: usize = 8;

#[derive(Clone)]
pub struct WorkflowSet {
    pub root: Arc<Workflow>,
    /// The workflows that the root runs, directly or indirectly.
    pub nested: BTreeMap<String, Arc<Workflow>>,
}

#[derive(Clone, Copy)]
struct Extent {
    /// The nesting depth, including the workflow itself.
    depth: usize,
    /// The most calls that it has in flight at once.
    width: usize,
}

impl WorkflowSet {
    pub fn of(root: Arc<Workflow>) -> Self {
        Self { root, nested: BTreeMap::new() }
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Workflow>> {
        [&self.root].into_iter().chain(self.nested.values())
    }

    /// Returns the server and tool of each step that calls a tool, in all the workflows.
    pub fn calls(&self) -> impl Iterator<Item = (&str, &str)> {
        self.all().flat_map(|workflow| workflow.calls())
    }

    pub fn has_secrets(&self) -> bool {
        self.all().any(|workflow| workflow.has_secrets())
    }

    /// Rejects cycles, missing workflows, too much nesting and too many concurrent calls.
    pub fn check(&self) -> Result<(), Diagnostic> {
        if self.extent(&self.root, &mut Vec::new(), &mut HashMap::new())?.width > MAX_WIDTH {
            let message = format!("it could have more than {MAX_WIDTH} calls in flight at once");
            return Err(Diagnostic::error(message).with_fix("lower its `concurrency`"));
        }
        Ok(())
    }

    fn extent<'l>(
        &'l self,
        workflow: &'l Workflow,
        above: &mut Vec<&'l str>,
        known: &mut HashMap<&'l str, Extent>,
    ) -> Result<Extent, Diagnostic> {
        above.push(&workflow.name);
        let mut extent = Extent { depth: 1, width: 1 };
        for stage in stages(&workflow.steps) {
            let mut width: usize = 0;
            for step in stage {
                let inner = match &step.action {
                    Action::Workflow(name) => self.nested_extent(name, above, known)?,
                    _ => Extent { depth: 0, width: 1 },
                };
                let at_once = step.each.as_ref().map_or(1, |each| each.concurrency);
                width = width.saturating_add(inner.width.saturating_mul(at_once));
                extent.depth = extent.depth.max(inner.depth + 1);
            }
            extent.width = extent.width.max(width);
        }
        above.pop();
        Ok(extent)
    }

    fn nested_extent<'l>(
        &'l self,
        name: &'l str,
        above: &mut Vec<&'l str>,
        known: &mut HashMap<&'l str, Extent>,
    ) -> Result<Extent, Diagnostic> {
        let refuse =
            |what: &str| Diagnostic::error(format!("{} → {name}: {what}", above.join(" → ")));
        if above.contains(&name) {
            return Err(refuse("these workflows form a cycle"));
        }
        if above.len() + known.get(name).map_or(1, |extent| extent.depth) > MAX_NESTING {
            return Err(refuse(&format!("workflows nest {MAX_NESTING} deep at most")));
        }
        if let Some(extent) = known.get(name) {
            return Ok(*extent);
        }
        let workflow = self.nested.get(name).ok_or_else(|| refuse("there is no such workflow"))?;
        if workflow
            .steps
            .iter()
            .any(|it| it.is_checkpoint || it.on_failure == OnFailure::Checkpoint)
        {
            return Err(refuse("a workflow with a checkpoint cannot be a step"));
        }
        let extent = self.extent(workflow, above, known)?;
        known.insert(name, extent);
        Ok(extent)
    }
}
