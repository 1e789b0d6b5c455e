//! The arguments of a tool that MCP 2026-07-28 repeats in `Mcp-Param-*` headers.

use http::{HeaderMap, HeaderName};
use mcpweave_registry_core::{Caller, Definition, Json, Object};
use serde_json::Value;

use super::headers;

pub(crate) const PREFIX: &str = "mcp-param-";
const MARK: &str = "x-mcp-header";

pub(crate) struct Mirrored {
    header: HeaderName,
    /// The keys that lead to the argument.
    path: Vec<String>,
}

/// Returns the arguments that `tool` marks with `x-mcp-header`, or why a mark is invalid.
pub(crate) fn of(tool: &Definition) -> Result<Vec<Mirrored>, String> {
    let mut found = Vec::new();
    if let Some(schema) = tool.body().get("inputSchema").filter(|it| it.text().contains(MARK)) {
        let schema = schema.to().map_err(|error| format!("its schema is unreadable: {error}"))?;
        collect(&schema, Some(&[]), &mut found)?;
    }
    Ok(found)
}

/// `path` is `None` below any keyword other than `properties`.
fn collect(
    schema: &Value,
    path: Option<&[String]>,
    found: &mut Vec<Mirrored>,
) -> Result<(), String> {
    for item in schema.as_array().into_iter().flatten() {
        collect(item, None, found)?;
    }
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match keyword.as_str() {
            MARK => found.push(marked(schema, path, found)?),
            "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions" => {
                for (name, inner) in value.as_object().into_iter().flatten() {
                    let path = path.filter(|_| keyword == "properties");
                    let path = path.map(|path| [path, std::slice::from_ref(name)].concat());
                    collect(inner, path.as_deref(), found)?;
                }
            }
            // These hold data, not schemas.
            "const" | "default" | "enum" | "examples" => {}
            _ => collect(value, None, found)?,
        }
    }
    Ok(())
}

fn marked(
    schema: &Value,
    path: Option<&[String]>,
    earlier: &[Mirrored],
) -> Result<Mirrored, String> {
    let name = &schema[MARK];
    let invalid = |reason: &str| format!("its `{MARK}` {name} {reason}");
    let path = path.filter(|path| !path.is_empty());
    let path = path.ok_or_else(|| invalid("is not on a plain property"))?.to_vec();
    let header = name.as_str().filter(|name| !name.is_empty());
    let header = header.and_then(|name| HeaderName::try_from(format!("{PREFIX}{name}")).ok());
    let header = header.ok_or_else(|| invalid("is not a valid header name"))?;
    let kind = &schema["type"];
    let mut kinds = kind.as_array().map_or(std::slice::from_ref(kind), Vec::as_slice).iter();
    if !kinds.all(|kind| matches!(kind.as_str(), Some("string" | "integer" | "boolean" | "null"))) {
        return Err(invalid("is not on a string, an integer or a boolean"));
    }
    if earlier.iter().any(|other| other.header == header) {
        return Err(invalid("is used twice"));
    }
    Ok(Mirrored { header, path })
}

impl Mirrored {
    /// Returns the argument from a call's `params`, unless it is absent or `null`. Fails on a key
    /// that two parsers could read differently.
    fn argument(&self, params: &Object) -> Result<Option<Json>, String> {
        let mut value = params.get("arguments").cloned();
        for key in &self.path {
            let Some(object) = value.as_ref().and_then(Json::to_object) else { return Ok(None) };
            if let Some(ambiguous) = object.ambiguous_key(&[key]) {
                return Err(format!("the argument `{ambiguous}` is ambiguous"));
            }
            value = object.get(key).cloned();
        }
        Ok(value.filter(|value| !value.is_null()))
    }

    /// Checks that the caller's header matches the argument.
    pub(crate) fn check(&self, params: &Object, caller: &Caller) -> Result<(), String> {
        let sent = caller.headers.as_ref().and_then(|all| all.get(self.header.as_str()));
        let sent = sent.as_ref().map(|sent| headers::decode(sent.expose()));
        let agree = match (self.argument(params)?, sent) {
            (argument, None) => argument.as_ref().and_then(text).is_none(),
            (Some(argument), Some(Some(sent))) => {
                let as_number =
                    || text(&Json::parse(&*sent).ok().filter(|json| json.as_str().is_none())?);
                text(&argument).is_some_and(|expected| {
                    expected == sent
                        || (argument.as_str().is_none() && Some(expected) == as_number())
                })
            }
            _ => false,
        };
        agree.then_some(()).ok_or_else(|| {
            let (header, argument) = (&self.header, self.path.join("."));
            format!("the header `{header}` must say what the argument `{argument}` says")
        })
    }
}

/// Formats a primitive value as header text.
fn text(value: &Json) -> Option<String> {
    match value.text().as_bytes().first()? {
        b'"' => value.as_str().map(String::from),
        b'{' | b'[' => None,
        b't' | b'f' => Some(value.text().into()),
        _ if value.text().contains(['.', 'e', 'E']) => {
            value.to::<f64>().ok().map(|it| it.to_string())
        }
        _ => Some(value.text().into()),
    }
}

/// Builds the headers for a call of `tool` from its current arguments, which a composite may have
/// changed. The caller's `Mcp-Param-*` headers that `tool` does not declare are forwarded as is.
pub(crate) fn headers(tool: Option<&Definition>, params: &Object, caller: &Caller) -> HeaderMap {
    let sent = caller.headers.as_ref().filter(|_| caller.retries).map(|all| all.names(PREFIX));
    let mut all = headers::forwarded(caller, &sent.unwrap_or_default());
    for mirrored in tool.and_then(|tool| of(tool).ok()).unwrap_or_default() {
        match mirrored.argument(params).ok().flatten().as_ref().and_then(text) {
            Some(value) => all.insert(mirrored.header, headers::encode(&value)),
            None => all.remove(mirrored.header),
        };
    }
    all
}

#[cfg(test)]
mod tests {
    use mcpweave_registry_core::ListKind;
    use serde_json::json;

    use super::*;

    fn paths(schema: Value) -> Result<Vec<String>, String> {
        let body = json!({"name": "a", "inputSchema": schema}).try_into().unwrap();
        let found = of(&Definition::new(ListKind::Tools, body).unwrap())?;
        Ok(found.iter().map(|it| format!("{}: {}", it.header, it.path.join("."))).collect())
    }

    #[test]
    fn a_mark_counts_only_on_a_primitive_that_properties_lead_to() {
        let marked = json!({"type": "string", MARK: "Region"});
        let nested = json!({"properties": {
            "at": {"properties": {"region": marked}},
            MARK: {"type": "object", "default": marked},
        }});
        assert_eq!(paths(nested).unwrap(), ["mcp-param-region: at.region"]);
        for (schema, reason) in [
            (marked.clone(), "plain property"),
            (json!({"properties": {"a": {"items": marked}}}), "plain property"),
            (json!({"anyOf": [{"properties": {"a": marked}}]}), "plain property"),
            (json!({"properties": {"a": {"type": "number", MARK: "A"}}}), "an integer"),
            (json!({"properties": {"a": {"type": "string", MARK: "A\r\nB"}}}), "name"),
            (json!({"properties": {"a": {"type": "string", MARK: ""}}}), "name"),
            (
                json!({"properties": {"a": marked, "b": {"type": "string", MARK: "REGION"}}}),
                "twice",
            ),
        ] {
            assert!(paths(schema.clone()).unwrap_err().contains(reason), "{schema}");
        }
    }
}
