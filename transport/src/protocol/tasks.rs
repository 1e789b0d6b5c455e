//! The names in the two versions of MCP's tasks, which differ on the wire.

use mcpweave_jsonrpc::message::{self, MISSING_CAPABILITY};
use mcpweave_registry_core::{Json, Object};
use serde_json::json;

use super::hop::{Era, META, RELATED_TASK};

/// The id of the extension that has a modern peer's tasks.
pub(crate) const EXTENSION: &str = "io.modelcontextprotocol/tasks";

pub(crate) const GET: &str = "tasks/get";
pub(crate) const CANCEL: &str = "tasks/cancel";
/// Legacy only.
pub(crate) const RESULT: &str = "tasks/result";
/// Legacy only.
pub(crate) const LIST: &str = "tasks/list";
/// Modern only.
pub(crate) const UPDATE: &str = "tasks/update";
pub(crate) const LEGACY_NOTIFICATION: &str = "notifications/tasks/status";
pub(crate) const MODERN_NOTIFICATION: &str = "notifications/tasks";

/// A legacy call's parameter, the field of its result, and a modern result's `resultType`.
pub(crate) const TASK: &str = "task";
pub(crate) const ID: &str = "taskId";
pub(crate) const STATUS: &str = "status";
pub(crate) const MESSAGE: &str = "statusMessage";

pub(crate) const WORKING: &str = "working";
pub(crate) const INPUT_REQUIRED: &str = "input_required";
pub(crate) const COMPLETED: &str = "completed";
pub(crate) const FAILED: &str = "failed";
pub(crate) const CANCELLED: &str = "cancelled";

/// Returns the fields that hold a task's lifetime and its polling interval.
pub(crate) fn time_fields(era: Era) -> [&'static str; 2] {
    match era {
        Era::Legacy => ["ttl", "pollInterval"],
        Era::Modern => ["ttlMs", "pollIntervalMs"],
    }
}

/// Reads a number of milliseconds, which a legacy peer may give with a fraction.
pub(crate) fn milliseconds(object: &Object, field: &str) -> Option<u64> {
    Some(object.get(field)?.to::<f64>().ok()?.ceil() as u64)
}

/// Returns the id of the task that a legacy message belongs to.
pub(crate) fn related(params: &Object) -> Option<String> {
    Some(params.get_object(META)?.get_object(RELATED_TASK)?.get_str(ID)?.into())
}

/// Marks a legacy message as belonging to the task `id`.
pub(crate) fn related_to(id: &str, params: Object) -> Object {
    let meta = params.get_object(META).unwrap_or_default();
    params.with(META, Json::from(&meta.with(RELATED_TASK, json!({ID: id}).into())))
}

/// Returns the error for a modern client that has not declared the extension.
pub(crate) fn undeclared() -> Object {
    let data = json!({"requiredCapabilities": {"extensions": {EXTENSION: {}}}});
    let reason = format!("this needs the client capability `{EXTENSION}`");
    message::error(MISSING_CAPABILITY, &reason).with("data", data.into())
}

/// Returns whether a modern server's `error` says that the call did not run for lack of tasks.
pub(crate) fn is_undeclared(error: &Object) -> bool {
    let required = error.get_object("data").and_then(|it| it.get_object("requiredCapabilities"));
    message::error_code(error) == Some(MISSING_CAPABILITY)
        && required.is_some_and(|it| {
            it.get_object("extensions").is_some_and(|it| it.get(EXTENSION).is_some())
        })
}
