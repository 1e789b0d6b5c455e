//! A call's arguments, and the wording of a failed or incomplete result.

use std::time::Duration;

use http::StatusCode;
use mcpweave_registry_core::{Json, Object, Request, config::Redactor};
use serde::de::IgnoredAny;
use serde_json::json;

/// Returns the arguments of a tool's call, or the reason to refuse them.
pub fn arguments_of(request: &Request) -> Result<Object, String> {
    match request.params.get("arguments").filter(|given| !given.is_null()) {
        Some(given) => given.to_object().ok_or_else(|| "the arguments must be an object".into()),
        None => Ok(Object::new()),
    }
}

/// Returns `body` with credentials masked. JSON stays valid.
pub fn masked(body: &str, redactor: &Redactor) -> String {
    match serde_json::from_str::<IgnoredAny>(body) {
        Ok(_) => redactor.json(body),
        Err(_) => redactor.text(body).into_owned(),
    }
}

/// Returns the first line of the result for a reply that is not a success.
pub fn describe_status(status: StatusCode, retry_after: Option<Duration>) -> String {
    let wait = retry_after.map(|wait| format!("; it asks for a wait of {} s", wait.as_secs()));
    format!("the API answered HTTP {status}{}", wait.unwrap_or_default())
}

/// Returns a note that tells a model that a list is incomplete.
pub fn stopped_early(pages: u64, reason: &str) -> String {
    let plural = if pages == 1 { "" } else { "s" };
    format!("Stopped early, after {pages} page{plural}: {reason}. There are more results.")
}

/// Adds `note` as a text block. A workflow refuses a result that `is_incomplete`.
pub fn add_note(mut result: Object, note: &str, is_incomplete: bool) -> Object {
    let blocks = result.get("content").and_then(Json::items).into_iter().flatten();
    result.set("content", blocks.chain([json!({"type": "text", "text": note}).into()]).collect());
    if is_incomplete {
        result.set("_meta", json!({Object::INCOMPLETE: note}).into());
    }
    result
}
