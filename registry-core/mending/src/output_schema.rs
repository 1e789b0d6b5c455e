//! Checks whether an output schema compiles. The TypeScript client compiles each one with Ajv as it
//! reads the list, and one failure makes the whole list fail.

use std::collections::HashSet;

use serde_json::{Map, Value};

use crate::references::{self, LISTED, NAMED, SINGLE};

pub(crate) const TYPES: &[&str] =
    &["array", "boolean", "integer", "null", "number", "object", "string"];

const NUMBERS: &[&str] = &[
    "exclusiveMaximum",
    "exclusiveMinimum",
    "maxItems",
    "maxLength",
    "maxProperties",
    "maximum",
    "minItems",
    "minLength",
    "minProperties",
    "minimum",
    "multipleOf",
];

/// Checks the schema. An error is a clause that follows the schema's name in a message.
pub(crate) fn check(root: &Value) -> Result<(), String> {
    let mut names = HashSet::new();
    for schema in references::subschemas(root) {
        for (key, value) in schema {
            let is_name = matches!(key.as_str(), "$id" | "$anchor" | "$dynamicAnchor");
            if !is_valid(key, value, schema) || is_name && !names.insert(value.as_str()) {
                return Err(format!("which has an invalid `{key}`"));
            }
        }
    }
    match references::unresolved(root).into_iter().min() {
        Some(reference) => Err(format!("whose `$ref` to {reference:.80?} leads nowhere")),
        None => Ok(()),
    }
}

fn is_valid(key: &str, value: &Value, schema: &Map<String, Value>) -> bool {
    let is_schema = |it: &Value| it.is_object() || it.is_boolean();
    let is_type = |it: &Value| it.as_str().is_some_and(|name| TYPES.contains(&name));
    let each = |test: &dyn Fn(&Value) -> bool| {
        value.as_array().is_some_and(|items| items.iter().all(test))
    };
    let members = value.as_object();
    match key {
        "type" => is_type(value) || each(&is_type),
        "nullable" => {
            let Some((kind, is_nullable)) = schema.get("type").zip(value.as_bool()) else {
                return false;
            };
            let kinds = kind.as_array().map_or(std::slice::from_ref(kind), Vec::as_slice);
            !kinds.is_empty() && (is_nullable || kinds.iter().all(|kind| kind != "null"))
        }
        "enum" => value.as_array().is_some_and(|choices| !choices.is_empty()),
        "required" => each(&Value::is_string),
        "items" => is_schema(value) || each(&is_schema),
        "pattern" => value.as_str().is_some_and(is_pattern),
        "patternProperties" => members.is_some_and(|map| {
            map.iter().all(|(key, member)| is_pattern(key) && is_schema(member))
        }),
        "dependencies" => members
            .is_some_and(|map| map.values().all(|member| is_schema(member) || member.is_array())),
        "uniqueItems" => value.is_boolean(),
        "format" | "$ref" | "$id" => value.is_string(),
        "$anchor" | "$dynamicAnchor" => value.as_str().is_some_and(is_anchor),
        // Draft 4's `id`, and Ajv's own extensions, which it refuses in most places.
        "id"
        | "$async"
        | "formatMinimum"
        | "formatMaximum"
        | "formatExclusiveMinimum"
        | "formatExclusiveMaximum" => false,
        // Ajv checks these only where a reference points into them.
        "$defs" | "definitions" => true,
        _ if NUMBERS.contains(&key) => value.is_number(),
        _ if SINGLE.contains(&key) => is_schema(value),
        _ if LISTED.contains(&key) => each(&is_schema),
        _ if NAMED.contains(&key) => members.is_some_and(|it| it.values().all(is_schema)),
        _ => true,
    }
}

/// JavaScript's syntax with the `u` flag is narrower than Python's or Go's.
fn is_pattern(pattern: &str) -> bool {
    // The parser recurses, so a larger pattern could overflow the stack.
    const MAX_BYTES: usize = 2_048;
    const MAX_GROUPS: usize = 100;
    pattern.len() <= MAX_BYTES
        && pattern.matches(['(', '[']).count() <= MAX_GROUPS
        && regress::Regex::with_flags(pattern, "u").is_ok()
}

fn is_anchor(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.chars().all(|it| it.is_ascii_alphanumeric() || "-._".contains(it))
}
