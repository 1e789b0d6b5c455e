//! JSON Schemas of a forge folder's YAML files, for editors.

use mcpweave_registry_core::config::Parsed;
use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::Value;

/// Returns the JSON Schema of `forge.yaml`.
pub fn settings() -> Value {
    of::<crate::settings::SettingsFile>("The forge.yaml of an mcpweave forge")
}

/// Returns the JSON Schema of a tool file.
pub fn tool() -> Value {
    of::<crate::tool::ToolFile>("A tool of an mcpweave forge")
}

fn of<T: JsonSchema>(title: &str) -> Value {
    let settings = SchemaSettings::draft07().with(|it| it.inline_subschemas = true);
    Parsed::json_schema(title, settings.into_generator().into_root_schema_for::<T>().to_value())
}
