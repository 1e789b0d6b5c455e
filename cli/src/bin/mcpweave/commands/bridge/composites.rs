//! The verbs of composites and workflows.

use std::collections::BTreeMap;

use anyhow::Result;
use mcpweave::{
    CallContext, Json, Object,
    composite::{
        self, Composites, Manifest, Revision, RunRequest, Saved, WorkflowRecord, Workflows,
    },
};
use serde::Deserialize;

use super::{document::Document, reply::Reply, services::tool_list};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum CompositeVerb {
    Create { manifest: Document },
    Update { name: String, changes: Document },
    Delete { name: String },
    Get { name: String },
    List {},
    AddUpstream { name: String, upstream: Document },
    RemoveUpstream { name: String, key: String },
    AddTool { name: String, key: String, tool: String, alias: Option<String> },
    RemoveTool { name: String, key: String, tool: String },
    Statuses { name: String },
    ListTools { name: String },
    CallTool { name: String, tool: String, arguments: Json },
}

impl CompositeVerb {
    pub(super) async fn run(self, composites: &Composites) -> Result<Reply> {
        let saved = |outcome: Result<Saved<Manifest>, composite::Error>| {
            let Saved { value, diagnostics, .. } = outcome?;
            Ok(Reply::of(value.to_masked_value())?.warning_of(&diagnostics))
        };
        match self {
            Self::Create { manifest } => saved(composites.create(manifest).await),
            Self::Update { name, changes } => saved(composites.update(&name, changes).await),
            Self::Delete { name } => Reply::of(composites.delete(&name).await.map(|()| true)?),
            Self::Get { name } => Reply::of(composites.get(&name).await?.to_masked_value()),
            Self::List {} => Reply::of(Vec::from_iter(
                composites.list().await?.iter().map(Manifest::to_masked_value),
            )),
            Self::AddUpstream { name, upstream } => {
                saved(composites.add_upstream(&name, upstream).await)
            }
            Self::RemoveUpstream { name, key } => {
                saved(composites.remove_upstream(&name, &key).await)
            }
            Self::AddTool { name, key, tool, alias } => {
                saved(composites.add_tool(&name, &key, &tool, alias.as_deref()).await)
            }
            Self::RemoveTool { name, key, tool } => {
                saved(composites.remove_tool(&name, &key, &tool).await)
            }
            Self::Statuses { name } => {
                Reply::of(BTreeMap::from_iter(composites.statuses(&name).await?))
            }
            Self::ListTools { name } => Reply::of(tool_list(&composites.list_tools(&name).await?)),
            Self::CallTool { name, tool, arguments } => {
                Reply::of(composites.call_tool(&name, &tool, arguments).await?)
            }
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum WorkflowVerb {
    Register { manifest: Document },
    Update { name: String, version: Option<u32>, manifest: Option<Document>, enabled: Option<bool> },
    Delete { name: String, version: Option<u32> },
    Get { name: String, version: Option<u32> },
    List {},
    Run { name: String, params: Object, version: Option<u32>, composite: Option<String> },
    Resume { run_id: String, approved: bool },
    Runs { name: Option<String>, paused: bool, limit: usize },
}

impl WorkflowVerb {
    pub(super) async fn run(self, workflows: &Workflows, context: &CallContext) -> Result<Reply> {
        let saved = |saved: Saved<WorkflowRecord>| {
            Ok(Reply::of(saved.value.to_masked_value())?.warning_of(&saved.diagnostics))
        };
        match self {
            Self::Register { manifest } => saved(workflows.register(manifest).await?),
            Self::Update { name, version, manifest, enabled } => {
                let mut changes = Revision::default();
                (changes.version, changes.manifest, changes.enabled) =
                    (version, manifest.map(Into::into), enabled);
                saved(workflows.update(&name, changes).await?)
            }
            Self::Delete { name, version } => {
                let deleted = workflows.delete(&name, version).await?;
                Ok(Reply::of(deleted.value)?.warning_of(&deleted.diagnostics))
            }
            Self::Get { name, version } => {
                Reply::of(workflows.get(&name, version).await?.to_masked_value())
            }
            Self::List {} => Reply::of(Vec::from_iter(
                workflows.list().await?.iter().map(WorkflowRecord::to_masked_value),
            )),
            Self::Run { name, params, version, composite } => {
                let mut request = RunRequest::new(name, params);
                (request.version, request.composite) = (version, composite);
                Reply::of(workflows.run(request, context).await?)
            }
            Self::Resume { run_id, approved } => {
                Reply::of(workflows.resume(&run_id, approved, context).await?)
            }
            Self::Runs { name, paused: true, limit } => {
                Reply::of(workflows.paused_runs(name.as_deref(), limit).await?)
            }
            Self::Runs { name, limit, .. } => {
                Reply::of(workflows.runs(name.as_deref(), limit).await?)
            }
        }
    }
}
