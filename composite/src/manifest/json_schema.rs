//! The JSON Schemas of the fields for which none can be derived.

use mcpweave_registry_core::{OutputFormat, config::Entry};
use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

pub(crate) fn entry() -> Value {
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

pub(super) fn approve(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"anyOf": [{"type": "array", "items": {"type": "string"}}, {"const": "destructive"}, {"type": "null"}]})
}
