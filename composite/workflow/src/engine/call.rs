//! Calls a tool, and extracts the step's value from the result.

use std::sync::OnceLock;

use mcpweave_registry_core::{
    CallContext, CallError, Definition, Denial, Json, Object, Request, config::Secret,
};
use serde_json::Value;

use super::{RunContext, Tool, node::QUICK_TO_SCAN_BYTES};
use crate::model::{Keep, Step, secrets::escaped};

pub(super) struct Failure {
    pub(super) reason: String,
    /// Whether a retry could succeed.
    pub(super) is_retryable: bool,
}

impl From<String> for Failure {
    fn from(reason: String) -> Self {
        Self { reason, is_retryable: true }
    }
}

impl Tool {
    /// Calls the tool. If the value is incomplete, sets `gap` to the reason.
    pub(super) async fn call(
        &self,
        arguments: Json,
        step: &Step,
        shared: &RunContext,
        context: &CallContext,
        gap: &OnceLock<String>,
    ) -> Result<Option<Json>, Failure> {
        let is_sent = |it: &&Secret| arguments.text().contains(&escaped(it.expose()));
        let secrets = shared.secrets.iter().filter(is_sent).cloned().collect();
        let mut request = Request::call_tool(&self.name, arguments);
        (request.secrets, request.wants_data) = (secrets, step.keeps != Keep::Whole);
        let outcome = self.provider.request(request, context).await;
        let result = outcome.map_err(|error| Failure {
            // Without the state of the earlier steps, a call would only seem to succeed.
            is_retryable: !matches!(
                error,
                CallError::NotFound { .. } | CallError::Cancelled | CallError::StateLost { .. }
// A person who has said no is not asked again.
| CallError::Denied { denial: Denial::NotApproved | Denial::NeedsLogin | Denial::MissingHeader, .. }
            ),
            reason: error.to_string(),
        })?;
        if result.get_str("resultType").is_some_and(|kind| kind != "complete") {
            let reason = "the tool asks for input, which a workflow cannot give".into();
            return Err(Failure { reason, is_retryable: false });
        }
        if result.is_error() {
            return Err(error_message(&result).into());
        }
        let (keeps, accepts_partial) = (step.keeps, step.accepts_partial);
        let is_large = result.text_len() > QUICK_TO_SCAN_BYTES;
        let is_wrapped = keeps == Keep::Value && self.wraps(&result);
        let extract = move || match keeps {
            Keep::Nothing => (None, None),
            Keep::Whole => (Some(Json::from(&result)), None),
            Keep::Value => {
                let (value, gap) = value(&result, is_wrapped, accepts_partial);
                // A slice keeps the whole message in memory, so a small part of it is copied.
                let is_most = is_large && value.text().len() > result.text_len() / 3;
                (if is_most { Some(value) } else { Json::parse(value.text()).ok() }, gap)
            }
        };
        let (value, reason) = match is_large {
            true => tokio::task::spawn_blocking(extract).await.map_err(|error| Failure {
                reason: format!("its result was lost: {error}"),
                is_retryable: false,
            })?,
            false => extract(),
        };
        if let Some(reason) = reason {
            gap.get_or_init(|| reason);
        }
        Ok(value)
    }

    /// Checks whether the tool is marked read-only or idempotent, by its server or its composite.
    pub(super) fn is_safe_to_repeat(&self) -> bool {
        self.definition().is_some_and(|definition| definition.is_safe_to_repeat())
    }

    /// Checks whether the tool is marked destructive, by its server or its composite.
    pub fn is_destructive(&self) -> bool {
        self.definition().is_some_and(|definition| definition.hint("destructiveHint") == Some(true))
    }

    fn definition(&self) -> Option<Definition> {
        let catalog = self.provider.catalog().borrow().clone();
        Some(catalog.tool(&self.name)?.with_annotations(&self.annotations))
    }

    /// Checks for the `{"result": …}` that FastMCP puts around a non-object and flags in the schema.
    fn wraps(&self, result: &Object) -> bool {
        let flag = || {
            let structured = result.get("structuredContent")?;
            structured.text().strip_prefix('{')?.trim_start().strip_prefix("\"result\"")?;
            self.definition()?.body().get_object("outputSchema")?.remove("x-fastmcp-wrap-result")
        };
        flag().is_some()
    }
}

/// Returns the structured content, or else the text, or else a list of the texts. The second value
/// says why it is incomplete, if it is.
fn value(result: &Object, is_wrapped: bool, accepts_partial: bool) -> (Json, Option<String>) {
    let cut = result.get_object("_meta").and_then(|mut meta| meta.remove(Object::INCOMPLETE));
    let mut gap = cut.as_ref().filter(|_| !accepts_partial).map(|note| {
        let fix = "raise the limit, or give that step `partial: true`";
        format!("the result was cut; {fix}. {}", note.as_text())
    });
    if let Some(structured) = result.get("structuredContent").filter(|it| !it.is_null()) {
        let unwrapped = is_wrapped.then(|| structured.to_object()?.remove("result")).flatten();
        return (unwrapped.unwrap_or_else(|| structured.clone()), gap);
    }
    let blocks = blocks(result);
    let mut texts = texts(&blocks);
    if texts.is_empty() && !blocks.is_empty() {
        gap.get_or_insert_with(|| "the result has neither text nor structured content".into());
    }
    if cut.is_some() && accepts_partial {
        // The last block is only the truncation note.
        texts.pop();
    }
    let value = match texts.as_slice() {
        [] => Value::Null.into(),
        [text] => text.clone(),
        several => several.iter().cloned().collect(),
    };
    (value, gap)
}

fn blocks(result: &Object) -> Vec<Json> {
    result.get("content").and_then(Json::to_items).unwrap_or_default()
}

fn texts(blocks: &[Json]) -> Vec<Json> {
    blocks.iter().filter_map(|block| block.to_object()?.remove("text")).collect()
}

fn error_message(result: &Object) -> String {
    let texts = texts(&blocks(result));
    let texts: Vec<_> = texts.iter().map(Json::as_text).collect();
    match result.get("structuredContent") {
        _ if !texts.is_empty() => texts.join("\n"),
        Some(structured) => structured.to_string(),
        None => "the tool failed, and gave no reason".into(),
    }
}
