//! Taking over what an fd-daas database holds.

use std::path::Path;

use mcpweave_composite::{self as composite, Revision};
use mcpweave_registry_core::{
    Change, Error, NewServices,
    config::{Diagnostic, Parsed, Source},
    storage::StorageError,
};
use mcpweave_store_sqlite::{DaasWorkflow, read_daas};
use serde_json::Value;

use crate::Weave;

/// What an import did. Each entry begins with a kind and a name, as in `workflow data-fetch 2`.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Imported {
    /// What is new here.
    pub added: Vec<String>,
    /// What was here already, and equal.
    pub unchanged: Vec<String>,
    /// What was left out, and why.
    pub skipped: Vec<String>,
    /// What may be wrong with the rest.
    pub warnings: Vec<String>,
}

/// Whether it was added, with the diagnostics.
type Outcome = Result<(bool, Vec<Diagnostic>), composite::Error>;

impl Weave {
    /// Adds the services, workflows and composites of an fd-daas database, which is not changed.
    ///
    /// Nothing here is overwritten, and what cannot be added costs only itself.
    pub async fn import_daas(&self, database: impl AsRef<Path>) -> Result<Imported, Error> {
        let content = read_daas(database).await.map_err(StorageError::from)?;
        let mut imported = Imported { skipped: content.skipped, ..Imported::default() };
        for (name, entry) in content.services {
            imported.note(format!("service {name}"), self.import_service(&name, entry).await)?;
        }
        for workflow in content.workflows {
            let what = format!("workflow {} {}", workflow.name, workflow.version);
            imported.note(what, self.import_workflow(workflow).await)?;
        }
        for manifest in content.composites {
            let saved = self.composites().import(&manifest).await;
            let outcome = saved.map(|saved| (saved.value.is_some(), saved.diagnostics));
            imported
                .note(format!("composite {}", manifest["name"].as_str().unwrap_or("")), outcome)?;
        }
        Ok(imported)
    }

    async fn import_service(&self, name: &str, entry: Value) -> Outcome {
        let added = self.for_store().add_service(NewServices::named(name, entry)).await?;
        Ok((added.services.iter().any(|(_, it)| *it != Change::Unchanged), added.diagnostics))
    }

    async fn import_workflow(&self, workflow: DaasWorkflow) -> Outcome {
        let DaasWorkflow { name, version, manifest, description, enabled, .. } = workflow;
        let (workflows, source) = (self.workflows(), Source::Text(manifest));
        let manifest = Parsed::read(&source)?.to_value();
        if workflows.get(&name, Some(version)).await.is_ok_and(|it| it.manifest == manifest) {
            return Ok((false, Vec::new()));
        }
        let mut new = Revision::from(source);
        (new.name, new.version) = (Some(name), Some(version));
        (new.description, new.enabled) = (description, Some(enabled));
        let mut diagnostics = workflows.register(new).await?.diagnostics;
        let mut steps = manifest["steps"].as_array().into_iter().flatten();
        if steps.any(|step| step["server"] == "fd-daas-mcp") {
            let problem = Diagnostic::warning("it calls the tools of fd-daas itself");
            diagnostics.push(problem.with_fix("add that server as the service `fd-daas-mcp`"));
        }
        Ok((true, diagnostics))
    }
}

impl Imported {
    fn note(&mut self, what: String, outcome: Outcome) -> Result<(), Error> {
        match outcome {
            Err(composite::Error::Registry(error @ Error::Storage(_))) => return Err(error),
            Err(error) => {
                self.skipped.push(format!("{what}: {}", error.to_string().replace('\n', "; ")))
            }
            Ok((is_new, diagnostics)) => {
                for diagnostic in diagnostics {
                    let list =
                        if diagnostic.is_error() { &mut self.skipped } else { &mut self.warnings };
                    list.push(format!("{what}: {diagnostic}"));
                }
                if is_new { &mut self.added } else { &mut self.unchanged }.push(what);
            }
        }
        Ok(())
    }
}
