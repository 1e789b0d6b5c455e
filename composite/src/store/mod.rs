//! How composites and workflows are kept in a store. Stored registries depend on this format.
//!
//! A composite is one document of the kind `composite`: its manifest, with its upstreams and chains
//! in it. A workflow has a document of the kind `workflow` for each version, owned by its name.

pub(crate) mod binding;
pub(crate) mod project_file;
pub(crate) mod targets;
pub(crate) mod validation;
pub(crate) mod workflow_record;

use std::{sync::Arc, time::SystemTime};

use mcpweave_registry_core::{
    Registry,
    config::{Diagnostic, Parsed},
    storage::{Document, Key},
};
use mcpweave_workflow::model::{Workflow, WorkflowSet};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Error, Manifest, Subject, WorkflowRecord};

pub(crate) const COMPOSITE: &str = "composite";
pub(crate) const WORKFLOW: &str = "workflow";

#[derive(Clone, Copy)]
pub(crate) struct CompositeStore<'r>(pub(crate) &'r Registry);

#[derive(Serialize, Deserialize)]
struct StoredWorkflow {
    manifest: Value,
    description: Option<String>,
    enabled: bool,
    #[serde(with = "humantime_serde")]
    created_at: SystemTime,
}

pub(crate) fn composite_key(name: &str) -> Key {
    Key::new(COMPOSITE, "", name)
}

/// Returns the body for an invalid composite from a config file. It is never persisted.
pub(crate) fn broken_composite(problems: &Error) -> String {
    json!(problems.to_string()).to_string()
}

pub(crate) fn workflow_key(record: &WorkflowRecord) -> Key {
    // Padded, so that the order of keys is that of versions.
    Key::new(WORKFLOW, &record.name, format!("{:010}", record.version))
}

pub(crate) fn workflow_body(record: &WorkflowRecord) -> String {
    let WorkflowRecord { manifest, description, enabled, created_at, .. } = record.clone();
    json!(StoredWorkflow { manifest, description, enabled, created_at }).to_string()
}

pub(crate) fn read_workflow(
    name: &str,
    version: Option<u32>,
    manifest: &Value,
) -> Result<Workflow, Error> {
    let (workflow, _) = Workflow::read(&Parsed::read(&manifest.clone().into())?, Some(name))?;
    Ok(Workflow { version, ..workflow })
}

fn unreadable(document: &Document, error: impl ToString) -> Error {
    let Key { kind, owner, name } = &document.key;
    let (name, cause) = (if owner.is_empty() { name } else { owner }, error.to_string());
    Diagnostic::error(format!("the stored {kind} `{name}` cannot be read ({cause})")).into()
}

impl CompositeStore<'_> {
    pub(crate) async fn composites(self) -> Result<Vec<Document>, Error> {
        Ok(self.0.store().snapshot(COMPOSITE, None).await?.documents)
    }

    pub(crate) async fn readable_composites(self) -> Result<Vec<Manifest>, Error> {
        Ok(self.composites().await?.iter().filter_map(|it| self.manifest(it).ok()).collect())
    }

    pub(crate) async fn composite_document(self, name: &str) -> Result<Document, Error> {
        if let Some(document) = self.0.store().get(&composite_key(name)).await? {
            return Ok(document);
        }
        let known = self.composites().await?.into_iter().map(|document| document.key.name);
        Err(Error::unknown(Subject::Composite, name, known))
    }

    pub(crate) async fn composite(self, name: &str) -> Result<Manifest, Error> {
        self.manifest(&self.composite_document(name).await?)
    }

    pub(crate) fn manifest(self, document: &Document) -> Result<Manifest, Error> {
        let value = serde_json::from_str(&document.body).map_err(|it| unreadable(document, it))?;
        if let Value::String(problems) = value {
            return Err(Error::Invalid(problems.lines().map(Diagnostic::error).collect()));
        }
        let read = Manifest::read_alone(&Parsed::read(&value.into())?, &self.0.reader());
        Ok(read.map_err(|error| unreadable(document, error))?.0)
    }

    /// Returns every version of one workflow or of all, sorted by name and then version.
    pub(crate) async fn workflows(self, name: Option<&str>) -> Result<Vec<WorkflowRecord>, Error> {
        let documents = self.0.store().snapshot(WORKFLOW, name).await?.documents;
        documents.iter().map(record).collect()
    }

    /// Returns one version of a workflow, by default the highest.
    pub(crate) async fn workflow(
        self,
        name: &str,
        version: Option<u32>,
    ) -> Result<WorkflowRecord, Error> {
        let documents = self.0.store().snapshot(WORKFLOW, Some(name)).await?.documents;
        let number = |document: &Document| document.key.name.trim_start_matches('0').to_owned();
        let Some(highest) = documents.last() else {
            let all = self.0.store().snapshot(WORKFLOW, None).await?.documents;
            let mut known: Vec<_> = all.into_iter().map(|document| document.key.owner).collect();
            known.dedup();
            return Err(Error::unknown(Subject::Workflow, name, known));
        };
        let Some(version) = version.map(|version| version.to_string()) else {
            return record(highest);
        };
        let found = documents.iter().find(|document| number(document) == version);
        record(found.ok_or_else(|| {
            let known = documents.iter().map(|document| format!("{name} {}", number(document)));
            Error::unknown(Subject::Version, &format!("{name} {version}"), known)
        })?)
    }

    /// Returns a workflow with its nested workflows, and fails if any of them is disabled.
    pub(crate) async fn runnable(
        self,
        name: &str,
        version: Option<u32>,
    ) -> Result<WorkflowSet, Error> {
        let record = self.workflow(name, version).await?;
        self.workflow_set(record.runnable()?, WorkflowRecord::runnable).await
    }

    /// Returns `root` with the highest version of each workflow that it runs.
    pub(crate) async fn workflow_set(
        self,
        root: Workflow,
        read: fn(&WorkflowRecord) -> Result<Workflow, Error>,
    ) -> Result<WorkflowSet, Error> {
        let mut wanted: Vec<_> = root.nested().map(str::to_owned).collect();
        let mut workflow_set = WorkflowSet::of(Arc::new(root));
        while let Some(name) = wanted.pop() {
            if name == workflow_set.root.name || workflow_set.nested.contains_key(&name) {
                continue;
            }
            let workflow = read(&self.workflow(&name, None).await?)?;
            wanted.extend(workflow.nested().map(str::to_owned));
            workflow_set.nested.insert(name, Arc::new(workflow));
        }
        Ok(workflow_set)
    }
}

fn record(document: &Document) -> Result<WorkflowRecord, Error> {
    let StoredWorkflow { manifest, description, enabled, created_at } =
        serde_json::from_str(&document.body).map_err(|error| unreadable(document, error))?;
    let version = document.key.name.parse().map_err(|error| unreadable(document, error))?;
    let name = document.key.owner.clone();
    Ok(WorkflowRecord { name, version, manifest, description, enabled, created_at })
}
