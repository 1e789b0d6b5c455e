//! Resolves references while a workflow is parsed, and records what they use.

use std::collections::BTreeSet;

use mcpweave_registry_core::config::Diagnostic;

use super::{Reference, Root, params::ParamUse};

/// Each error costs a search for a suggestion, and the workflow is already invalid, so stop here.
const MAX_ERRORS: usize = 100;

#[derive(Default)]
pub(super) struct Names {
    ids: Vec<String>,
    /// How many steps have ended at this point in the workflow.
    pub(super) ended: usize,
    pub(super) has_item: bool,
    /// Whether a run can succeed without the values that are referenced at this point.
    pub(super) is_optional: bool,

    pub(super) item_uses: usize,
    pub(super) used_steps: BTreeSet<usize>,
    pub(super) used_env: BTreeSet<String>,
    pub(super) used_params: ParamUse,
    /// The problems found in references since this list was last drained.
    pub(super) problems: Vec<Diagnostic>,
    errors: usize,
}

impl Names {
    pub(super) fn new(ids: Vec<String>) -> Self {
        Self { ids, ..Self::default() }
    }

    /// Parses a reference and records its use. `text` is what follows the `$`.
    pub(super) fn reference(&mut self, text: &str) -> Option<Reference> {
        if self.errors >= MAX_ERRORS {
            return None;
        }
        let parsed = Reference::parse(text, |id| self.find_step(id));
        let reference = parsed.map_err(|problem| self.report(problem)).ok()?;
        match &reference.root {
            Root::Params => self.used_params.add(&reference, self.is_optional),
            Root::Step(index) => drop(self.used_steps.insert(*index)),
            Root::Env(name) => drop(self.used_env.insert(name.clone())),
            Root::Item | Root::Index if self.has_item => self.item_uses += 1,
            Root::Item | Root::Index => {
                let message = format!("`{}` is only for a step with `for_each`", reference.text);
                self.report(Diagnostic::error(message));
            }
            Root::Status(_) => {}
        }
        Some(reference)
    }

    pub(super) fn report(&mut self, problem: Diagnostic) {
        self.errors += usize::from(problem.is_error());
        self.problems.push(problem);
    }

    fn find_step(&self, id: &str) -> Result<usize, Diagnostic> {
        match self.ids.iter().position(|known| known == id) {
            Some(index) if index < self.ended => Ok(index),
            Some(_) => Err(Diagnostic::error(format!("the step `{id}` has not ended by then"))
                .with_fix("refer only to earlier steps, and not to those that run in parallel")),
            None => Err(Diagnostic::error(format!("there is no step `{id}`"))
                .suggesting(id, self.ids.iter().map(String::as_str))),
        }
    }
}
