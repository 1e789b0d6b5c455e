//! JSON Schemas of the files that this crate reads, for editors.

use mcpweave_registry_core::config::Parsed;
use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Value, json};

use crate::manifest::json_schema::entry;

/// Returns the schema of a composite's manifest.
pub fn manifest() -> Value {
    of::<crate::manifest::Outline>("An mcpweave composite")
}

/// Returns the schema of a workflow's manifest.
pub fn workflow() -> Value {
    of::<mcpweave_workflow::model::Outline>("An mcpweave workflow")
}

/// Returns the schema of a project file, with `mcpServers`, `composites` and `workflows`.
pub fn project() -> Value {
    let list = |mut item: Value| {
        item.as_object_mut().map(|it| it.shift_remove("$schema"));
        json!({"type": "array", "items": {"allOf": [item, {"required": ["name"]}]}})
    };
    let mut schema = of::<serde_json::Map<String, Value>>("An mcpweave project");
    schema["properties"] = json!({
        "mcpServers": {"description": "The services, by name", "type": "object", "additionalProperties": entry()},
        "composites": list(manifest()),
        "workflows": list(workflow()),
    });
    schema
}

fn of<T: JsonSchema>(title: &str) -> Value {
    let settings = SchemaSettings::draft07().with(|it| it.inline_subschemas = true);
    Parsed::json_schema(title, settings.into_generator().into_root_schema_for::<T>().to_value())
}
