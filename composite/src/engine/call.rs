//! One call of a tool, and the value that its result stands for.

use mcpweave_registry_core::{CallError, Json, Object, Request, config::Secret};
use serde_json::Value;

use super::{Shared, Tool};
use crate::{results::as_text, secrets::escaped, workflow::Keep};

pub(super) struct Failure {
    pub(super) reason: String,
    /// Whether trying again could end otherwise.
    pub(super) may_pass: bool,
}

impl From<String> for Failure {
    fn from(reason: String) -> Self {
        Self { reason, may_pass: true }
    }
}

impl Tool {
    pub(super) async fn call(
        &self,
        arguments: Json,
        keep: Keep,
        shared: &Shared,
    ) -> Result<Option<Json>, Failure> {
        let is_sent = |it: &&Secret| arguments.text().contains(&escaped(it.expose()));
        let secrets = shared.secrets.iter().filter(is_sent).cloned().collect();
        let mut request = Request::call_tool(&self.name, arguments);
        request.secrets = secrets;
        let outcome = self.provider.request(request, &shared.context).await;
        let result = outcome.map_err(|error| Failure {
            may_pass: !matches!(error, CallError::NotFound { .. } | CallError::Cancelled),
            reason: error.to_string(),
        })?;
        if result.get_str("resultType").is_some_and(|kind| kind != "complete") {
            let reason = "the tool asks for input, which a workflow cannot give".into();
            return Err(Failure { reason, may_pass: false });
        }
        if result.is_error() {
            return Err(complaint(&result).into());
        }
        Ok(match keep {
            Keep::Nothing => None,
            Keep::Whole => Some(Json::from(&result)),
            // A copy, since a slice would keep the whole of its message in memory.
            Keep::Value => Json::parse(self.value(&result).text()).ok(),
        })
    }

    /// The structured content, or else the text, or else a list of the texts.
    fn value(&self, result: &Object) -> Json {
        if let Some(structured) = result.get("structuredContent").filter(|it| !it.is_null()) {
            return self.unwrapped(structured).unwrap_or_else(|| structured.clone());
        }
        match texts(result).as_slice() {
            [] => Value::Null.into(),
            [text] => text.clone(),
            several => several.iter().cloned().collect(),
        }
    }

    /// FastMCP sends what is no object as `{"result": …}`, and marks the tool's schema for that.
    fn unwrapped(&self, structured: &Json) -> Option<Json> {
        structured.text().strip_prefix('{')?.trim_start().strip_prefix("\"result\"")?;
        let catalog = self.provider.catalog().borrow().clone();
        catalog
            .tool(&self.name)?
            .body()
            .get_object("outputSchema")?
            .get("x-fastmcp-wrap-result")?;
        structured.to_object()?.remove("result")
    }
}

fn texts(result: &Object) -> Vec<Json> {
    let blocks = result.get("content").and_then(Json::to_items).unwrap_or_default();
    blocks.iter().filter_map(|block| block.to_object()?.remove("text")).collect()
}

fn complaint(result: &Object) -> String {
    let texts = texts(result);
    let texts: Vec<_> = texts.iter().map(as_text).collect();
    match result.get("structuredContent") {
        _ if !texts.is_empty() => texts.join("\n"),
        Some(structured) => structured.to_string(),
        None => "the tool failed, and gave no reason".into(),
    }
}
