//! Registering, changing and deleting workflows.

use std::collections::{BTreeMap, BTreeSet};

use mcpweave_registry_core::{
    config::{Diagnostic, Parsed, Source},
    storage::Batch,
};
use mcpweave_workflow::{RunStatus, model::Workflow};

use super::{Workflows, confine::confine};
use crate::{
    Error, Manifest, Saved, Subject, WorkflowRecord,
    manifest::Upstream,
    store::{
        self,
        binding::{RegisteredServices, unlisted},
    },
};

/// The fields to store for a workflow. A `None` field comes from the manifest, or stays unchanged.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Revision {
    /// The name to register it under.
    pub name: Option<String>,
    /// The version. The default is the manifest's or the next one, and in an update the highest.
    pub version: Option<u32>,
    /// The workflow's manifest.
    pub manifest: Option<Source>,
    /// The workflow's description.
    pub description: Option<String>,
    /// Whether it may run.
    pub enabled: Option<bool>,
}

impl<T: Into<Source>> From<T> for Revision {
    fn from(manifest: T) -> Self {
        Self { manifest: Some(manifest.into()), ..Self::default() }
    }
}

impl Workflows {
    /// Stores a new version of a workflow. A composite that embeds it serves its highest version.
    pub async fn register(&self, new: impl Into<Revision>) -> Result<Saved<WorkflowRecord>, Error> {
        let new: Revision = new.into();
        let manifest =
            new.manifest.as_ref().ok_or_else(|| Error::invalid("there is no manifest"))?;
        let document = Parsed::read(manifest)?;
        if new.version == Some(0) {
            return Err(Error::invalid("`version` must be 1 or more"));
        }
        self.store(|| async {
            let (workflow, mut diagnostics) = Workflow::read(&document, new.name.as_deref())?;
            let others = self.state.store().workflows(Some(&workflow.name)).await?;
            let mut record = WorkflowRecord::new(&workflow, others.last().map(|it| it.version));
            record.version = new.version.unwrap_or(record.version);
            if others.iter().any(|other| other.version == record.version) {
                let name = format!("{} {}", record.name, record.version);
                return Err(Error::Exists { subject: Subject::Version, name });
            }
            diagnostics.extend(self.check(workflow).await?);
            Ok(Saved { value: new.applied_to(record), diagnostics })
        })
        .await
    }

    /// Changes one version in place. Runs that have already started keep the old definition.
    pub async fn update(
        &self,
        name: &str,
        changes: impl Into<Revision>,
    ) -> Result<Saved<WorkflowRecord>, Error> {
        let changes: Revision = changes.into();
        let document = changes.manifest.as_ref().map(Parsed::read).transpose()?;
        self.store(|| async {
            let (mut record, mut diagnostics) =
                (self.get(name, changes.version).await?, Vec::new());
            if let Some(document) = &document {
                let workflow;
                (workflow, diagnostics) = Workflow::read(document, Some(name))?;
                if record.description.as_deref() == record.manifest["description"].as_str() {
                    record.description = workflow.description.clone();
                }
                if workflow.version.is_some_and(|version| version != record.version) {
                    let message = format!("version {} is changed in place", record.version);
                    diagnostics.push(Diagnostic::warning(message).with_fix("register a new one"));
                }
                record.manifest = workflow.source.clone();
                diagnostics.extend(self.check(workflow).await?);
            }
            Ok(Saved { value: changes.applied_to(record), diagnostics })
        })
        .await
    }

