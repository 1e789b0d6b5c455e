//! What a paused run needs to go on. Stored journals depend on this format.

use std::{collections::BTreeMap, sync::Arc};

use mcpweave_registry_core::{Json, Object};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Error, Run,
    engine::{Program, State},
    shelf,
    workflow::{Library, Workflow},
};

/// It has its own copy of each manifest, so that no later edit changes it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Paused {
    manifest: Value,
    nested: BTreeMap<String, Value>,
    pub(crate) destinations: Option<String>,
    params: Json,
    results: Object,
    /// Makes each of a run's pauses differ from the last.
    ended_steps: usize,
}

impl Paused {
    pub(super) fn new(program: &Program, state: &State) -> Self {
        let library = &program.library;
        let (params, results) = state.values();
        let nested = library.nested.iter().map(|(name, it)| (name.clone(), it.source.clone()));
        Self {
            manifest: library.root.source.clone(),
            nested: nested.collect(),
            destinations: program.destinations.clone(),
            params,
            results,
            ended_steps: state.reports.len(),
        }
    }

    pub(crate) fn library(&self, run: &Run) -> Result<Library, Error> {
        let read = |name: &str, version, manifest| -> Result<Arc<Workflow>, Error> {
            shelf::read_workflow(name, version, manifest).map(Arc::new)
        };
        let mut library = Library::of(read(&run.workflow, run.version, &self.manifest)?);
        for (name, manifest) in &self.nested {
            library.nested.insert(name.clone(), read(name, None, manifest)?);
        }
        Ok(library)
    }

    pub(super) fn state(&self, run: &Run) -> State {
        State::resumed(self.params.clone(), run.steps.clone(), &self.results)
    }
}
