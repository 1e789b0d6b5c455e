//! JSON Schemas of a forge folder's YAML files, for editors.

use mcpweave_registry_core::{OutputFormat, config::Parsed};
use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings, json_schema};
use serde_json::Value;

/// `forge.yaml`.
pub fn settings() -> Value {
    of::<crate::settings::SettingsFile>("The forge.yaml of an mcpweave forge")
}

/// A tool file.
pub fn tool() -> Value {
    of::<crate::tool::ToolFile>("A tool of an mcpweave forge")
}

pub(crate) fn output(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"enum": OutputFormat::ALL})
}

pub(crate) fn scalars_by_name(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "additionalProperties": {"type": ["string", "number", "boolean"]}})
}

fn of<T: JsonSchema>(title: &str) -> Value {
    let settings = SchemaSettings::draft07().with(|it| it.inline_subschemas = true);
    Parsed::json_schema(title, settings.into_generator().into_root_schema_for::<T>().to_value())
}