    /// Deletes one version, or all if `version` is `None`, with their runs. Returns how many
    /// versions were deleted.
    pub async fn delete(&self, name: &str, version: Option<u32>) -> Result<Saved<usize>, Error> {
        let plan = || async {
            self.get(name, version).await?;
            let (mut batch, mut versions) = (Batch::default(), Vec::new());
            for record in self.state.store().workflows(Some(name)).await? {
                if version.is_none_or(|version| version == record.version) {
                    batch.delete(&store::workflow_key(&record));
                    versions.push(record.version);
                }
            }
            Ok((batch, versions))
        };
        let versions = self.state.commit(plan).await?;
        let runs = self.runs(Some(name), usize::MAX).await?.into_iter();
        let runs = runs.filter(|run| run.config.is_none());
        let runs = runs.filter(|run| run.version.is_some_and(|it| versions.contains(&it)));
        let mut diagnostics = self.embedding_warnings(name).await?;
        let mut forgotten = Vec::new();
        for run in runs {
            if run.status == RunStatus::Paused {
                let message = format!("its paused run {} is deleted with it", run.run_id);
                diagnostics.push(Diagnostic::warning(message));
            }
            forgotten.push(run.run_id);
        }
        self.state.registry.journal().forget_runs(forgotten).await?;
        if self.get(name, None).await.is_err() {
            for record in self.list().await? {
                if record.read().is_ok_and(|other| other.nested().any(|nested| nested == name)) {
                    let message =
                        format!("`{}` {} runs it, and now fails", record.name, record.version);
                    diagnostics.push(Diagnostic::warning(message));
                }
            }
        }
        Ok(Saved { value: versions.len(), diagnostics })
    }

    /// Validates `workflow` against the store, and returns its warnings.
    async fn check(&self, workflow: Workflow) -> Result<Vec<Diagnostic>, Error> {
        let workflow_set = self.state.store().workflow_set(workflow, WorkflowRecord::read).await?;
        workflow_set.check()?;
        if self.is_confined {
            confine(self.state.store(), &workflow_set).await?;
        }
        let mut calls = BTreeMap::<_, BTreeSet<_>>::new();
        for (server, tool) in workflow_set.root.calls() {
            calls.entry(server).or_default().insert(tool.to_owned());
        }
        let mut warnings = Vec::new();
        for (server, tools) in calls {
            warnings.extend(
                unlisted(&self.state.registry, &Upstream::of_service(server), &tools).await,
            );
        }
        Ok(warnings)
    }

    async fn store<F>(&self, plan: impl Fn() -> F) -> Result<Saved<WorkflowRecord>, Error>
    where
        F: Future<Output = Result<Saved<WorkflowRecord>, Error>>,
    {
        let write = || async {
            let (saved, mut batch) = (plan().await?, Batch::default());
            batch.put(&store::workflow_key(&saved.value), store::workflow_body(&saved.value));
            Ok((batch, saved))
        };
        let mut saved = self.state.commit(write).await?;
        let warnings = self.embedding_warnings(&saved.value.name).await;
        saved.diagnostics.extend(warnings.unwrap_or_default());
        Ok(saved)
    }

    /// Returns a warning for each composite that embeds the workflow `name` but cannot run it.
    async fn embedding_warnings(&self, name: &str) -> Result<Vec<Diagnostic>, Error> {
        let store = self.state.store();
        let mut manifests = store.readable_composites().await?;
        manifests.retain(|manifest| manifest.workflows.iter().any(|embedded| embedded == name));
        if manifests.is_empty() {
            return Ok(Vec::new());
        }
        let registered = RegisteredServices::read(&self.state.registry).await?;
        let workflow_set = store.runnable(name, None).await;
        let warning = |manifest: &Manifest| {
            let cause = match &workflow_set {
                Ok(workflow_set) => {
                    registered.check_servers(manifest, workflow_set).err()?.to_string()
                }
                Err(error) => error.to_string(),
            };
            Some(Diagnostic::warning(format!("composite {} embeds it, but {cause}", manifest.name)))
        };
        Ok(manifests.iter().filter_map(warning).collect())
    }
}

impl Revision {
    fn applied_to(&self, record: WorkflowRecord) -> WorkflowRecord {
        WorkflowRecord {
            description: self
                .description
                .clone()
                .or(record.description)
                .filter(|it| !it.is_empty()),
            enabled: self.enabled.unwrap_or(record.enabled),
            ..record
        }
    }
}
