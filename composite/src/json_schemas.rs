//! JSON Schemas of the files that this crate reads, for editors.

use mcpweave_registry_core::{
    OutputFormat,
    config::{Entry, Parsed},
};
use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings, json_schema};
use serde_json::{Value, json};

/// A composite's manifest.
pub fn manifest() -> Value {
    of::<crate::manifest::Outline>("An mcpweave composite")
}

/// A workflow's manifest.
pub fn workflow() -> Value {
    of::<crate::workflow::Outline>("An mcpweave workflow")
}

/// A project file: `mcpServers`, `composites` and `workflows`.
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

fn entry() -> Value {
    let mut entry = Entry::json_schema();
    let description = "A folder of GraphQL operations, in place of `command` or `url`";
    entry["properties"]["graphql"] = json!({"type": "string", "description": description});
    entry
}

pub(crate) fn upstreams(_: &mut SchemaGenerator) -> Schema {
    let mut upstream = entry();
    for (key, description) in [
        ("key", "What the manifest calls it, and the prefix of its tools"),
        ("service", "A registered service, in place of settings of its own"),
    ] {
        upstream["properties"][key] = json!({"type": "string", "description": description});
    }
    (upstream["required"], upstream["additionalProperties"]) = (json!(["key"]), json!(true));
    json_schema!({"type": "array", "items": upstream})
}

pub(crate) fn output(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"enum": OutputFormat::ALL})
}

fn of<T: JsonSchema>(title: &str) -> Value {
    let settings = SchemaSettings::draft07().with(|it| it.inline_subschemas = true);
    Parsed::json_schema(title, settings.into_generator().into_root_schema_for::<T>().to_value())
}
