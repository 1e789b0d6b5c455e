//! Credentials that are written out in a tool's arguments.

use mcpweave_registry_core::config::{self, Secret};
use serde_json::{Value, json};

/// `value` with a mask in place of each text that looks like a credential. References stay.
pub(crate) fn masked(value: &Value) -> Value {
    under("", value)
}

pub(crate) fn has_secret(value: &Value) -> bool {
    masked(value) != *value
}

/// A longer row of stars is only text.
pub(crate) fn has_mask(value: &Value) -> bool {
    match value {
        Value::String(text) => text.split(|c| c != '*').any(|stars| stars == Secret::MASK),
        Value::Array(items) => items.iter().any(has_mask),
        Value::Object(members) => members.values().any(has_mask),
        _ => false,
    }
}

fn under(name: &str, value: &Value) -> Value {
    match value {
        Value::Object(members) => {
            members.iter().map(|(name, value)| (name, under(name, value))).collect()
        }
        Value::Array(items) => items.iter().map(|item| under(name, item)).collect(),
        Value::String(text) if !text.starts_with('$') && !text.contains("${") => {
            // Among arguments, a plain `key` is far more often that of a map or a table.
            let name = if matches!(name, "key" | "keys") { "" } else { name };
            config::masked(json!({name: text}))[name].take()
        }
        other => other.clone(),
    }
}
