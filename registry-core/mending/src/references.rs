//! Finds the subschemas of a JSON Schema, and resolves its references.

use std::collections::HashSet;

use mcpweave_json::Json;
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

/// The keywords whose value is a schema.
pub(crate) const SINGLE: &[&str] = &[
    "additionalItems",
    "additionalProperties",
    "contains",
    "else",
    "if",
    "not",
    "propertyNames",
    "then",
];
/// The keywords whose value is a list of schemas.
pub(crate) const LISTED: &[&str] = &["allOf", "anyOf", "oneOf", "prefixItems"];
/// The keywords whose value maps names to schemas.
pub(crate) const NAMED: &[&str] =
    &["$defs", "definitions", "dependencies", "patternProperties", "properties"];

/// Returns `root` and all the schemas within it that are objects.
pub(crate) fn subschemas(root: &Value) -> Vec<&Map<String, Value>> {
    let (mut found, mut pending) = (Vec::new(), vec![root]);
    while let Some(schema) = pending.pop() {
        let Some(schema) = schema.as_object() else { continue };
        found.push(schema);
        for (key, value) in schema.iter().map(|(key, value)| (key.as_str(), value)) {
            match value {
                Value::Object(named) if NAMED.contains(&key) => pending.extend(named.values()),
                Value::Array(all) if LISTED.contains(&key) || key == "items" => pending.extend(all),
                _ if SINGLE.contains(&key) || key == "items" => pending.push(value),
                _ => {}
            }
        }
    }
    found
}

/// Returns the references in `root` that do not resolve to a schema within it.
pub(crate) fn unresolved(root: &Value) -> HashSet<&str> {
    let all = subschemas(root);
    let texts = |key: &'static str| all.iter().filter_map(move |it| it.get(key)?.as_str());
    let anchors: HashSet<_> = texts("$anchor").chain(texts("$dynamicAnchor")).collect();
    let ids: HashSet<_> = texts("$id").collect();
    let root_id = root["$id"].as_str().unwrap_or_default().trim_end_matches('#');
    let resolves = |reference: &str| {
        let (base, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let is_schema = |target: &Value| target.is_object() || target.is_boolean();
        let is_inside = || {
            root.pointer(&percent_decode_str(fragment).decode_utf8_lossy()).is_some_and(is_schema)
                || fragment == "/"
                || anchors.contains(fragment)
        };
        ids.contains(reference) || (base.is_empty() || base == root_id) && is_inside()
    };
    texts("$ref").filter(|reference| !resolves(reference)).collect()
}

/// Returns `schema` without its dangling local references, so that any value is valid there.
pub(crate) fn without_dangling(schema: Json, problems: &mut Vec<String>) -> Json {
    let tree = schema.text().contains("$ref").then(|| schema.to::<Value>().ok()).flatten();
    // Below a nested `$id`, references resolve against that `$id` instead of the root.
    let has_one_base =
        |tree: &Value| subschemas(tree)[1..].iter().all(|it| !it.contains_key("$id"));
    let Some(tree) = tree.filter(has_one_base) else { return schema };
    let mut dangling = unresolved(&tree);
    dangling.retain(|reference| reference.starts_with('#'));
    let Some(first) = dangling.iter().min() else { return schema };
    problems.push(format!("dropped the `$ref` to {first:.80?}, which leads nowhere"));
    without(&schema, &dangling)
}

/// Removes the `dangling` references from the JSON text, since parsing would change long numbers.
fn without(json: &Json, dangling: &HashSet<&str>) -> Json {
    if !json.text().contains("$ref") {
        return json.clone();
    }
    if let Some(items) = json.to_items() {
        return items.iter().map(|item| without(item, dangling)).collect();
    }
    let Some(mut object) = json.to_object() else { return json.clone() };
    object.retain(|key, value| {
        key != "$ref" || value.as_str().is_none_or(|target| !dangling.contains(&*target))
    });
    let members: Vec<_> =
        object.iter().map(|(key, it)| format!(r#""{key}":{}"#, without(it, dangling))).collect();
    Json::parse(format!("{{{}}}", members.join(","))).unwrap_or_else(|_| json.clone())
}
