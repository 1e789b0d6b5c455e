//! Implements `select`. It moves raw JSON, so every value keeps its exact text.

use mcpweave_registry_core::Json;

/// Deeper parts are left as they are.
const MAX_DEPTH: usize = 64;

/// Checks whether `path` reaches a value, even a null, or passes through an empty list.
pub(super) fn has(value: &Json, path: &[String], depth: usize) -> bool {
    if depth >= MAX_DEPTH {
        return true;
    }
    let Some((key, rest)) = path.split_first() else { return true };
    match value.items().map(Iterator::peekable) {
        Some(mut items) => items.peek().is_none() || items.any(|item| has(&item, path, depth + 1)),
        None => (value.to_object())
            .is_some_and(|object| object.get(key).is_some_and(|it| has(it, rest, depth + 1))),
    }
}

/// Returns the value at `path`. Where the path crosses a list, it is applied to each item.
pub fn select(value: &Json, path: &[String], depth: usize) -> Json {
    if depth >= MAX_DEPTH {
        return value.clone();
    }
    let Some((key, rest)) = path.split_first() else {
        return value.clone();
    };
    if let Some(items) = value.items() {
        return items.map(|item| select(&item, path, depth + 1)).collect();
    }
    let member = value.to_object().and_then(|object| object.get(key).cloned());
    member.map_or(serde_json::Value::Null.into(), |member| select(&member, rest, depth + 1))
}
