use std::{fmt, time::SystemTime};

use mcpweave_workflow::model::{Action, Step, Workflow, secrets};
use serde_json::{Value, json};

use crate::{Error, store};

/// One stored version of a workflow.
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub struct WorkflowRecord {
    /// Its name.
    pub name: String,
    /// Its version.
    pub version: u32,
    /// Its manifest, as it was written.
    pub manifest: Value,
    /// Its description.
    pub description: Option<String>,
    /// Whether it may run.
    pub enabled: bool,
    /// When it was registered.
    pub created_at: SystemTime,
}

impl WorkflowRecord {
    /// Returns the record as JSON, with a `step_count`.
    pub fn to_value(&self) -> Value {
        json!({
            "name": self.name,
            "version": self.version,
            "enabled": self.enabled,
            "description": self.description,
            "step_count": self.manifest["steps"].as_array().map_or(0, Vec::len),
            "created_at": humantime::format_rfc3339_seconds(self.created_at).to_string(),
            "manifest": self.manifest,
        })
    }

    /// Like [`to_value`](Self::to_value), but masks each credential in the manifest.
    pub fn to_masked_value(&self) -> Value {
        Self { manifest: secrets::masked(&self.manifest), ..self.clone() }.to_value()
    }

    /// Returns the id of each step in order, with what it does, such as `calls weather.forecast`.
    pub fn outline(&self) -> Result<Vec<(String, String)>, Error> {
        let describe = |step: &Step| {
            let action = match &step.action {
                Action::Tool { server, tool } => format!("calls {server}.{tool}"),
                Action::Workflow(name) => format!("runs {name}"),
                Action::Nothing => "waits for a decision".into(),
            };
            (step.id.clone(), action)
        };
        Ok(self.read()?.steps.iter().map(describe).collect())
    }

    /// Creates a record. If `workflow` has no version, it gets the one after `highest`.
    pub(crate) fn new(workflow: &Workflow, highest: Option<u32>) -> Self {
        Self {
            name: workflow.name.clone(),
            version: workflow.version.unwrap_or(highest.unwrap_or(0).saturating_add(1)),
            manifest: workflow.source.clone(),
            description: workflow.description.clone(),
            enabled: true,
            created_at: SystemTime::now(),
        }
    }

    pub(crate) fn read(&self) -> Result<Workflow, Error> {
        let workflow = store::read_workflow(&self.name, Some(self.version), &self.manifest)?;
        Ok(Workflow { description: self.description.clone(), ..workflow })
    }

    pub(crate) fn runnable(&self) -> Result<Workflow, Error> {
        self.check_enabled()?;
        self.read()
    }

    pub(crate) fn check_enabled(&self) -> Result<(), Error> {
        if !self.enabled {
            let Self { name, version, .. } = self;
            return Err(Error::invalid(format!(
                "version {version} of the workflow `{name}` is disabled"
            )));
        }
        Ok(())
    }
}

impl fmt::Debug for WorkflowRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "WorkflowRecord({})", self.to_masked_value())
    }
}
