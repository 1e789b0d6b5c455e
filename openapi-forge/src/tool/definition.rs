//! Writes the definition of a tool, which is what a model reads.

use mcpweave_registry_core::{Definition, Json, ListKind, Object};
use reqwest::Method;
use serde_json::json;

use crate::{
    schema::{Converted, Schemas, object_of},
    spec::Operation,
};

/// One argument of a tool.
pub(super) struct Input {
    pub(super) name: String,
    pub(super) is_required: bool,
    pub(super) converted: Converted,
}

pub(super) fn of(
    operation: &Operation,
    name: &str,
    route: &str,
    inputs: Vec<Input>,
    schemas: &mut Schemas,
) -> Result<Definition, String> {
    let properties = inputs.iter().map(|it| format!(r#""{}":{}"#, it.name, it.converted.schema));
    let mut schema = Object::new()
        .with("type", Json::string("object"))
        .with("properties", object_of(&properties.collect::<Vec<_>>()));
    let required: Vec<_> = inputs.iter().filter(|it| it.is_required).map(|it| &it.name).collect();
    if !required.is_empty() {
        schema.set("required", json!(required).into());
    }
    schema.set("additionalProperties", json!(false).into());
    let uses = inputs.into_iter().flat_map(|input| input.converted.uses).collect();
    schemas.definitions(uses)?.into_iter().for_each(|all| schema.set("$defs", all));

    // A POST may destroy something or not, so that hint is left to its default, which is true.
    let annotations = match operation.method {
        Method::POST => json!({"readOnlyHint": false, "idempotentHint": false}),
        Method::PATCH => {
            json!({"readOnlyHint": false, "destructiveHint": true, "idempotentHint": false})
        }
        Method::PUT | Method::DELETE => {
            json!({"readOnlyHint": false, "destructiveHint": true, "idempotentHint": true})
        }
        _ => json!({"readOnlyHint": true}),
    };
    let tool = Object::new()
        .with("name", Json::string(name))
        .with("description", Json::string(&description(operation, route)))
        .with("inputSchema", (&schema).into())
        .with("annotations", annotations.into());
    Definition::new(ListKind::Tools, tool).ok_or_else(|| "it has no name".into())
}

fn description(operation: &Operation, route: &str) -> String {
    let text = |key| operation.node.text(key).or_else(|| operation.path_item.text(key));
    let (summary, details) = (text("summary"), text("description"));
    let (summary, details) = (summary.as_deref().map(str::trim), details.as_deref().map(str::trim));
    let summary = summary.filter(|summary| details.is_none_or(|it| !it.starts_with(summary)));
    let deprecated = (operation.node.flag("deprecated") == Some(true)).then_some("Deprecated.");
    [summary, details, deprecated, Some(route)]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join("\n\n")
}
