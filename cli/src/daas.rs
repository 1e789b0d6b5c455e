//! Imports the services, workflows and composites of an fd-daas database.

use std::path::Path;

use mcpweave_composite::{self as composite, Revision, Saved, WorkflowRecord};
use mcpweave_registry_core::{
    Change, Error, NewServices,
    config::{Diagnostic, Parsed},
    storage::StorageError,
};
use mcpweave_store_sqlite::{DaasWorkflow, read_daas};
use serde_json::Value;

use crate::Weave;

/// What an import did. Each entry begins with a kind and a name, as in `workflow data-fetch 2`.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Imported {
    /// The items that were added.
    pub added: Vec<String>,
    /// The items that already existed with the same content.
    pub unchanged: Vec<String>,
    /// The items that were left out, each with the reason.
    pub skipped: Vec<String>,
    /// Warnings about the items that were not left out.
    pub warnings: Vec<String>,
}

/// Whether an item was newly added, and its diagnostics.
type Outcome = Result<(bool, Vec<Diagnostic>), composite::Error>;

impl Weave {
    /// Adds the services, workflows and composites of an fd-daas database, which is not changed.
    ///
    /// Nothing is overwritten. An item that cannot be added is skipped, and the import continues.
    pub async fn import_daas(&self, database: impl AsRef<Path>) -> Result<Imported, Error> {
        let content = read_daas(database).await.map_err(StorageError::from)?;
        let mut imported = Imported { skipped: content.skipped, ..Imported::default() };
        for (name, entry) in content.services {
            imported.note(format!("service {name}"), self.import_service(&name, entry).await)?;
        }
        for versions in content.workflows.chunk_by(|a, b| a.name == b.name) {
            self.import_versions(versions, &mut imported).await?;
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

    async fn import_versions(
        &self,
        versions: &[DaasWorkflow],
        to: &mut Imported,
    ) -> Result<(), Error> {
        let (workflows, Some(DaasWorkflow { name, version: highest, .. })) =
            (self.workflows(), versions.last())
        else {
            return Ok(());
        };
        let highest_here = async || workflows.get(name, None).await.ok();
        // Importing a higher version would shadow an unrelated workflow that has the same name.
        if let Some(ours) = highest_here().await
            && !versions.iter().any(|it| is_stored_as(it, &ours))
        {
            to.skipped.push(format!("workflow {name}: another of that name exists already"));
            return Ok(());
        }
        for workflow in versions {
            to.note(
                format!("workflow {name} {}", workflow.version),
                self.import_workflow(workflow).await,
            )?;
        }
        if let Some(older) = highest_here().await.filter(|it| it.version < *highest) {
            to.warnings.push(format!(
                "workflow {name}: version {} runs in place of {highest}",
                older.version
            ));
        }
        Ok(())
    }

    async fn import_workflow(&self, workflow: &DaasWorkflow) -> Outcome {
        let DaasWorkflow { name, version, manifest, description, enabled, .. } = workflow;
        let workflows = self.workflows();
        if workflows.get(name, Some(*version)).await.is_ok_and(|ours| is_stored_as(workflow, &ours))
        {
            return Ok((false, Vec::new()));
        }
        let mut new = Revision::from(manifest.as_str());
        (new.name, new.version) = (Some(name.clone()), Some(*version));
        (new.description, new.enabled) = (description.clone(), Some(*enabled));
        let Saved { value: WorkflowRecord { manifest, .. }, mut diagnostics, .. } =
            workflows.register(new).await?;
        let mut steps = manifest["steps"].as_array().into_iter().flatten();
        if steps.any(|step| step["server"] == "fd-daas-mcp") {
            let problem = Diagnostic::warning("it calls the tools of fd-daas itself");
            diagnostics.push(problem.with_fix("add that server as the service `fd-daas-mcp`"));
        }
        Ok((true, diagnostics))
    }
}

fn is_stored_as(theirs: &DaasWorkflow, ours: &WorkflowRecord) -> bool {
    let manifest = Parsed::read(&theirs.manifest.as_str().into());
    theirs.version == ours.version && manifest.is_ok_and(|it| it.to_value() == ours.manifest)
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
