//! Implements the `workflow_*` tools.

use mcpweave_registry_core::{CallContext, Object, config::Source};
use serde_json::{Value, json};

use super::{Manager, arguments::Arguments, succeeded, with_warnings};
use crate::{Error, Revision, RunRequest, WorkflowRecord, results};

/// The keys that `workflow_inspect` returns for every step, as null if the step lacks them.
const STEP_KEYS: [&str; 6] = ["id", "server", "tool", "args", "on_failure", "type"];

impl Manager {
    pub(super) async fn call_workflow_tool(
        &self,
        tool: &str,
        given: &Arguments,
        context: &CallContext,
    ) -> Result<Object, Error> {
        let (all, name, version) =
            (self.composites.workflows(), given.text("name"), given.version());
        let content = match tool {
            "workflow_register" | "workflow_update" => {
                let saved = match tool {
                    "workflow_register" => all.register(revision(given)).await?,
                    _ => all.update(&name, revision(given)).await?,
                };
                with_warnings(saved.value.to_masked_value(), &saved.diagnostics)
            }
            "workflow_get" => all.get(&name, version).await?.to_masked_value(),
            "workflow_inspect" => inspection(&all.get(&name, version).await?)?,
            "workflow_delete" => {
                let saved = all.delete(&name, version).await?;
                with_warnings(json!({"deleted": saved.value}), &saved.diagnostics)
            }
            "workflow_run" => {
                return Ok(all.run(run_request(given)?, context).await?.to_result());
            }
            "workflow_resume" => {
                let (run_id, approved) = (given.text("run_id"), given.flag("approved"));
                return Ok(all
                    .resume(&run_id, approved != Some(false), context)
                    .await?
                    .to_result());
            }
            _ => {
                let mut records = all.list().await?;
                if self.only().is_some() {
                    let own = self.visible_manifests().await?.pop().unwrap_or_default();
                    records.retain(|record| own.workflows.contains(&record.name));
                }
                json!({"workflows": records.iter().map(WorkflowRecord::to_masked_value).collect::<Value>()})
            }
        };
        Ok(succeeded(content))
    }
}

fn revision(given: &Arguments) -> Revision {
    Revision {
        name: given.optional_text("name"),
        version: given.version(),
        // Always text, never a path: no level lets a caller read a file.
        manifest: given.optional_text("manifest_yaml").map(Source::Text),
        description: given.optional_text("description"),
        enabled: given.flag("enabled"),
    }
}

fn run_request(given: &Arguments) -> Result<RunRequest, Error> {
    let mut params = Object::new();
    for spelled in ["params", "params_json"].into_iter().filter_map(|name| given.raw(name)) {
        match results::params_in(spelled).map_err(Error::invalid)? {
            more if params.is_empty() => params = more,
            more if more.is_empty() => {}
            _ => return Err(Error::invalid("give `params` or `params_json`, not both")),
        }
    }
    let (version, composite) = (given.version(), given.optional_text("composite"));
    Ok(RunRequest { version, composite, ..RunRequest::new(given.text("name"), params) })
}

fn inspection(record: &WorkflowRecord) -> Result<Value, Error> {
    let manifest = record.to_masked_value()["manifest"].take();
    let step = |written: &Value| {
        let mut step: Value = STEP_KEYS.iter().map(|key| (*key, Value::Null)).collect();
        for (key, value) in written.as_object().into_iter().flatten() {
            step[key] = value.clone();
        }
        step
    };
    Ok(json!({
        "name": record.name,
        "version": record.version,
        "enabled": record.enabled,
        "description": record.description,
        "params": manifest["params"],
        "inputs": record.read()?.params.schema,
        "outputs": manifest["outputs"],
        "steps": manifest["steps"].as_array().into_iter().flatten().map(step).collect::<Value>(),
    }))
}
