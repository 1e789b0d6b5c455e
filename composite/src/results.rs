//! The arguments and results of the tools that this crate serves itself.

use mcpweave_registry_core::{Json, Object, Request};

pub(crate) fn arguments(request: &Request) -> Result<Object, String> {
    let given = request.params.get("arguments").filter(|given| !given.is_null());
    given.map_or(Some(Object::new()), Json::to_object).ok_or("`arguments` must be an object".into())
}

/// Parses `json` as an object, or as a string that contains one.
pub(crate) fn params_in(json: &Json) -> Result<Object, String> {
    let text = json.as_text();
    let text = if text.trim().is_empty() { "{}" } else { &text };
    Object::parse(text).map_err(|error| format!("the parameters must be a JSON object: {error}"))
}

/// Returns a result that has `content` as structured content and, for older clients, as text.
pub(crate) fn structured(content: Json, failed: bool) -> Object {
    Object::text_result(content.text(), failed).with("structuredContent", content)
}

/// Like [`structured`], with the run's id. It is formatted in one pass, since every run ends here.
pub(crate) fn of_outputs(outputs: &Json, run_id: &str) -> Object {
    let text = Json::string(outputs.text());
    let content = format_args!(r#""content":[{{"type":"text","text":{text}}}]"#);
    let meta = format_args!(r#""_meta":{{"mcpweave/run_id":"{run_id}"}}"#);
    Object::parse(format!(r#"{{{content},"structuredContent":{outputs},{meta}}}"#))
        .unwrap_or_default()
}
