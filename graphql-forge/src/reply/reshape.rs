//! Checks the path of `select`, and implements `unwrap`. That moves raw JSON, so every value keeps its exact text.

use apollo_compiler::{Node, ast::Field};
use mcpweave_registry_core::{Json, Object, config::Diagnostic};

use crate::operation::Operation;

/// Deeper parts are left as they are.
const MAX_DEPTH: usize = 64;

/// Parses `select` into keys below `data`, and checks that the operation asks for them.
pub(crate) fn path(select: &str, operation: &Operation<'_>) -> Result<Vec<String>, Diagnostic> {
    let mut fields = operation.roots();
    let mut keys: Vec<_> = select.trim().split('.').collect();
    let has_own_data = fields.iter().any(|field| field.response_name() == "data");
    if keys[0] == "data" && (!has_own_data || keys.get(1) == Some(&"data")) {
        keys.remove(0);
    }
    for key in &keys {
        let (named, others): (Vec<&Node<Field>>, Vec<_>) =
            fields.iter().partition(|it| it.response_name() == key);
        if named.is_empty() {
            let known = others.iter().map(|field| field.response_name().as_str());
            let message =
                format!("`select` names `{key:.80}`, which the operation does not ask for there");
            let fix = "write the reply's keys with dots between them";
            return Err(Diagnostic::error(message).with_fix(fix).suggesting(key, known));
        }
        fields = operation.children(&named);
    }
    Ok(keys.into_iter().map(str::to_owned).collect())
}

/// Removes Relay's wrappers from `value`, which was found under `key`. No field is lost.
pub(super) fn unwrap(key: &str, value: &Json, depth: usize) -> Json {
    let has_wrappers =
        key == "edges" || ["\"node", "\"edges\""].iter().any(|it| value.text().contains(it));
    if depth == MAX_DEPTH || !has_wrappers {
        return value.clone();
    }
    if let Some(items) = value.items() {
        return items.map(|item| unwrap(key, &item, depth + 1)).collect();
    }
    let Some(object) = value.to_object() else {
        return value.clone();
    };
    let mut plain = Object::new();
    for (key, member) in object.iter() {
        let holds_nodes = key == "edges" && object.get("nodes").is_none() && has_nodes(member);
        plain.set(if holds_nodes { "nodes" } else { key }, unwrap(key, member, depth + 1));
    }
    if key == "edges" {
        return node(&plain).unwrap_or_else(|| (&plain).into());
    }
    // At the top level, `nodes` is a field of the API and not part of a connection.
    let only_nodes = plain.get("nodes").filter(|_| plain.iter().count() == 1 && key != "data");
    only_nodes.cloned().unwrap_or_else(|| (&plain).into())
}

fn has_nodes(edges: &Json) -> bool {
    let has_node = |edge: &Json| edge.to_object().is_some_and(|edge| edge.get("node").is_some());
    edges.items().is_some_and(|mut edges| edges.all(|edge| edge.is_null() || has_node(&edge)))
}

/// Returns an edge's node merged with the edge's other fields, or `None` if their names clash.
fn node(edge: &Object) -> Option<Json> {
    let node = edge.get("node")?;
    if edge.iter().count() == 1 {
        return Some(node.clone());
    }
    let mut merged = node.to_object()?;
    for (key, value) in edge.iter().filter(|(key, _)| *key != "node") {
        if merged.get(key).is_some() {
            return None;
        }
        merged.set(key, value.clone());
    }
    Some((&merged).into())
}
