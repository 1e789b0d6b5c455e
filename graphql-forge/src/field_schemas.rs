//! The JSON Schemas of the fields for which none can be derived.

use mcpweave_registry_core::OutputFormat;
use schemars::{Schema, SchemaGenerator, json_schema};

pub(crate) fn output(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"enum": OutputFormat::ALL})
}

pub(crate) fn scalars_by_name(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "additionalProperties": {"type": ["string", "number", "boolean"]}})
}
